"""JPEG XL. libjxl turns the picture upright, and describes its colours by an ICC profile whatever the file holds."""

from typing import Any, BinaryIO

import numpy as np

from hdrkit.io.failures import required
from hdrkit.io.formats.base import PictureFile
from hdrkit.io.strips import on_own_thread

_INTEGERS_AFTER_LOSS = 1.1  # Lossy coding overshoots white by less than this.


class JpegXl(PictureFile):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._library: Any = required("pyjpegxl", "JPEG XL", "pyjpegxl")
        header = self._library.probe(self.read())
        self.size = header.width, header.height
        self._bits = header.bits_per_sample
        self.floats = self._bits > 16
        if header.exif:
            start = min(header.exif.find(order) % len(header.exif) for order in (b"II*\0", b"MM\0*"))
            self.take_exif(header.exif[start:])
        if header.xmp:
            self.take_xmp(header.xmp)
        self.colours.profile = header.icc

    def samples(self) -> np.ndarray:
        # The header's 16 bits may be integers or half floats, and only the values tell.
        wanted = "uint8" if self._bits <= 8 else "float32"
        samples = on_own_thread(lambda: self._library.decode_to_numpy(self.read(), dtype=wanted)[1])
        if self._bits <= 8 or self.floats or samples.max() > _INTEGERS_AFTER_LOSS:
            return samples
        return np.rint(samples.clip(0, 1) * 65535).astype(np.uint16)
