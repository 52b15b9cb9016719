"""The RAW formats of camera makers, which LibRaw unpacks."""

import io
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, BinaryIO, TypeVar

import numpy as np

from hdrkit.errors import HdrkitError
from hdrkit.io.demosaic import is_bayer
from hdrkit.io.failures import BAD_DATA, DAMAGED, optional, required
from hdrkit.io.formats.boxes import boxes, find_box
from hdrkit.io.formats.jpeg import Jpeg, decode_jpeg
from hdrkit.io.formats.raw import RawFile, Readout, camera_to_bt709
from hdrkit.io.formats.tiff import TiffStructure
from hdrkit.io.pictures import MAX_PIXELS, Capture, check_size
from hdrkit.io.strips import on_own_thread
from hdrkit.io.tags.exif import Tag, directory_of, read_exif
from hdrkit.io.tags.text import positive

Result = TypeVar("Result")

_ORIENTATIONS = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}  # EXIF's code for each of LibRaw's.
_CANON_TAGS = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
_TOP = 65535
_SECOND_GREEN = 3
_TIFF_STARTS = (b"II*\0", b"MM\0*")


def _colour(raw: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """The white balance, and the matrix that follows it."""
    to_bt709, daylight = np.array(raw.color_matrix[:, :3]), np.array(raw.daylight_whitebalance[:3])
    if raw.rgb_xyz_matrix[:3].any():
        to_bt709, daylight = camera_to_bt709(raw.rgb_xyz_matrix[:3])
    balance = next(gains for gains in (np.array(raw.camera_whitebalance[:3]), daylight, np.ones(3)) if gains.all())
    return balance, to_bt709 if to_bt709.any() else None


def _is_rgb(raw: Any) -> bool:
    return raw.num_colors == 3 and raw.color_desc == b"RGBG"


def _bayer_mosaic(raw: Any) -> Readout | None:
    """If the sensor is a plain grid of square sites in Bayer's pattern."""
    sizes, mosaic = raw.sizes, raw.raw_image_visible
    if not _is_rgb(raw) or mosaic.shape != (sizes.height, sizes.width) or sizes.pixel_aspect != 1:
        return None
    sites = np.array([[raw.raw_color(sizes.top_margin + y, sizes.left_margin + x) for x in (0, 1)] for y in (0, 1)])
    pattern = np.where(sites == _SECOND_GREEN, 1, sites)
    if raw.raw_pattern.shape != (2, 2) or not is_bayer(pattern):
        return None
    black = np.array(raw.black_level_per_channel, np.float32)[sites]
    return Readout(mosaic[..., None].copy(), black[..., None], np.array([raw.white_level]), pattern, *_colour(raw))


def _demosaiced(raw: Any, rawpy: Any) -> Readout:
    """By LibRaw, which is kept from rescaling each frame to its own brightest sample."""
    options = {"gamma": (1, 1), "output_bps": 16, "no_auto_bright": True, "adjust_maximum_thr": 0, "user_flip": 0}
    options["demosaic_algorithm"] = rawpy.DemosaicAlgorithm.PPG
    if not _is_rgb(raw):  # Of four colours, or none, only LibRaw's own conversion makes RGB.
        return Readout(np.atleast_3d(raw.postprocess(**options)), np.zeros((1, 1, 1)), np.array([_TOP]))
    balance, to_bt709 = _colour(raw)
    gains = balance / balance.max()
    options |= {"output_color": rawpy.ColorSpace.raw, "highlight_mode": rawpy.HighlightMode.Ignore}
    rgb = raw.postprocess(user_wb=[*gains, gains[1]], **options)
    return Readout(rgb, np.zeros((1, 1, 1)), _TOP * gains, None, balance, to_bt709)


class LibRaw(RawFile):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._rawpy: Any = required("rawpy", "camera RAW", "hdrkit[raw]")
        sizes = self._with_library(lambda raw: raw.sizes)
        check_size(sizes.raw_width, sizes.raw_height)
        self.size, self.orientation = (sizes.width, sizes.height), _ORIENTATIONS.get(sizes.flip, 1)
        self._settings: Any = None
        with optional("EXIF", self.passed_over):
            self._take_tags()

    def _with_library(self, work: Callable[[Any], Result]) -> Result:
        rawpy = self._rawpy

        def run() -> Result:
            with rawpy.RawPy() as raw:
                name = os.fspath(self.file.name)
                if name.isascii():
                    raw.open_file(name)
                else:
                    raw.open_buffer(io.BytesIO(self.read()))
                return work(raw)

        try:
            return on_own_thread(run)
        except rawpy.LibRawFileUnsupportedError as error:
            raise HdrkitError("not a RAW file, or one of a camera or compression that LibRaw does not know") from error
        except rawpy.LibRawUnsufficientMemoryError as error:
            raise MemoryError from error
        except rawpy.LibRawTooBigError as error:
            raise HdrkitError(
                f"is over LibRaw's limit of size, and hdrkit's of {MAX_PIXELS // 10**6} megapixels"
            ) from error
        except rawpy.LibRawError as error:
            raise HdrkitError(DAMAGED) from error

    def _embedded(self) -> Any:
        def extract(raw: Any) -> Any:
            with suppress(self._rawpy.LibRawNoThumbnailError, self._rawpy.LibRawUnsupportedThumbnailError):
                return raw.extract_thumb().data

        return self._with_library(extract)

    def _take_canon_tags(self) -> None:
        movie = find_box(self, b"moov", 0, self.length())
        for box in boxes(self, movie.start, movie.end):
            if box.name == b"uuid" and self.read(box.start, len(_CANON_TAGS)) == _CANON_TAGS:
                for name, start, end in boxes(self, box.start + len(_CANON_TAGS), box.end):
                    if name in (b"CMT1", b"CMT2"):
                        self.tags.exif.tags |= read_exif(self.read(start, end - start), self.passed_over).tags
                    elif name == b"CMT4":
                        self.tags.exif.gps = directory_of(self.read(start, end - start), group=Tag.GPSIFD)

    def _take_tags(self) -> None:
        """Most formats are TIFF inside. Canon's CR3 has boxes, and the others have tags in their embedded JPEG."""
        start = self.read(0, 16)
        if start[4:8] == b"ftyp":
            self._take_canon_tags()
        elif start[:2] in (b"II", b"MM") and b"HEAP" not in start:
            self.take_exif(self.file)
            if isinstance(packet := self.tags.exif.tags.get(Tag.XMP), bytes):
                self.take_xmp(packet)
        if Tag.ISOSpeedRatings not in self.tags.exif.tags and isinstance(embedded := self._embedded(), bytes):
            tags = Jpeg(io.BytesIO(embedded)).tags
            self.tags = tags if Tag.ExposureTime in tags.exif.tags else self.tags

    def capture(self) -> Capture:
        """With what LibRaw finds in the maker's own tags, where EXIF lacks it. Asking costs a whole unpacking."""
        capture = super().capture()
        if not (self._settings or capture.seconds):
            self._settings = self._with_library(lambda raw: (raw.other, raw.lens.model))
        if not self._settings:
            return capture
        other, lens = self._settings
        return replace(
            capture,
            time=capture.time or (other.timestamp if other.timestamp and other.timestamp.year > 1970 else None),
            seconds=capture.seconds or positive(other.shutter_speed),
            iso=capture.iso or positive(other.iso_speed),
            aperture=capture.aperture or positive(other.aperture),
            lens=capture.lens or lens,
        )

    def _tiff_thumbnail(self, side: int) -> np.ndarray | None:
        if self.read(0, 4) not in _TIFF_STARTS:
            return None
        place = self.tags.exif.thumbnail
        return decode_jpeg(self.read(*place), side) if place else TiffStructure(self.file).thumbnail(side)

    def thumbnail(self, side: int) -> np.ndarray | None:
        """LibRaw offers only the largest preview, so a smaller one is looked for first."""
        with suppress(HdrkitError, *BAD_DATA):
            if (small := self._tiff_thumbnail(side)) is not None:
                return small
        with suppress(HdrkitError, *BAD_DATA):
            embedded = self._embedded()
            return Jpeg(io.BytesIO(embedded)).thumbnail(side) if isinstance(embedded, bytes) else embedded
        return None

    def readout(self) -> Readout:
        def unpack(raw: Any) -> Readout:
            self._settings = raw.other, raw.lens.model
            # Phase One's black and calibration are applied only on LibRaw's own way to RGB.
            mosaic = None if b"IIII" in self.read(0, 32) else _bayer_mosaic(raw)
            return mosaic or _demosaiced(raw, self._rawpy)

        return self._with_library(unpack)
