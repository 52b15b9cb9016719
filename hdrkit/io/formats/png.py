"""PNG. ISA-L deflates a photograph four times as fast as libpng, which would take half a command's time."""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import imagecodecs
import numpy as np
from isal import isal_zlib

from hdrkit.io.failures import optional
from hdrkit.io.formats.base import PictureFile
from hdrkit.io.pictures import Capture
from hdrkit.io.tags.capture import capture_xmp
from hdrkit.io.tags.icc import srgb_profile
from hdrkit.io.tags.text import SOFTWARE, text_of
from hdrkit.io.tags.xmp import xmp_packet

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_XMP, _SOFTWARE = b"XML:com.adobe.xmp\0", b"Software\0"
_PICTURE_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
_TAG_CHUNKS = (b"eXIf", b"tEXt", b"iTXt", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP")
_FRAMING = 12  # A chunk's length, name and checksum.
_UNIT = 100_000  # Of gAMA and cHRM.
_LARGEST_TAG = 1 << 24
_UP = 2  # The filter that subtracts the row above.
_LONGEST_CHUNK = 1 << 24


def _inflated(data: bytes) -> bytes:
    return zlib.decompressobj().decompress(data, _LARGEST_TAG)


class Png(PictureFile):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._chunks, self._software = list(self._walk()), ""
        self.size = struct.unpack(">II", self.read(len(_SIGNATURE) + 8, 8))
        # In the order of their rank, so that the last word is the highest's.
        for name in _TAG_CHUNKS:
            for _, position, length in (chunk for chunk in self._chunks if chunk[0] == name):
                with optional(f"{name.decode()} chunk", self.passed_over):
                    self._take(name, self._body(position, length))
        self.orientation = self.tags.orientation

    def _walk(self) -> Iterator[tuple[bytes, int, int]]:
        """The name, place and whole length of each chunk."""
        position, name = len(_SIGNATURE), b""
        while name != b"IEND":
            length, name = struct.unpack(">I4s", self.read(position, 8))
            yield name, position, length + _FRAMING
            position += length + _FRAMING

    def _body(self, position: int, length: int) -> bytes:
        chunk = self.read(position, length)
        if zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
            raise ValueError("a wrong checksum")
        return chunk[8:-4]

    def _take(self, name: bytes, body: bytes) -> None:
        colours = self.colours
        if name == b"eXIf":
            self.take_exif(body)
        elif name == b"tEXt" and body.startswith(_SOFTWARE):
            self._software = text_of(body.removeprefix(_SOFTWARE))
        elif name == b"iTXt" and body.startswith(_XMP):
            text = body[len(_XMP) + 2 :].split(b"\0", 2)[2]
            self.take_xmp(_inflated(text) if body[len(_XMP)] else text)
        elif name == b"gAMA":
            colours.gamma = _UNIT / int.from_bytes(body)
        elif name == b"cHRM":
            white_first = [value / _UNIT for value in struct.unpack(">8I", body)]
            colours.chromaticities = (*white_first[2:], *white_first[:2])
        elif name == b"sRGB":
            colours.gamma = colours.chromaticities = None
        elif name == b"iCCP":
            colours.profile = _inflated(body[body.index(b"\0") + 2 :])
        elif name == b"cICP":
            colours.primaries, colours.transfer, _, full_range = body
            colours.narrow_range = not full_range

    def software(self) -> str:
        return self._software or super().software()

    def samples(self) -> np.ndarray:
        # libpng is shown no optional chunk, as it would print its opinion of them.
        chunks = [self.read(position, length) for name, position, length in self._chunks if name in _PICTURE_CHUNKS]
        return imagecodecs.png_decode(b"".join([_SIGNATURE, *chunks]))


def _chunk(name: bytes, body: bytes | memoryview) -> list[bytes | memoryview]:
    return [struct.pack(">I", len(body)), name, body, struct.pack(">I", isal_zlib.crc32(body, isal_zlib.crc32(name)))]


def encode_png(pixels: np.ndarray, capture: Capture) -> list[bytes | memoryview]:
    """sRGB, with or without alpha, of 8 or 16 bits."""
    height, width, channels = pixels.shape
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    filtered = np.empty((height, rows.shape[1] + 1), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    packed = memoryview(isal_zlib.compress(filtered.data, 1))

    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, 2 if channels == 3 else 6)
    parts = [_SIGNATURE, *_chunk(b"IHDR", header), *_chunk(b"iCCP", b"sRGB\0\0" + zlib.compress(srgb_profile()))]
    parts += _chunk(b"tEXt", _SOFTWARE + SOFTWARE.encode())
    if capture != Capture():
        from hdrkit.io.tags.exif_writing import exif_block  # Pillow takes as long to import as a small PNG to write.

        parts += _chunk(b"eXIf", exif_block(capture))
    if properties := capture_xmp(capture):
        parts += _chunk(b"iTXt", _XMP + bytes(4) + xmp_packet(properties))
    for start in range(0, len(packed), _LONGEST_CHUNK):
        parts += _chunk(b"IDAT", packed[start : start + _LONGEST_CHUNK])
    return parts + _chunk(b"IEND", b"")
