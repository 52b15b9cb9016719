"""A `Capture` as OpenEXR's standard attributes, and as XMP for what has none."""

from dataclasses import replace
from typing import Any

import OpenEXR

from hdrkit.io.formats.exr_header import Part
from hdrkit.io.pictures import Capture
from hdrkit.io.tags.capture import Tags, capture_xmp
from hdrkit.io.tags.text import TIME_FORMAT, number_of, parse_time, positive, text_of
from hdrkit.io.tags.xmp import xmp_packet

_TEXTS = {
    "make": "cameraMake",
    "model": "cameraModel",
    "lens": "lensModel",
    "copyright": "owner",
    "caption": "comments",
}
_NUMBERS = {"focal_length": "nominalFocalLength", "seconds": "expTime", "iso": "isoSpeed", "aperture": "aperture"}
# The GPS tag of each angle, and the letters of its two sides, which the tag before it holds.
_ANGLES = {"latitude": (2, "NS"), "longitude": (4, "EW")}
_BELOW_SEA, _ALTITUDE = 5, 6
_FLOAT_DIGITS = 7


def _location_attributes(location: Any) -> dict[str, float]:
    attributes = {}
    for name, (tag, sides) in _ANGLES.items():
        parts = location.get(tag) if isinstance(location.get(tag), tuple) else ()
        degrees = sum((number_of(part) or 0) / 60**place for place, part in enumerate(parts))
        attributes |= {name: -degrees if location.get(tag - 1) == sides[1] else degrees} if parts else {}
    if (altitude := number_of(location.get(_ALTITUDE))) is not None:
        attributes["altitude"] = -altitude if location.get(_BELOW_SEA) in (1, b"\x01") else altitude
    return attributes


def _location_of(part: Part) -> dict[int, Any]:
    location: dict[int, Any] = {}
    for name, (tag, sides) in _ANGLES.items():
        if (angle := number_of(part.numbers(name))) is None or abs(angle) > 180:
            return {}
        minutes, seconds = divmod(abs(angle) * 3600, 60)
        location |= {tag - 1: sides[angle < 0], tag: (*divmod(minutes, 60), round(seconds, 3))}
    if (altitude := number_of(part.numbers("altitude"))) is not None:
        location |= {_BELOW_SEA: bytes([altitude < 0]), _ALTITUDE: round(abs(altitude), 3)}
    return location


def attributes_of(capture: Capture) -> dict[str, Any]:
    attributes: dict[str, Any] = {name: getattr(capture, field) for field, name in _TEXTS.items()}
    attributes |= {name: float(getattr(capture, field) or 0) for field, name in _NUMBERS.items()}
    attributes["capDate"] = capture.time and capture.time.strftime(TIME_FORMAT)
    if properties := capture_xmp(capture):
        attributes["xmp"] = xmp_packet(properties).decode()
    attributes = {name: value for name, value in attributes.items() if value} | _location_attributes(capture.location)
    if capture.time and capture.utc_offset:
        sign, (hours, minutes) = capture.utc_offset[0], map(int, capture.utc_offset[1:].split(":"))
        # OpenEXR counts from the local time to UTC, and EXIF the other way.
        attributes["utcOffset"] = (hours * 60 + minutes) * (60.0 if sign == "-" else -60.0)
    if capture.sphere.get("ProjectionType") == "equirectangular":
        attributes["envmap"] = OpenEXR.ENVMAP_LATLONG
    return attributes


def capture_of(part: Part, tags: Tags) -> Capture:
    fields: dict[str, Any] = {field: text_of(part.string(name)) for field, name in _TEXTS.items()}
    for field, name in _NUMBERS.items():
        number = positive(part.numbers(name))
        fields[field] = number and float(f"{number:.{_FLOAT_DIGITS}g}")
    if (seconds := number_of(part.numbers("utcOffset"))) is not None and abs(seconds) < 24 * 3600:
        fields["utc_offset"] = "{}{:02}:{:02}".format(
            "-" if seconds > 0 else "+", *divmod(round(abs(seconds) / 60), 60)
        )
    fields |= {"time": parse_time(text_of(part.string("capDate"))), "location": _location_of(part)}
    return replace(tags.capture(), **{field: value for field, value in fields.items() if value})
