"""HEIC and AVIF (ISO/IEC 23008-12). The decoders give one picture's pixels; its tags and gain map are found here."""

import io
import struct
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import cv2
import imagecodecs
import numpy as np

from hdrkit.io import gain_maps
from hdrkit.io.failures import optional, required
from hdrkit.io.formats.base import PictureFile, filling, unread
from hdrkit.io.formats.boxes import Box, Fields, boxes, find_box
from hdrkit.io.gain_maps import GainMap, Gains
from hdrkit.io.meaning import ColourTags
from hdrkit.io.pictures import check_size, upright
from hdrkit.io.tags.xmp import Xmp, parse_xmp

_FULL_BOX = 4  # A version and flags.
_IN_IDAT = 1
_HIGH_DEPTH, _TWELVE_BITS = 0x40, 0x20
_TURNS = {0: 1, 1: 8, 2: 3, 3: 6}  # EXIF's orientation for each count of quarter turns anticlockwise.
_MIRRORS = {0: 4, 1: 2}


@dataclass
class Item:
    """A picture, a tile or a block of tags."""

    number: int = 0
    kind: bytes = b""
    flags_at: int = 0  # The place in the file of the byte that hides it.
    extents: list[tuple[int, int]] = field(default_factory=list)
    properties: list[tuple[bytes, bytes]] = field(default_factory=list)
    references: dict[bytes, list[int]] = field(default_factory=dict)

    def property(self, name: bytes) -> bytes:
        return next((body for found, body in self.properties if found == name), b"")

    def size(self) -> tuple[int, int]:
        return struct.unpack_from(">II", self.property(b"ispe"), _FULL_BOX)

    def aperture(self) -> tuple[int, int, int, int]:
        """The left, top, width and height of what is shown, which the file gives by its size and its centre."""
        whole = self.size()
        fractions = [top / bottom for top, bottom in struct.iter_unpack(">iI", self.property(b"clap"))]
        width, height, right, down = fractions or (*whole, 0, 0)
        left, top = right + (whole[0] - width) / 2, down + (whole[1] - height) / 2
        return max(round(left), 0), max(round(top), 0), round(width), round(height)

    def colours(self) -> ColourTags:
        """Beside a profile, H.273's codes are there for their matrix alone."""
        stated = {body[:4]: body[4:] for name, body in self.properties if name == b"colr"}
        if profile := stated.get(b"prof") or stated.get(b"rICC"):
            return ColourTags(profile=profile)
        primaries, transfer = struct.unpack_from(">HH", stated[b"nclx"]) if b"nclx" in stated else (None, None)
        return ColourTags(primaries=primaries, transfer=transfer)


class Heif(PictureFile):
    """Its pictures come upright: the turns are the container's, and EXIF's orientation only repeats them."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        meta = find_box(self, b"meta", 0, self.length())
        self._boxes = {box.name: box for box in boxes(self, meta.start + _FULL_BOX, meta.end)}
        self._items: dict[int, Item] = defaultdict(Item)
        self._read_kinds()
        self._read_locations()
        self._read_properties()
        self._read_references()
        pitm = self._boxes[b"pitm"]
        self._primary_at = slice(pitm.start + _FULL_BOX, pitm.end)
        self._primary = self._items[int.from_bytes(self.read(pitm.start, pitm.end - pitm.start)[_FULL_BOX:])]
        _, _, width, height = self._primary.aperture()
        self.size = (height, width) if int.from_bytes(self._primary.property(b"irot")) % 2 else (width, height)
        for item in self._referring(b"cdsc", self._primary, b"Exif"):
            with optional("EXIF", self.passed_over):
                block = self._data(item)
                self.take_exif(block[4 + int.from_bytes(block[:4]) :])
        self.tags.xmp = self._xmp_of(self._primary)
        stated = (item.colours() for item in (self._primary, self._coded(self._primary)))
        self.colours = next((colours for colours in stated if colours != ColourTags()), self.colours)

    def _read_kinds(self) -> None:
        fields = Fields(self, self._boxes[b"iinf"])
        fields.number(4 if fields.version_and_flags()[0] else 2)
        for box in boxes(self, fields.position, self._boxes[b"iinf"].end):
            entry = Fields(self, box)
            number = entry.number(4 if entry.version_and_flags()[0] > 2 else 2)
            entry.number(2)
            self._items[number] = Item(number, entry.take(4), box.start + _FULL_BOX - 1)

    def _read_locations(self) -> None:
        fields = Fields(self, self._boxes[b"iloc"])
        version = fields.version_and_flags()[0]
        (offset_size, length_size), (base_size, index_size) = divmod(fields.number(1), 16), divmod(fields.number(1), 16)
        number_size = 4 if version > 1 else 2
        for _ in range(fields.number(number_size)):
            item, method = self._items[fields.number(number_size)], fields.number(2) % 16 if version else 0
            fields.number(2)
            base = fields.number(base_size) + (self._boxes[b"idat"].start if method == _IN_IDAT else 0)
            for _ in range(fields.number(2)):
                fields.number(index_size if version else 0)
                item.extents.append((base + fields.number(offset_size), fields.number(length_size)))

    def _read_properties(self) -> None:
        _, start, end = self._boxes[b"iprp"]
        _, first, last = find_box(self, b"ipco", start, end)
        properties = [(box.name, self.read(box.start, box.end - box.start)) for box in boxes(self, first, last)]
        for box in (box for box in boxes(self, start, end) if box.name == b"ipma"):
            fields = Fields(self, box)
            version, wide = fields.version_and_flags()
            for _ in range(fields.number(4)):
                item = self._items[fields.number(4 if version else 2)]
                # The top bit of an index says whether the property is essential.
                indices = [fields.number(1 + wide) % (128 * 256**wide) for _ in range(fields.number(1))]
                item.properties += [properties[index - 1] for index in indices if index]

    def _read_references(self) -> None:
        _, start, end = self._boxes.get(b"iref", Box(b"", 0, 0))
        number_size = 4 if self.read(start, 1) != b"\0" else 2
        for box in boxes(self, start + _FULL_BOX, end):
            fields = Fields(self, box)
            item = self._items[fields.number(number_size)]
            item.references[box.name] = [fields.number(number_size) for _ in range(fields.number(2))]

    def _referring(self, how: bytes, target: Item, kind: bytes | None = None) -> list[Item]:
        items = (item for item in self._items.values() if kind in (None, item.kind))
        return [item for item in items if target.number in item.references.get(how, ())]

    def _data(self, item: Item) -> bytes:
        return b"".join(self.read(offset, length) for offset, length in item.extents)

    def _xmp_of(self, picture: Item) -> Xmp:
        with optional("XMP", self.passed_over):
            for item in self._referring(b"cdsc", picture, b"mime")[:1]:
                return parse_xmp(self._data(item))
        return {}

    def _coded(self, picture: Item) -> Item:
        """The picture itself, or the first of its tiles."""
        return self._items[picture.references[b"dimg"][0]] if b"dimg" in picture.references else picture

    def _with_primary(self, picture: Item) -> bytearray:
        """The file, saying that `picture` is its main one, which is the only one that decoders offer."""
        data = bytearray(self.read())
        data[self._primary_at] = picture.number.to_bytes(self._primary_at.stop - self._primary_at.start)
        data[picture.flags_at] = 0
        if b"iref" in self._boxes:
            _, start, end = self._boxes[b"iref"]
            size = 4 if data[start] else 2
            for box in boxes(self, start + _FULL_BOX, end):
                if box.name in (b"thmb", b"auxl") and data[box.start :][:size] == picture.number.to_bytes(size):
                    data[box.start - 4 : box.start] = b"free"
        return data

    def _decoded_av1(self, picture: Item) -> np.ndarray:
        samples = imagecodecs.avif_decode(self._with_primary(picture), 0, numthreads=cv2.getNumberOfCPUs())
        depth = self._coded(picture).property(b"av1C")[2]
        samples = filling(samples, 12 if depth & _TWELVE_BITS else 10 if depth & _HIGH_DEPTH else 8)
        left, top, width, height = picture.aperture()
        return _turned(samples[top : top + height, left : left + width], picture)

    def _decoded_hevc(self, picture: Item) -> np.ndarray:
        """libheif crops and turns the picture itself, and scales 10 and 12 bits to 16."""
        library: Any = required("pillow_heif", "HEIC", "hdrkit[heic]")
        return np.array(library.open_heif(io.BytesIO(self._with_primary(picture)), convert_hdr_to_8bit=False))

    def _decoded(self, picture: Item) -> np.ndarray:
        check_size(*picture.size())
        if any(offset + length > self.length() for item in self._items.values() for offset, length in item.extents):
            raise EOFError
        codec = self._coded(picture).kind
        if codec not in (b"av01", b"hvc1"):
            raise unread(f"is a HEIF file coded as {codec.decode('latin-1')!r}")
        return self._decoded_av1(picture) if codec == b"av01" else self._decoded_hevc(picture)

    def samples(self) -> np.ndarray:
        return self._decoded(self._primary)

    def thumbnail(self, side: int) -> np.ndarray | None:
        small = self._referring(b"thmb", self._primary)
        return self._decoded(min(small, key=Item.size)) if small else None

    def _gain_map_from(self, picture: Item, gains: Gains | None, colours: ColourTags) -> GainMap | None:
        def codes() -> np.ndarray:
            turned_itself = picture.property(b"irot") or picture.property(b"imir")
            return self._decoded(picture) if turned_itself else _turned(self._decoded(picture), self._primary)

        return GainMap(gains, codes, colours) if gains else None

    def gain_map(self) -> GainMap | None:
        with optional("gain map", self.passed_over):
            for item in self._referring(b"dimg", self._primary, b"tmap"):
                picture = self._items[item.references[b"dimg"][1]]
                return self._gain_map_from(picture, gain_maps.iso_gains(self._data(item)[1:]), item.colours())
            for item in self._referring(b"auxl", self._primary):
                if gain_maps.APPLE_GAIN_MAP in item.property(b"auxC"):
                    gains = gain_maps.apple_gains(self._xmp_of(item), self.tags.exif)
                    return self._gain_map_from(item, gains, ColourTags())
        return None


def _turned(samples: np.ndarray, picture: Item) -> np.ndarray:
    for name, body in picture.properties:
        if name in (b"irot", b"imir"):
            samples = upright(samples, _TURNS[body[0] % 4] if name == b"irot" else _MIRRORS[body[0] % 2])
    return samples
