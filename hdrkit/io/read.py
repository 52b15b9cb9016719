"""Opening any picture, by its content, as one exposure or as linear light."""

import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import imagecodecs
import numpy as np

from hdrkit.color.primaries import BT2020, DISPLAY_P3, to_bt709
from hdrkit.color.transfer import REFERENCE_WHITE, hlg_to_nits, pq_to_nits, srgb_to_linear
from hdrkit.errors import HdrkitError, notices
from hdrkit.io import exr
from hdrkit.io.camera_files import RAW_SUFFIXES, decode_heic, read_raw
from hdrkit.io.common import decode_common, decode_pfm, decode_tiff
from hdrkit.io.metadata import upright
from hdrkit.io.pictures import Photo, Radiance
from hdrkit.io.rgbe import decode_rgbe, is_rgbe

HDR_SUFFIXES = frozenset({".exr", ".hdr", ".pic", ".rgbe", ".pfm"})
PHOTO_SUFFIXES = RAW_SUFFIXES | {
    ".jpg",
    ".jpeg",
    ".png",
    ".tif",
    ".tiff",
    ".bmp",
    ".webp",
    ".avif",
    ".heic",
    ".heif",
    ".hif",
}

_HEADER = 1 << 18
_PQ, _HLG = 16, 18  # Transfer codes of ITU-T H.273.
_GAIN_MAP = re.compile(rb"hdrgm:|urn:iso:std:iso:ts:21496|aux:hdrgainmap|infe.{8}tmap", re.DOTALL)
# Decoders report a damaged file each in their own way.
_DAMAGE = (
    OSError,
    RuntimeError,
    ValueError,
    SyntaxError,
    EOFError,
    LookupError,
    TypeError,
    ArithmeticError,
    struct.error,
    zlib.error,
    cv2.error,
)


@contextmanager
def _reading(path: Path) -> Iterator[bytes]:
    """Yields the start of the file, and puts its name to whatever goes wrong."""
    try:
        with path.open("rb") as file:
            start = file.read(_HEADER)
    except OSError as error:
        raise HdrkitError(f"{path}: {error.strerror}") from error
    try:
        if not start:
            raise HdrkitError("the file is empty")
        yield start
    except HdrkitError as error:
        raise HdrkitError(f"{path}: {error}") from error
    except _DAMAGE as error:
        raise HdrkitError(f"{path}: the file is cut short or damaged") from error


def _colour_codes(start: bytes) -> tuple[int, int]:
    """The H.273 primaries and transfer that a HEIC, AVIF or PNG states."""
    if start[4:8] == b"ftyp" and (found := re.search(rb"colrnclx\0(.)\0(.)", start, re.DOTALL)):
        return found[1][0], found[2][0]
    if start.startswith(b"\x89PNG") and (found := re.search(rb"\0\0\0\x04cICP(.)(.)", start, re.DOTALL)):
        return found[1][0], found[2][0]
    return 1, 13


def _decode(path: Path, start: bytes, pixels: bool = True) -> Photo:
    if path.suffix.lower() in RAW_SUFFIXES:
        return read_raw(path, pixels)
    if start[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
        return decode_tiff(path.read_bytes(), pixels)
    if start[:2] in (b"PF", b"Pf"):
        return decode_pfm(path.read_bytes())
    if start[4:8] == b"ftyp" and re.search(rb"hei[cx]", start[8:40]):
        photo = decode_heic(path.read_bytes(), pixels)
    elif start[4:8] == b"ftyp" and not re.search(rb"avi[fs]", start[8:40]):
        raise HdrkitError("is a video or a sound, not a picture")
    else:
        photo = decode_common(path.read_bytes(), pixels)
    if photo.to_bt709 is None and (primaries := {9: BT2020, 12: DISPLAY_P3}.get(_colour_codes(start)[0])):
        photo.to_bt709 = to_bt709(primaries)
    return photo


def read_photo(path: Path, pixels: bool = True) -> Photo:
    """One exposure. Without `pixels`, only its tags."""
    with _reading(path) as start:
        photo = None if start.startswith(exr.MAGIC) or is_rgbe(start) else _decode(path, start, pixels)
        if photo is None or photo.pixels.dtype.kind == "f":
            raise HdrkitError("is already an HDR picture, not one exposure from a camera")
    photo.name = str(path)
    return photo


def is_linear(path: Path) -> bool:
    """Whether a file holds HDR light and not a display picture."""
    with _reading(path) as start:
        if start.startswith(exr.MAGIC) or is_rgbe(start) or _colour_codes(start)[1] in (_PQ, _HLG):
            return True
        photo = _decode(path, start)
        return photo.developed or photo.pixels.dtype.kind == "f"


def _with_gain_map(data: bytes) -> np.ndarray:
    try:
        return imagecodecs.ultrahdr_decode(data)[..., :3].astype(np.float32)
    except (imagecodecs.UltrahdrError, ValueError) as error:
        raise HdrkitError("has a gain map of a kind that hdrkit does not read; it reads Ultra HDR JPEG") from error


def _linear(photo: Photo, path: Path, start: bytes) -> np.ndarray:
    pixels, transfer = photo.pixels, _colour_codes(start)[1]
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32, copy=False)
    codes = np.linspace(0, 1, np.iinfo(pixels.dtype).max + 1, dtype=np.float32)
    if photo.developed:
        return cv2.LUT(pixels, codes**2.2)
    if transfer == _PQ:
        return cv2.LUT(pixels, pq_to_nits(codes) / REFERENCE_WHITE)
    if transfer == _HLG:
        return hlg_to_nits(cv2.LUT(pixels, codes)) / REFERENCE_WHITE
    if _GAIN_MAP.search(start):
        return np.ascontiguousarray(upright(_with_gain_map(path.read_bytes()), photo.orientation))
    notices.warning("%s is an ordinary photograph, not HDR; it is decoded as sRGB", path)
    return cv2.LUT(pixels, srgb_to_linear(codes))


def _radiance(path: Path, layer: str | None) -> Radiance:
    with _reading(path) as start:
        if start.startswith(exr.MAGIC):
            return exr.read_exr(path, layer)
        if layer is not None:
            raise HdrkitError("has no layers; only an EXR does")
        if is_rgbe(start):
            return decode_rgbe(path.read_bytes())
        photo = _decode(path, start)
        pixels, alpha = _linear(photo, path, start), photo.alpha
    if photo.to_bt709 is not None:
        pixels = cv2.transform(pixels, photo.to_bt709)
    if alpha is not None and alpha.dtype.kind == "u":
        alpha = alpha / np.float32(np.iinfo(alpha.dtype).max)
        pixels = pixels * alpha[..., None]
    return Radiance(pixels, None if alpha is None else alpha.astype(np.float32), photo.capture)


def read_radiance(path: Path, layer: str | None = None) -> Radiance:
    """Any picture as linear BT.709. `layer` picks one of an EXR's."""
    return replace(_radiance(path, layer), name=str(path))
