"""`hdrkit.load` and `hdrkit.save`."""

import os
from pathlib import Path

import numpy as np

from hdrkit.errors import HdrkitError
from hdrkit.io.output import check_target
from hdrkit.io.pictures import Capture, Radiance
from hdrkit.io.read import read_radiance
from hdrkit.io.write import DEFAULT_QUALITY, write_display, write_radiance


def load(path: str | os.PathLike[str], *, layer: str | None = None, color_space: str | None = None) -> np.ndarray:
    """Any picture that hdrkit reads, as linear BT.709 float32 of (height, width, 3).

    `layer` picks one of an EXR's. `color_space` (bt709, p3, bt2020, acescg or aces) replaces the file's primaries.
    """
    return read_radiance(Path(path), layer, color_space).pixels


def _as_radiance(path: Path, pixels: np.ndarray) -> Radiance:
    try:
        with np.errstate(over="raise"):
            return Radiance.of(pixels)
    except FloatingPointError:
        raise HdrkitError(f"{path}: the picture has values that are too large for 32-bit floats") from None


def save(
    path: str | os.PathLike[str], pixels: np.ndarray, *, overwrite: bool = False, quality: int = DEFAULT_QUALITY
) -> None:
    """Write linear RGB floats to .exr, .hdr, .tif or .dng, or what `tonemap` returns to .png, .jpg or .tif."""
    path = Path(path)
    check_target(path, [], overwrite)
    linear = pixels.dtype.kind == "f" and pixels.shape[2:] == (3,)
    if not pixels.size or not (linear or (pixels.dtype in (np.uint8, np.uint16) and pixels.shape[2:] in ((3,), (4,)))):
        raise HdrkitError(f"{path}: cannot save {pixels.dtype} of {pixels.shape}")
    if linear:
        write_radiance(path, _as_radiance(path, pixels), overwrite=overwrite)
    else:
        write_display(path, pixels, Capture(), overwrite=overwrite, quality=quality)
