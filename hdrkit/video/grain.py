"""Calming the grain that tone mapping brings out of the shadows, by so little that it cannot leave a trail."""

import numpy as np

from hdrkit.video import loops
from hdrkit.video.motion import Motion

_GRAIN, _GIVE = 4, 1  # In 8-bit codes: the largest change that is taken for noise, and how much is taken off it.


class GrainCalmer:
    """Takes a clip's frames in order, and moves each small change towards the frame before."""

    def __init__(self, black: int, bits: int = 8, channels: int = 1) -> None:
        self._levels, self._channels = [level << (bits - 8) for level in (black, _GIVE, _GRAIN)], channels
        self._before: np.ndarray | None = None

    def __call__(self, rows: np.ndarray, width: int, motion: Motion | None) -> None:
        """Changes `rows` in place, of which `width` pixels are the picture's. They must then be left as they are."""
        if motion and self._before is not None and self._before.shape == rows.shape:
            shift = round(motion.shift[0] * width) * self._channels, round(motion.shift[1] * len(rows))
            loops.calm(self._before, rows, width * self._channels, shift, *map(rows.dtype.type, self._levels))
        self._before = rows
