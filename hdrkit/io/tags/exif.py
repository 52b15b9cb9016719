"""EXIF, which Pillow parses and builds."""

import io
import os
import threading
import warnings
from dataclasses import dataclass, field
from enum import IntEnum
from fractions import Fraction
from typing import TYPE_CHECKING, Any, BinaryIO

from hdrkit.io.failures import optional
from hdrkit.io.pictures import Capture
from hdrkit.io.tags.text import SOFTWARE, TIME_FORMAT, text_of

if TYPE_CHECKING:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

EXIF_PREFIX = b"Exif\0\0"
_APPLE_NOTE, _APPLE_NOTE_DIRECTORY = b"Apple iOS\0", 14
_LARGEST_SHORT = 65535
_LONGEST_TEXT = 4000  # Bytes. A JPEG's whole EXIF block holds 64 KB, and XMP has the text in full.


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


def _encoded(text: str) -> bytes:
    return text.replace("\0", " ").encode(errors="replace")[:_LONGEST_TEXT].decode(errors="ignore").encode()


def main_tags(capture: Capture) -> dict[int, bytes]:
    """The tags of a file's first directory, all of which are texts."""
    texts = {
        Tag.ImageDescription: capture.caption,
        Tag.Make: capture.make,
        Tag.Model: capture.model,
        Tag.Software: SOFTWARE,
        Tag.DateTime: capture.time and capture.time.strftime(TIME_FORMAT),
        Tag.Artist: capture.artist,
        Tag.Copyright: capture.copyright,
    }
    return {int(tag): _encoded(text) for tag, text in texts.items() if text}


def _built(tags: dict[int, Any], header: bytes, group: int | None = None) -> "ImageFileDirectory_v2":
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    directory = ImageFileDirectory_v2(header, group=group)
    directory.update(tags)
    return directory


def _camera_tags(capture: Capture) -> dict[int, Any]:
    from PIL.TiffImagePlugin import IFDRational

    def rational(number: float | None) -> IFDRational | None:
        return None if number is None else IFDRational(Fraction(number).limit_denominator(10**6))

    time, iso = capture.time, round(capture.iso or 0)
    tags = {
        Tag.ExposureTime: rational(capture.seconds),
        Tag.FNumber: rational(capture.aperture),
        Tag.ISOSpeedRatings: min(iso, _LARGEST_SHORT) or None,
        Tag.RecommendedExposureIndex: iso if iso >= _LARGEST_SHORT else None,
        Tag.DateTimeOriginal: time and time.strftime(TIME_FORMAT),
        Tag.OffsetTimeOriginal: capture.utc_offset or None,
        Tag.ExposureBiasValue: rational(capture.bias),
        Tag.FocalLength: rational(capture.focal_length),
        Tag.SubsecTimeOriginal: time and (f"{time.microsecond:06}".rstrip("0") or None),
        Tag.LensModel: capture.lens or None,
    }
    return {
        int(tag): _encoded(value) if isinstance(value, str) else value
        for tag, value in tags.items()
        if value is not None
    }


def sub_directories(capture: Capture) -> dict[int, dict[int, Any]]:
    """The camera's directory and the location's, where they have content, by the tags that point to them."""
    camera = _camera_tags(capture)
    directories = {
        int(Tag.ExifIFD): camera and camera | {int(Tag.ExifVersion): b"0232"},
        int(Tag.GPSIFD): dict(capture.location),
    }
    return {pointer: tags for pointer, tags in directories.items() if tags}


def directory_bytes(pointer: int, tags: dict[int, Any], header: bytes, offset: int) -> bytes:
    """One of `sub_directories`, for the place `offset` in a TIFF file that starts with `header`."""
    return _built(tags, header, pointer).tobytes(offset)


def exif_block(capture: Capture) -> bytes:
    """With TIFF's structure, and without the prefix that a JPEG wants."""
    header = b"II*\0\x08\0\0\0"
    return header + _built(main_tags(capture) | sub_directories(capture), header).tobytes(len(header))
