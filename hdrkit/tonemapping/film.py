"""The arithmetic of each pixel: its guide, its gain from the grid, and the film curve. Colour is on axis 1."""

import math

import torch
from torch import Tensor

from hdrkit.color.primaries import LUMA
from hdrkit.tonemapping.units import LEVELS, LOWEST_TONE, MIDDLE_GREY, TONE_STEP

_GREY_LOGIT = -1.585  # Shows middle grey at 0.185.
_BODY = 0.6  # Lifts the upper mid-tones above a plain sigmoid, which looks veiled.
_SKY_COLOUR, _SKY_HUE = 1.0, 0.6
_TINY = 1e-6
_SRGB_SLOPE, _SRGB_JOIN, _SRGB_POWER, _SRGB_OFFSET = 12.92, 0.0031308, 1 / 2.4, 0.055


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


def _logit(tone: Tensor) -> Tensor:
    return tone * math.log(2) + _GREY_LOGIT


def _shown_at(logit: Tensor) -> Tensor:
    sigmoid = logit.sigmoid()
    return sigmoid * (1 + _BODY * (sigmoid - sigmoid * sigmoid))


def film_curve(tone: Tensor) -> Tensor:
    """The light that a screen shows for a tone, in 0..1."""
    return _shown_at(_logit(tone))


def filmed(light: Tensor, contrast: Tensor, gain: Tensor | float) -> Tensor:
    """`film_curve` of the light's `tones` and a gain, with as few steps as can be on all three channels."""
    return _shown_at(light.log() * contrast + _logit(gain + tones(torch.ones_like(contrast), contrast)))


def coloured(shown: Tensor, inset: Tensor, saturation: Tensor, vividness: Tensor) -> Tensor:
    """The film's colours for the `inset` light, finished.

    The shoulder pales a bright sky and turns it cyan, so blues get some colour and hue back. Warm colours do not:
    the shoulder is what keeps skin from turning orange and gives fire its yellow core. Mixing the primaries with
    grey costs pure colours most, and they get `vividness` back.
    """
    top, bottom, inset_top, inset_bottom = brightest(shown), _dimmest(shown), brightest(inset), _dimmest(inset)
    spread, inset_spread = top - bottom, inset_top - inset_bottom
    blueness = (shown[:, 2:] - shown[:, :1]).relu() / (spread + _TINY)
    # The scene's own hue is the inset light, stretched between the film's dimmest and brightest channel.
    restored, stretch = _SKY_HUE * blueness * top, spread / (inset_spread + _TINY)
    shown = shown * (1 - restored) + (inset - inset_bottom) * (restored * stretch)
    lift = restored * bottom

    grey, purity = weighted_luminance(shown) + lift, inset_spread / inset_top
    wanted = saturation * (1 + _SKY_COLOUR * blueness * (grey - grey * grey) + vividness * purity * purity)
    # More colour uses less and less of a channel's way to white or black, so that it keeps its shading.
    tightness = (top - grey) / (1 - top + _TINY) + (grey - bottom) / (bottom + _TINY)
    allowed = 1 + (wanted - 1) / (1 + (wanted - 1).relu() * tightness)
    return shown * allowed + (grey + (lift - grey) * allowed)


def srgb(light: Tensor) -> Tensor:
    """The sRGB encoding (IEC 61966-2-1)."""
    power = (1 + _SRGB_OFFSET) * (light.clamp_min(_SRGB_JOIN).log() * _SRGB_POWER).exp() - _SRGB_OFFSET
    return power.minimum(_SRGB_SLOPE * light)
