"""Radiance pictures. imagecodecs codes the pixels; the header has too many real forms to leave to it."""

import re

import cv2
import imagecodecs
import numpy as np

from hdrkit.color.primaries import BT709, XYZ, to_bt709
from hdrkit.errors import HdrkitError
from hdrkit.io.metadata import TIME_FORMAT, parse_time, plain_text
from hdrkit.io.pictures import Capture, Radiance, check_size

_HEADER_END = re.compile(rb"\r?\n\r?\n([-+])([XY]) +(\d+) +([-+])([XY]) +(\d+) *\r?\n")


def is_rgbe(start: bytes) -> bool:
    return start.startswith(b"#?") or re.match(rb"([\t\r -~]*\n)*?FORMAT=32-bit_rle_", start[:4096]) is not None


def _scanlines(data: memoryview, lines: int, length: int) -> np.ndarray:
    packed = 8 <= length < 32768 and data[:2] == b"\x02\x02"
    if not packed:
        flat = np.frombuffer(data[: min(len(data) // 4, lines * length) * 4], np.uint8).reshape(-1, 4)
        if (flat[:, :3] == 1).all(1).any():
            raise HdrkitError("uses Radiance's old run-length coding, which hdrkit does not read")
    # A packed line takes at least 8 bytes for each 127 pixels.
    if len(data) < (lines * length * 8 // 127 if packed else lines * length * 4):
        raise HdrkitError("the file is cut short")
    return imagecodecs.rgbe_decode(data, header=False, rle=packed, out=np.empty((lines, length, 3), np.float32))  # type: ignore[arg-type]


def decode_rgbe(data: bytes) -> Radiance:
    if not (end := _HEADER_END.search(data[: 1 << 20])):
        raise HdrkitError("the Radiance header is cut short or has no size")
    slow_sign, slow_axis, lines, fast_sign, _, length = end.groups()
    check_size(int(length), int(lines))
    # Indented lines are the history of other files, and do not count.
    fields = re.findall(r"^([A-Z]+)=(.*?)\r?$", data[: end.start()].decode("latin-1"), re.MULTILINE)
    last = dict(fields)

    pixels = _scanlines(memoryview(data)[end.end() :], int(lines), int(length))
    y_sign, x_sign = (slow_sign, fast_sign) if slow_axis == b"Y" else (fast_sign, slow_sign)
    pixels = pixels if slow_axis == b"Y" else pixels.swapaxes(0, 1)
    pixels = np.ascontiguousarray(pixels[:: 1 if y_sign == b"-" else -1, :: 1 if x_sign == b"+" else -1])

    applied = np.ones(3)
    for name, value in fields:
        applied *= np.array(value.split(), float) if name in ("EXPOSURE", "COLORCORR") else 1
    primaries = XYZ if "xyze" in last.get("FORMAT", "") else [float(x) for x in last.get("PRIMARIES", "").split()]
    # Some writers put zeros for what they do not know.
    matrix = to_bt709(primaries if any(primaries) else BT709) / np.where(applied > 0, applied, 1)
    if not np.allclose(matrix, np.eye(3), atol=1e-4):
        cv2.transform(pixels, matrix, pixels)
    return Radiance(pixels, capture=Capture(parse_time(last.get("CAPDATE")), model=plain_text(last.get("CAMERA"))))


def encode_rgbe(picture: Radiance) -> bytes:
    capture, (height, width) = picture.capture, picture.pixels.shape[:2]
    lines = ["#?RADIANCE", "FORMAT=32-bit_rle_rgbe"]
    lines += [f"CAPDATE= {capture.time.strftime(TIME_FORMAT)}"] if capture.time else []
    lines += [f"CAMERA= {camera}"] if (camera := plain_text(f"{capture.make} {capture.model}")) else []
    room = height * (width * 5 + 16)  # The library's own guess is too small for noise, which runs make larger.
    pixels = imagecodecs.rgbe_encode(picture.pixels.clip(0), header=False, rle=8 <= width < 32768, out=room)
    return "\n".join([*lines, "", f"-Y {height} +X {width}", ""]).encode() + pixels
