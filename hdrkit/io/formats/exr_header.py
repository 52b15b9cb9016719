"""The headers of an OpenEXR file. The library gives up on a whole file for one string that is not UTF-8."""

import struct
from dataclasses import dataclass
from typing import Any, BinaryIO

MAGIC = b"v/1\x01"
_TILED, _LONG_NAMES, _MULTIPART = 0x200, 0x400, 0x1000
_LONGEST_NAME = 256
_CHANNEL = struct.Struct("<i4xii")
_FORMATS = {
    b"box2i": "<4i",
    b"chromaticities": "<8f",
    b"double": "<d",
    b"envmap": "<B",
    b"float": "<f",
    b"int": "<i",
    b"rational": "<iI",
    b"v2f": "<2f",
}
# All that it takes to decode a part's pixels.
_STRUCTURE = (
    *("channels", "compression", "dataWindow", "displayWindow", "lineOrder", "pixelAspectRatio"),
    *("screenWindowCenter", "screenWindowWidth", "tiles", "type"),
)


@dataclass
class Part:
    attributes: dict[str, tuple[bytes, bytes]]  # The type and the bytes of each.
    offsets_at: int = 0  # The place in the file of its table of chunks.

    def numbers(self, name: str) -> tuple[Any, ...]:
        """Empty if the attribute is absent, or holds no numbers."""
        kind, value = self.attributes.get(name, (b"", b""))
        fits = kind in _FORMATS and struct.calcsize(_FORMATS[kind]) == len(value)
        return struct.unpack(_FORMATS[kind], value) if fits else ()

    def string(self, name: str) -> bytes:
        kind, value = self.attributes.get(name, (b"", b""))
        return value if kind == b"string" else b""

    def size(self, window: str) -> tuple[int, int]:
        left, top, right, bottom = self.numbers(window)
        return right - left + 1, bottom - top + 1

    def channels(self) -> dict[str, tuple[int, int, int]]:
        """Each channel's pixel type, and its subsampling across and down."""
        layouts, rest = {}, self.attributes["channels"][1]
        while rest[0]:
            name, _, rest = rest.partition(b"\0")
            layouts[name.decode(errors="replace")] = _CHANNEL.unpack_from(rest)
            rest = rest[_CHANNEL.size :]
        return layouts

    def has_bad_text(self) -> bool:
        texts = (value for kind, value in self.attributes.values() if kind == b"string")
        return any(text.decode(errors="ignore").encode() != text for text in texts)


def _name(file: BinaryIO) -> bytes:
    start = file.tell()
    data = file.read(_LONGEST_NAME)
    name = data[: data.index(b"\0")]
    file.seek(start + len(name) + 1)
    return name


def _attributes(file: BinaryIO, end: int) -> dict[str, tuple[bytes, bytes]]:
    attributes = {}
    while name := _name(file):
        kind, (length,) = _name(file), struct.unpack("<I", file.read(4))
        attributes[name.decode(errors="replace")] = kind, file.read(min(length, end))
    return attributes


def read_parts(file: BinaryIO) -> list[Part]:
    end = file.seek(0, 2)
    file.seek(len(MAGIC))
    (flags,) = struct.unpack("<I", file.read(4))
    parts = [Part(_attributes(file, end))]
    while flags & _MULTIPART and (attributes := _attributes(file, end)):
        parts.append(Part(attributes))
    position = file.tell()
    for part in parts if flags & _MULTIPART else ():
        part.offsets_at, position = position, position + 8 * part.numbers("chunkCount")[0]
    return parts


def part_alone(file: BinaryIO, part: Part) -> bytes:
    """A file of one part of a multi-part file, as the library decodes every part of a file or none."""
    tiled, (count,), end = part.string("type") == b"tiledimage", part.numbers("chunkCount"), file.seek(0, 2)
    header = MAGIC + struct.pack("<I", 2 | _TILED * tiled | _LONG_NAMES)
    for name in (name for name in _STRUCTURE if name in part.attributes):
        kind, value = part.attributes[name]
        header += b"%b\0%b\0%b%b" % (name.encode(), kind, struct.pack("<I", len(value)), value)
    header += b"\0"

    file.seek(part.offsets_at)
    chunks, offsets, position = [], [], len(header) + 8 * count
    for offset in struct.unpack(f"<{count}Q", file.read(min(8 * count, end))):
        file.seek(min(offset + 4, end))  # Past the part's number.
        place_and_length = file.read(20 if tiled else 8)
        chunks.append(place_and_length + file.read(min(int.from_bytes(place_and_length[-4:], "little"), end)))
        offsets.append(position)
        position += len(chunks[-1])
    return b"".join([header, struct.pack(f"<{count}Q", *offsets), *chunks])
