"""DNG. It is read without LibRaw, which cuts floats to 14 bits and knows neither JPEG XL nor the opcodes."""

from dataclasses import replace
from typing import BinaryIO

import cv2
import numpy as np
from tifffile import PHOTOMETRIC

from hdrkit.color.primaries import to_bt709, to_xyz
from hdrkit.color.spaces import BT2020
from hdrkit.io.demosaic import is_bayer
from hdrkit.io.failures import optional
from hdrkit.io.formats import dng_opcodes
from hdrkit.io.formats.base import unread
from hdrkit.io.formats.libraw import LibRaw
from hdrkit.io.formats.raw import RawFile, Readout, camera_to_bt709
from hdrkit.io.formats.tiff import ExtraTag, TiffStructure, encode_tiff, rationals
from hdrkit.io.halves import as_half
from hdrkit.io.pictures import Radiance, check_size
from hdrkit.io.strips import in_strips
from hdrkit.io.tags.capture import camera_bias_xmp, scale_xmp

_D65 = 21
# The colour temperatures of EXIF's light sources, in kelvin.
_KELVIN = {1: 5500, 2: 4200, 3: 2850, 4: 5500, 9: 5500, 10: 6500, 11: 7500, 17: 2856, 18: 4874, 19: 6774}
_KELVIN |= {20: 5503, _D65: 6504, 22: 7504, 23: 5003, 24: 3200}
_MOST_BASELINE = 128  # Stops.
_TOP = 65535

_WRITTEN_WHITE = 32768  # Near the top of half floats, which have 29 stops of full precision below it.
_TILE, _TILE_STEP = 256, 16
_DIMMEST_PEAK = 2**-6  # A dimmer picture is raised to white, so that its shadows keep their digits.
_DENOMINATOR = 10**6


class Dng(TiffStructure, RawFile):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        check_size(*self.size)
        if self.page.photometric not in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW):
            raise unread("is a DNG that holds a preview and no RAW picture")
        top, left, bottom, right = map(int, rationals(self.page, "ActiveArea", (0, 0, *self.size[::-1])))
        self._active = slice(top, min(bottom, self.size[1])), slice(left, min(right, self.size[0]))
        height, width = (part.stop - part.start for part in self._active)
        self._crop = slice(0, height), slice(0, width)
        with optional("default crop", self.passed_over):
            self._crop = self._default_crop(width, height)
        self.size = self._crop[1].stop - self._crop[1].start, self._crop[0].stop - self._crop[0].start

    def _default_crop(self, width: int, height: int) -> tuple[slice, slice]:
        left, top = map(round, rationals(self.page, "DefaultCropOrigin", (0, 0)))
        across, down = map(round, rationals(self.page, "DefaultCropSize", (width, height)))
        if not (0 <= left < width and 0 <= top < height and across > 0 and down > 0):
            raise ValueError("the crop lies outside the picture")
        return slice(top, min(top + down, height)), slice(left, min(left + across, width))

    def _camera(self, name: str, default: tuple[float, ...] = ()) -> np.ndarray:
        """One of the tags that describe the camera, which are in the first directory."""
        return rationals(self.pages[0], name, default)

    def _opcodes(self, number: int) -> bytes:
        return bytes(self.page.tags.valueof(f"OpcodeList{number}", b""))

    def _pattern(self) -> np.ndarray | None:
        if self.page.photometric != PHOTOMETRIC.CFA:
            return None
        colours = rationals(self.page, "CFAPlaneColor", (0, 1, 2)).astype(int)
        shape = rationals(self.page, "CFARepeatPatternDim", (2, 2)).astype(int)
        return colours[rationals(self.page, 33422).astype(int)].reshape(shape)

    def _xyz_to_camera(self) -> np.ndarray | None:
        """Of the matrices for different lights, the one nearest to daylight."""
        kelvins = {
            index: _KELVIN.get(int(self._camera(f"CalibrationIlluminant{index}", (0,))[0]), 0)
            for index in (1, 2)
            if self._camera(f"ColorMatrix{index}").size == 9
        }
        if not kelvins:
            return None
        index = min(kelvins, key=lambda index: abs(kelvins[index] - _KELVIN[_D65]))
        calibration = self._camera(f"CameraCalibration{index}", tuple(np.eye(3).flat)).reshape(3, 3)
        analog = np.diag(self._camera("AnalogBalance", (1, 1, 1)))
        return analog @ calibration @ self._camera(f"ColorMatrix{index}").reshape(3, 3)

    def _colour(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The white balance, and the matrix that follows it."""
        balance, matrix, neutral = np.ones(3), None, self._camera("AsShotNeutral")
        with optional("colour matrix", self.passed_over):
            if (xyz_to_camera := self._xyz_to_camera()) is not None:
                matrix, balance = camera_to_bt709(xyz_to_camera)
                if not neutral.size and (white := self._camera("AsShotWhiteXY")).size == 2:
                    neutral = xyz_to_camera @ (*white, 1 - white.sum())
        return 1 / neutral if neutral.size == 3 and neutral.min() > 0 else balance, matrix

    def _black(self, channels: int, shape: tuple[int, ...]) -> np.ndarray:
        repeat = rationals(self.page, "BlackLevelRepeatDim", (1, 1)).astype(int)
        levels = rationals(self.page, "BlackLevel", (0,))
        black = np.resize(levels, (*repeat, channels)).astype(np.float32)
        for axis, name in enumerate(("BlackLevelDeltaV", "BlackLevelDeltaH")):
            if (deltas := rationals(self.page, name)).size == shape[axis]:
                lines = black.take(np.arange(shape[axis]) % black.shape[axis], axis)
                black = lines + np.expand_dims(deltas, (1 - axis, 2)).astype(np.float32)
        return black

    def _values(self, pattern: np.ndarray | None) -> Readout:
        values = self.decoded(self.page)[self._active]
        if values.shape[2] not in (1, 3):
            raise unread(f"is a DNG of {values.shape[2]} colours")
        if (table := rationals(self.page, "LinearizationTable")).size and not self.floats:
            values = table.astype(np.uint16).take(values, mode="clip")
        white = rationals(self.page, "WhiteLevel", (1 if self.floats else 2**self.page.bitspersample - 1,))
        black = self._black(values.shape[2], values.shape)
        if not (curves := dng_opcodes.polynomials(self._opcodes(2))) or self.floats:
            return Readout(values, black, white, pattern)
        low, high = np.resize(black.max((0, 1)), 3), np.resize(white, 3)
        light = np.empty(values.shape, np.uint16)
        for plane in range(values.shape[2]):
            signal = (np.arange(np.iinfo(values.dtype).max + 1) - low[plane]) / (high[plane] - low[plane])
            curve = np.polynomial.polynomial.polyval(signal.clip(0, 1), curves.get(plane, (0, 1)))
            light[..., plane] = np.rint(curve.clip(0, 1) * _TOP).astype(np.uint16)[values[..., plane]]
        return Readout(light, np.zeros((1, 1, 1)), np.array([_TOP]), pattern)

    def readout(self) -> Readout:
        pattern = self._pattern()
        # LibRaw demosaics other patterns, such as X-Trans, better.
        other_pattern = pattern is not None and not self.floats and not is_bayer(pattern)
        readout, shading = LibRaw(self.file).readout() if other_pattern else self._values(pattern), None
        with optional("shading map", self.passed_over):
            shading = dng_opcodes.shading(self._opcodes(2), self._opcodes(3), pattern, readout.values.shape, self._crop)
        balance, matrix = self._colour()
        baseline = float(self._camera("BaselineExposure", (0,))[0].clip(-_MOST_BASELINE, _MOST_BASELINE))
        return replace(
            readout,
            white_balance=balance,
            to_bt709=matrix,
            baseline_exposure=baseline,
            shading=shading,
            crop=self._crop,
        )


def _fractions(values: np.ndarray) -> list[int]:
    return [part for value in values.flat for part in (round(value * _DENOMINATOR), _DENOMINATOR)]


def encode_dng(picture: Radiance, peak: float) -> list[memoryview]:
    """Linear half floats, as if from a camera with BT.2020's primaries, so that few real colours are negative.

    An editor clips at the stated white. So `peak` is put there, and the baseline exposure brings it back. darktable
    ignores that tag but undoes EXIF's exposure bias, so the bias states the same stops, and XMP keeps the camera's.
    """
    baseline = float(np.ceil(np.log2(max(peak, 1) if peak > _DIMMEST_PEAK else peak or 1) * 4) / 4)
    matrix = np.linalg.inv(to_bt709(BT2020)) * (_WRITTEN_WHITE / 2**baseline)
    samples = np.empty(picture.pixels.shape, np.float16)

    def convert(rows: slice) -> None:
        samples[rows] = as_half(cv2.transform(picture.pixels[rows], matrix))

    in_strips(samples.shape, convert)
    tags: list[ExtraTag] = [
        (274, "H", 1, 1),  # Orientation.
        (50706, "B", 4, (1, 4, 0, 0)),  # DNGVersion.
        (50707, "B", 4, (1, 4, 0, 0)),  # DNGBackwardVersion.
        (50708, "s", 0, "hdrkit linear BT.2020"),  # UniqueCameraModel, by which editors look for a profile.
        (50717, "I", 3, (_WRITTEN_WHITE,) * 3),  # WhiteLevel.
        (50721, "2i", 9, _fractions(np.linalg.inv(to_xyz(BT2020)))),  # ColorMatrix1.
        (50728, "2I", 3, _fractions(np.ones(3))),  # AsShotNeutral.
        (50730, "2i", 1, _fractions(np.array([baseline]))),  # BaselineExposure.
        (50778, "H", 1, _D65),  # CalibrationIlluminant1.
    ]
    # LibRaw refuses tiles that are larger than their picture.
    tile = [min(max(side - side % _TILE_STEP, _TILE_STEP), _TILE) for side in picture.pixels.shape[:2]]
    layout = {"photometric": PHOTOMETRIC.LINEAR_RAW, "planarconfig": "contig", "tile": tile, "subfiletype": 0}
    xmp = scale_xmp(picture) | camera_bias_xmp(picture.capture)
    return encode_tiff(samples, replace(picture.capture, bias=-baseline), xmp, tags, **layout)
