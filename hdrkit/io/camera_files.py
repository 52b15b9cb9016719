"""Camera RAW and HEIC, which need extras."""

import importlib
import io
from pathlib import Path
from types import ModuleType

import cv2
import numpy as np

from hdrkit.errors import HdrkitError
from hdrkit.io.metadata import TIME_FORMAT, Tag, described, read_tags
from hdrkit.io.pictures import Photo, check_size

RAW_SUFFIXES = frozenset(
    f".{name}"
    for name in "3fr arw cr2 cr3 crw dng erf iiq kdc mos mrw nef nrw orf pef raf rw2 rwl sr2 srf srw".split()  # noqa: SIM905
)


def _extra(module: str, extra: str, what: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise HdrkitError(
            f"{what} needs the extra hdrkit[{extra}], which installs {module.replace('_', '-')}"
        ) from None


def read_raw(path: Path, pixels: bool = True) -> Photo:
    """Developed with the camera's white balance and no curve, then coded with a gamma of 2.2."""
    rawpy, data = _extra("rawpy", "raw", "camera RAW"), path.read_bytes()
    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(io.BytesIO(data))
            check_size(raw.sizes.raw_width, raw.sizes.raw_height)
            other = raw.other
            codes: np.ndarray = np.empty((0, 0, 3), np.uint16)
            if pixels:
                # LibRaw would otherwise rescale each frame to its own brightest sample.
                options = {
                    "no_auto_bright": True,
                    "adjust_maximum_thr": 0,
                    "demosaic_algorithm": rawpy.DemosaicAlgorithm.PPG,
                }
                # Asked for a white balance that the file lacks, it would guess a different one for each frame.
                linear = raw.postprocess(
                    gamma=(1, 1), output_bps=16, use_camera_wb=raw.camera_whitebalance[0] > 0, **options
                )
                table = (np.linspace(0, 1, 65536) ** (1 / 2.2) * 65535).round().astype(np.uint16)
                codes = cv2.LUT(linear if linear.shape[2] == 3 else linear.repeat(3, 2), table)
    except rawpy.LibRawError as error:
        raise HdrkitError("not a camera RAW file that LibRaw can read, or cut short") from error
    # Most RAW formats are TIFF inside, and name the camera there. LibRaw's binding gives the rest for all.
    tags = read_tags(data if data[:4] in (b"II*\0", b"MM\0*") else None)
    tags |= {Tag.ExposureTime: other.shutter_speed, Tag.ISOSpeedRatings: other.iso_speed, Tag.FNumber: other.aperture}
    if other.timestamp and other.timestamp.year > 1970:
        tags.setdefault(Tag.DateTimeOriginal, other.timestamp.strftime(TIME_FORMAT))
    return described(Photo(codes, developed=True), tags)


def decode_heic(data: bytes, pixels: bool = True) -> Photo:
    """libheif turns the picture upright itself, and scales 10 and 12 bits to 16."""
    file = _extra("pillow_heif", "heic", "HEIC").open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
    check_size(*file.size)
    photo = Photo.of(np.array(file) if pixels else np.empty((0, 0, 3), np.uint8))
    return described(photo, read_tags(file.info.get("exif")), file.info.get("icc_profile"))
