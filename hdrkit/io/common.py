"""JPEG, PNG, TIFF, BMP, WebP, AVIF and PFM. Pillow reads their tags; it would cut their pixels to 8 bits."""

import io
import re
import threading
from typing import Any

import cv2
import imagecodecs
import numpy as np
from PIL import Image

from hdrkit.errors import HdrkitError
from hdrkit.io.metadata import Tag, described, read_tags, upright
from hdrkit.io.pictures import Photo, check_size

_LIMIT_LOCK = threading.Lock()
_NO_PIXELS = np.empty((0, 0, 3), np.uint8)


def _opened(data: bytes) -> Image.Image:
    """The header alone. Pillow's own size limit is lower than hdrkit's, and global, so it is lifted only here."""
    with _LIMIT_LOCK:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "BMP", "WEBP", "AVIF"])
        except Image.UnidentifiedImageError:
            raise HdrkitError("not a picture that hdrkit reads, or cut short") from None
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _photo(samples: np.ndarray, tags: dict[int, Any], icc: bytes | None) -> Photo:
    orientation = tags.get(Tag.Orientation, 1)
    photo = Photo.of(upright(samples, orientation))
    photo.orientation = orientation
    return described(photo, tags, icc)


def _avif(data: bytes) -> np.ndarray:
    samples = imagecodecs.avif_decode(data, 0)
    if samples.dtype == np.uint8:
        return samples
    twelve_bit = data[data.index(b"av1C") + 6] & 0x20
    return (samples * (65535 / (4095 if twelve_bit else 1023))).round().astype(np.uint16)


def decode_common(data: bytes, pixels: bool = True) -> Photo:
    image = _opened(data)
    check_size(*image.size)
    samples: np.ndarray | None = _NO_PIXELS
    if pixels and image.format == "AVIF":
        samples = _avif(data)
    elif pixels and image.format in ("JPEG", "MPO"):
        samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    elif pixels:
        samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        if samples is not None and samples.ndim == 3:
            samples = cv2.cvtColor(samples, cv2.COLOR_BGR2RGB if samples.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)
    if samples is None:
        raise HdrkitError("the file is cut short or damaged")
    return _photo(samples, read_tags(image.info.get("exif")), image.info.get("icc_profile"))


def decode_tiff(data: bytes, pixels: bool = True) -> Photo:
    """The samples are left as floats if that is what the file holds; their alpha is then premultiplied."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        check_size(page.imagewidth, page.imagelength)
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(data):
            raise HdrkitError("the file is cut short")
        kind = tifffile.PHOTOMETRIC
        if page.photometric not in (kind.MINISBLACK, kind.RGB, kind.YCBCR) or str(page.dtype) not in (
            "uint8",
            "uint16",
            "float16",
            "float32",
            "float64",
        ):
            raise HdrkitError(
                f"a TIFF of {kind(page.photometric).name} {page.dtype} samples; hdrkit reads RGB and grey"
            )
        samples = page.asarray() if pixels else _NO_PIXELS
        if pixels and page.axes.startswith("S"):
            samples = np.moveaxis(samples, 0, 2)
        if samples.dtype.kind == "u" and page.bitspersample not in (8, 16):
            samples = (
                (samples * (np.iinfo(samples.dtype).max / (2**page.bitspersample - 1))).round().astype(samples.dtype)
            )
        samples = np.atleast_3d(samples)[..., :4]
        if page.extrasamples[:1] == (tifffile.EXTRASAMPLE.UNSPECIFIED,):
            samples = samples[..., : 1 if page.photometric == kind.MINISBLACK else 3]
        elif page.extrasamples[:1] == (tifffile.EXTRASAMPLE.UNASSALPHA,) and samples.dtype.kind == "f":
            samples[..., :-1] *= samples[..., -1:]
        return _photo(samples, read_tags(None if file.is_bigtiff else data), page.iccprofile)


def decode_pfm(data: bytes) -> Photo:
    if not (size := re.match(rb"P[Ff]\s+(\d+)\s+(\d+)\s+(\S+)\r?\n", data[:100])):
        raise HdrkitError("the PFM header is damaged")
    width, height, channels = int(size[1]), int(size[2]), 3 if data[1:2] == b"F" else 1
    check_size(width, height)
    samples = np.frombuffer(data, "<f4" if float(size[3]) < 0 else ">f4", width * height * channels, size.end())
    return Photo.of(samples.reshape(height, width, channels)[::-1].astype(np.float32))
