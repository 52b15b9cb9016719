"""Writing PNG. ISA-L deflates a photograph four times as fast as libpng, which would take half a command's time."""

import struct

import numpy as np
from isal import isal_zlib

_UP = 2  # The filter that subtracts the row above.
_CHUNK = 1 << 24


def _chunk(kind: bytes, data: bytes | memoryview) -> list[bytes | memoryview]:
    return [struct.pack(">I", len(data)), kind, data, struct.pack(">I", isal_zlib.crc32(data, isal_zlib.crc32(kind)))]


def encode_png(pixels: np.ndarray, profile: bytes, exif: bytes | None) -> bytes:
    """RGB or RGBA of 8 or 16 bits, with an ICC profile."""
    height, width, channels = pixels.shape
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    filtered = np.empty((height, rows.shape[1] + 1), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    packed = memoryview(isal_zlib.compress(filtered.data, 1))

    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, 2 if channels == 3 else 6)
    parts = [
        b"\x89PNG\r\n\x1a\n",
        *_chunk(b"IHDR", header),
        *_chunk(b"iCCP", b"sRGB\0\0" + isal_zlib.compress(profile)),
    ]
    parts += _chunk(b"eXIf", exif) if exif else []
    parts += [
        part for start in range(0, len(packed), _CHUNK) for part in _chunk(b"IDAT", packed[start : start + _CHUNK])
    ]
    return b"".join(parts + _chunk(b"IEND", b""))
