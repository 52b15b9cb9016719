"""Prefers the brighter of two frames wherever the scene plainly stood still.

By noise alone, frames a stop apart would be averaged. But a camera's noise reduction blurs the darker one, and
averaging blurs both, so a still scene is sharpest when it comes almost wholly from its brightest frame.
"""

from typing import NamedTuple

import cv2
import numpy as np

from hdrkit.color.primaries import brightest_channel
from hdrkit.fusion.frame import CLIPPED
from hdrkit.fusion.neighbours import AlignedFrame, Middle, shows_highlight
from hdrkit.fusion.shoulder import doubt_of, shoulder_bend

# A frame that agrees counts as if it were at least this many times as exposed. Nothing is aligned as exactly as
# the reference, so that gives way less readily, and wholly only to a sharper frame, or where it has lost colour.
_DECISIVE_STEP, _DECISIVE_FIRST_STEP = 16.0, 4.0
_TOE = 0.01  # Of the middle's white.
_WINDOW = (7, 7)
_FLAT = 0.04  # Contrast, in log light, that tells nothing of movement.
# Each ramp runs from surely moved to surely still.
_SIMILARITY, _LEVEL_GAP = (0.45, 0.75), (0.25, 0.12)
_COLOUR_GAP, _DETAIL_GAP = (0.14, 0.07), (0.2, 0.1)
_MATCHED, _MATCHED_SLACK, _WIDER_THAN_AN_EDGE = (0.5, 0.8), 0.15, np.ones((9, 9), np.uint8)
_SHARPER, _DETAIL_WINDOW = (1.15, 1.5), (61, 61)  # Of the energy of the finest detail, against the middle's.
_SHARPENING, _NEAR = 0.6, (3, 3)  # What a mean may gain, as a share of what the peaks have gained over it.
_DARK, _DRAINED = (
    (-2.3, -3.2),
    (0.01, 0.03),
)  # Log light, and the colourfulness that a dark middle has lost.
_NO_DETAIL = 1e-5
_BENT = (0.03, 0.06)  # In log light.
_LATEST_ONSET, _HANDED_OVER = 0.6, 0.85  # The light from and up to which a bent middle gives way.
_MOST_SHARE = 0.98
_NOISE_SLACK = 0.7  # Deviations.
_BLACK_SLACK = 3.0  # More of them where the light is no more than its noise, as cameras tint and crush it there.
_HIGHLIGHTS = (0.2, 0.4)  # Of the middle's white.
_SHADING_WINDOWS = ((7, 7), (91, 91))  # Shading is what varies between these two sizes.
_TOO_NOISY, _LEAST_WEIGHT = (0.35, 0.2), 0.05
_GLOW = np.ones((9, 9), np.uint8)
_WIDE_STEP = 1 / 32
_JUMP = 6.0  # Pixels of the proxy, across a window that spans 2 when nothing moves.
_CLARITY = (0.5, 3.0)  # Light, in deviations of its noise.


class Preference(NamedTuple):
    """Maps of the proxy's size, which `prior.preferred` applies to a frame's odds."""

    least: np.ndarray
    scale: np.ndarray
    still: np.ndarray  # 1 where nothing has moved.
    bent: np.ndarray  # 1 where the brighter of the two frames is far from true, though it has not clipped.


def _ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return ((values - ends[0]) / (ends[1] - ends[0])).clip(0, 1)


def _logs(middle: Middle, side: AlignedFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The middle and the side in grey, over the range that both hold, and how far apart their colours lie."""
    white, grey = np.float32(CLIPPED / max(side.exposure, 1)), np.full((1, 3), 1 / 3)
    pictures = [picture.clip(0, white) for picture in (middle.proxy[..., :3], side.levelled(side.alike))]
    greys = [cv2.transform(picture, grey) + _TOE for picture in pictures]
    change = cv2.blur(pictures[0] / greys[0][..., None] - pictures[1] / greys[1][..., None], _WINDOW)
    return cv2.log(greys[0]), cv2.log(greys[1]), cv2.sqrt(cv2.transform(change * change, grey))


def _noise(middle: Middle, logs: np.ndarray) -> np.ndarray:
    """As a share of the light."""
    return cv2.blur(np.sqrt(middle.variance) / cv2.exp(logs), _WINDOW)


def _stillness(a: np.ndarray, b: np.ndarray, colour_gap: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """1 where two pictures have one level and one structure within `slack`, as in SSIM, though one may be softer."""
    mean_a, mean_b = cv2.blur(a, _WINDOW), cv2.blur(b, _WINDOW)
    shared = cv2.blur(a * b, _WINDOW) - mean_a * mean_b
    total = cv2.blur(a * a + b * b, _WINDOW) - mean_a * mean_a - mean_b * mean_b
    flat = _FLAT**2 + slack * slack
    similarity = (2 * shared + flat) / (total + flat)
    # Texture that matches closely shows that nothing has moved, whatever the camera did to level and colour.
    slack = slack + _MATCHED_SLACK * cv2.erode(_ramp(2 * shared / (total + flat), _MATCHED), _WIDER_THAN_AN_EDGE)
    still = _ramp(similarity, _SIMILARITY) * _ramp(np.abs(mean_a - mean_b) - slack, _LEVEL_GAP)
    still *= _ramp(colour_gap - slack, _COLOUR_GAP)
    still *= _ramp(np.abs(cv2.GaussianBlur(a - b, (3, 3), 0)) - slack, _DETAIL_GAP)
    return cv2.blur(cv2.erode(still, np.ones((3, 3), np.uint8)), (3, 3))


def _sharper(middle: np.ndarray, side: np.ndarray, weight: np.ndarray) -> np.ndarray:
    own, wanted = (cv2.blur(weight * np.square(x - cv2.blur(x, (3, 3))), _DETAIL_WINDOW) for x in (side, middle))
    return _ramp(own / (wanted + _NO_DETAIL), _SHARPER)


def _sharpening_gain(middle: Middle, side: AlignedFrame, difference: np.ndarray) -> np.ndarray:
    """How much of a `difference` in log light may come from a camera's sharpening, which brightens fine texture."""
    own, wanted = (
        cv2.log((x[..., 3] + _TOE).clip(_TOE) / (brightest_channel(x) + _TOE).clip(_TOE))
        for x in (side.proxy, middle.proxy)
    )
    return cv2.blur(difference, _NEAR).clip(0, _SHARPENING * cv2.blur(own - wanted, _NEAR).clip(0))


def _colourfulness(light: np.ndarray) -> np.ndarray:
    """The spread of the channels, as a share of the light."""
    smooth = cv2.blur(light, _WINDOW)
    top, bottom = brightest_channel(smooth), -brightest_channel(-smooth)
    return (top - bottom) / (np.abs(top + bottom) + 2 * _TOE)


def widening(side: AlignedFrame, outer: bool) -> float:
    """How many times wider than its own a frame's step counts as. Frames of equal exposure stay equal."""
    ratio = max(side.exposure, 1 / side.exposure)
    return min(max((_DECISIVE_STEP if outer else _DECISIVE_FIRST_STEP) / ratio, 1), ratio**3)


def _gradual_odds(middle: Middle, bend: np.ndarray) -> np.ndarray:
    """The most odds for a darker frame. Its colour differs from a bent one's, so a quick handover draws an edge."""
    level = cv2.blur(middle.proxy[..., 3], _NEAR)
    onset = level[bend > _BENT[0]].min(initial=_LATEST_ONSET)
    share = _ramp(level, (onset, _HANDED_OVER)) * _MOST_SHARE
    return share / (1 - share)


def _darker(middle: Middle, side: AlignedFrame, outer: bool) -> Preference:
    doubt = doubt_of(bend := shoulder_bend(middle, side))
    # In a blown middle nothing shows whether it is still, and the network decides.
    still = _stillness(*_logs(middle, side), bend) * side.seen * _ramp(bend, _BENT) * (middle.proxy[..., 3] < CLIPPED)
    shown = shows_highlight(middle, side)
    least = np.maximum(np.minimum(side.exposure * doubt, _gradual_odds(middle, bend)) * still**2, side.exposure * shown)
    # Glow hides small dark things in the middle, such as a sunlit house's windows. They have not moved.
    still = np.maximum(still, cv2.erode(cv2.morphologyEx(shown, cv2.MORPH_CLOSE, _GLOW), _GLOW[:3, :3]))
    # A frame that is black there has nothing to say of a highlight.
    clarity = brightest_channel(side.levelled(side.proxy)) / np.sqrt(side.variance)
    scale = _ramp(clarity, _CLARITY) ** 2 / widening(side, outer)
    # A much darker frame has only highlights to add. Its blacks, scaled up so far, would tint the shadows.
    if outer or side.exposure < _WIDE_STEP:
        scale *= _ramp(cv2.dilate(np.ascontiguousarray(middle.proxy[..., 3]), np.ones((3, 3), np.uint8)), _HIGHLIGHTS)
    return Preference(least, scale, still, 1 - 1 / doubt)


def _brighter(middle: Middle, side: AlignedFrame, outer: bool) -> Preference:
    wanted, own, colour_gap = _logs(middle, side)
    own = own - _sharpening_gain(middle, side, own - wanted)
    noise = _noise(middle, wanted)
    still = _stillness(wanted, own, colour_gap, noise * (_NOISE_SLACK + _BLACK_SLACK * noise)) * side.seen
    scale = faithful = 1 / doubt_of(shoulder_bend(middle, side))
    if outer:
        # Enlarged, a jump in the flow sweeps over all that lies between its two ends, and draws a line.
        spans = cv2.morphologyEx(side.positions, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        scale = scale * (np.maximum(spans[..., 0], spans[..., 1]) < _JUMP)
    else:
        unclipped = cv2.erode((side.proxy[..., 3] < CLIPPED).astype(np.uint8), np.ones(_WINDOW, np.uint8))
        lost = _colourfulness(side.levelled(side.proxy)) - _colourfulness(middle.proxy[..., :3])
        drained = _ramp(cv2.blur(wanted, _WINDOW), _DARK) * _ramp(cv2.blur(lost * still, _DETAIL_WINDOW), _DRAINED)
        still *= np.maximum(_sharper(wanted, own, still * unclipped), drained)
    return Preference(side.exposure * widening(side, outer) * still**2, scale, still, 1 - faithful)


def preference(middle: Middle, side: AlignedFrame, outer: bool) -> Preference:
    return (_darker if side.exposure < 1 else _brighter)(middle, side, outer)


def following(middle: Middle, side: AlignedFrame, odds: np.ndarray) -> np.ndarray:
    """A gain that gives a brighter frame the middle's shading, so that drifting clouds do not become a patchwork."""
    wanted, own, _ = _logs(middle, side)
    weight = odds / (1 + odds) * (side.proxy[..., 3] < CLIPPED) * _ramp(_noise(middle, wanted), _TOO_NOISY)
    near, far = (cv2.blur(cv2.blur(cv2.merge([weight * (wanted - own), weight]), box), box) for box in _SHADING_WINDOWS)
    shading = near[..., 0] - near[..., 1] * far[..., 0] / (far[..., 1] + _LEAST_WEIGHT)
    return cv2.exp(shading / (near[..., 1] + _LEAST_WEIGHT))[..., None]
