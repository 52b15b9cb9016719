"""The local gain without its network, and the filters that keep any gain free of halos.

All of it works on grids of (batch, row, level, column), in which an edge lies between levels and not between places.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from hdrkit.tonemapping.units import CELL, LEVELS, LOWEST_TONE, TONE_STEP

_TOP_SHARE = 0.985  # Of a picture, what lies under its highlights. Lamps and the sun are above.
_TOP_TONE = 3.4  # Where the highlights are brought to, if they are brighter.
# A window or a sky that has to come down anyway is taken further, where it shows more colour: by this share of
# its way, up to these tones.
_BURNING, _MOST_BURNING = 0.3, 1.0
# A window that is too small to count among the highlights, but has this share and is at most so many tones above
# them, is brought down by a share of that.
_SMALL_WINDOW, _FARTHEST_WINDOW, _WINDOW_COMPRESSION = 0.006, 3.0, 0.9
_KNEE, _OVERRUN = 0.5, 1.0  # Compression runs from the first tone to this far above the highlights.
_SHADOWS, _DEEP_SHADOWS, _SHADOW_LIFT = -1.5, -5.0, 0.7
_PRIOR_REACHES, _PRIOR_RANGE = (0.06, 0.2), 2.0  # Shares of the picture's mean side, and tones.
_EDGE_DEVIATION = 1.0
_RARE = 0.01  # A tone with less of a neighbourhood than this takes its plain value there.
_EDGE_FADE = 0.15  # With less of a neighbourhood than this, a tone is an edge and no texture.
_CORNER = 1.5  # How sharp the corners of a ramp are, for each tone.
_SURE = 1e4  # Odds.
_FLATTEST = 0.2  # Tones shown for each of the scene's.


def level_tones(like: Tensor) -> Tensor:
    """(level, 1)."""
    return (LOWEST_TONE + TONE_STEP * torch.arange(LEVELS).to(like))[:, None]


class Cells(NamedTuple):
    """The tones in each cell of a guide, as (batch, 1, row, column)."""

    mean: Tensor
    deviation: Tensor
    lowest: Tensor
    highest: Tensor

    @classmethod
    def of(cls, guide: Tensor) -> "Cells":
        mean = F.avg_pool2d(guide, CELL)
        deviation = (F.avg_pool2d(guide * guide, CELL) - mean * mean).clamp_min(1e-4).sqrt()
        return cls(mean, deviation, -F.max_pool2d(-guide, CELL), F.max_pool2d(guide, CELL))


def histograms(cells: Cells) -> Tensor:
    """The share of each level in each two by two cells.

    A cell that an edge crosses counts as its two sides. Its mean is a tone that is nowhere, and would cause a halo.
    """
    levels = torch.arange(LEVELS).to(cells.mean)[:, None, None]

    def near(tone: Tensor) -> Tensor:
        return (1 - ((tone - LOWEST_TONE) / TONE_STEP - levels).abs()).relu()

    plain = (-(cells.deviation / _EDGE_DEVIATION).square()).clamp_min(-30).exp()
    upper = (1 - plain) * (cells.mean - cells.lowest) / (cells.highest - cells.lowest).clamp_min(1e-3)
    shares = plain * near(cells.mean) + upper * near(cells.highest) + (1 - plain - upper) * near(cells.lowest)
    return F.avg_pool2d(shares, 2).transpose(1, 2).contiguous()


def _gaussian(places: Tensor, sigma: Tensor | float) -> Tensor:
    return (-0.5 * ((places[:, None] - places) / sigma).square()).clamp_min(-30).exp()


class Neighbourhood:
    """The tones around each place, to a `reach` that is a share of the picture's mean side."""

    def __init__(self, shares: Tensor, reach: float, tone_range: float) -> None:
        down, across = torch.arange(shares.shape[1]).to(shares), torch.arange(shares.shape[3]).to(shares)
        sigma = reach * ((down[-1] + 1) * (across[-1] + 1)).sqrt()
        self._down, self._across = (F.normalize(_gaussian(places, sigma), 1, 1) for places in (down, across))
        self._alike = _gaussian(level_tones(shares)[:, 0], tone_range)
        self._shares, self._around = shares, self._blurred(shares)
        self.weight = self._alike @ self._around

    def _blurred(self, grid: Tensor) -> Tensor:
        return (self._down @ (grid @ self._across.T).flatten(2)).reshape(grid.shape)

    def spread(self, values: Tensor) -> Tensor:
        """The mean of the values at nearby places of a like tone: a bilateral filter."""
        return (self._alike @ self._blurred(self._shares * values) + _RARE * values) / (self.weight + _RARE)

    def texture(self) -> Tensor:
        """How far each level is above the like tones around it. It fades to nothing at an edge."""
        tone = level_tones(self.weight)
        return (tone * self.weight - self._alike @ (tone * self._around)) / (self.weight + _EDGE_FADE)


def tone_at(shares: Tensor, share: float, sharpness: int = 2) -> Tensor:
    """A smooth quantile of each picture's tones, as (batch, 1, 1, 1). A sharper one is moved less by a sun."""
    below = shares.mean((1, 3), keepdim=True).cumsum(2).clamp(1e-6, 1 - 1e-6)
    odds = (below / (1 - below)) * ((1 - share) / share)
    return LOWEST_TONE + TONE_STEP * (1 / (1 + odds.clamp_max(_SURE) ** sharpness)).sum(2, keepdim=True)


def highlight_tone(shares: Tensor) -> Tensor:
    return tone_at(shares, _TOP_SHARE)


def _ramp(tone: Tensor, low: Tensor | float, high: Tensor | float) -> Tensor:
    """From 0 at `low` to 1 at `high`, with rounded corners."""
    return (F.softplus(tone - low, _CORNER) - F.softplus(tone - high, _CORNER)) / (high - low)


def prior_gains(shares: Tensor) -> Tensor:
    """A curve that brings highlights and shadows into range, applied to regions so that texture keeps its contrast."""
    tone, top = level_tones(shares), highlight_tone(shares).clamp_min(_TOP_TONE)
    curve = -(top - _TOP_TONE + (_BURNING * (top - _TOP_TONE)).clamp_max(_MOST_BURNING)) * _ramp(
        tone, _KNEE, top + _OVERRUN
    )
    beyond = (tone_at(shares, 1 - _SMALL_WINDOW, 4) - top).clamp(0.0, _FARTHEST_WINDOW)
    curve = curve - _WINDOW_COMPRESSION * beyond * _ramp(tone, top, top + beyond + _OVERRUN / 2)
    curve = curve + _SHADOW_LIFT * (1 - _ramp(tone, _DEEP_SHADOWS, _SHADOWS))
    near, far = (Neighbourhood(shares, reach, _PRIOR_RANGE).spread(curve) for reach in _PRIOR_REACHES)
    return (near + far) / 2


def _running_max(x: Tensor) -> Tensor:
    """Along the levels, by doubling, as ONNX has no such operator."""
    for reach in (2**power for power in range((LEVELS - 1).bit_length())):
        x = x.maximum(torch.cat([x[:, :, :reach], x[:, :, :-reach]], 2))
    return x


def rising(gains: Tensor) -> Tensor:
    """Gains under which brighter stays brighter, so that no edge is reversed. Only levels near a reversal change."""
    allowed_fall = (1 - _FLATTEST) * level_tones(gains)
    slack = gains + allowed_fall
    return (_running_max(slack) - _running_max(-slack.flip(2)).flip(2)) / 2 - allowed_fall
