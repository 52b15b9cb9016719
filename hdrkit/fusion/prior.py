"""The classical merge that the network corrects: frames count by their noise, where they agree with the middle."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from hdrkit.fusion.blend import blown
from hdrkit.fusion.frame import CLIPPED, FALLBACK, LEAST_BLOWN

_BLACK = 1e-3  # Cameras crush what lies below this share of white.
_MISFIT = 0.03  # How far apart the square roots of still frames lie without any noise.
_SHADOW_ROOT, _SHADOW_MISFIT = 0.25, 0.3  # Below this root the misfit shrinks with it, down to this share.
_NOISE_MARGIN = 2.0  # Variances.
_MOST_ODDS = 5.0  # The logarithm of the most that noise alone can favour a frame by.
_UNSEEN = 30.0
_PIXEL_DEVIATIONS, _PIXEL_CONTRAST = 5.0, 0.4  # What one pixel may differ by: noise, and a share of the light nearby.
_DIMMEST_CHANNEL = 0.05
_COLOUR_DOUBT = 0.3  # Against the channels that have not clipped, which count 1 each.
_NEARLY_BLOWN = (0.65, 0.8)
_LEAST_BLEACHED = 0.4  # The least light in the weak channel of a highlight that a camera shows as white.
_CONFIRMED = (0.4, 0.25)  # In log light.
_BELIEVED = (0.3, 1.5)  # Odds against the fill, between which a highlight comes to be taken whole.


class Prior(NamedTuple):
    """Axis 1 of the five-axis tensors runs over the short and the long frame."""

    mismatch: Tensor  # In each channel, as a multiple of what still frames without noise show.
    doubt: Tensor  # Above 1 where something has probably moved.
    log_odds: Tensor
    tolerance: Tensor
    log_highlight: Tensor


def blurred(x: Tensor) -> Tensor:
    """A 3 px binomial blur of the last two axes of four."""
    taps = x.new_tensor([0.25, 0.5, 0.25])
    kernel = (taps[:, None] * taps).expand(x.shape[1], 1, 3, 3)
    return F.conv2d(F.pad(x, (1, 1, 1, 1), mode="replicate"), kernel, groups=x.shape[1])


def _ramp(x: Tensor, ends: tuple[float, float]) -> Tensor:
    return ((x - ends[0]) / (ends[1] - ends[0])).clamp(0, 1)


def _mixed(start: Tensor, end: Tensor, share: Tensor) -> Tensor:
    """torch's own exports as a choice between two formulas, which is slow."""
    return start + share * (end - start)


def _mismatch(radiance: Tensor, alike: Tensor, exposures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each side against the middle, over the range that both hold: the difference, its square, and the level."""
    short, middle, long = radiance.unbind(1)
    common_white, darker = CLIPPED / exposures.clamp_min(1), exposures.clamp_max(1)
    compared = torch.stack([alike, long], 1), middle[:, None]
    own, wanted = ((x.minimum(common_white).relu() * darker + _BLACK).sqrt() for x in compared)
    mismatch = own - wanted
    # Cameras bleach strong highlights, so the brighter one is, the less a blown middle says of its channels.
    least = LEAST_BLOWN * middle.relu() / short.amax(1, keepdim=True).clamp_min(1)
    shortfall = 3 * darker[:, 0] * (least.sqrt() - short.relu().sqrt()).relu().square()
    where_blown = shortfall + mismatch[:, 0].relu().square()
    short_error = _mixed(mismatch[:, 0].square(), where_blown, blown(middle.amax(1, keepdim=True)))
    errors = torch.stack([short_error, mismatch[:, 1].square()], 1).mean(2)
    return mismatch, errors, wanted.mean(2)


def _levelled_highlight(log_highlight: Tensor, short: Tensor, middle: Tensor) -> Tensor:
    """Channels that have not clipped set the level of a hidden highlight, and its surroundings only the colour."""
    clipped = blown(middle)
    gaps = middle.clamp_min(_DIMMEST_CHANNEL).log() - log_highlight
    level = ((1 - clipped) * gaps).sum(1, keepdim=True) / (3 + _COLOUR_DOUBT - clipped.sum(1, keepdim=True))
    # The clipped ones say that it is no lower than they are. But cameras bleach a bright sky to plain white, so it may
    # be lower where the short frame, or its nearest edge, confirms that.
    white = clipped.amin(1, keepdim=True)
    confirmed = _ramp((short.clamp_min(_DIMMEST_CHANNEL).log() - log_highlight).abs().amax(1, keepdim=True), _CONFIRMED)
    lowest = math.log(_LEAST_BLEACHED) * white * confirmed
    least = _mixed(level, gaps + lowest, clipped).amax(1, keepdim=True)
    # Where only noise lifts a pixel to white, the same holds. Not so on the edge of something that is wholly blown.
    nearly = _ramp(middle.amax(1, keepdim=True), _NEARLY_BLOWN) * (1 - F.max_pool2d(white, 3, 1, 1))
    return (log_highlight + level.maximum(least) * clipped.amax(1, keepdim=True).maximum(nearly)).maximum(lowest)


def prior(planes: Tensor, highlights: Tensor, exposures: Tensor, factor: Tensor) -> Prior:
    """From a batch of `Triple`."""
    radiance, _, variance, seen = planes.split([3, 1, 1, 1], 2)
    log_highlight, alike = highlights.split(3, 1)
    side_exposures = exposures[:, ::2, None, None]
    mismatch, errors, root = _mismatch(radiance, alike, side_exposures[..., None])
    darker = side_exposures.clamp_max(1)
    middle_variance, side_variance = variance[:, 1], variance[:, ::2, 0]
    both = middle_variance + side_variance
    root_variance = both * (darker / (2 * root * factor[:, :, None, None])).square()
    misfit = _MISFIT * darker.sqrt().sqrt() * (root / (_SHADOW_ROOT * darker.sqrt())).clamp(_SHADOW_MISFIT, 1.0)
    doubt = blurred(blurred(errors)) / (misfit * misfit + _NOISE_MARGIN * root_variance)

    by_noise = (middle_variance / side_variance).log().clamp(-_MOST_ODDS, _MOST_ODDS)
    log_odds = by_noise - 2 * (1 + doubt * doubt).log() - _UNSEEN * (1 - seen[:, ::2, 0])
    nearby = F.max_pool2d(radiance[:, 1].mean(1, keepdim=True).relu(), 3, 1, 1)
    tolerance = _PIXEL_DEVIATIONS * both.sqrt() + _PIXEL_CONTRAST * nearby + 3 * _BLACK / darker
    mismatch = mismatch * (seen[:, ::2, 0] / misfit)[:, :, None]
    return Prior(mismatch, doubt, log_odds, tolerance, _levelled_highlight(log_highlight, *radiance.unbind(1)[:2]))


def preferred(odds: Tensor, middle_peak: Tensor, preferences: Tensor, exposures: Tensor, widenings: Tensor) -> Tensor:
    """Both sides' odds under their `Preference`."""
    (short, long), (least, scale, _, _) = odds.split(1, 1), preferences.unbind(2)
    step, wider = exposures[:, :1, None, None], widenings[:, 1:, None, None]
    # A highlight that the network mostly believes is taken whole, as any share of a smooth fill would dull it.
    believed = _ramp(short / (FALLBACK * step), _BELIEVED)
    short = short.maximum(step * believed.square() * (middle_peak >= CLIPPED))
    long = long * (1 + (wider - 1) * long.clamp_max(1).square())
    return torch.cat([short, long], 1).maximum(least) * scale
