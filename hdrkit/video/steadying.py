"""A grid of gains that travels with the view, and eases towards each new one that the network gives."""

import math

import cv2
import numpy as np

from hdrkit.video.motion import Motion

_EASING = 0.5  # The time constant, in seconds.
_NEW_CONTENT = 0.5  # Where a cell and its neighbours have changed by this many stops, they start anew.
_NEW_LIGHT = 0.6  # All cells do when the light of the whole picture has changed by this many.


def _carried(grid: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """A (row, level, column) grid moved by shares of its width and height."""

    def resampling(count: int, share: float) -> np.ndarray:
        cells = np.arange(count, dtype=np.float32)
        return np.maximum(1 - np.abs((cells - np.float32(share * count)).clip(0, count - 1)[:, None] - cells), 0)

    rows, _, columns = grid.shape
    across = grid.reshape(-1, columns) @ resampling(columns, shift[0]).T
    return (resampling(rows, shift[1]) @ across.reshape(rows, -1)).reshape(grid.shape)


class SteadyGrid:
    """It is kept where the network last saw the picture, and moved from there, as each resampling blurs it."""

    def __init__(self, first: np.ndarray) -> None:
        self._grid, self._wanted = first.copy(), first
        self._shift, self._light = np.zeros(2), 0.0
        self._change = np.zeros(first.shape[::2], np.float32)

    @property
    def is_stale(self) -> bool:
        """Whether the light is no longer that in which the network last saw the picture."""
        return abs(self._light) > _NEW_LIGHT

    def follow(self, motion: Motion) -> None:
        self._shift, self._light = self._shift + motion.shift, self._light + motion.light
        change = cv2.resize(motion.change, self._change.shape[::-1], interpolation=cv2.INTER_LINEAR)
        self._change += cv2.blur(change, (3, 3))

    def aim_at(self, grid: np.ndarray) -> None:
        self._grid, self._wanted = _carried(self._grid, self._shift), grid
        renewal = np.square(self._change / _NEW_CONTENT) + (self._light / _NEW_LIGHT) ** 2
        self._grid += renewal.clip(0, 1)[:, None] * (grid - self._grid)
        self._shift, self._light, self._change[:] = np.zeros(2), 0, 0

    def after(self, seconds: float) -> np.ndarray:
        self._grid += np.float32(-math.expm1(-seconds / _EASING)) * (self._wanted - self._grid)
        return _carried(self._grid, self._shift)
