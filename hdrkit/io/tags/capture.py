"""From a file's EXIF, XMP and IPTC to a `Capture`, and from a picture to XMP."""

import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from hdrkit.color.primaries import is_plausible_white
from hdrkit.io.pictures import Capture, Location, Radiance, Scale
from hdrkit.io.tags.exif import LARGEST_ISO, Exif, Gps, Tag
from hdrkit.io.tags.text import number_of, parse_time, positive, text_of
from hdrkit.io.tags.xmp import Xmp

_IPTC_NAMES = {25: "dc:subject", 80: "dc:creator", 116: "dc:rights", 120: "dc:description"}
_SPHERE = "GPano:"
_CAMERA_BIAS, _NO_BIAS = "hdrkit:CameraExposureBias", "unknown"


def _iptc_records(block: bytes) -> Iterator[tuple[int, int, bytes]]:
    position = 0
    while block[position : position + 1] == b"\x1c":
        record, dataset, length = struct.unpack_from(">BBH", block, position + 1)
        yield record, dataset, block[position + 5 : position + 5 + length]
        position += 5 + length


def parse_iptc(block: bytes) -> Xmp:
    """Keywords, artist, copyright and caption in the form that came before XMP, under XMP's names."""
    found: Xmp = {}
    for record, dataset, value in _iptc_records(block):
        if record == 2 and dataset in _IPTC_NAMES and (text := text_of(value)):
            found.setdefault(_IPTC_NAMES[dataset], []).append(text)
    return found


def location_at(latitude: float | None, longitude: float | None, altitude: float | None) -> Location | None:
    """A camera with no fix writes zeros."""
    if latitude is None or longitude is None or not 0 < max(2 * abs(latitude), abs(longitude)) <= 180:
        return None
    return Location(latitude, longitude, altitude)


@dataclass
class Tags:
    """All that a file says about its picture, other than its colours."""

    exif: Exif = field(default_factory=Exif)
    xmp: Xmp = field(default_factory=dict)

    def text(self, tag: Tag) -> str:
        return text_of(self.exif.tags.get(tag))

    def first(self, name: str) -> str:
        return self.xmp.get(name, [""])[0]

    @property
    def orientation(self) -> int:
        return int(number_of(self.exif.tags.get(Tag.Orientation)) or 1)

    def with_stored_scale(self, picture: Radiance) -> Radiance:
        scale, white, neutral = (self.first(f"hdrkit:{name}") for name in ("Scale", "WhiteLuminance", "Neutral"))
        return restore_scale(picture, scale, white, neutral.split())

    def _keywords(self) -> tuple[str, ...]:
        windows = self.exif.tags.get(Tag.XPKeywords)
        text = windows.decode("utf-16-le", "replace").rstrip("\0") if isinstance(windows, bytes) else ""
        return tuple(self.xmp.get("dc:subject") or filter(None, map(str.strip, text.split(";"))))

    def _angle(self, tag: Gps, side: Gps, negative: str) -> float | None:
        parts = self.exif.gps.get(tag)
        if not isinstance(parts, tuple) or number_of(parts) is None:
            return None
        degrees = sum((number_of(part) or 0) / 60**place for place, part in enumerate(parts[:3]))
        return -degrees if text_of(self.exif.gps.get(side)) == negative else degrees

    def _location(self) -> Location | None:
        altitude = number_of(self.exif.gps.get(Gps.Altitude))
        if altitude and self.exif.gps.get(Gps.AltitudeRef) in (1, b"\x01"):
            altitude = -altitude
        latitude = self._angle(Gps.Latitude, Gps.LatitudeRef, "S")
        return location_at(latitude, self._angle(Gps.Longitude, Gps.LongitudeRef, "W"), altitude)

    def capture(self) -> Capture:
        """XMP's texts outrank EXIF's, as it is there that editors put them."""
        exif, offset = self.exif.tags, self.text(Tag.OffsetTimeOriginal)
        iso = positive(exif.get(Tag.ISOSpeedRatings))
        if iso in (None, LARGEST_ISO):
            iso = positive(exif.get(Tag.RecommendedExposureIndex)) or iso
        return Capture(
            time=parse_time(self.text(Tag.DateTimeOriginal), self.text(Tag.SubsecTimeOriginal))
            or parse_time(self.text(Tag.DateTime)),
            make=self.text(Tag.Make),
            model=self.text(Tag.Model),
            serial=self.text(Tag.BodySerialNumber) or self.text(Tag.CameraSerialNumber),
            utc_offset=offset if re.fullmatch(r"[-+][0-9]{2}:[0-9]{2}", offset) else "",
            lens=self.text(Tag.LensModel) or self.first("aux:Lens"),
            focal_length=positive(exif.get(Tag.FocalLength)),
            seconds=positive(exif.get(Tag.ExposureTime)),
            iso=iso,
            aperture=positive(exif.get(Tag.FNumber)),
            bias=number_of(self.first(_CAMERA_BIAS) or exif.get(Tag.ExposureBiasValue)),
            artist="; ".join(self.xmp.get("dc:creator", ())) or self.text(Tag.Artist),
            copyright=self.first("dc:rights") or self.text(Tag.Copyright),
            caption=self.first("dc:description") or self.text(Tag.ImageDescription),
            keywords=self._keywords(),
            sphere={name.removeprefix(_SPHERE): self.first(name) for name in self.xmp if name.startswith(_SPHERE)},
            location=self._location(),
        )


def capture_xmp(capture: Capture) -> Xmp:
    """The part of a capture that has its home in XMP."""
    texts = {"dc:creator": capture.artist, "dc:rights": capture.copyright, "dc:description": capture.caption}
    texts |= {_SPHERE + name: value for name, value in capture.sphere.items()}
    properties = {name: [text] for name, text in texts.items() if text}
    return properties | ({"dc:subject": list(capture.keywords)} if capture.keywords else {})


def camera_bias_xmp(capture: Capture) -> Xmp:
    """For a file whose EXIF states another exposure bias than the camera's."""
    return {_CAMERA_BIAS: [_NO_BIAS if capture.bias is None else repr(float(capture.bias))]}


def scale_texts(picture: Radiance) -> dict[str, str]:
    """What is known of a picture's exposure and its grey, for the formats that have no tags for them."""
    white = repr(float(picture.white_luminance)) if picture.white_luminance else ""
    texts = {
        "Scale": picture.scale.value,
        "WhiteLuminance": white,
        "Neutral": " ".join(map(str, picture.neutral or ())),
    }
    return {name: text for name, text in texts.items() if text}


def scale_xmp(picture: Radiance) -> Xmp:
    return {f"hdrkit:{name}": [text] for name, text in scale_texts(picture).items()}


def restore_scale(picture: Radiance, scale: str, white_luminance: object, neutral: Sequence[object]) -> Radiance:
    """The picture, with what a file has stored of its exposure and, if it is a merge, of its grey."""
    picture.scale = Scale.__members__.get(scale, picture.scale)
    picture.white_luminance = positive(white_luminance) or picture.white_luminance
    if picture.scale == Scale.bracket and len(neutral) == 2:
        x, y = (number_of(value) or 0 for value in neutral)
        picture.neutral = (x, y) if is_plausible_white(x, y) else None
    return picture
