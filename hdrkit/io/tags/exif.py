"""Reading EXIF, whose directories Pillow parses."""

import io
import os
import threading
import warnings
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Any, BinaryIO

from hdrkit.io.failures import optional
from hdrkit.io.tags.text import text_of

if TYPE_CHECKING:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

EXIF_PREFIX = b"Exif\0\0"
_APPLE_NOTE, _APPLE_NOTE_DIRECTORY = b"Apple iOS\0", 14
LARGEST_ISO = 65535  # Stands for any speed from there up.


class Tag(IntEnum):
    """The tags that hdrkit uses, by their names in Exif 2.32 and TIFF 6."""

    InteropIndex = 1
    ImageDescription = 270
    Make = 271
    Model = 272
    Orientation = 274
    Software = 305
    DateTime = 306
    Artist = 315
    ThumbnailOffset = 513
    ThumbnailLength = 514
    XMP = 700
    Copyright = 33432
    ExposureTime = 33434
    FNumber = 33437
    IPTC = 33723
    ExifIFD = 34665
    GPSIFD = 34853
    ISOSpeedRatings = 34855
    RecommendedExposureIndex = 34866
    ExifVersion = 36864
    DateTimeOriginal = 36867
    OffsetTimeOriginal = 36881
    ExposureBiasValue = 37380
    FocalLength = 37386
    MakerNote = 37500
    SubsecTimeOriginal = 37521
    XPKeywords = 40094
    InteropIFD = 40965
    BodySerialNumber = 42033
    LensModel = 42036
    CameraSerialNumber = 50735


class Gps(IntEnum):
    VersionID = 0
    LatitudeRef = 1
    Latitude = 2
    LongitudeRef = 3
    Longitude = 4
    AltitudeRef = 5
    Altitude = 6


@dataclass
class Exif:
    tags: dict[int, Any] = field(default_factory=dict)  # The main directory's and the camera's.
    gps: dict[int, Any] = field(default_factory=dict)
    interoperability: str = ""
    thumbnail: tuple[int, int] | None = None  # The offset and length of a small JPEG, within the block.


class _Warnings:
    """Pillow reports bad tags as warnings, and Python catches those for the whole process at once."""

    lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_Warnings, "lock", threading.Lock()))


def _directory(block: BinaryIO, header: bytes, offset: int, group: int | None = None) -> "ImageFileDirectory_v2":
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    directory = ImageFileDirectory_v2(header, group=group)
    block.seek(offset or directory.next)
    directory.load(block)
    return directory


def _tiff_header(block: BinaryIO) -> bytes:
    """With the usual magic number, in place of those of Olympus and Panasonic."""
    block.seek(0)
    start = block.read(16)
    return start if b"+" in start[2:4] else {b"II": b"II*\0", b"MM": b"MM\0*"}[start[:2]] + start[4:8]


def _read_into(exif: Exif, block: BinaryIO) -> None:
    header = _tiff_header(block)
    main = _directory(block, header, 0)
    exif.tags |= {tag: main[tag] for tag in Tag if tag in main}
    if Tag.ExifIFD in main:
        camera = _directory(block, header, main[Tag.ExifIFD], Tag.ExifIFD)
        exif.tags |= {tag: camera[tag] for tag in Tag if tag in camera}
    if main.get(Tag.GPSIFD):
        exif.gps = dict(_directory(block, header, main[Tag.GPSIFD], Tag.GPSIFD))
    if exif.tags.get(Tag.InteropIFD):
        exif.interoperability = text_of(_directory(block, header, exif.tags[Tag.InteropIFD]).get(Tag.InteropIndex))
    if main.next and Tag.ThumbnailLength in (second := _directory(block, header, main.next)):
        exif.thumbnail = second[Tag.ThumbnailOffset], second[Tag.ThumbnailLength]


def read_exif(block: BinaryIO | bytes, passed_over: set[str]) -> Exif:
    """As much as can be read of an EXIF block, or of a file that has TIFF's structure."""
    exif = Exif()
    with _Warnings.lock, warnings.catch_warnings(record=True) as complaints, optional("EXIF", passed_over):
        warnings.simplefilter("always")
        _read_into(exif, io.BytesIO(block.removeprefix(EXIF_PREFIX)) if isinstance(block, bytes) else block)
    # A tag with more values than Pillow expects, such as several ISO speeds, is no damage.
    if any("Tiff" in warning.filename and "too many" not in str(warning.message) for warning in complaints):
        passed_over.add("EXIF")
    return exif


def directory_of(block: bytes, header: bytes = b"", offset: int = 0, group: int = Tag.MakerNote) -> dict[int, Any]:
    """The tags of a block that borrows TIFF's structure, and may lack its `header`."""
    stream = io.BytesIO(block)
    with _Warnings.lock, warnings.catch_warnings(action="ignore"):
        return dict(_directory(stream, header or _tiff_header(stream), offset, group))


def apple_maker_note(exif: Exif) -> dict[int, Any]:
    note = exif.tags.get(Tag.MakerNote)
    is_apples = isinstance(note, bytes) and note.startswith(_APPLE_NOTE)
    return directory_of(exif.tags[Tag.MakerNote], b"MM\0*\0\0\0\0", _APPLE_NOTE_DIRECTORY) if is_apples else {}
