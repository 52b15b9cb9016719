"""Radiance pictures. imagecodecs codes the pixels; the header has too many real forms to leave to it."""

import math
import re
from typing import BinaryIO

import cv2
import imagecodecs
import numpy as np

from hdrkit.color.spaces import XYZ, Chromaticities
from hdrkit.errors import HdrkitError
from hdrkit.io.failures import optional
from hdrkit.io.formats.base import unread
from hdrkit.io.formats.light import LightFile, square_size, stretched
from hdrkit.io.meaning import conversion
from hdrkit.io.pictures import Capture, Radiance, Scale, upright
from hdrkit.io.strips import in_strips
from hdrkit.io.tags.capture import restore_scale, scale_texts
from hdrkit.io.tags.text import SOFTWARE, parse_time, text_of, time_text

_HEADER_END = re.compile(rb"\r?\n\r?\n([-+])([XY]) +(\d+) +([-+])([XY]) +(\d+) *\r?\n")
_LONGEST_HEADER = 1 << 20
_PACKED_WIDTHS = range(8, 32768)
_LONGEST_RUN, _RUN_BYTES = 127, 8  # Over the four bytes of a pixel.
_SCALE_LINES = {"Scale": "HDRKIT_SCALE", "WhiteLuminance": "HDRKIT_WHITE_LUMINANCE", "Neutral": "HDRKIT_NEUTRAL"}
_LONGEST_LINE = 120  # Readers that follow Bruce Walter's take a header in pieces of 128 bytes.


def _scanlines(data: bytes, lines: int, length: int) -> np.ndarray:
    packed = length in _PACKED_WIDTHS and data[:2] == b"\x02\x02"
    if not packed:
        flat = np.frombuffer(data, np.uint8, min(len(data) // 4, lines * length) * 4).reshape(-1, 4)
        if (flat[:, :3] == 1).all(1).any():
            raise unread("uses Radiance's old run-length coding")
    if len(data) < (lines * length * _RUN_BYTES // _LONGEST_RUN if packed else lines * length * 4):
        raise HdrkitError("the file is cut short")
    return imagecodecs.rgbe_decode(data, header=False, rle=packed, out=np.empty((lines, length, 3), np.float32))


class Rgbe(LightFile):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        start = self.read(0, min(_LONGEST_HEADER, self.length()))
        if not (end := _HEADER_END.search(start)):
            raise HdrkitError("the Radiance header is cut short or has no size")
        slow_sign, slow_axis, lines, fast_sign, _, length = end.groups()
        self._data_at, self._stored = end.end(), (int(lines), int(length))
        orientations = {b"Y-+": 1, b"Y--": 2, b"Y+-": 3, b"Y++": 4, b"X+-": 5, b"X--": 6, b"X-+": 7, b"X++": 8}
        self._turn = orientations[slow_axis + slow_sign + fast_sign]
        # Indented lines are the history of other files, and do not count.
        self._fields = re.findall(rb"^([A-Z_]+)=(.*?)\r?$", start[: end.start()], re.MULTILINE)
        size = self._stored[::-1] if slow_axis == b"Y" else self._stored
        # Radiance gives a pixel's height over its width.
        self.size = square_size(size, 1 / float(self._product(b"PIXASPECT")[0]))

    def _text(self, name: bytes) -> str:
        return text_of(dict(self._fields).get(name))

    def _product(self, name: bytes, count: int = 1) -> np.ndarray:
        """Each program that changes a picture adds a line with its own factor."""
        product = np.ones(count)
        for value in (value for found, value in self._fields if found == name):
            with optional(f"{name.decode()} line", self.passed_over):
                factors = np.array(value.split(), float).reshape(count)
                product = product * np.where((factors > 0) & (factors < math.inf), factors, 1)
        return product

    def _own_conversion(self) -> np.ndarray | None:
        if "xyze" in self._text(b"FORMAT"):
            return conversion(XYZ)
        with optional("PRIMARIES line", self.passed_over):
            primaries = tuple(map(float, self._text(b"PRIMARIES").split()))
            # Some writers put zeros for what they do not know.
            return conversion(primaries if any(primaries) else None)
        return None

    def capture(self) -> Capture:
        return Capture(parse_time(self._text(b"CAPDATE")), model=self._text(b"CAMERA"), copyright=self._text(b"OWNER"))

    def software(self) -> str:
        return self._text(b"SOFTWARE")

    def radiance(self, primaries: Chromaticities | None) -> Radiance:
        pixels = upright(_scanlines(self.read(self._data_at), *self._stored), self._turn)
        matrix = conversion(primaries) if primaries else self._own_conversion()
        applied = self._product(b"EXPOSURE") * self._product(b"COLORCORR", 3)
        if matrix is not None or (applied != 1).any():
            cv2.transform(pixels, (np.eye(3) if matrix is None else matrix) / applied, pixels)
        picture = Radiance(stretched(pixels, self.size), capture=self.capture(), scale=Scale.unknown)
        scale, white, neutral = (self._text(name.encode()) for name in _SCALE_LINES.values())
        return restore_scale(picture, scale, white, neutral.split())


def encode_rgbe(picture: Radiance) -> list[bytes | bytearray]:
    """Negative samples become 0, as the format has no sign."""
    capture, (height, width) = picture.capture, picture.pixels.shape[:2]
    fields = {
        "SOFTWARE": SOFTWARE,
        "CAPDATE": time_text(capture.time),
        "CAMERA": capture.model if capture.model.startswith(capture.make) else f"{capture.make} {capture.model}",
        "OWNER": capture.copyright or capture.artist,
    } | {_SCALE_LINES[name]: text for name, text in scale_texts(picture).items()}
    lines = [f"{name}= {' '.join(value.split())}".encode()[:_LONGEST_LINE] for name, value in fields.items() if value]
    header = b"\n".join([b"#?RADIANCE", *lines, b"FORMAT=32-bit_rle_rgbe", b"", f"-Y {height} +X {width}\n".encode()])

    def pack(rows: slice) -> bytes | bytearray:
        strip = picture.pixels[rows].clip(0)
        room = len(strip) * (width * 5 + 16)  # The library's own guess is too small for noise, which runs make larger.
        return imagecodecs.rgbe_encode(strip, header=False, rle=width in _PACKED_WIDTHS, out=room)

    return [header, *in_strips(picture.pixels.shape, pack)]
