"""Saving pictures, in the format that the name's extension says."""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from hdrkit.errors import HdrkitError
from hdrkit.io.exr import encode_exr
from hdrkit.io.metadata import Tag, exif_bytes, srgb_profile
from hdrkit.io.output import atomic
from hdrkit.io.pictures import Capture, Radiance
from hdrkit.io.png import encode_png
from hdrkit.io.rgbe import encode_rgbe

TIFF = (".tif", ".tiff")
JPEG = (".jpg", ".jpeg")
RADIANCE_FORMATS = (".exr", ".hdr", *TIFF)
DISPLAY_FORMATS = (".png", *JPEG, *TIFF)

_LARGEST_JPEG = 65500


def check_format(path: Path, formats: tuple[str, ...]) -> str:
    if path.suffix.lower() not in formats:
        raise HdrkitError(f"{path}: the output's name must end in one of {', '.join(dict.fromkeys(formats))}")
    return path.suffix.lower()


def _encode_tiff(pixels: np.ndarray, capture: Capture, profile: bytes | None) -> memoryview:
    import tifffile

    texts = [
        (int(tag), "s", 0, text, True) for tag, text in ((Tag.Make, capture.make), (Tag.Model, capture.model)) if text
    ]
    tifffile.imwrite(
        stream := io.BytesIO(),
        pixels,
        photometric="rgb",
        extrasamples=["unassalpha"] * (pixels.shape[2] - 3) or None,
        compression="zlib",
        compressionargs={"level": 1},
        predictor=True,
        maxworkers=cv2.getNumberOfCPUs(),
        datetime=capture.time,
        iccprofile=profile,
        metadata=None,
        extratags=texts,
    )
    return stream.getbuffer()


def write_radiance(path: Path, picture: Radiance) -> None:
    suffix = check_format(path, RADIANCE_FORMATS)
    with atomic(path) as partial:
        if suffix in TIFF:
            partial.write_bytes(_encode_tiff(picture.pixels, picture.capture, None))
        else:
            partial.write_bytes(encode_exr(picture) if suffix == ".exr" else encode_rgbe(picture))


def _encode_jpeg(pixels: np.ndarray, exif: bytes | None) -> memoryview:
    stream = io.BytesIO()
    tags = {"exif": b"Exif\0\0" + exif} if exif else {}
    Image.fromarray(pixels).save(stream, "JPEG", quality=95, subsampling="4:4:4", icc_profile=srgb_profile(), **tags)
    return stream.getbuffer()


def write_display(path: Path, pixels: np.ndarray, capture: Capture) -> None:
    """An sRGB picture of 8 or 16 bits, with or without alpha."""
    suffix, exif = check_format(path, DISPLAY_FORMATS), exif_bytes(capture) if capture != Capture() else None
    if suffix in JPEG and max(pixels.shape) > _LARGEST_JPEG:
        raise HdrkitError(f"{path}: a JPEG holds at most {_LARGEST_JPEG} pixels a side")
    with atomic(path) as partial:
        if suffix in TIFF:
            partial.write_bytes(_encode_tiff(pixels, capture, srgb_profile()))
        else:
            partial.write_bytes(
                _encode_jpeg(pixels, exif) if suffix in JPEG else encode_png(pixels, srgb_profile(), exif)
            )
