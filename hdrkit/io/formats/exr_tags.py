"""A `Capture` as OpenEXR's standard attributes, and as XMP for what has none."""

from dataclasses import replace
from typing import Any

import OpenEXR

from hdrkit.io.formats.exr_header import Part
from hdrkit.io.pictures import Capture
from hdrkit.io.tags.capture import Tags, capture_xmp, location_at
from hdrkit.io.tags.text import number_of, parse_time, positive, text_of, time_text
from hdrkit.io.tags.xmp import xmp_packet

_TEXTS = {
    "make": "cameraMake",
    "model": "cameraModel",
    "lens": "lensModel",
    "copyright": "owner",
    "caption": "comments",
}
_NUMBERS = {"focal_length": "nominalFocalLength", "seconds": "expTime", "iso": "isoSpeed", "aperture": "aperture"}
_LOCATION = ("latitude", "longitude", "altitude")
_FLOAT_DIGITS = 7


def attributes_of(capture: Capture) -> dict[str, Any]:
    attributes: dict[str, Any] = {name: getattr(capture, field) for field, name in _TEXTS.items()}
    attributes |= {name: float(getattr(capture, field) or 0) for field, name in _NUMBERS.items()}
    attributes["owner"] = capture.copyright or capture.artist
    attributes["capDate"] = time_text(capture.time)
    if properties := capture_xmp(capture):
        attributes["xmp"] = xmp_packet(properties).decode()
    attributes = {name: value for name, value in attributes.items() if value}
    if capture.location:
        attributes |= {
            name: float(value) for name in _LOCATION if (value := getattr(capture.location, name)) is not None
        }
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
    fields |= {
        "time": parse_time(text_of(part.string("capDate"))),
        "location": location_at(*(number_of(part.numbers(name)) for name in _LOCATION)),
    }
    if "dc:creator" in tags.xmp:
        del fields["copyright"]  # The owner may be only the artist again.
    return replace(tags.capture(), **{field: value for field, value in fields.items() if value})
