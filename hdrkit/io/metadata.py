"""EXIF and ICC, as far as hdrkit needs them."""

import io
import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageCms

from hdrkit.color.primaries import adapted_to_bt709
from hdrkit.io.pictures import Capture, Photo

Tag = ExifTags.Base
TIME_FORMAT = "%Y:%m:%d %H:%M:%S"


def plain_text(value: object) -> str:
    """One line of printable ASCII, which is all that these headers hold."""
    return "".join(c if " " <= c <= "~" else " " for c in str(value or "")).strip()[:200]


def parse_time(text: object) -> datetime | None:
    try:
        return datetime.strptime(plain_text(text)[:19], TIME_FORMAT)
    except ValueError:
        return None


def read_tags(block: bytes | None) -> dict[int, Any]:
    """The main and the camera's tags of an EXIF block or a TIFF file."""
    exif = Image.Exif()
    exif.load(block or b"")
    return dict(exif) | dict(exif.get_ifd(ExifTags.IFD.Exif))


def _capture(tags: Mapping[int, Any]) -> Capture:
    time = parse_time(tags.get(Tag.DateTimeOriginal) or tags.get(Tag.DateTime))
    if time and (fraction := plain_text(tags.get(Tag.SubsecTimeOriginal))).isdigit():
        time = time.replace(microsecond=int(fraction[:6].ljust(6, "0")))
    return Capture(time, plain_text(tags.get(Tag.Make)), plain_text(tags.get(Tag.Model)))


def _positive(value: Any) -> float | None:
    try:
        number = float(value[0] if isinstance(value, tuple) else value)
    except (TypeError, ValueError, IndexError):
        return None
    return number if 0 < number < math.inf else None


def described(photo: Photo, tags: Mapping[int, Any], icc: bytes | None = None) -> Photo:
    """The photo with what its tags and profile say. A manual lens reports no aperture, so only a time is required."""
    seconds, iso, aperture = (_positive(tags.get(tag)) for tag in (Tag.ExposureTime, Tag.ISOSpeedRatings, Tag.FNumber))
    exposure = seconds and seconds * (iso or 100) / (aperture or 1) ** 2
    return replace(photo, seconds=seconds, exposure=exposure, capture=_capture(tags), to_bt709=_profile_matrix(icc))


def exif_bytes(capture: Capture) -> bytes:
    """A TIFF-structured EXIF block, without the JPEG prefix."""
    exif = Image.Exif()
    exif.update({tag: text for tag, text in ((Tag.Make, capture.make), (Tag.Model, capture.model)) if text})
    if capture.time:
        exif[Tag.DateTime] = exif.get_ifd(ExifTags.IFD.Exif)[Tag.DateTimeOriginal] = capture.time.strftime(TIME_FORMAT)
    return exif.tobytes()[6:]


def upright(pixels: np.ndarray, orientation: object) -> np.ndarray:
    """The picture as EXIF orientation 1 to 8 says to show it."""
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _profile_matrix(icc: bytes | None) -> np.ndarray | None:
    """The matrix from an ICC profile's primaries to BT.709, or None if they are BT.709's or it states none."""
    if not icc:
        return None
    profile = ImageCms.ImageCmsProfile(io.BytesIO(icc)).profile
    colorants = [x[0] for x in (profile.red_colorant, profile.green_colorant, profile.blue_colorant) if x]
    if len(colorants) < 3:
        return None
    matrix = adapted_to_bt709(np.transpose(colorants))
    return None if np.allclose(matrix, np.eye(3), atol=0.005) else matrix


@cache
def srgb_profile() -> bytes:
    """An sRGB profile with a fixed date of creation, so that the same input gives the same file."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile[:24] + np.array([2000, 1, 1, 0, 0, 0], ">u2").tobytes() + profile[36:]
