"""The boxes of ISO/IEC 14496-12, of which HEIF, AVIF and Canon's CR3 are made."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from hdrkit.io.formats.base import PictureFile


class Box(NamedTuple):
    name: bytes
    start: int  # Of its content, in the file.
    end: int


def boxes(file: PictureFile, start: int, end: int) -> Iterator[Box]:
    """The boxes that follow one another in a stretch of a file."""
    while start + 8 <= end:
        (length, name), content = struct.unpack(">I4s", file.read(start, 8)), start + 8
        if length == 1:
            length, content = int.from_bytes(file.read(content, 8)), content + 8
        stop = start + length if length else end
        if stop < content:
            raise ValueError("a box is shorter than its header")
        yield Box(name, content, stop)
        start = stop


def find_box(file: PictureFile, name: bytes, start: int, end: int) -> Box:
    for box in boxes(file, start, end):
        if box.name == name:
            return box
    raise LookupError(f"no {name!r} box")


class Fields:
    """Reads the numbers of a box one after another."""

    def __init__(self, file: PictureFile, box: Box) -> None:
        self._data, self._start, self._used = file.read(box.start, box.end - box.start), box.start, 0

    @property
    def position(self) -> int:
        """The place in the file of the next field."""
        return self._start + self._used

    def take(self, length: int) -> bytes:
        if self._used + length > len(self._data):
            raise EOFError("a box is shorter than its fields")
        self._used += length
        return self._data[self._used - length : self._used]

    def number(self, length: int) -> int:
        return int.from_bytes(self.take(length))

    def version_and_flags(self) -> tuple[int, int]:
        return self.number(1), self.number(3)
