"""The arithmetic of each pixel: its guide, its gain from the grid, and the film curve. Colour is on axis 1."""

import math

from torch import Tensor

from hdrkit.color.primaries import LUMA
from hdrkit.tonemapping.units import LEVELS, LOWEST_TONE, MIDDLE_GREY, TONE_STEP

_GREY_LOGIT = -1.585  # Shows middle grey at 0.185.
_BODY = 0.6  # Lifts the upper mid-tones above a plain sigmoid, which looks veiled.
_SKY_COLOUR, _SKY_HUE = 1.0, 0.6
_ROOM = 0.5  # What saturation may use of a channel's way to black or white, so that it keeps its shading.
_SRGB_SLOPE, _SRGB_JOIN = 12.92, 0.0031308


def weighted_luminance(rgb: Tensor) -> Tensor:
    red, green, blue = rgb.split(1, 1)
    return float(LUMA[0]) * red + float(LUMA[1]) * green + float(LUMA[2]) * blue


def brightest(rgb: Tensor) -> Tensor:
    red, green, blue = rgb.split(1, 1)
    return red.maximum(green).maximum(blue)


def _dimmest(rgb: Tensor) -> Tensor:
    red, green, blue = rgb.split(1, 1)
    return red.minimum(green).minimum(blue)


def guide_light(inset: Tensor) -> Tensor:
    """What a pixel's gain goes by. The brightest channel counts, as it is the one that would burn out."""
    return 0.5 * (weighted_luminance(inset) + brightest(inset))


def tones(light: Tensor, contrast: Tensor | float) -> Tensor:
    return (light.log() - math.log(MIDDLE_GREY)) * (contrast / math.log(2))


def sliced(rows: Tensor, across: Tensor, guide: Tensor) -> Tensor:
    """Each pixel's gain. `rows` is (height, level, column), `across` the column of each x, `guide` (height, width).

    It gathers by hand, as ONNX Runtime's own grid sampling takes three times as long.
    """
    columns, table = rows.shape[2], rows.flatten(1)
    level = ((guide - LOWEST_TONE) / TONE_STEP).clamp(0.0, LEVELS - 1.001)
    below, left = level.long(), across.long()
    upward, rightward = level - below, across - left
    first = below * columns + left

    def along(start: Tensor) -> Tensor:
        near = table.gather(1, start)
        return near + rightward * (table.gather(1, start + 1) - near)

    lower = along(first)
    return lower + upward * (along(first + columns) - lower)


def film_curve(tone: Tensor) -> Tensor:
    """The light that a screen shows for a tone, in 0..1."""
    sigmoid = (tone * math.log(2) + _GREY_LOGIT).sigmoid()
    return sigmoid * (1 + _BODY * (sigmoid - sigmoid * sigmoid))


def coloured(shown: Tensor, inset: Tensor, saturation: Tensor) -> Tensor:
    """The film's colours for the `inset` light, finished.

    The shoulder pales a bright sky and turns it cyan, so blues get some colour and hue back. Warm colours do not:
    the shoulder is what keeps skin from turning orange and gives fire its yellow core.
    """
    top, bottom, inset_bottom = brightest(shown), _dimmest(shown), _dimmest(inset)
    spread = top - bottom
    blueness = (shown[:, 2:] - shown[:, :1]).relu() / (spread + 1e-6)
    own_hue = bottom + (inset - inset_bottom) * (spread / (brightest(inset) - inset_bottom + 1e-6))
    shown = shown + (_SKY_HUE * blueness * top) * (own_hue - shown)

    grey = weighted_luminance(shown)
    wanted = saturation * (1 + _SKY_COLOUR * blueness * (grey - grey * grey))
    room = _ROOM * ((1 - top) / (top - grey + 1e-6)).minimum(bottom / (grey - bottom + 1e-6))
    return grey + (shown - grey) * wanted.minimum(1 + room)


def srgb(light: Tensor) -> Tensor:
    """The sRGB encoding (IEC 61966-2-1)."""
    power = 1.055 * (light.clamp_min(_SRGB_JOIN).log() * (1 / 2.4)).exp() - 0.055
    return power.minimum(_SRGB_SLOPE * light)
