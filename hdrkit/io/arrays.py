"""`hdrkit.load` and `hdrkit.save`."""

import os
from pathlib import Path

import numpy as np

from hdrkit.errors import HdrkitError
from hdrkit.io.output import check_target
from hdrkit.io.pictures import Capture, Radiance
from hdrkit.io.read import read_radiance
from hdrkit.io.write import JPEG, write_display, write_radiance


def load(path: str | os.PathLike[str], *, layer: str | None = None) -> np.ndarray:
    """Any picture that hdrkit reads, as linear BT.709 float32 of (height, width, 3)."""
    return read_radiance(Path(path), layer).pixels


def save(path: str | os.PathLike[str], pixels: np.ndarray, *, overwrite: bool = False) -> None:
    """Write linear RGB floats to .exr, .hdr or .tif, or what `tonemap` returns to .png, .jpg or .tif."""
    path = Path(path)
    check_target(path, [], overwrite)
    linear = pixels.dtype.kind == "f" and pixels.shape[2:] == (3,)
    if not pixels.size or not (linear or (pixels.dtype in (np.uint8, np.uint16) and pixels.shape[2:] in ((3,), (4,)))):
        raise HdrkitError(f"{path}: cannot save {pixels.dtype} of {pixels.shape}")
    if linear:
        write_radiance(path, Radiance.of(pixels))
    elif path.suffix.lower() in JPEG and (pixels.dtype != np.uint8 or pixels.shape[2] == 4):
        raise HdrkitError(f"{path}: a JPEG holds neither 16 bits nor alpha")
    else:
        write_display(path, pixels, Capture())
