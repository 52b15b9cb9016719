"""Arithmetic on a large picture, a few rows at a time: the temporaries stay in the cache, and every core works."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import cv2

_STRIP_PIXELS = 250_000
_FEWEST_ROWS = 16


def in_strips(shape: tuple[int, ...], work: Callable[[slice], object]) -> None:
    """Call `work` with the rows of each strip of a picture of `shape`. Each strip starts on an even row."""
    height, width = shape[:2]
    rows = max(_STRIP_PIXELS // width // 2 * 2, _FEWEST_ROWS)
    strips = [slice(top, min(top + rows, height)) for top in range(0, height, rows)]
    # A pool of its own for each call, as one that lived on would be dead in a forked worker.
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        list(pool.map(work, strips))
