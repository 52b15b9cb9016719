"""Losses that hdrkit adds to IVTMNet's, for what the paper's do not pin down. Each gives one value a picture.

Tensors are (batch, 1, height, width). `shown` is sRGB luma in 0..1, and `stops` are logarithms of light.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from hdrkit.metrics.windows import box, gaussian, local_mean

_FINE, _COARSE, _TONE_WEIGHT = 7, 9, 0.6  # Two windows for ripples, and what tone counts for beside them.

_BLOCK = 6
_LEAST_TEXTURE, _TEXTURE, _MOST_TEXTURE = 0.8, 1.22, 1.38  # Stops shown for each of the scene's.
_FLAT_WEIGHT, _HARSH_WEIGHT, _COARSE_WEIGHT = 4, 6, 0.7
_FAINTEST, _EDGE = 0.01, 0.5  # Stops, between which a ripple is texture.
_SKIN_RED, _SKIN_YELLOW, _SKIN_SPREAD = 0.5, 0.25, 0.45  # Logarithms of red over green, and of green over blue.

_NEAR_BLACK, _HIGHLIGHTS, _NEAR_WHITE, _WHITE = 0.055, 0.91, 0.96, 0.99
_END_SHARE, _BLACKS, _BRIGHT = 1 / 40, 0.8, (0.65, 0.85)  # Blacks are to be at this share of the prior's.
_SLACK = 0.01

_STEEPEST, _HALO_STEPS = 1.8, (1, 4, 12)
_BARE, _BARE_WEIGHT, _BARE_WINDOW, _UNSEEN_HALO = 0.003, 20, 5, 0.002  # The first and the last are in stops.

_LAMP_SHARE, _LAMP_TONES, _TOP_TONES, _LAMP_WEIGHT = 0.004, 3.0, (2, 7), 0.03
_PALE, _OVEREXPOSED, _COLOURED, _PALE_WINDOW = 0.7, (2.5, 4.5), (0, 0.5), 5

_LIFT, _SKIN_LIFT, _MID_TONES = 0.04, 0.02, 0.27
_SHADOWS, _LOW_KEY, _DEEPENING, _DEEP = 0.2, 0.3, 0.12, 0.15
_REGION, _REGION_WEIGHT = 16, 0.3
_SINKING, _HELD_UP_TO, _SUNK_WEIGHT = 0.9, 0.6, 60  # A mid-tone may sink to this share of its aim.
_FLICKER_KNEE = 0.01


def _ramp(x: Tensor, ends: tuple[float, float]) -> Tensor:
    return ((x - ends[0]) / (ends[1] - ends[0])).clamp(0, 1)


def _mean(x: Tensor) -> Tensor:
    return x.mean((1, 2, 3))


def _ripples(x: Tensor, size: int = _FINE) -> Tensor:
    margin = size // 2
    return x[..., margin:-margin, margin:-margin] - local_mean(x, gaussian(size, size / 4))


def likeness(shown: Tensor, wanted: Tensor) -> Tensor:
    """The distance from the finished photograph: in tone, and more so in contrast at two sizes."""
    error = shown - wanted
    return (
        _TONE_WEIGHT * _mean(error.abs())
        + _mean(_ripples(error).abs())
        + _mean(_ripples(F.avg_pool2d(error, 4), _COARSE).abs())
    )


def _texture_fault(edge: float, scene_stops: Tensor, shown_stops: Tensor, aim: Tensor, seen: Tensor) -> Tensor:
    own, got = _ripples(scene_stops), _ripples(shown_stops)
    weighted = own / (1 + (own / edge).square()).square()
    power = F.avg_pool2d(weighted * own, _BLOCK)
    gain = F.avg_pool2d(weighted * got, _BLOCK) / (power + 1e-6)
    aim, seen = (F.avg_pool2d(x[..., 3:-3, 3:-3], _BLOCK) for x in (aim, seen))
    washed_out = (aim - gain).relu().square() + _FLAT_WEIGHT * (_LEAST_TEXTURE - gain).relu().square()
    exaggerated = _HARSH_WEIGHT * (gain - _MOST_TEXTURE).relu().square()
    return _mean((seen * washed_out + exaggerated) * power / (power + _FAINTEST**2))


def skin(light: Tensor) -> Tensor:
    """How much of the colour of skin, dark or pale, linear RGB has. Wood and sand have it too, and come to no harm."""
    red, green, blue = (light + 1e-6).log().split(1, 1)
    return (-((red - green - _SKIN_RED).square() + (green - blue - _SKIN_YELLOW).square()) / _SKIN_SPREAD**2).exp()


def texture(scene_stops: Tensor, shown_stops: Tensor, shown: Tensor, clarity: Tensor) -> Tensor:
    """How far each block's texture is washed out or exaggerated, at two sizes. Strong edges count little.

    Where `clarity` is 1 a little more than the scene's is asked for, but less towards black and white, which have no
    room for it. What is nearly black holds mostly noise, and is left alone.
    """
    shown = shown.detach()
    aim = _LEAST_TEXTURE + (_TEXTURE - _LEAST_TEXTURE) * clarity * (4 * shown * (1 - shown))
    fine = scene_stops, shown_stops, aim, (shown / _NEAR_BLACK).clamp_max(1).square()
    return _texture_fault(_EDGE, *fine) + _COARSE_WEIGHT * _texture_fault(
        2 * _EDGE, *(F.avg_pool2d(x, 3) for x in fine)
    )


def tonal_range(plain: Tensor, shown: Tensor) -> Tensor:
    """A picture looks veiled without deep blacks, and dull if its highlights are grey. `plain` has no network."""
    plain, shown = plain[..., ::2, ::2].flatten(1), shown[..., ::2, ::2].flatten(1)
    count = int(_END_SHARE * plain.shape[1])
    ends = plain.topk(count, largest=False, sorted=False), plain.topk(count, sorted=False)
    black, white = (end.values.mean(1) for end in ends)
    darkest, brightest = (shown.gather(1, end.indices).mean(1) for end in ends)
    # A picture with nothing bright in it, such as a dark face in a studio, is not to be given any.
    highlights = white + (_HIGHLIGHTS - white) * _ramp(white, _BRIGHT)
    return (darkest - _SLACK - _BLACKS * black).relu() + (highlights - brightest).relu()


def halo(scene_stops: Tensor, shown_stops: Tensor) -> Tensor:
    """How far differences between places leave the corridor from zero to `_STEEPEST` times the scene's.

    A halo is a difference that the scene does not have, and a reversal is one of the wrong sign. Texture hides a slow
    drift, but a bare wall or sky hides nothing.
    """
    busy = local_mean(F.pad(_ripples(scene_stops, 3).abs(), (3,) * 4, "replicate"), box(_BARE_WINDOW))
    total = scene_stops.new_zeros(len(scene_stops))
    for step in _HALO_STEPS:
        for axis in (2, 3):
            length = scene_stops.shape[axis] - step
            own, got = (x.narrow(axis, step, length) - x.narrow(axis, 0, length) for x in (scene_stops, shown_stops))
            calm = busy.narrow(axis, step, length).minimum(busy.narrow(axis, 0, length))
            excess = (got - _STEEPEST / 2 * own).abs() - _STEEPEST / 2 * own.abs()
            seen = (excess - _UNSEEN_HALO - step * calm / 4).relu() * (1 + _BARE_WEIGHT / (1 + (calm / _BARE).square()))
            total = total + _mean(seen) / step**0.5
    return total


def whites(guide: Tensor, brightest_shown: Tensor) -> Tensor:
    """Only the few brightest places may burn out, and lamps, far above the rest, must. `guide` is in tones."""
    sparse = guide[..., ::2, ::2].flatten(1)
    top = sparse.topk(max(int(_LAMP_SHARE * sparse.shape[1]), 1)).values[:, -1, None, None, None]
    burnt = (brightest_shown - _NEAR_WHITE).relu() * (guide <= top)
    lamps = guide > top.clamp(*_TOP_TONES) + _LAMP_TONES
    dull = ((_WHITE - brightest_shown).relu() * lamps).sum((1, 2, 3)) / (lamps.sum((1, 2, 3)) + 1)
    return _mean(burnt) + _LAMP_WEIGHT * dull


def pallor(luminance: Tensor, brightest: Tensor, shown: Tensor) -> Tensor:
    """A sky or a floodlit wall that is far above the exposure keeps its colour only if it is shown well below white.

    The first two are tones, and colour is what sets them apart.
    """
    pale = (F.avg_pool2d(shown, _PALE_WINDOW, 1, _PALE_WINDOW // 2) - _PALE).relu()
    return _mean(_ramp(brightest - luminance, _COLOURED) * _ramp(luminance, _OVEREXPOSED) * pale)


def luminous(plain: Tensor, skin: Tensor) -> Tensor:
    """The picture without the network, with its mid-tones, and skin above all, opened up and its blacks deepened."""
    middle = (-((plain - 0.5) / _MID_TONES).square()).exp() * (plain / _SHADOWS).clamp_max(1)
    daylight = (plain.mean((1, 2, 3), keepdim=True) / _LOW_KEY).clamp_max(1).square()  # A low key is left low.
    return (
        plain + (_LIFT + _SKIN_LIFT * skin) * middle * daylight - _DEEPENING * plain * (-(plain / _DEEP).square()).exp()
    )


def mood(aim: Tensor, shown: Tensor) -> Tensor:
    """The distance in brightness from `luminous`, of the whole picture and of its regions.

    Dim loses more than bright does. A mid-tone that sinks looks like a smudge, as beside a window, so those are held
    pixel by pixel.
    """
    relative = F.avg_pool2d(shown - aim, _REGION) / (F.avg_pool2d(aim, _REGION) + _DEEP).clamp_max(0.5)
    whole = _mean(relative)
    sunk = (_SINKING * aim.clamp_max(_HELD_UP_TO) - _SLACK - shown).relu()
    overall = whole.square() + whole.clamp_max(0).square()
    return overall + _REGION_WEIGHT * _mean(relative.square()) + _mean(sunk * (2 + _SUNK_WEIGHT * sunk))


def feature_size(blocks: list[Tensor]) -> Tensor:
    """How far the blocks' features are from unit size, as one value.

    IVTMNet normalises nothing and squares its skips. Left alone, its deep features grow until the decoder shuts them
    out for good, and overflow half precision.
    """
    powers = torch.stack([features.float().square().mean() for features in blocks])
    return ((powers + 1e-6).log().abs() - 1).relu().square().sum()


def flicker(change: Tensor, pan: tuple[int, int]) -> Tensor:
    """How the local gain's effect varies from frame to frame, as places are tracked through one clip's `pan`."""
    (down, right), (height, width) = pan, change.shape[2:]
    size = ..., slice(height - abs(down)), slice(width - abs(right))
    seen = change[:-1, :, max(down, 0) :, max(right, 0) :][size]
    again = change[1:, :, max(-down, 0) :, max(-right, 0) :][size]
    # Something that has moved in differs for good reason, so large differences count less.
    return _FLICKER_KNEE * (F.avg_pool2d(again - seen, 4).abs() / _FLICKER_KNEE).log1p().mean()
