"""A frame as the merge sees it: linear light that clips at 1, with a known noise. No later step knows a code."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from hdrkit.io.codes import as_codes
from hdrkit.runtime.threads import parallel_map, strips

CLIPPED = 0.95  # Light above this share of a frame's white may have clipped.
FADING = 0.6  # A frame counts less from here up to CLIPPED, as cameras bend colours near their white.
FALLBACK = 0.004  # What a blown merge still counts for, against a darker frame that is fully trusted.
LEAST_BLOWN = 0.65  # The least light that a camera shows as white; near white, no response is exact.
READ_LEVEL = 0.002  # The light at which a typical sensor's read noise equals its shot noise.
_ROUNDING = 0.5  # The deviation, in codes, that rounding and compression add.
_CRUSHED = 7  # Cameras crush and tint the codes below this one, so any of them may hold its light.
_ROOTS = np.linspace(0, 1, 256, dtype=np.float32)
_BAND_PIXELS = 400_000  # In narrower bands, threads mostly wait for each other between short calls.
_CUBIC_REACH = 3  # Pixels that resampling needs around a position.


def shrunk(picture: np.ndarray, factor: int) -> np.ndarray:
    """Means over squares of `factor` pixels. Rows and columns left over are dropped."""
    height, width = picture.shape[0] // factor, picture.shape[1] // factor
    return cv2.resize(picture[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA)


def highest(picture: np.ndarray, factor: int) -> np.ndarray:
    """As `shrunk`, with the greatest value of each square."""
    height, width = picture.shape[0] // factor, picture.shape[1] // factor
    rows = picture[: height * factor, : width * factor].reshape(height, factor, width * factor, -1).max(1)
    spread = cv2.dilate(rows, np.ones((1, factor), np.uint8), anchor=(0, 0))
    return np.ascontiguousarray(spread[:, ::factor])


@dataclass
class Frame:
    """`table` is (codes, 3): the light of each code in each channel. `exposure` is relative to the reference.

    The sensor's noise has a variance of `shot` x (light + READ_LEVEL).
    """

    codes: np.ndarray
    table: np.ndarray
    exposure: float = 1.0
    shot: float = 0.0
    alpha: np.ndarray | None = None

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.ascontiguousarray(self.table.T, np.float32)

    @cached_property
    def _rounding(self) -> np.ndarray:
        """The variance that the file's codes add, for the light of each of _ROOTS."""
        green = self.table[:, 1]
        rising = green < 1
        if not rising.any():
            return np.zeros_like(_ROOTS)
        rounding = _ROUNDING * np.interp(_ROOTS**2, green[rising], np.gradient(green)[rising])
        return np.square(np.maximum(rounding, green[_CRUSHED] - _ROOTS**2)).astype(np.float32)

    def rounding(self, light: np.ndarray) -> np.ndarray:
        """The variance that the file's codes add to one channel of light."""
        return cv2.LUT(cv2.convertScaleAbs(np.sqrt(light.clip(0)), alpha=len(_ROOTS) - 1), self._rounding)

    def variance(self, light: np.ndarray) -> np.ndarray:
        """The whole variance of a pixel at each level of `light`."""
        return np.float32(self.shot) * (light.clip(0) + np.float32(READ_LEVEL)) + self.rounding(light)

    def planes(self, codes: np.ndarray) -> np.ndarray:
        """(3, height, width) light of some of the frame's codes."""
        light = np.empty((3, *codes.shape[:2]), np.float32)
        for channel, column, plane in zip(cv2.split(codes), self._columns, light, strict=True):
            cv2.LUT(channel, column, plane)
        return light

    def clipped_at(self, white: float) -> "Frame":
        return replace(self, table=np.minimum(self.table, np.float32(white)))

    def proxy(self, factor: int) -> np.ndarray:
        """(height, width, 4), smaller by `factor`: the mean light of each square, and its highest sample's."""

        def band(rows: slice) -> np.ndarray:
            codes = self.codes[rows]
            means = [shrunk(plane, factor) for plane in self.planes(codes)]
            return cv2.merge([*means, self.planes(highest(codes, factor)).max(0)])

        height, width = self.codes.shape[:2]
        return np.concatenate(parallel_map(band, strips(height // factor * factor, width, factor, _BAND_PIXELS)))

    def warped(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """As `planes`, of the light at these positions. OpenCV resamples no picture over 32767 pixels a side."""
        size = np.array(self.codes.shape[1::-1])
        least, most = np.array([cv2.minMaxLoc(axis)[:2] for axis in (x, y)]).T
        left, top = (least - _CUBIC_REACH).clip(0, size - 1).astype(int)
        right, bottom = (most + _CUBIC_REACH).clip(1, size).astype(int)
        # OpenCV resamples floats in about half the time of integers.
        window = self.codes[top : max(bottom, top + 1), left : max(right, left + 1)].astype(np.float32)
        moved = cv2.remap(window, x - float(left), y - float(top), cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        return self.planes(as_codes(moved, self.codes.dtype))
