"""What FFmpeg's Python binding does not offer of Matroska (RFC 9559): finding damage, and writing a track's header."""

import zlib
from collections.abc import Iterator
from typing import BinaryIO

EBML, SEGMENT, CLUSTER = 0x1A45DFA3, 0x18538067, 0x1F43B675
_CHECKSUM = 0xBF
_CHECKSUM_BYTES = 4
_LONGEST_NAME, _LONGEST_SIZE = 4, 8
_CHUNK = 1 << 20


class BrokenStructure(Exception):
    """Bytes that should start an element do not, or a cluster does not match its checksum."""


def element(name: int, *contents: bytes) -> bytes:
    body = b"".join(contents)
    return name.to_bytes((name.bit_length() + 7) // 8) + b"\x01" + len(body).to_bytes(_LONGEST_SIZE - 1) + body


def _number(file: BinaryIO, longest: int) -> bytes:
    """A number whose first set bit tells its length."""
    first = file.read(1)
    length = 9 - first[0].bit_length() if first else longest + 1
    if length > longest or len(rest := file.read(length - 1)) < length - 1:
        raise BrokenStructure
    return first + rest


def _header(file: BinaryIO, position: int) -> tuple[int, int, int | None]:
    """An element's name, and where its contents start and end. A live recording leaves the end open."""
    file.seek(position)
    name, coded = _number(file, _LONGEST_NAME), _number(file, _LONGEST_SIZE)
    unknown = (1 << 7 * len(coded)) - 1
    size = int.from_bytes(coded) & unknown
    return int.from_bytes(name), file.tell(), None if size == unknown else file.tell() + size


class Structure:
    """Follows the demuxer through a file. On damage the demuxer skips to the next cluster, and only logs it."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file, self._size = file, size
        self._checked = 0
        name, position, end = _header(file, 0)
        while name != SEGMENT:
            name, position, end = _header(file, end or position)
        self.stated_size = end or size
        self._wanted_from = 0
        self._walk = self._elements(position, min(self.stated_size, size))

    def skip_to(self, position: int) -> None:
        """Leave the clusters before `position` unread."""
        self._wanted_from = position

    def check_to(self, position: int) -> None:
        """Raises BrokenStructure if there is damage before `position`."""
        while self._checked < position:
            self._checked = next(self._walk, position)

    def _elements(self, position: int, limit: int) -> Iterator[int]:
        """Checks one element after another, and yields the end of each."""
        while position < limit:
            name, start, end = _header(self._file, position)
            if end is not None and end > limit:
                raise BrokenStructure
            if name == CLUSTER and end is not None and end > self._wanted_from:
                self._compare_checksum(start, end)
                yield from self._elements(start, end)
            position = start if end is None else end
            yield position

    def _compare_checksum(self, start: int, end: int) -> None:
        if start == end or _header(self._file, start)[0] != _CHECKSUM:
            return
        stated, found = int.from_bytes(self._file.read(_CHECKSUM_BYTES), "little"), 0
        for position in range(self._file.tell(), end, _CHUNK):
            found = zlib.crc32(self._file.read(min(_CHUNK, end - position)), found)
        if found != stated:
            raise BrokenStructure
