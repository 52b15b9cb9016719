"""JPEG XR, in which Windows and Xbox keep their HDR screenshots."""

from typing import BinaryIO

import imagecodecs
import numpy as np

from hdrkit.io.formats.base import PictureFile
from hdrkit.io.tags.exif import directory_of

_PROFILE, _PIXEL_FORMAT, _WIDTH, _HEIGHT, _DATA_OFFSET, _DATA_LENGTH = 0x8773, 0xBC01, 0xBC80, 0xBC81, 0xBCC0, 0xBCC1
# The last bytes of the identifiers of the float, half-float and fixed-point formats (ITU-T T.832, table A.6).
_SCRGB_FORMATS = {0x11, 0x12, 0x13, 0x18, 0x19, 0x1A, 0x1B, 0x1D, 0x1E, *range(0x3A, 0x43)}


class JpegXr(PictureFile):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._directory = directory = directory_of(self.read())
        self.size = _first(directory[_WIDTH]), _first(directory[_HEIGHT])
        self.floats = self.colours.scrgb = directory[_PIXEL_FORMAT][-1] in _SCRGB_FORMATS
        self.colours.profile = directory.get(_PROFILE)

    def samples(self) -> np.ndarray:
        # The decoder reads past the end of a file that is cut short, and says nothing.
        self.read(_first(self._directory[_DATA_OFFSET]), _first(self._directory[_DATA_LENGTH]))
        samples = imagecodecs.jpegxr_decode(self.read())
        # A screenshot's alpha is whatever the game left there.
        return samples[..., :3] if self.floats and samples.ndim == 3 else samples


def _first(value: int | tuple[int, ...]) -> int:
    return value[0] if isinstance(value, tuple) else value
