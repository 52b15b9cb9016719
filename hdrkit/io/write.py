"""Saving pictures, in the format that the name's extension says."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hdrkit.errors import HdrkitError, notices
from hdrkit.io.output import atomic
from hdrkit.io.pictures import Capture, Radiance
from hdrkit.io.suffixes import DISPLAY_FORMATS, JPEG, RADIANCE_FORMATS, TIFF, check_format
from hdrkit.io.tags.capture import scale_xmp
from hdrkit.io.tags.icc import linear_profile, srgb_profile
from hdrkit.io.tags.sphere import fitted_sphere

DEFAULT_QUALITY = 95

Pieces = Sequence[bytes | bytearray | memoryview]

_FAR_BELOW_BLACK = 0.01  # Of the peak. Noise and the edge of the gamut leave smaller negative values in any merge.
_LARGEST_JPEG = 65500
_LARGEST_SCALED = 2.0**100  # Well within what Radiance's exponent and a DNG's baseline exposure hold.


def _carried(path: Path, capture: Capture, shape: tuple[int, ...], keep_location: bool) -> Capture:
    """The tags that an output of `shape` gets."""
    if capture.location and not keep_location:
        notices.warning("%s: the location was left out; --keep-location keeps it", path)
    elif capture.location and path.suffix.lower() == ".hdr":
        notices.warning("%s: the location was left out, as this format has no place for it", path)
    return replace(
        capture, sphere=fitted_sphere(capture.sphere, shape), location=capture.location if keep_location else None
    )


def _write(path: Path, pieces: Pieces, overwrite: bool) -> None:
    with atomic(path, overwrite=overwrite) as partial, partial.open("wb") as file:
        file.writelines(pieces)


def _peak(pixels: np.ndarray) -> tuple[float, int]:
    """The largest size of a finite sample, and the count of those that are not finite."""
    peak = np.maximum(pixels.max(), -pixels.min())
    if np.isfinite(peak):
        return float(peak), 0
    finite = np.isfinite(pixels)
    return float(np.abs(pixels[finite]).max(initial=0)), pixels.size - int(finite.sum())


def _encode_radiance(path: Path, picture: Radiance) -> Pieces:
    suffix, (peak, not_finite) = path.suffix.lower(), _peak(picture.pixels)
    if suffix in (".hdr", ".dng") and (not_finite or peak > _LARGEST_SCALED):
        what = f"{not_finite} samples that are infinite or NaN" if not_finite else f"values as large as {peak:.3g}"
        raise HdrkitError(f"{path}: this format cannot hold the picture's {what}; .exr and .tif can")
    if suffix == ".exr":
        from hdrkit.io.formats.exr import encode_exr

        return encode_exr(picture, peak)
    if suffix == ".hdr":
        from hdrkit.io.formats.rgbe import encode_rgbe

        if picture.pixels.min() < -_FAR_BELOW_BLACK * peak:
            count = np.count_nonzero(picture.pixels < 0)
            notices.warning("%s: %d negative samples became 0, as this format has no sign", path, count)
        return encode_rgbe(picture)
    if suffix == ".dng":
        from hdrkit.io.formats.dng import encode_dng

        return encode_dng(picture, peak)
    from hdrkit.io.formats.tiff import encode_tiff

    samples = picture.pixels if picture.alpha is None else np.dstack([picture.pixels, picture.alpha])
    alpha = ["assocalpha"] * (samples.shape[2] - 3)
    return encode_tiff(samples, picture.capture, scale_xmp(picture), iccprofile=linear_profile(), extrasamples=alpha)


def write_radiance(path: Path, picture: Radiance, *, overwrite: bool = False, keep_location: bool = False) -> None:
    """Linear light, with its tags and what is known of its exposure."""
    check_format(path, RADIANCE_FORMATS)
    capture = _carried(path, picture.capture, picture.pixels.shape, keep_location)
    _write(path, _encode_radiance(path, replace(picture, capture=capture)), overwrite)


def _encode_display(suffix: str, pixels: np.ndarray, capture: Capture, quality: int, hdr: np.ndarray | None) -> Pieces:
    if suffix in JPEG:
        from hdrkit.io.formats.jpeg import encode_jpeg

        return encode_jpeg(pixels, capture, quality, hdr)
    if suffix in TIFF:
        from hdrkit.io.formats.tiff import encode_tiff

        alpha = ["unassalpha"] * (pixels.shape[2] - 3)
        return encode_tiff(pixels, capture, {}, iccprofile=srgb_profile(), extrasamples=alpha)
    from hdrkit.io.formats.png import encode_png

    return encode_png(pixels, capture)


def write_display(
    path: Path,
    pixels: np.ndarray,
    capture: Capture,
    *,
    overwrite: bool = False,
    quality: int = DEFAULT_QUALITY,
    keep_location: bool = False,
    hdr: np.ndarray | None = None,
) -> None:
    """An sRGB picture of 8 or 16 bits, with or without alpha.

    `hdr` is its HDR rendition, in linear BT.709 with 1 as the picture's white. A JPEG keeps that as a gain map.
    """
    suffix = check_format(path, DISPLAY_FORMATS)
    if hdr is not None and suffix not in JPEG:
        raise HdrkitError(f"{path}: only a JPEG holds a gain map")
    if hdr is not None and hdr.shape != pixels.shape:
        raise HdrkitError(f"{path}: the HDR rendition is {hdr.shape}, but the picture is {pixels.shape}")
    if suffix in JPEG and (pixels.dtype != np.uint8 or pixels.shape[2] != 3):
        raise HdrkitError(f"{path}: a JPEG holds neither 16 bits nor alpha")
    if suffix in JPEG and max(pixels.shape) > _LARGEST_JPEG:
        raise HdrkitError(f"{path}: a JPEG holds at most {_LARGEST_JPEG} pixels a side")
    if quality not in range(1, 101):
        raise HdrkitError(f"{path}: the quality must be 1 to 100, not {quality}")
    capture = _carried(path, capture, pixels.shape, keep_location)
    _write(path, _encode_display(suffix, pixels, capture, quality, hdr), overwrite)
