"""The compiled loops that take a frame's pixels through the tables of `tables.py`.

Each row goes through a few short passes. Arithmetic and look-ups are in separate ones, since the compiler turns a
loop into vector instructions only if it looks nothing up. All arithmetic is in 32 bits, for the same reason.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint32 as u32

# The film's table has a knot wherever the leading bits of (light + FILM_TOE) change, on each of three axes.
FILM_TOE, FILM_STOPS, FILM_KNOTS_PER_STOP = 2.0**-8, 16, 4
FILM_KNOTS = FILM_STOPS * FILM_KNOTS_PER_STOP + 1
LUMA_BITS, CHROMA_BITS = 12, 10  # Of an entry of that table: limited-range Y', Cb and Cr, from the top bit down.
DETAIL_KNOTS = 65  # Of a cell's grey curve, from code 0 to one past the last.

_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_BETWEEN_BITS = _MANTISSA_BITS - (FILM_KNOTS_PER_STOP.bit_length() - 1)
_FILM_TOP = FILM_TOE * 2**FILM_STOPS * 0.9999
_FIRST_KNOT = int(np.float32(FILM_TOE).view(np.int32)) >> _BETWEEN_BITS
_RED_STEP, _GREEN_STEP = FILM_KNOTS * FILM_KNOTS, FILM_KNOTS
_BLACK, _WHITE = (np.int16(code << (LUMA_BITS - 8)) for code in (16, 235))
_CHROMA_MASK = (1 << CHROMA_BITS) - 1
_GAIN_REACH = 32  # Gains of so many stops each way fit 16 bits.
_STEPS_PER_STOP = (1 << 16) // (2 * _GAIN_REACH)
_DETAIL_BITS = 10
_DETAIL_CODES = 1 << _DETAIL_BITS
_CODES_PER_KNOT = _DETAIL_CODES // (DETAIL_KNOTS - 1)
_DARKEST, _MOST_STOPS = 1e-12, 60
# Least-squares fits on 0..1, good to 0.0003: log2(1 + x) / x, and (2^x - 1) / x.
_LOG2 = (1.43854253, -0.67805167, 0.32357075, -0.08424933)
_EXP2 = (0.69543189, 0.22693262, 0.0773872)


class Decoding(NamedTuple):
    """From codes to linear RGB. `to_curve` (3, 4) gives places in `curve` from Y', Cb, Cr and 1.

    Light is then multiplied by its luminance, under `luminance_weights`, to the power of `system_gamma` - 1.
    """

    to_curve: np.ndarray
    curve: np.ndarray
    luminance_weights: np.ndarray
    system_gamma: np.float32


class Shading(NamedTuple):
    """From linear RGB to SDR codes. `matrix` leads to exposed BT.709, and `stops` is (row, column, level) gains.

    The guide is `guide_weights` of red, green, blue and the brightest of them, and its level is a line in its log2.
    """

    matrix: np.ndarray
    guide_weights: np.ndarray
    levels_per_stop: np.float32
    level_of_one: np.float32
    stops: np.ndarray
    film: np.ndarray


def _compiled(function: Callable[..., Any], **options: Any) -> Any:
    options |= {"nogil": True, "fastmath": True, "error_model": "numpy"}
    try:
        return numba.njit(function, cache=True, **options)  # Beside this file, or else in the user's cache folder.
    except RuntimeError:  # Neither can be written.
        return numba.njit(function, **options)


def _part(function: Callable[..., Any]) -> Any:
    """A piece of a loop, which Python never calls."""
    options: dict[str, Any] = {
        "fastmath": True,
        "error_model": "numpy",
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
    }
    return numba.njit(function, forceinline=True, **options)


@_part
def _clipped(x: Any, low: Any, high: Any) -> Any:
    return min(max(x, f32(low)), f32(high))


@_part
def _log2(x: Any) -> Any:
    bits = f32(max(x, f32(_DARKEST))).view(i32)
    rest = f32(i32(bits & ((1 << _MANTISSA_BITS) - 1))) * f32(2.0**-_MANTISSA_BITS)
    whole = f32(i32((bits >> _MANTISSA_BITS) - _EXPONENT_BIAS))
    return whole + rest * (f32(_LOG2[0]) + rest * (f32(_LOG2[1]) + rest * (f32(_LOG2[2]) + rest * f32(_LOG2[3]))))


@_part
def _exp2(x: Any) -> Any:
    biased = _clipped(x, -_MOST_STOPS, _MOST_STOPS) + f32(_EXPONENT_BIAS)
    whole = i32(biased)
    rest = biased - f32(whole)
    power = i32(whole << _MANTISSA_BITS).view(f32)
    return power * (f32(1) + rest * (f32(_EXP2[0]) + rest * (f32(_EXP2[1]) + rest * f32(_EXP2[2]))))


@_part
def _look_up(table: Any, places: Any, found: Any) -> None:
    for x in range(len(places)):
        found[x] = table[places[x]]


@_part
def _between_cells(index: Any, count: Any, cells: Any) -> Any:
    """The cell before the middle of one of `count` pixels, and the share of the way to the next cell."""
    place = min(max((index + 0.5) * cells / count - 0.5, 0.0), cells - 1.0)
    before = min(int(place), cells - 2)
    return before, f32(place - before)


class _Row(NamedTuple):
    """Room for one row of samples between passes. `colour` holds R, G and B, and in the end Y', Cb and Cr."""

    colour: np.ndarray
    places: np.ndarray
    shares: np.ndarray
    stops: np.ndarray
    column_starts: np.ndarray
    column_shares: np.ndarray


@_part
def _new_row(width: Any, shading: Any) -> Any:
    _, columns, levels = shading.stops.shape
    starts, shares = np.empty(width, u32), np.empty(width, f32)
    for x in range(width):
        column, shares[x] = _between_cells(x, width, columns)
        starts[x] = column * levels
    return _Row(
        np.empty((3, width), f32),
        np.empty((4, width), u32),
        np.empty(width, f32),
        np.zeros(columns * levels, u32),
        starts,
        shares,
    )


@_part
def _expose(row: Any, shading: Any) -> None:
    """Takes the colour to exposed BT.709, and finds each sample's place in the grid."""
    red, green, blue = row.colour[0], row.colour[1], row.colour[2]
    places, shares, starts = row.places[0], row.shares, row.column_starts
    (rr, rg, rb), (gr, gg, gb), (br, bg, bb) = shading.matrix
    of_red, of_green, of_blue, of_brightest = shading.guide_weights
    slope, offset, top = shading.levels_per_stop, shading.level_of_one, f32(shading.stops.shape[2] - 1.001)
    for x in range(len(red)):
        r = max(rr * red[x] + rg * green[x] + rb * blue[x], f32(0))
        g = max(gr * red[x] + gg * green[x] + gb * blue[x], f32(0))
        b = max(br * red[x] + bg * green[x] + bb * blue[x], f32(0))
        red[x], green[x], blue[x] = r, g, b
        guide = of_red * r + of_green * g + of_blue * b + of_brightest * max(r, g, b)
        level = _clipped(_log2(guide) * slope + offset, 0, top)
        places[x], shares[x] = starts[x] + i32(level), level - f32(i32(level))


@_part
def _fixed(stops: Any) -> Any:
    return u32(i32(_clipped((stops + f32(_GAIN_REACH)) * f32(_STEPS_PER_STOP) + f32(0.5), 0, 0xFFFF)))


@_part
def _between_halves(pair: Any, share: Any) -> Any:
    first = _field(pair, 16, 0xFFFF)
    return first + share * (_field(pair, 0, 0xFFFF) - first)


@_part
def _find_gains(row: Any, shading: Any, y: Any, height: Any) -> None:
    """Leaves each sample's gain, as a factor, in `shares`."""
    above, share = _between_cells(y, height, len(shading.stops))
    upper, lower, pairs = shading.stops[above].ravel(), shading.stops[above + 1].ravel(), row.stops
    levels = shading.stops.shape[2]
    upper_next, lower_next = upper[1:], lower[1:]
    for index in range(len(pairs) - 1):  # Each level with the next, so that one look-up brings both.
        own = upper[index] + share * (lower[index] - upper[index])
        following = upper_next[index] + share * (lower_next[index] - upper_next[index])
        pairs[index] = _fixed(own) << 16 | _fixed(following)
    places, up, across, gains = row.places[0], row.shares, row.column_shares, row.shares
    left, right, next_column = row.places[1], row.places[2], pairs[levels:]
    for x in range(len(places)):
        at = places[x]
        left[x], right[x] = pairs[at], next_column[at]
    for x in range(len(places)):
        near, far = _between_halves(left[x], up[x]), _between_halves(right[x], up[x])
        gains[x] = _exp2((near + across[x] * (far - near)) * f32(1 / _STEPS_PER_STOP) - f32(_GAIN_REACH))


@_part
def _film_knot(light: Any) -> Any:
    bits = f32(min(light + f32(FILM_TOE), f32(_FILM_TOP))).view(i32)
    share = f32(i32(bits & ((1 << _BETWEEN_BITS) - 1))) * f32(2.0**-_BETWEEN_BITS)
    return i32((bits >> _BETWEEN_BITS) - _FIRST_KNOT), share


@_part
def _field(entry: Any, shift: Any, mask: Any) -> Any:
    return f32(i32((entry >> shift) & mask))


@_part
def _mixed_field(entries: Any, weights: Any, shift: Any, mask: Any) -> Any:
    first = weights[0] * _field(entries[0], shift, mask) + weights[1] * _field(entries[1], shift, mask)
    return first + weights[2] * _field(entries[2], shift, mask) + weights[3] * _field(entries[3], shift, mask)


@_part
def _develop(row: Any, film: Any) -> None:
    """Takes the colour through its gain and the film, by the four corners of a tetrahedron of the table."""
    red, green, blue, gain = row.colour[0], row.colour[1], row.colour[2], row.shares
    start, second, third = row.places[0], row.places[1], row.places[2]
    for x in range(len(red)):
        (r_knot, r), (g_knot, g) = _film_knot(red[x] * gain[x]), _film_knot(green[x] * gain[x])
        b_knot, b = _film_knot(blue[x] * gain[x])
        corner = i32(r_knot * _RED_STEP + g_knot * _GREEN_STEP + b_knot)
        most, least = max(r, g, b), min(r, g, b)
        start[x] = corner
        second[x] = corner + (_RED_STEP if r == most else _GREEN_STEP if g == most else 1)
        third[x] = (
            corner + (_RED_STEP + _GREEN_STEP + 1) - (1 if b == least else _GREEN_STEP if g == least else _RED_STEP)
        )
        red[x], green[x], blue[x] = most, r + g + b - most - least, least
    far, opposite = row.places[3], film[_RED_STEP + _GREEN_STEP + 1 :]
    for x in range(len(red)):
        at = start[x]
        start[x], second[x], third[x], far[x] = film[at], film[second[x]], film[third[x]], opposite[at]
    for x in range(len(red)):
        entries = start[x], second[x], third[x], far[x]
        weights = f32(1) - red[x], red[x] - green[x], green[x] - blue[x], blue[x]
        red[x] = _mixed_field(entries, weights, 2 * CHROMA_BITS, (1 << LUMA_BITS) - 1)
        green[x] = _mixed_field(entries, weights, CHROMA_BITS, _CHROMA_MASK)
        blue[x] = _mixed_field(entries, weights, 0, _CHROMA_MASK)


@_part
def _shade(row: Any, shading: Any, y: Any, height: Any) -> None:
    _expose(row, shading)
    _find_gains(row, shading, y, height)
    _develop(row, shading.film)


@_part
def _decode(colour: Any, places: Any, decoding: Any, luma: Any, cb: Any, cr: Any) -> None:
    top = f32(len(decoding.curve) - 1)
    for channel in range(3):
        of_luma, of_cb, of_cr, offset = decoding.to_curve[channel]
        for x in range(len(luma)):
            places[x] = i32(_clipped(of_luma * f32(luma[x]) + of_cb * f32(cb[x]) + of_cr * f32(cr[x]) + offset, 0, top))
        _look_up(decoding.curve, places, colour[channel])
    if decoding.system_gamma != 1:
        red, green, blue, power = colour[0], colour[1], colour[2], decoding.system_gamma - f32(1)
        of_red, of_green, of_blue = decoding.luminance_weights
        for x in range(len(red)):
            gain = _exp2(power * _log2(of_red * red[x] + of_green * green[x] + of_blue * blue[x]))
            red[x], green[x], blue[x] = red[x] * gain, green[x] * gain, blue[x] * gain


@_part
def _fill_in(knots: Any, curves: Any) -> None:
    """A value for every code, for each cell of a row, from those at its knots."""
    for column in range(len(knots)):
        values, curve = knots[column], curves[column]
        for knot in range(DETAIL_KNOTS - 1):
            value, step = values[knot] + f32(0.5), (values[knot + 1] - values[knot]) * f32(1 / _CODES_PER_KNOT)
            for code in range(_CODES_PER_KNOT):
                curve[u32(knot * _CODES_PER_KNOT + code)] = i32(value + step * f32(code))


@_part
def _add_detail(upper: Any, lower: Any, mean: Any, exact: Any, curves: Any, edges: Any, shift: Any, shown: Any) -> None:
    """Each pixel of two rows differs from its block's `exact` luma as much as a grey would in its cell."""
    shown_upper, shown_lower, mask = shown[0], shown[1], u32(_DETAIL_CODES - 1)
    for column in range(len(curves)):
        curve = curves[column]
        for x in range(edges[column], edges[column + 1]):
            left, right = u32(2) * x, u32(2) * x + u32(1)
            lift = exact[x] - curve[(mean[x] >> shift) & mask]
            shown_upper[left] = curve[(upper[left] >> shift) & mask] + lift
            shown_upper[right] = curve[(upper[right] >> shift) & mask] + lift
            shown_lower[left] = curve[(lower[left] >> shift) & mask] + lift
            shown_lower[right] = curve[(lower[right] >> shift) & mask] + lift


@_part
def _store(values: Any, scale: Any, out: Any) -> None:
    for x in range(len(values)):
        out[x] = i32(values[x] * scale + f32(0.5))


@_compiled
def shade_planes(
    planes: Any,
    size: Any,
    codes: int,
    decoding: Decoding,
    shading: Shading,
    curves: Any,
    out: Any,
    bits: int,
    rows: Any,
) -> None:
    """Tone maps the chroma `rows` (first, end) of 4:2:0 or 4:2:2 `planes` into `out`, which has `bits`.

    Colour is worked out once for each chroma sample, at the mean of its luma. Each pixel's luma then differs from
    that result as a grey would, by `curves`: (row, column, knot) over the range of the input's `codes`.
    """
    (luma, cb, cr), (out_luma, out_cb, out_cr), (width, height) = planes, out, size
    half, tall = width // 2, height // len(cb)
    row, mean, exact = _new_row(half, shading), np.empty(half, np.uint16), np.empty(half, np.int16)
    shown, filled_in = np.empty((2, width), np.int16), np.empty((curves.shape[1], _DETAIL_CODES), np.int16)
    edges = np.empty(len(filled_in) + 1, u32)
    for column in range(len(edges)):
        edges[column] = column * half // len(filled_in)
    filled_row, scale = -1, np.uint16(1 << (16 + bits - LUMA_BITS))
    for y in range(rows[0], rows[1]):
        upper, lower = luma[tall * y], luma[tall * y + tall - 1]
        for x in range(half):
            mean[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 2) >> 2
        _decode(row.colour, row.places[0], decoding, mean, cb[y], cr[y])
        _shade(row, shading, y, len(cb))
        _store(row.colour[0], f32(1), exact)
        _store(row.colour[1], f32(2.0 ** (bits - CHROMA_BITS)), out_cb[y])
        _store(row.colour[2], f32(2.0 ** (bits - CHROMA_BITS)), out_cr[y])

        if filled_row != y * len(curves) // len(cb):
            filled_row = y * len(curves) // len(cb)
            _fill_in(curves[filled_row], filled_in)
        if codes == _DETAIL_CODES:  # Twice, as the loop is faster with a constant shift.
            _add_detail(upper, lower, mean, exact, filled_in, edges, u32(0), shown)
        else:
            _add_detail(upper, lower, mean, exact, filled_in, edges, u32(2), shown)
        for line in range(tall):
            values, result = shown[line], out_luma[tall * y + line]
            for x in range(width):
                result[x] = u32(u32(min(max(values[x], _BLACK), _WHITE) * scale) + u32(0x8000)) >> 16


@_compiled
def shade_light(pixels: Any, shading: Shading, out: Any, bits: int, rows: Any) -> None:
    """Tone maps (height, width, 3) light into the chroma `rows` (first, end) of the planes `out`, which have `bits`."""
    (height, width, _), (out_luma, out_cb, out_cr) = pixels.shape, out
    tall, row, chroma = height // len(out_cb), _new_row(width, shading), np.empty((2, width // 2), f32)
    for y in range(rows[0], rows[1]):
        chroma[:] = 0
        for line in range(tall * y, tall * y + tall):
            samples, red, green, blue = pixels[line].ravel(), row.colour[0], row.colour[1], row.colour[2]
            for x in range(width):
                red[x], green[x], blue[x] = samples[3 * x], samples[3 * x + 1], samples[3 * x + 2]
            _shade(row, shading, line, height)
            _store(row.colour[0], f32(2.0 ** (bits - LUMA_BITS)), out_luma[line])
            for plane in range(2):
                sums, values = chroma[plane], row.colour[plane + 1]
                for x in range(width // 2):
                    sums[x] += values[2 * x] + values[2 * x + 1]
        _store(chroma[0], f32(2.0 ** (bits - CHROMA_BITS) / (2 * tall)), out_cb[y])
        _store(chroma[1], f32(2.0 ** (bits - CHROMA_BITS) / (2 * tall)), out_cr[y])


@_compiled
def decode(luma: Any, cb: Any, cr: Any, decoding: Decoding) -> np.ndarray:
    """Planes of one size as (height, width, 3) light."""
    height, width = luma.shape
    light, colour, places = np.empty((height, width, 3), f32), np.empty((3, width), f32), np.empty(width, u32)
    for y in range(height):
        _decode(colour, places, decoding, luma[y], cb[y], cr[y])
        for x in range(width):
            light[y, x, 0], light[y, x, 1], light[y, x, 2] = colour[0, x], colour[1, x], colour[2, x]
    return light


@_compiled
def shrink(plane: Any, width: int, factor: int) -> np.ndarray:
    """The means of a plane's squares of `factor` pixels a side. What is left over at the edges is dropped."""
    means, sums = np.empty((len(plane) // factor, width // factor), f32), np.empty(width, u32)
    totals = np.empty(means.shape[1], u32)
    for y in range(len(means)):
        sums[:] = 0
        for line in range(y * factor, (y + 1) * factor):
            codes = plane[line]
            for x in range(width):
                sums[x] += codes[x]
        totals[:] = 0
        for offset in range(factor):
            for x in range(len(totals)):
                totals[x] += sums[u32(x * factor + offset)]
        for x in range(len(totals)):
            means[y, x] = f32(i32(totals[x])) / f32(factor * factor)
    return means


@_compiled
def calm(before: Any, now: Any, width: int, shift: Any, black: Any, give: Any, grain: Any) -> None:
    """Moves each change of at most `grain` towards the frame `before`, by at most `give`. Black stays black.

    The picture has moved by `shift`, to the right and down. The three levels have the type of the samples.
    """
    right, down = shift
    for y in range(max(down, 0), len(now) + min(down, 0)):
        old, new = before[y - down, max(-right, 0) :], now[y, max(right, 0) : max(width + min(right, 0), 0)]
        for x in range(len(new)):
            high, low = max(old[x], new[x]), min(old[x], new[x])
            change = now.dtype.type(high - low)
            step = min(change, give) if (change <= grain) & (new[x] > black) else now.dtype.type(0)
            new[x] = new[x] + step if old[x] > new[x] else new[x] - step
