"""Formats that hold linear light by their nature."""

import cv2
import numpy as np

from hdrkit.color.spaces import Chromaticities
from hdrkit.io.formats.base import PictureFile
from hdrkit.io.pictures import Photo, Radiance

_SQUARE = 0.005  # Pixels this close to square are square.
_MOST_STRETCH = 16


class LightFile(PictureFile):
    floats = True

    def radiance(self, primaries: Chromaticities | None) -> Radiance:
        """In BT.709, from `primaries` if they are given and from the file's own if not."""
        raise NotImplementedError

    def photo(self) -> Photo:
        """For a file that is not `floats`."""
        raise NotImplementedError


def square_size(size: tuple[int, int], aspect: float) -> tuple[int, int]:
    """With square pixels, given a pixel's width over its height. The picture is stretched, so as to lose no detail."""
    if abs(aspect - 1) < _SQUARE or not 1 / _MOST_STRETCH <= aspect <= _MOST_STRETCH:
        return size
    return round(size[0] * max(aspect, 1)), round(size[1] / min(aspect, 1))


def stretched(samples: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return samples if samples.shape[1::-1] == size else cv2.resize(samples, size)
