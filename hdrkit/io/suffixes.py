"""File name extensions. It imports no array library, so a command can plan its work with it."""

from pathlib import Path

from hdrkit.errors import HdrkitError

TIFF = (".tif", ".tiff")
JPEG = (".jpg", ".jpeg")

RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".fff", ".iiq", ".kdc", ".mos", ".mrw"}
    | {".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw"}
)
# Files that always hold HDR light.
HDR_SUFFIXES = frozenset({".exr", ".hdr", ".pic", ".rgbe", ".pfm", ".jxr", ".wdp"})
# Files that may hold one exposure or HDR light.
PHOTO_SUFFIXES = RAW_SUFFIXES | {*JPEG, *TIFF, ".png", ".bmp", ".webp", ".avif", ".heic", ".heif", ".hif", ".jxl"}

RADIANCE_FORMATS = (".exr", ".hdr", *TIFF, ".dng")
DISPLAY_FORMATS = (".png", *JPEG, *TIFF)


def check_format(path: Path, formats: tuple[str, ...]) -> str:
    """The extension of an output, in lower case, if it is one of `formats`."""
    if path.suffix.lower() not in formats:
        raise HdrkitError(f"{path}: the output's name must end in one of {', '.join(dict.fromkeys(formats))}")
    return path.suffix.lower()
