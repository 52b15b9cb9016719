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
from hdrkit.io.strips import in_strips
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
_ZLIB_HEADER, _LAST_BLOCK = b"\x78\x01", b"\x03\x00"
_ADLER_BASE = 65521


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


def _filtered(pixels: np.ndarray, rows: slice) -> np.ndarray:
    above = pixels[rows.start - 1 : rows.start] if rows.start else np.zeros_like(pixels[:1])
    lines = np.concatenate([above, pixels[rows]], dtype=pixels.dtype.newbyteorder(">"))
    lines = np.ascontiguousarray(lines).reshape(len(lines), -1).view(np.uint8)
    filtered = np.empty((len(lines) - 1, lines.shape[1] + 1), np.uint8)
    filtered[:, 0] = _UP
    np.subtract(lines[1:], lines[:-1], out=filtered[:, 1:])
    return filtered


def _deflated(pixels: np.ndarray) -> list[bytes]:
    """The pieces of one zlib stream (RFC 1950). Strips are packed on their own, so no second picture is held."""

    def pack(rows: slice) -> tuple[bytes, int, int]:
        lines, packer = _filtered(pixels, rows).data, isal_zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
        return packer.compress(lines) + packer.flush(isal_zlib.Z_SYNC_FLUSH), isal_zlib.adler32(lines), lines.nbytes

    strips, low, high = in_strips(pixels.shape, pack), 1, 0
    for _, checksum, length in strips:  # Adler-32's two sums for the whole follow from each strip's.
        strip_high, strip_low = divmod(checksum, 1 << 16)
        low, high = (low + strip_low - 1) % _ADLER_BASE, (high + strip_high + length * (low - 1)) % _ADLER_BASE
    return [_ZLIB_HEADER, *(packed for packed, _, _ in strips), _LAST_BLOCK + struct.pack(">HH", high, low)]


def encode_png(pixels: np.ndarray, capture: Capture) -> list[bytes | memoryview]:
    """sRGB, with or without alpha, of 8 or 16 bits."""
    height, width, channels = pixels.shape
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, 2 if channels == 3 else 6)
    parts = [_SIGNATURE, *_chunk(b"IHDR", header), *_chunk(b"iCCP", b"sRGB\0\0" + zlib.compress(srgb_profile()))]
    parts += _chunk(b"tEXt", _SOFTWARE + SOFTWARE.encode())
    if capture != Capture():
        from hdrkit.io.tags.exif_writing import exif_block  # Pillow takes as long to import as a small PNG to write.

        parts += _chunk(b"eXIf", exif_block(capture))
    if properties := capture_xmp(capture):
        parts += _chunk(b"iTXt", _XMP + bytes(4) + xmp_packet(properties))
    for packed in _deflated(pixels):
        parts += _chunk(b"IDAT", packed)
    return parts + _chunk(b"IEND", b"")
