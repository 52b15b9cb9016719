"""Prefers the brighter of two frames wherever the scene plainly stood still.

By noise alone, frames a stop apart would be averaged. But a camera's noise reduction blurs the darker one, and
averaging blurs both, so a still scene is sharpest when it comes almost wholly from its brightest frame.
"""

import cv2
import numpy as np

from hdrkit.color.primaries import brightest_channel
from hdrkit.fusion.frame import CLIPPED
from hdrkit.fusion.triple import Middle, Side

# A frame that agrees counts as if it were at least this many times as exposed. Nothing is aligned as exactly as
# the reference, so that gives way less readily, and wholly only to a sharper frame.
_DECISIVE_STEP, _DECISIVE_FIRST_STEP = 8.0, 4.0
_TOE = 0.01  # Of the middle's white.
_WINDOW = (7, 7)
_FLAT = 0.04  # Contrast, in log light, that tells nothing of movement.
# Each ramp runs from surely moved to surely still.
_SIMILARITY, _LEVEL_GAP = (0.55, 0.8), (0.25, 0.12)
_SHARPER, _DETAIL_WINDOW = (1.15, 1.5), (61, 61)  # Of the energy of the finest detail, against the middle's.
_NO_DETAIL = 1e-5
_CLARITY = (0.5, 3.0)  # Light, in deviations of its noise.
_STILL_TOLERANCE = 10.0  # How much more one pixel may differ, where all around it is still.


def _ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return ((values - ends[0]) / (ends[1] - ends[0])).clip(0, 1)


def _logs(middle: Middle, side: Side) -> list[np.ndarray]:
    white, grey = np.float32(CLIPPED / side.exposure), np.full((1, 3), 1 / 3)
    pictures = middle.proxy[..., :3], side.levelled(side.proxy)
    return [cv2.log(cv2.transform(picture.clip(0, white), grey) + _TOE) for picture in pictures]


def _stillness(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """1 where two pictures have one level and one structure, as in SSIM, though one may be softer."""
    mean_a, mean_b = cv2.blur(a, _WINDOW), cv2.blur(b, _WINDOW)
    shared = cv2.blur(a * b, _WINDOW) - mean_a * mean_b
    total = cv2.blur(a * a + b * b, _WINDOW) - mean_a * mean_a - mean_b * mean_b
    similarity = (2 * shared + _FLAT**2) / (total + _FLAT**2)
    still = _ramp(similarity, _SIMILARITY) * _ramp(np.abs(mean_a - mean_b), _LEVEL_GAP)
    return cv2.blur(cv2.erode(still, np.ones((3, 3), np.uint8)), (3, 3))


def _sharper(middle: np.ndarray, side: np.ndarray, still: np.ndarray) -> np.ndarray:
    own, wanted = (cv2.blur(still * np.square(x - cv2.blur(x, (3, 3))), _DETAIL_WINDOW) for x in (side, middle))
    return _ramp(own / (wanted + _NO_DETAIL), _SHARPER)


def preferred(
    middle: Middle, side: Side, odds: np.ndarray, tolerance: np.ndarray, outer: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """A frame's odds, tolerance and step, from those by noise alone. Frames of equal exposure stay equal."""
    step = side.exposure
    ratio = max(step, 1 / step)
    widening = np.float32(min(max((_DECISIVE_STEP if outer else _DECISIVE_FIRST_STEP) / ratio, 1), ratio**3))
    if step <= 1:
        # A frame that is black there has nothing to say of a highlight.
        clarity = brightest_channel(side.levelled(side.proxy)) / np.sqrt(side.variance)
        return odds / widening * _ramp(clarity, _CLARITY) ** 2, tolerance, step / float(widening)
    logs = _logs(middle, side)
    still = _stillness(*logs) * side.seen
    if not outer:
        unclipped = cv2.erode((side.proxy[..., 3] < CLIPPED).astype(np.uint8), np.ones(_WINDOW, np.uint8))
        still *= _sharper(*logs, still * unclipped)
    odds = odds * (1 + (widening - 1) * np.square(np.minimum(odds, 1)))
    return np.maximum(odds, np.float32(step) * widening * still**2), tolerance * (1 + _STILL_TOLERANCE * still), step
