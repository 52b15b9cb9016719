"""Work on every core. OpenCV and numpy release the interpreter lock, so threads are enough."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
STRIP_PIXELS = 100_000  # Small enough that a strip's temporaries stay in cache.
_NARROWEST = 200  # What a row costs at least, in pixels, for the tables that come with it.


def parallel_map(function: Callable[[A], B], items: Iterable[A]) -> list[B]:
    pool = ThreadPoolExecutor(CORES)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def beside(preparation: Callable[[], object], work: Callable[[], B]) -> B:
    """The result of `work`, during which another core has made a preparation."""
    with ThreadPoolExecutor(1) as pool:
        prepared, result = pool.submit(preparation), work()
        prepared.result()
    return result


def strips(height: int, width: int, multiple: int = 1, pixels: int = STRIP_PIXELS) -> list[slice]:
    """Bands of rows that cover a picture. All but the last have a `multiple` of rows."""
    rows = max(pixels // max(width, _NARROWEST) // multiple, 1) * multiple
    return [slice(top, min(top + rows, height)) for top in range(0, height, rows)]


def batched(items: Iterable[A], size: int) -> Iterator[list[A]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def ahead(items: Iterator[A]) -> Generator[A, None, None]:
    """The items, each made in another thread while the one before it is in use. Closing this closes `items`."""
    try:
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(next, items, None)
            while (item := coming.result()) is not None:
                coming = pool.submit(next, items, None)
                yield item
    finally:
        if isinstance(items, Generator):
            items.close()
