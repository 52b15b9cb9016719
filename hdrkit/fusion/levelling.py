"""Brings a frame's light and colour to those of the merge, so that no step shows where it takes over.

White balance drifts between frames, clouds change the light, phones tone map each frame on its own, and no fitted
response is exact. All of these vary slowly over the picture.
"""

import cv2
import numpy as np

from hdrkit.color.primaries import brightest_channel
from hdrkit.fusion.frame import FADING
from hdrkit.fusion.smoothing import pooled, spread

_CELL = 4
_FADE = 0.15  # The width of the ramp about FADING.
_DIM = 0.04  # Below this share of white, cameras drain colour to hide their noise.
_FAINT_CHANNEL = 0.02  # Of the brightest. One below it is mostly rounding and crosstalk.
_UNEVEN = 0.06  # A log ratio that varies by this from cell to cell compares different things.
_FLOOR = 1e-4
# The fit narrows through these windows, in cells. A log ratio that strays by more than the second number from the
# fit so far is taken for something that moved.
_WINDOWS = ((16.0, 0.2), (6.0, 0.08))
_LEVELS = 4
_UNNOTICED = 0.02  # Smaller differences are left alone, so that they cannot add up along a deep stack.
_SURE = 0.5  # The weight from which a cell counts towards the white balance.
_LEAST_EVIDENCE, _MOST_EVIDENCE = 50, 3000  # Cells.
_ONE_COLOUR = 0.05  # Log colours that vary less than this say nothing of vividness.
_ROUNDS = 4


def _clear_of_black(light: np.ndarray) -> np.ndarray:
    level = np.square(np.square(light.mean(2).clip(0) / _DIM))
    return level / (level + 1)


def _unclipped_means(merge: np.ndarray, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's light in the two pictures, over the pixels that are far from white in both, and their share."""
    peak = cv2.dilate(np.maximum(merge[..., 3], frame[..., 3]), np.ones((3, 3), np.uint8))
    usable = ((FADING - peak) / _FADE + 0.5).clip(0, 1)
    share, mask = pooled(usable, _CELL), cv2.merge([usable] * 4)
    wanted, own = (pooled(x * mask, _CELL)[..., :3] / (share[..., None] + _FLOOR) for x in (merge, frame))
    return wanted, own, share


def _colour(logs: np.ndarray) -> np.ndarray:
    return logs - logs[..., 1:2]


def _drift_and_vividness(ratios: np.ndarray, colours: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, float]:
    """The log gains, with green's at 0, that the well-exposed picture asks for, and the share of its colour.

    Cameras also render one frame more vividly than another. That is no drift, and the better exposed one is right.
    """
    sure = weight > _SURE
    drift: np.ndarray = np.zeros(3, np.float32)
    vividness = 0.0
    if sure.sum() >= _LEAST_EVIDENCE:
        step = sure.sum() // _MOST_EVIDENCE + 1
        wanted, colours = _colour(ratios[sure][::step]), colours[sure][::step]
        drift = np.median(wanted, 0)
        for _ in range(_ROUNDS):
            trust = 1 / (1 + np.square(wanted - drift - vividness * colours).sum(1) / _UNEVEN**2)
            mean_wanted, mean_colour = (np.average(x, 0, trust) for x in (wanted, colours))
            varied = trust[:, None] * (colours - mean_colour)
            vividness = float((varied * wanted).sum() / ((varied * colours).sum() + _ONE_COLOUR**2 * trust.sum()))
            drift = mean_wanted - vividness * mean_colour
    return drift, vividness


def levelling_gain(merge: np.ndarray, frame: np.ndarray, exposure: float, seen: np.ndarray) -> np.ndarray:
    """(height, width, 3) gains for the aligned proxy `frame`, whose `exposure` is relative to the proxy `merge`."""
    wanted, own, share = _unclipped_means(merge, frame)
    weight = _clear_of_black(wanted) * _clear_of_black(own) * share * pooled(seen, _CELL) ** 4
    toe = _FAINT_CHANNEL * brightest_channel(wanted).clip(0)[..., None] + _FLOOR
    logs = [np.log(x.clip(0) + toe, dtype=np.float32) for x in (wanted, own / exposure)]
    ratios, colours = logs[0] - logs[1], _colour(logs[0] + logs[1]) / 2
    unevenness = cv2.blur(np.square(ratios - cv2.blur(ratios, (3, 3))).mean(2), (3, 3))
    weight /= 1 + np.square(unevenness / _UNEVEN**2)
    drift, vividness = _drift_and_vividness(ratios, colours, weight)
    ratios -= drift + vividness * colours
    local = np.zeros_like(ratios)
    for reach, moved in _WINDOWS:
        still = weight / np.square(1 + np.square(ratios - local).mean(2) / moved**2)
        total = cv2.GaussianBlur(still, (0, 0), reach)
        means = cv2.GaussianBlur(ratios * still[..., None], (0, 0), reach) / (total[..., None] + _FLOOR)
        local = spread(means, total, _LEVELS)
    noticed = np.square(local).sum(2, keepdims=True)
    return cv2.resize(np.exp(drift + local * noticed / (noticed + 3 * _UNNOTICED**2)), merge.shape[1::-1])
