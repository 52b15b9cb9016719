"""What every format's reader offers."""

from fractions import Fraction
from typing import BinaryIO

import numpy as np

from hdrkit.errors import HdrkitError
from hdrkit.io.failures import DAMAGED, optional
from hdrkit.io.gain_maps import GainMap
from hdrkit.io.meaning import ColourTags
from hdrkit.io.pictures import Capture
from hdrkit.io.tags.capture import Tags
from hdrkit.io.tags.exif import Tag, read_exif
from hdrkit.io.tags.xmp import parse_xmp


class PictureFile:
    """An open file. Making one reads its header alone, and leaves the samples until they are asked for."""

    size: tuple[int, int]  # Width and height, before `orientation`.
    orientation = 1  # EXIF's code for the turn that `samples` still need.
    floats = False
    premultiplied = False  # Whether the samples have been multiplied by their alpha.
    remark = ""  # What the user should know of how the picture was read.

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.tags = Tags()
        self.colours = ColourTags()
        self.passed_over: set[str] = set()  # The optional tags that could not be read.

    def samples(self) -> np.ndarray:
        """Grey or RGB, perhaps with alpha: floats, or integers that fill 8 or 16 bits."""
        raise NotImplementedError

    def thumbnail(self, side: int) -> np.ndarray | None:
        """Like `samples`, with a shorter side of about `side` or more, if there is a quick way to that."""
        return None

    def gain_map(self) -> GainMap | None:
        return None

    def choose_layer(self, name: str) -> None:
        raise HdrkitError("has no layers; only an EXR does")

    def frame_rate(self) -> Fraction | None:
        return None

    def capture(self) -> Capture:
        return self.tags.capture()

    def software(self) -> str:
        return self.tags.text(Tag.Software)

    def read(self, offset: int = 0, length: int | None = None) -> bytes:
        """The whole file, or exactly `length` bytes of it."""
        if length is not None and not 0 <= offset <= offset + length <= self.length():
            raise EOFError(DAMAGED)
        self.file.seek(offset)
        return self.file.read(-1 if length is None else length)

    def length(self) -> int:
        return self.file.seek(0, 2)

    def take_exif(self, block: BinaryIO | bytes) -> None:
        self.tags.exif = read_exif(block, self.passed_over)
        self.colours.adobe_rgb = self.tags.exif.interoperability == "R03"

    def take_xmp(self, packet: bytes) -> None:
        with optional("XMP", self.passed_over):
            self.tags.xmp |= parse_xmp(packet)


def unread(what: str) -> HdrkitError:
    """For a sound file of a kind that hdrkit does not read."""
    return HdrkitError(f"{what}, which hdrkit does not read")


def filling(samples: np.ndarray, bits: int) -> np.ndarray:
    """Integers of `bits` bits, scaled to fill 8 or 16."""
    dtype = np.uint8 if bits <= 8 else np.uint16
    if bits in (8, 16):
        return samples
    return (samples * np.float32(np.iinfo(dtype).max / (2**bits - 1)) + 0.5).astype(dtype)
