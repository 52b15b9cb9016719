"""A quick look at a file, for planning a shoot: its tags and a thumbnail, without decoding the picture."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from hdrkit.color.transfer import linear_to_srgb
from hdrkit.errors import HdrkitError
from hdrkit.io.formats.base import PictureFile
from hdrkit.io.formats.light import LightFile
from hdrkit.io.meaning import meaning_of
from hdrkit.io.opening import opened
from hdrkit.io.pictures import CameraSettings, Capture, colour_and_alpha, upright
from hdrkit.io.tags.icc import is_own_profile
from hdrkit.io.tags.text import SOFTWARE

THUMBNAIL_SIDE = 160
_SHORTER_SIDE = 120  # That of an EXIF thumbnail.


@dataclass(frozen=True, eq=False)
class Preview(CameraSettings):
    size: tuple[int, int]  # The width and height of the whole picture, upright.
    capture: Capture
    thumbnail: np.ndarray | None  # Upright 8-bit RGB under a screen's curve, at most `THUMBNAIL_SIDE` long.
    hdr: bool  # Whether it is finished HDR light, and so no frame of a bracket. It then has no thumbnail.
    own: bool  # Whether hdrkit wrote it.


def _is_own(file: PictureFile) -> bool:
    """Version 0.1 named no software, and its pictures are known by their profile."""
    return file.software() == SOFTWARE or (not file.software() and is_own_profile(file.colours.profile or b""))


def is_own_result(path: Path) -> bool:
    """Whether hdrkit wrote a file, by its header alone. What cannot be read is not its own."""
    try:
        with opened(path) as file:
            return _is_own(file)
    except HdrkitError:
        return False


def _reduced(samples: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """With the shape of a picture of `size`: cameras pad their thumbnails to 4:3 with black."""
    height, width = samples.shape[:2]
    zoom = min(width / size[0], height / size[1])
    top, left = round((height - size[1] * zoom) / 2), round((width - size[0] * zoom) / 2)
    shrink = min(THUMBNAIL_SIDE / max(size), 1)
    small = max(round(size[0] * shrink), 1), max(round(size[1] * shrink), 1)
    shown = samples[top : height - top, left : width - left]
    return colour_and_alpha(cv2.resize(shown if shown.size else samples, small, interpolation=cv2.INTER_AREA))[0]


def _thumbnail(file: PictureFile) -> np.ndarray:
    samples = file.thumbnail(_SHORTER_SIDE)
    if samples is None and isinstance(file, LightFile):
        signal = linear_to_srgb(_reduced(file.radiance(None).pixels, _upright_size(file)).clip(0, 1))
        return np.rint(signal * 255).astype(np.uint8)
    codes = upright(_reduced(file.samples() if samples is None else samples, file.size), file.orientation)
    meaning = meaning_of(file.colours, False, set())
    if meaning.is_ordinary and codes.dtype == np.uint8:
        return codes
    return np.rint(linear_to_srgb(meaning.decoder(codes.dtype)(codes).clip(0, 1)) * 255).astype(np.uint8)


def _upright_size(file: PictureFile) -> tuple[int, int]:
    return file.size[::-1] if file.orientation in (5, 6, 7, 8) else file.size


def read_preview(path: Path, picture: bool = True) -> Preview:
    """Without `picture`, the header alone is read. A file that has no thumbnail is decoded, if possible reduced."""
    with opened(path) as file:
        thumbnail = _thumbnail(file) if picture and not file.floats else None
        return Preview(_upright_size(file), file.capture(), thumbnail, file.floats, _is_own(file))
