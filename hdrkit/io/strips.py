"""Threads that do not outlive a call, as any that lived on would be dead in a forked worker."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2

Result = TypeVar("Result")

_STRIP_PIXELS = 250_000
_FEWEST_ROWS = 16


def in_strips(shape: tuple[int, ...], work: Callable[[slice], Result]) -> list[Result]:
    """Call `work` with the rows of each strip of a picture of `shape`, and return its results from the top down.

    A few rows at a time, the temporaries stay in the cache, and every core works.
    """
    height, width = shape[:2]
    rows = max(_STRIP_PIXELS // width, _FEWEST_ROWS)
    strips = [slice(top, min(top + rows, height)) for top in range(0, height, rows)]
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        return list(pool.map(work, strips))


def on_own_thread(work: Callable[[], Result]) -> Result:
    """For a library that ties a pool to the calling thread: a forked child would wait for ever for its parent's."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()
