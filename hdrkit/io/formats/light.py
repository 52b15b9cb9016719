"""Formats that hold linear light by their nature."""

import cv2
import numpy as np

from hdrkit.color.spaces import Chromaticities
from hdrkit.io.formats.base import PictureFile
from hdrkit.io.pictures import Photo, Radiance, check_size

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


def with_square_pixels(samples: np.ndarray, aspect: float) -> np.ndarray:
    """`aspect` is a pixel's width over its height. The picture is stretched, so that no detail is lost."""
    if abs(aspect - 1) < _SQUARE or not 1 / _MOST_STRETCH <= aspect <= _MOST_STRETCH:
        return samples
    size = round(samples.shape[1] * max(aspect, 1)), round(samples.shape[0] / min(aspect, 1))
    check_size(*size)
    return cv2.resize(samples, size)
