"""The merge at full size, from the weights and alignment that were found on the proxy."""

from dataclasses import dataclass

import cv2
import numpy as np

from hdrkit.color.primaries import brightest_channel
from hdrkit.fusion.bracket import Bracket
from hdrkit.fusion.flow import inside, pixel_grid, sample
from hdrkit.fusion.merge import Merge
from hdrkit.fusion.response import CODES, LEAST_BLOWN, Response, look_up
from hdrkit.runtime.threads import parallel_map, strips

_UNCLIPPED = ((0.99 - CODES) / 0.1).clip(0, 1) ** 2
_TILE = 2048  # Columns at a time. OpenCV resamples nothing wider than 32767.
# Weights are in thousandths, well clear of the 1e-5 that OpenCV's blend adds to their sum.
_LEAST, _NEGLIGIBLE = 0.1, 2


@dataclass
class _Layer:
    """One frame's part. The maps are of proxy size with a border of two; `flow` is in full-size pixels."""

    pixels: np.ndarray
    table: np.ndarray
    unclipped: np.ndarray
    weight: np.ndarray
    flow: np.ndarray


def _bordered(proxy_map: np.ndarray) -> np.ndarray:
    return cv2.copyMakeBorder(proxy_map, 2, 2, 2, 2, cv2.BORDER_REPLICATE)


def _enlarged(bordered: np.ndarray, rows: slice, columns: slice, factor: int) -> np.ndarray:
    """One tile of a map at full size. The tile starts on a multiple of `factor`."""
    part = bordered[
        rows.start // factor + 1 : -(-rows.stop // factor) + 3,
        columns.start // factor + 1 : -(-columns.stop // factor) + 3,
    ]
    return cv2.resize(part, None, fx=factor, fy=factor)[factor:, factor:][
        : rows.stop - rows.start, : columns.stop - columns.start
    ]


def _agreement(bracket: Bracket, merge: Merge, index: int) -> np.ndarray:
    """1 where a frame shows what the network's result shows, and 0 where the network had to mend it."""
    exposure = bracket.exposures[index]
    own, wanted = bracket.response.decode(merge.sides[index].codes), np.minimum(merge.radiance * exposure, 1)
    toe = np.float32(0.004)
    excess = cv2.log((own + toe) / (wanted + toe))
    if index < bracket.reference:
        # Along a highlight's edge the reference's proxy is too dark, having averaged clipped pixels in.
        cv2.copyTo(np.minimum(excess, 0), cv2.dilate(bracket.blown.astype(np.uint8), np.ones((3, 3))), excess)
    error = cv2.transform(np.square(excess), np.full((1, 3), 1 / 3))
    return 1 / (1 + np.square(cv2.dilate(cv2.blur(error, (3, 3)), np.ones((3, 3))) / 0.25**2)) ** 2


def _layer(bracket: Bracket, merge: Merge, index: int) -> _Layer:
    weight, flow = merge.shares[index], np.empty(0)
    if index == bracket.reference:
        weight = weight + 0.01
    else:
        at = merge.sides[index].at
        flow = _bordered((at - pixel_grid(*at.shape[:2])) * bracket.factor)
        seen = cv2.erode(inside(at), np.ones((3, 3)))
        # A darker frame keeps a little weight everywhere, for highlights too small for the proxy to show.
        weight = (weight + 0.03 * (index < bracket.reference)) * _agreement(bracket, merge, index) * seen
    unclipped = _UNCLIPPED.clip(0.05) if index == 0 else _UNCLIPPED
    return _Layer(
        bracket.photos[index].pixels,
        bracket.response.table / bracket.exposures[index],
        unclipped,
        _bordered(1000 * weight),
        flow,
    )


def _bounds(reference: np.ndarray, response: Response) -> tuple[np.ndarray, np.ndarray]:
    """For each code of the reference, the least and most radiance that its noise allows.

    Holding the result to these keeps it as sharp as the reference, whatever the proxy hid from the network.
    """
    rows = reference[:: max(len(reference) // 200, 1), :, 1].astype(np.float32) / np.iinfo(reference.dtype).max
    grain, level = np.abs(rows[:, 2:] + rows[:, :-2] - 2 * rows[:, 1:-1]), rows[:, 1:-1]
    shadows = grain[(level > 0) & (level < 0.25)]
    # The lower third of second differences is mostly noise, even in a textured picture.
    noise = float(np.quantile(shadows, 0.33)) if shadows.size else 0
    margin = (0.012 + 3 * noise) * np.interp(CODES, [0, 0.15, 0.45, 0.85, 1], [1, 1, 0.5, 0.5, 2]).astype(np.float32)
    headroom = ((0.97 - CODES) / 0.07).clip(1e-10, 1) ** 2
    lowest, highest = (response.decode((CODES + sign * margin).clip(0, 1)) for sign in (-1, 1))
    return np.minimum(lowest, LEAST_BLOWN), highest / headroom


def _warped(pixels: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Codes at the positions `at`, from only the part of the frame that they reach. Four channels resample faster."""
    size = np.array(pixels.shape[1::-1])
    coarse = at[::2, ::2].reshape(-1, 2).T.copy()
    left, top = (coarse.min(1) - 8).clip(0, size - 1).astype(int)
    right, bottom = (coarse.max(1) + 8).clip(1, size).astype(int)
    window = cv2.cvtColor(pixels[top : max(bottom, top + 1), left : max(right, left + 1)], cv2.COLOR_RGB2RGBA)
    return cv2.cvtColor(sample(window, cv2.subtract(at, (float(left), float(top), 0, 0))), cv2.COLOR_RGBA2RGB)  # type: ignore[call-overload]


def at_full_size(bracket: Bracket, merge: Merge) -> np.ndarray:
    factor, reference = bracket.factor, bracket.photos[bracket.reference].pixels
    base, *others = parallel_map(lambda index: _layer(bracket, merge, index), [bracket.reference, *merge.sides])
    lowest, highest = _bounds(reference, bracket.response)
    highlights = _bordered(cv2.dilate(merge.radiance, np.ones((3, 3))))  # Without the dark edges beside them.
    result = np.empty(reference.shape, np.float32)

    def merge_tile(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        own = reference[tile]
        mean = look_up(base.table, own)
        total = _enlarged(base.weight, rows, columns, factor) * look_up(base.unclipped, brightest_channel(own)) + _LEAST
        for layer in others:
            if (weight := _enlarged(layer.weight, rows, columns, factor)).max() > _NEGLIGIBLE:
                at = pixel_grid(len(own), own.shape[1], rows.start, columns.start) + _enlarged(
                    layer.flow, rows, columns, factor
                )
                codes = _warped(layer.pixels, at)
                weight = weight * look_up(layer.unclipped, brightest_channel(codes))
                mean = cv2.blendLinear(mean, look_up(layer.table, codes), total, weight)
                total += weight
        if total.min() < 30 * _LEAST:
            # No frame shows what lies behind something that moved across a highlight; the network has filled it in.
            share = (
                (1 - look_up(_UNCLIPPED, np.minimum(np.minimum(own[..., 0], own[..., 1]), own[..., 2]))) ** 4
                * _LEAST
                / total
            )
            mean += share[..., None] * np.maximum(_enlarged(highlights, rows, columns, factor) - mean, 0)
        np.minimum(np.maximum(mean, look_up(lowest, own), out=mean), look_up(highest, own), out=result[tile])

    height, width = reference.shape[:2]
    span = _TILE // factor * factor
    bands = strips(height, min(width, span), factor)
    parallel_map(merge_tile, [(rows, slice(x, min(x + span, width))) for rows in bands for x in range(0, width, span)])
    return result
