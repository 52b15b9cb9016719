"""TIFF, and the structure that DNG shares with it."""

import io
import logging
import struct
from collections.abc import Sequence
from typing import Any, BinaryIO

import cv2
import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from hdrkit.color.primaries import to_bt709
from hdrkit.color.spaces import XYZ
from hdrkit.errors import HdrkitError
from hdrkit.io.failures import DAMAGED, optional
from hdrkit.io.formats.base import PictureFile, filling, unread
from hdrkit.io.formats.jpeg import decode_jpeg
from hdrkit.io.pictures import Capture
from hdrkit.io.tags.capture import capture_xmp, parse_iptc
from hdrkit.io.tags.exif import Tag
from hdrkit.io.tags.exif_writing import Directory, directory_bytes, main_tags, sub_directories
from hdrkit.io.tags.xmp import Xmp, xmp_packet

ExtraTag = tuple[int, str, int, Any]

_JPEG_COMPRESSIONS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_LOGARITHMIC = (PHOTOMETRIC.LOGLUV, PHOTOMETRIC.LOGL)
_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_READ = (*_GREY, *_LOGARITHMIC, PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.PALETTE)
_MOST_PAGES = 8  # Among which the picture is looked for.
_ROWS_PER_STRIP = 64

# tifffile logs what it finds odd. Whatever matters of that is raised or noted here.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class TiffStructure(PictureFile):
    """A file of TIFF directories, one of which is the picture."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self.take_exif(file)
        file.seek(0)
        self.tiff = tifffile.TiffFile(file, name="picture.tif")
        first = self.tiff.pages.first
        self.pages: list[tifffile.TiffPage] = [first]
        if first.is_reduced:
            others = [*(first.pages or ())[:_MOST_PAGES], *self.tiff.pages[1:_MOST_PAGES]]
            self.pages += [page.aspage() for page in others]
        self.page = next((page for page in self.pages if not page.subfiletype), first)
        self.size = self.page.imagewidth, self.page.imagelength
        self.floats = self.page.sampleformat == tifffile.SAMPLEFORMAT.IEEEFP
        self.orientation = int(self.page.tags.valueof(Tag.Orientation, self.tags.orientation))
        if Tag.IPTC in first.tags:
            with optional("IPTC", self.passed_over):
                self.tags.xmp |= parse_iptc(self._bytes_of(first.tags[Tag.IPTC]))
        if Tag.XMP in first.tags:
            self.take_xmp(self._bytes_of(first.tags[Tag.XMP]))

    def _bytes_of(self, tag: tifffile.TiffTag) -> bytes:
        return self.read(tag.valueoffset, tag.valuebytecount)

    def thumbnail(self, side: int) -> np.ndarray | None:
        kinds = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.MINISBLACK)
        previews = [
            page for page in self.pages if page.is_reduced and page.photometric in kinds and page.dtype == np.uint8
        ]
        page = min((page for page in previews if page.imagewidth >= side), key=lambda page: page.size, default=None)
        if (
            page is not None
            and page.compression in _JPEG_COMPRESSIONS
            and len(page.dataoffsets) == 1
            and not page.jpegtables
        ):
            return decode_jpeg(self.read(page.dataoffsets[0], page.databytecounts[0]), side)
        return None if page is None else self.decoded(page)

    def decoded(self, page: tifffile.TiffPage) -> np.ndarray:
        """The samples as they are stored, with the channels last."""
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > self.length():
            raise HdrkitError("the file is cut short")
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            raise unread(f"is compressed with {getattr(page.compression, 'name', f'method {page.compression}')}")
        samples = page.asarray(maxworkers=cv2.getNumberOfCPUs(), squeeze=False)
        if not samples.size:
            raise HdrkitError(DAMAGED)
        planes, _, height, width, interleaved = samples.shape
        return np.moveaxis(samples[:, 0], 0, 2).reshape(height, width, planes * interleaved)


class Tiff(TiffStructure):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        page = self.page
        self.floats |= page.photometric in _LOGARITHMIC
        self.premultiplied = page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,)
        self.colours.profile = page.iccprofile
        if page.photometric not in _READ:
            kind = "CMYK" if page.photometric == PHOTOMETRIC.SEPARATED else getattr(page.photometric, "name", "unknown")
            raise unread(f"is a TIFF of {kind} samples")
        if not self.floats and (page.sampleformat != tifffile.SAMPLEFORMAT.UINT or page.bitspersample > 16):
            raise unread(f"is a TIFF of {page.dtype} samples")

    def _through_libtiff(self, asrgb: bool) -> np.ndarray:
        return imagecodecs.tiff_decode(self.read(), self.page.index, asrgb=asrgb)

    def _ycbcr(self) -> np.ndarray:
        """By the file's own weights and range (TIFF 6, section 21), from samples that are not subsampled."""
        samples = filling(self.decoded(self.page)[..., :3], self.page.bitspersample)
        top = np.iinfo(samples.dtype).max
        red, green, blue = rationals(self.page, "YCbCrCoefficients", (0.299, 0.587, 0.114))
        black, white, middle, most, *_ = rationals(self.page, "ReferenceBlackWhite", (0, top, (top + 1) / 2, top))
        from_rgb = np.array([[red, green, blue], [-red, -green, 1 - blue], [1 - red, -green, -blue]])
        ranges = np.array([white - black, (most - middle) / (1 - blue), (most - middle) / (1 - red)]) / top
        matrix = np.linalg.inv(from_rgb * ranges[:, None])
        return cv2.transform(samples, np.column_stack([matrix, -matrix @ (black, middle, middle)]))

    def samples(self) -> np.ndarray:
        page, kind = self.page, self.page.photometric
        if kind in _LOGARITHMIC:
            light = self._through_libtiff(asrgb=False)
            return cv2.transform(light, to_bt709(XYZ)) if light.ndim == 3 else light
        if kind == PHOTOMETRIC.YCBCR and page.compression not in _JPEG_COMPRESSIONS:
            return self._subsampled() if page.is_subsampled else self._ycbcr()
        samples = self.decoded(page)
        if kind == PHOTOMETRIC.PALETTE:
            return np.asarray(page.colormap).T[samples[..., 0].astype(np.uint16)]
        has_alpha = page.extrasamples[:1] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
        samples = samples[..., : (1 if kind in _GREY else 3) + has_alpha]
        samples = samples if self.floats else filling(samples, page.bitspersample)
        if kind == PHOTOMETRIC.MINISWHITE:
            samples[..., 0] = (1 if self.floats else np.iinfo(samples.dtype).max) - samples[..., 0]
        return samples

    def _subsampled(self) -> np.ndarray:
        """libtiff mirrors what it converts as the orientation says, but does not turn it."""
        self.orientation = 1 if self.orientation <= 4 else 5
        return self._through_libtiff(asrgb=True)[..., :3]


def rationals(page: tifffile.TiffPage, name: str | int, default: Sequence[float] = ()) -> np.ndarray:
    """A tag's numbers, whatever their type. A fraction of 0/0 is 0."""
    tag = page.tags.get(name)
    if tag is None:
        return np.array(default, float)
    values = np.array(list(tag.value) if isinstance(tag.value, bytes) else tag.value, float).ravel()
    if tag.dtype not in (tifffile.DATATYPE.RATIONAL, tifffile.DATATYPE.SRATIONAL):
        return values
    return values[::2] / np.where(values[1::2], values[1::2], np.inf)


def _append_directories(stream: io.BytesIO, directories: dict[int, Directory]) -> None:
    """tifffile writes no EXIF directories, so it has left a tag one lower in the place of each pointer."""
    stream.seek(0)
    with tifffile.TiffFile(stream) as written:
        places, big = written.pages.first.tags, written.is_bigtiff
        stand_ins = {pointer: (places[pointer - 1].offset, places[pointer - 1].valueoffset) for pointer in directories}
    stream.seek(0)
    header = stream.read(16 if big else 8)
    for pointer, (entry, value) in stand_ins.items():
        stream.write(bytes(stream.seek(0, io.SEEK_END) % 2))
        offset = stream.tell()
        stream.write(directory_bytes(directories[pointer], header, offset, pointer))
        struct.pack_into("<H", stream.getbuffer(), entry, pointer)
        struct.pack_into("<Q" if big else "<I", stream.getbuffer(), value, offset)


def encode_tiff(
    samples: np.ndarray, capture: Capture, xmp: Xmp, extra_tags: Sequence[ExtraTag] = (), **options: Any
) -> list[memoryview]:
    """Deflated, with EXIF and XMP. `options` are tifffile's."""
    big = samples.nbytes > 2**32 - 2**25
    directories, texts = sub_directories(capture), {tag: text for tag, (_, text) in main_tags(capture).items()}
    tags: list[ExtraTag] = [*extra_tags, *((pointer - 1, "Q" if big else "I", 1, 0) for pointer in directories)]
    if properties := capture_xmp(capture) | xmp:
        tags.append((int(Tag.XMP), "B", 0, xmp_packet(properties)))
    options.setdefault("photometric", "rgb")
    tifffile.imwrite(
        stream := io.BytesIO(),
        samples,
        bigtiff=big,
        byteorder="<",
        compression="zlib",
        compressionargs={"level": 1},
        predictor=True,
        rowsperstrip=_ROWS_PER_STRIP,
        maxworkers=cv2.getNumberOfCPUs(),
        metadata=None,
        software=texts.pop(Tag.Software),
        description=texts.pop(Tag.ImageDescription, None),
        extratags=[(*tag, True) for tag in [*tags, *((code, "s", 0, text) for code, text in texts.items())]],
        **options,
    )
    _append_directories(stream, directories)
    return [stream.getbuffer()]
