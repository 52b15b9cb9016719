"""A `Capture` as EXIF, whose directories Pillow builds."""

from fractions import Fraction
from typing import Any

from PIL.TiffImagePlugin import IFDRational, ImageFileDirectory_v2
from PIL.TiffTags import ASCII, BYTE, LONG, RATIONAL, SHORT, SIGNED_RATIONAL, UNDEFINED

from hdrkit.io.pictures import Capture, Location
from hdrkit.io.tags.exif import LARGEST_ISO, Gps, Tag
from hdrkit.io.tags.text import SOFTWARE, time_text

Directory = dict[int, tuple[int, Any]]  # Each tag's TIFF type and value.

_HEADER = b"II*\0\x08\0\0\0"
_LONGEST_TEXT = 4000  # Bytes. A JPEG's whole EXIF block holds 64 KB, and XMP has the text in full.
_LARGEST_NUMBER = 2**31 - 1


def _text(text: str) -> tuple[int, bytes] | None:
    whole = text.replace("\0", " ").encode(errors="replace")
    return (ASCII, whole[:_LONGEST_TEXT].decode(errors="ignore").encode()) if whole else None


def _fraction(number: float) -> IFDRational:
    return IFDRational(Fraction(number).limit_denominator(min(10**6, int(_LARGEST_NUMBER / (abs(number) + 1)))))


def _rational(number: float | None, kind: int = RATIONAL) -> tuple[int, IFDRational] | None:
    return None if number is None or abs(number) >= _LARGEST_NUMBER - 1 else (kind, _fraction(number))


def _stated(tags: dict[Any, tuple[int, Any] | None]) -> Directory:
    return {int(tag): entry for tag, entry in tags.items() if entry}


def main_tags(capture: Capture) -> Directory:
    """The tags of a file's first directory, all of which are texts."""
    texts = {
        Tag.ImageDescription: capture.caption,
        Tag.Make: capture.make,
        Tag.Model: capture.model,
        Tag.Software: SOFTWARE,
        Tag.DateTime: time_text(capture.time),
        Tag.Artist: capture.artist,
        Tag.Copyright: capture.copyright,
    }
    return _stated({tag: _text(text) for tag, text in texts.items()})


def _camera_tags(capture: Capture) -> Directory:
    time, iso = capture.time, min(round(capture.iso or 0), _LARGEST_NUMBER)
    tags = {
        Tag.ExposureTime: _rational(capture.seconds),
        Tag.FNumber: _rational(capture.aperture),
        Tag.ISOSpeedRatings: (SHORT, min(iso, LARGEST_ISO)) if iso else None,
        Tag.RecommendedExposureIndex: (LONG, iso) if iso >= LARGEST_ISO else None,
        Tag.DateTimeOriginal: _text(time_text(time)),
        Tag.OffsetTimeOriginal: _text(capture.utc_offset),
        Tag.ExposureBiasValue: _rational(capture.bias, SIGNED_RATIONAL),
        Tag.FocalLength: _rational(capture.focal_length),
        Tag.SubsecTimeOriginal: _text(f"{time.microsecond:06}".rstrip("0") if time else ""),
        Tag.LensModel: _text(capture.lens),
    }
    return _stated(tags | {Tag.ExifVersion: (UNDEFINED, b"0232")}) if any(tags.values()) else {}


def _angle(degrees: float) -> tuple[int, tuple[IFDRational, ...]]:
    minutes, seconds = divmod(round(abs(degrees) * 3600, 4), 60)
    return RATIONAL, tuple(map(_fraction, (*divmod(minutes, 60), seconds)))


def _gps_tags(location: Location) -> Directory:
    altitude = location.altitude
    tags = {
        Gps.VersionID: (BYTE, bytes([2, 3, 0, 0])),
        Gps.LatitudeRef: _text("S" if location.latitude < 0 else "N"),
        Gps.Latitude: _angle(location.latitude),
        Gps.LongitudeRef: _text("W" if location.longitude < 0 else "E"),
        Gps.Longitude: _angle(location.longitude),
        Gps.AltitudeRef: None if altitude is None else (BYTE, bytes([altitude < 0])),
        Gps.Altitude: _rational(altitude and abs(altitude)),
    }
    return _stated(tags)


def sub_directories(capture: Capture) -> dict[int, Directory]:
    """The camera's directory and the location's, where they have content, by the tags that point to them."""
    directories = {Tag.ExifIFD: _camera_tags(capture), Tag.GPSIFD: capture.location and _gps_tags(capture.location)}
    return {int(pointer): tags for pointer, tags in directories.items() if tags}


def directory_bytes(tags: Directory, header: bytes, offset: int, group: int | None = None) -> bytes:
    """For the place `offset` in a TIFF file that starts with `header`. `group` is the tag that points to it."""
    directory = ImageFileDirectory_v2(header, group=group)
    for tag, (kind, value) in tags.items():
        directory.tagtype[tag], directory[tag] = kind, value
    return directory.tobytes(offset)


def exif_block(capture: Capture) -> bytes:
    """With TIFF's structure, and without the prefix that a JPEG wants."""
    directories = sub_directories(capture)
    main = main_tags(capture) | dict.fromkeys(directories, (LONG, 0))
    start, rest = len(_HEADER + directory_bytes(main, _HEADER, len(_HEADER))), b""
    for pointer, tags in directories.items():
        main[pointer] = LONG, start + len(rest)
        rest += directory_bytes(tags, _HEADER, start + len(rest), pointer)
    return _HEADER + directory_bytes(main, _HEADER, len(_HEADER)) + rest
