"""The small picture that the network sees."""

import cv2
import numpy as np

CELL = 8  # The network sees one value a cell of this many guide pixels a side.


def proxy_size(height: int, width: int, longest: int) -> tuple[int, int]:
    """Width and height of a guide of at most `longest` pixels, in whole cells, and those in whole curves."""
    scale, unit = min(longest / max(height, width), 1), 2 * CELL
    return max(round(width * scale / unit), 1) * unit, max(round(height * scale / unit), 1) * unit


def cell_statistics(guide: np.ndarray) -> np.ndarray:
    """(2, row, column): the mean and the standard deviation of each cell of a guide."""
    mean, square = (
        cv2.resize(x, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA) for x in (guide, guide * guide)
    )
    return np.stack([mean, np.sqrt((square - mean * mean).clip(0))])
