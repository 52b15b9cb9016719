"""Portable float maps."""

import re
from typing import BinaryIO

import cv2
import numpy as np

from hdrkit.color.spaces import Chromaticities
from hdrkit.errors import HdrkitError
from hdrkit.io.formats.light import LightFile
from hdrkit.io.meaning import conversion
from hdrkit.io.pictures import Radiance, Scale

_HEADER = re.compile(rb"P([Ff])\s+(\d+)\s+(\d+)\s+(\S+)(?:\r\n|\s)")
_LONGEST_HEADER = 200


class Pfm(LightFile):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        if not (header := _HEADER.match(self.read(0, min(_LONGEST_HEADER, self.length())))):
            raise HdrkitError("the PFM header is damaged")
        self._header, self.size = header, (int(header[2]), int(header[3]))

    def radiance(self, primaries: Chromaticities | None) -> Radiance:
        (width, height), header = self.size, self._header
        shape = height, width, 3 if header[1] == b"F" else 1
        data = self.read(header.end(), 4 * height * width * shape[2])
        rows = np.frombuffer(data, "<f4" if float(header[4]) < 0 else ">f4").reshape(shape)
        picture = Radiance.of(rows[::-1].astype(np.float32))
        if (matrix := conversion(primaries)) is not None:
            cv2.transform(picture.pixels, matrix, picture.pixels)
        picture.scale = Scale.unknown
        return picture
