"""Applying a grid of local tone curves to full-size pixels."""

import cv2
import numpy as np

_TILE = 16384  # OpenCV resamples nothing larger than 32767 a side.


class LocalCurves:
    """Curves as (row, knot, column) over a picture of `height` and `width`.

    The grid is first interpolated to the picture's rows. What is left, interpolating between columns and between
    knots, is one bilinear look-up a pixel.
    """

    def __init__(self, curves: np.ndarray, height: int, width: int, wraps: bool = False) -> None:
        rows, self.knots, columns = curves.shape
        self._curves = np.pad(curves, ((0, 0), (0, 0), (1, 1)), "wrap" if wraps else "edge")
        self._down = ((np.arange(height, dtype=np.float32) + 0.5) * (rows / height) - 0.5).clip(0, rows - 1)
        self._across = (np.arange(width, dtype=np.float32) + 0.5) * (columns / width) + 0.5

    def __call__(self, guide: np.ndarray, rows: slice) -> np.ndarray:
        """The strip `rows`, of at most 512 rows, whose guide in 0..1 is given."""
        down = self._down[rows]
        above = down.astype(int)
        table = self._curves[above]
        table += (self._curves[np.minimum(above + 1, len(self._curves) - 1)] - table) * (down - above).astype("f4")[
            :, None, None
        ]
        level = guide * np.float32(self.knots - 1)
        level += np.arange(len(down), dtype=np.float32)[:, None] * self.knots
        across, table = np.tile(self._across, (len(down), 1)), table.reshape(-1, table.shape[2])
        parts = [
            cv2.remap(
                table,
                across[:, x : x + _TILE],
                level[:, x : x + _TILE],
                cv2.INTER_LINEAR,
                borderMode=cv2.BORDER_REPLICATE,
            )
            for x in range(0, guide.shape[1], _TILE)
        ]
        return parts[0] if len(parts) == 1 else np.hstack(parts)
