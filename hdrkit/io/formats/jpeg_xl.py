"""JPEG XL. libjxl turns the picture upright, and describes its colours by an ICC profile whatever the file holds."""

from typing import Any, BinaryIO

import numpy as np

from hdrkit.io.failures import required
from hdrkit.io.formats.base import PictureFile


class JpegXl(PictureFile):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._library: Any = required("pyjpegxl", "JPEG XL", "pyjpegxl")
        header = self._library.probe(self.read())
        self.size = header.width, header.height
        self.floats = header.bits_per_sample > 16
        if header.exif:
            start = min(header.exif.find(order) % len(header.exif) for order in (b"II*\0", b"MM\0*"))
            self.take_exif(header.exif[start:])
        if header.xmp:
            self.take_xmp(header.xmp)
        self.colours.profile = header.icc

    def samples(self) -> np.ndarray:
        return self._library.decode_to_numpy(self.read())[1]
