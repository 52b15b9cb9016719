"""JPEG, with a gain map as the second picture of a multi-picture file (CIPA DC-007)."""

import io
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import simplejpeg

from hdrkit.errors import HdrkitError, notices
from hdrkit.io import gain_maps
from hdrkit.io.failures import BAD_DATA, DAMAGED, optional
from hdrkit.io.formats.base import PictureFile, unread
from hdrkit.io.gain_maps import GainMap
from hdrkit.io.pictures import Capture, check_size
from hdrkit.io.tags.capture import capture_xmp, parse_iptc
from hdrkit.io.tags.exif import EXIF_PREFIX, directory_of
from hdrkit.io.tags.exif_writing import exif_block
from hdrkit.io.tags.icc import srgb_profile
from hdrkit.io.tags.xmp import xmp_packet

_START = b"\xff\xd8"
_APP1, _APP2, _APP13, _SCAN = 0xE1, 0xE2, 0xED, 0xDA
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_LOSSLESS = {0xC3, 0xC7, 0xCB, 0xCF}
_XMP, _ICC, _MPF = b"http://ns.adobe.com/xap/1.0/\0", b"ICC_PROFILE\0", b"MPF\0"
_ISO, _PHOTOSHOP = b"urn:iso:std:iso:ts:21496:-1\0", b"Photoshop 3.0\0"
_IPTC_RESOURCE = b"8BIM\x04\x04"
_MP_ENTRIES, _MP_PRIMARY, _MP_THUMBNAILS = 0xB002, 0x030000, 0x01
_LONGEST_SEGMENT = 65533
_GAIN_MAP_QUALITY = 90

# A header that is odd, before a picture that is whole. simplejpeg stops at these, and Pillow does not.
_HARMLESS = re.compile("Invalid SOS parameters|unknown JFIF revision|Unknown Adobe color|bad ICC marker|subsampling")


def decode_jpeg(data: bytes, side: int = 0) -> np.ndarray:
    """RGB, at the least of libjpeg's scales that keeps `side` pixels. What libjpeg warns of as damage is an error."""
    reduced = {"min_width": side, "min_height": side} if side else {}
    try:
        return simplejpeg.decode_jpeg(data, **reduced)
    except ValueError as error:
        if _HARMLESS.search(str(error)):
            from PIL.JpegImagePlugin import JpegImageFile

            return np.array(JpegImageFile(io.BytesIO(data)).convert("RGB"))
        if re.search("Corrupt|Premature", str(error)):
            raise HdrkitError(f"{DAMAGED} ({error})") from error
        raise


class Jpeg(PictureFile):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._segments = list(self._walk())
        kind, frame = next((marker, body) for marker, _, body in [*self._segments, (0xC0, 0, b"")] if marker in _FRAMES)
        bits, height, width = struct.unpack_from(">BHH", frame)
        self.size = width, height
        if bits != 8 or kind in _LOSSLESS:
            raise unread("is a lossless JPEG" if kind in _LOSSLESS else f"is a JPEG of {bits} bits")
        for _, body in self._find(_APP1, EXIF_PREFIX)[:1]:
            self.take_exif(body)
        for _, body in self._find(_APP13, _PHOTOSHOP):
            self._take_iptc(body)
        for _, body in self._find(_APP1, _XMP):
            self.take_xmp(body)
        self.colours.profile = b"".join(body[2:] for body in sorted(body for _, body in self._find(_APP2, _ICC)))
        self.orientation = self.tags.orientation

    def _walk(self) -> Iterator[tuple[int, int, bytes]]:
        """The marker, place and body of each segment before the picture's data."""
        position = len(_START)
        while (start := self.read(position, 4))[1] != _SCAN:
            if start[0] != 0xFF:
                raise HdrkitError(DAMAGED)
            if start[1] == 0xFF:  # Padding.
                position += 1
                continue
            length = int.from_bytes(start[2:])
            yield start[1], position + 4, self.read(position + 4, length - 2)
            position += 2 + length

    def _find(self, marker: int, prefix: bytes) -> list[tuple[int, bytes]]:
        """The place and content of what follows `prefix`, in each segment that starts with it."""
        return [
            (position + len(prefix), body[len(prefix) :])
            for found, position, body in self._segments
            if found == marker and body.startswith(prefix)
        ]

    def _take_iptc(self, resources: bytes) -> None:
        if (start := resources.find(_IPTC_RESOURCE)) >= 0:
            with optional("IPTC", self.passed_over):
                after_name = start + len(_IPTC_RESOURCE) + (resources[start + len(_IPTC_RESOURCE)] + 2) // 2 * 2
                self.tags.xmp |= parse_iptc(resources[after_name + 4 :])

    def samples(self) -> np.ndarray:
        return decode_jpeg(self.read())

    def thumbnail(self, side: int) -> np.ndarray:
        if place := self.tags.exif.thumbnail:
            try:
                return decode_jpeg(self._find(_APP1, EXIF_PREFIX)[0][1][place[0] :][: place[1]], side)
            except (HdrkitError, *BAD_DATA):
                pass  # The picture itself may well be sound.
        return decode_jpeg(self.read(), side)

    def _other_pictures(self) -> Iterator["Jpeg"]:
        for position, index in self._find(_APP2, _MPF)[:1]:
            order = "<" if index.startswith(b"II") else ">"
            for kind, length, offset, _ in struct.iter_unpack(f"{order}4I", directory_of(index)[_MP_ENTRIES]):
                # An editor that drops the other pictures often keeps their index.
                start = position + offset
                wanted = offset and kind >> 16 & 0xFF != _MP_THUMBNAILS
                if wanted and start + len(_START) < self.length() and self.read(start, len(_START)) == _START:
                    yield Jpeg(io.BytesIO(self.read(start, min(length, self.length() - start))))

    def gain_map(self) -> GainMap | None:
        with optional("gain map", self.passed_over):
            for other in self._other_pictures():
                if blocks := other._find(_APP2, _ISO):
                    gains = gain_maps.iso_gains(blocks[0][1])
                elif "HDRGainMap:HDRGainMapVersion" in other.tags.xmp:
                    gains = gain_maps.apple_gains(other.tags.xmp, self.tags.exif)
                else:
                    gains = gain_maps.adobe_gains(other.tags.xmp)
                if gains:
                    check_size(*other.size)
                    return GainMap(gains, other.samples, other.colours)
        return None


def _segment(marker: int, body: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def _picture_data(pixels: np.ndarray, quality: int) -> bytes:
    """All that follows the start marker and the JFIF segment, in whose place EXIF stands."""
    data = simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality, colorsubsampling="444", fastdct=False)
    return data[4 + int.from_bytes(data[4:6]) :]


def _gain_map_picture(pixels: np.ndarray, hdr: np.ndarray) -> bytes:
    codes, gains = gain_maps.gain_map_between(pixels, hdr)
    xmp = _segment(_APP1, _XMP + xmp_packet(gain_maps.adobe_xmp(gains)))
    return _START + xmp + _segment(_APP2, _ISO + gain_maps.iso_block(gains)) + _picture_data(codes, _GAIN_MAP_QUALITY)


def _picture_index(before: int, after: int, second: int) -> bytes:
    """The segment that lists two pictures, given the lengths of the first around it and of the second."""
    version, count = struct.pack(">HHI4s", 0xB000, 7, 4, b"0100"), struct.pack(">HHII", 0xB001, 4, 1, 2)
    directory = b"MM\0*" + struct.pack(">IH", 8, 3) + version + count + struct.pack(">HHIII", _MP_ENTRIES, 7, 32, 50, 0)
    rest = len(directory) + 32 + after  # Offsets count from the directory's start.
    first = before + 4 + len(_MPF) + rest
    return _segment(_APP2, _MPF + directory + struct.pack(">8I", _MP_PRIMARY, first, 0, 0, 0, second, rest, 0))


def encode_jpeg(pixels: np.ndarray, capture: Capture, quality: int, hdr: np.ndarray | None) -> list[bytes]:
    """An sRGB picture. With `hdr` it is an Ultra HDR file, whose gain map is described by ISO 21496-1 as well."""
    properties, container = capture_xmp(capture), []
    gain_map = b"" if hdr is None else _gain_map_picture(pixels, hdr)
    if gain_map:
        properties["hdrgm:Version"] = ["1.0"]
        container = [
            {"Item:Semantic": "Primary", "Item:Mime": "image/jpeg"},
            {"Item:Semantic": "GainMap", "Item:Mime": "image/jpeg", "Item:Length": str(len(gain_map))},
        ]
    if len(_XMP + xmp_packet(properties, container)) > _LONGEST_SEGMENT:
        notices.warning("the tags are too long for a JPEG: its keywords are left out, and its other texts cut short")
        properties = {name: texts for name, texts in properties.items() if name == "hdrgm:Version"}
    header = _START + _segment(_APP1, EXIF_PREFIX + exif_block(capture))
    header += _segment(_APP1, _XMP + xmp_packet(properties, container)) if properties else b""
    header += _segment(_APP2, _ICC + b"\x01\x01" + srgb_profile())
    data = _picture_data(pixels, quality)
    if not gain_map:
        return [header, data]
    header += _segment(_APP2, _ISO + bytes(4))
    return [header, _picture_index(len(header), len(data), len(gain_map)), data, gain_map]
