"""WebP and BMP, which hold 8 bits and are Pillow's to read."""

from typing import BinaryIO

import numpy as np
from PIL import BmpImagePlugin, WebPImagePlugin

from hdrkit.io.formats.base import PictureFile


class Plain(PictureFile):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        # Not by `Image.open`, whose limit on size is lower than hdrkit's.
        reader = BmpImagePlugin.BmpImageFile if self.read(0, 2) == b"BM" else WebPImagePlugin.WebPImageFile
        file.seek(0)
        self._image = reader(file)
        self.size = self._image.size
        if exif := self._image.info.get("exif"):
            self.take_exif(exif)
        if xmp := self._image.info.get("xmp"):
            self.take_xmp(xmp)
        self.colours.profile = self._image.info.get("icc_profile")
        self.orientation = self.tags.orientation

    def samples(self) -> np.ndarray:
        return np.array(self._image.convert("RGBA" if self._image.has_transparency_data else "RGB"))
