"""Saving pictures, in the format that the name's extension says."""

import io
from pathlib import Path

import cv2
import numpy as np

from hdrkit.errors import HdrkitError
from hdrkit.io.exr import encode_exr
from hdrkit.io.metadata import Tag, exif_bytes, srgb_profile
from hdrkit.io.output import atomic
from hdrkit.io.pictures import Capture, Radiance
from hdrkit.io.rgbe import encode_rgbe

TIFF = (".tif", ".tiff")
JPEG = (".jpg", ".jpeg")
RADIANCE_FORMATS = (".exr", ".hdr", *TIFF)
DISPLAY_FORMATS = (".png", *JPEG, *TIFF)

_JPEG_OPTIONS = [cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]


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


def write_display(path: Path, pixels: np.ndarray, capture: Capture) -> None:
    """An sRGB picture of 8 or 16 bits, with or without alpha."""
    suffix = check_format(path, DISPLAY_FORMATS)
    if suffix in TIFF:
        data = _encode_tiff(pixels, capture, srgb_profile())
    elif max(pixels.shape) > (limit := 65500 if suffix in JPEG else 1_000_000):
        raise HdrkitError(f"{path}: this format holds at most {limit} pixels a side; write a TIFF")
    else:
        blocks = {cv2.IMAGE_METADATA_ICCP: srgb_profile()}
        blocks |= {cv2.IMAGE_METADATA_EXIF: exif_bytes(capture)} if capture != Capture() else {}
        done, encoded = cv2.imencodeWithMetadata(
            suffix,
            cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA),
            list(blocks),
            [np.frombuffer(block, np.uint8) for block in blocks.values()],
            _JPEG_OPTIONS if suffix in JPEG else [],
        )
        if not done:
            raise HdrkitError(f"{path}: the picture could not be encoded")
        data = encoded.data
    with atomic(path) as partial:
        partial.write_bytes(data)
