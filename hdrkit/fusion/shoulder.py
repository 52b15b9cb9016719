"""Hands over early from a frame whose highlights the camera has bent.

Picture styles compress and bleach colours long before they clip, which no curve of one channel undoes. Handing over
only at white would leave a disc around the sun.
"""

import cv2
import numpy as np

from hdrkit.fusion.frame import CLIPPED
from hdrkit.fusion.neighbours import AlignedFrame, Middle
from hdrkit.fusion.smoothing import pooled

_EDGES = np.linspace(0.35, CLIPPED, 7)  # Of the bands of the brighter frame's light that are measured.
_CELL, _FEWEST_CELLS = 2, 60
_SMOOTH = 1.3  # The most that light may vary around a cell that counts.
_FAINT_CHANNEL = 0.2  # Of the brightest. One below it is mostly rounding and crosstalk.
_UNNOTICED, _DOUBLING = 0.04, 0.02  # Errors in log light: one that does no harm, and one more that halves a weight.
_MOST_BEND = 0.9  # At white, and less by the square of the level below it. Beyond that something has moved.
_MOST_DOUBT = 100.0


def _bend(ratios: np.ndarray) -> float:
    """How far most of the (cells, 3) log ratios lie to one side of zero, in the channel where that is farthest."""
    if len(ratios) < _FEWEST_CELLS:
        return 0
    low, high = np.quantile(ratios, [0.3, 0.7], 0)
    return float(max(low.max(), -high.min(), 0))


def shoulder_bend(middle: Middle, side: AlignedFrame) -> np.ndarray:
    """For each pixel, how far the brighter of the two frames strays at that level, in log light."""
    peak = np.ascontiguousarray((side.proxy if side.exposure > 1 else middle.proxy)[..., 3])
    level, wanted, own = (
        pooled(peak, _CELL),
        pooled(middle.proxy, _CELL)[..., :3],
        pooled(side.levelled(side.proxy), _CELL),
    )
    window = np.ones((5, 5), np.uint8)
    usable = (pooled(cv2.dilate(peak, window) - _SMOOTH * cv2.erode(peak, window), _CELL) < 0) & (level > _EDGES[0])
    usable &= pooled(side.seen, _CELL) == 1
    toe = _FAINT_CHANNEL * wanted[usable].max(1, keepdims=True).clip(1e-6)
    ratios = np.log((own[usable].clip(0) + toe) / (wanted[usable].clip(0) + toe))
    bands = np.digitize(level[usable], _EDGES)
    bands[np.abs(ratios).max(1) > _MOST_BEND * level[usable] ** 2] = 0
    bends = np.maximum.accumulate([_bend(ratios[bands == band]) for band in range(1, len(_EDGES))])
    table = np.interp(np.linspace(0, 1, 256), _EDGES, [0, *bends]).astype(np.float32)
    return cv2.LUT(cv2.convertScaleAbs(cv2.blur(peak.clip(0), (3, 3)), alpha=255), table)


def doubt_of(bend: np.ndarray) -> np.ndarray:
    """How many times less a frame counts for its `shoulder_bend`."""
    return np.minimum(1 + np.square((bend - _UNNOTICED).clip(0) / _DOUBLING), _MOST_DOUBT)
