"""The order of a bracket's frames, and which of them is the reference. Small previews are enough for both."""

import zlib
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

MOST_FRAMES = 32
_ALIKE_RATIO, _ALIKE_MARGIN = 1.06, 0.004  # Means this close, as of two black frames, do not tell which is brighter.
_BLOWN = 0.98  # A code.
_WELL_EXPOSED_SPREAD = 0.3  # About middle grey, as in Mertens et al. (2007).


def _shown(thumbnail: np.ndarray) -> np.ndarray:
    return thumbnail / np.float32(255) if thumbnail.dtype == np.uint8 else thumbnail


def dark_to_bright(thumbnails: Sequence[np.ndarray], exposures: Sequence[float | None] | None = None) -> list[int]:
    """The frames' numbers in the order of their `exposures`, unless those are missing or the pictures disagree."""
    means = [float(_shown(thumbnail).mean()) for thumbnail in thumbnails]
    by_pixels = sorted(range(len(means)), key=lambda index: (means[index], zlib.crc32(thumbnails[index].tobytes())))
    if not exposures or not all(exposures):
        return by_pixels
    by_exposure = sorted(by_pixels, key=lambda index: exposures[index] or 0)
    agreed = all(
        exposures[a] == exposures[b] or means[a] <= means[b] * _ALIKE_RATIO + _ALIKE_MARGIN
        for a, b in pairwise(by_exposure)
    )
    return by_exposure if agreed else by_pixels


def exposedness(thumbnail: np.ndarray) -> float:
    """Up to 1, for a frame that is all middle grey."""
    return float(np.exp(-np.square((_shown(thumbnail) - 0.5) / _WELL_EXPOSED_SPREAD) / 2).mean())


def _fitness(thumbnail: np.ndarray) -> tuple[bool, float]:
    """However dark a frame is, it shows more of where things are than one that is mostly blown."""
    return bool((_shown(thumbnail) > _BLOWN).mean() < 0.5), exposedness(thumbnail)


def choose_reference(thumbnails: Sequence[np.ndarray], exposures: Sequence[float | None] | None = None) -> int:
    """The middle exposure, or the better exposed of two. Thumbnails are as a screen shows them: 8-bit, or in 0..1."""
    order = dark_to_bright(thumbnails, exposures)
    return max(order[(len(order) - 1) // 2 : len(order) // 2 + 1], key=lambda index: _fitness(thumbnails[index]))
