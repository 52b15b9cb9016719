"""What all camera RAW has in common: from a sensor's values to a `Photo`."""

from dataclasses import dataclass, field, replace
from functools import cache

import cv2
import numpy as np

from hdrkit.color.primaries import to_xyz
from hdrkit.color.spaces import BT709, Chromaticities
from hdrkit.errors import HdrkitError
from hdrkit.io import demosaic
from hdrkit.io.codes import as_codes
from hdrkit.io.formats.light import LightFile
from hdrkit.io.pictures import Photo, Radiance, Scale, Sensor, upright
from hdrkit.io.sensor import developed, highest, saturation_seen
from hdrkit.io.strips import in_strips

# A `Photo` keeps RAW light in 16 bits, with room below black for noise, which would otherwise brighten shadows.
_BLACK_CODE, _CODES_TO_WHITE = 2048, 61440
_MOST_SAMPLED = 1_500_000  # Sites of each colour, in the search for the saturation.


@cache
def _curve() -> np.ndarray:
    return ((np.arange(65536, dtype=np.float32) - _BLACK_CODE) / _CODES_TO_WHITE)[:, None].repeat(3, 1)


def _coded(light: np.ndarray) -> np.ndarray:
    return as_codes(light, np.uint16, _CODES_TO_WHITE, _BLACK_CODE)


def camera_to_bt709(xyz_to_camera: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix for white-balanced camera colours, and the white balance of daylight."""
    from_bt709 = xyz_to_camera @ to_xyz(BT709)
    daylight = from_bt709.sum(1)
    return np.linalg.inv(from_bt709 / daylight[:, None]).astype(np.float32), 1 / daylight


def _tiled(tile: np.ndarray, rows: slice, width: int) -> np.ndarray:
    """Some rows of the plane that `tile` repeats over."""
    across = np.tile(tile, (1, -(-width // tile.shape[1]), 1))[:, :width]
    return across[np.arange(rows.start, rows.stop) % len(tile)]


@dataclass
class Readout:
    """A sensor's values, as they lie on it. `black` and `pattern` are tiles that repeat from the first site."""

    values: np.ndarray  # (height, width, 1) for a mosaic or a monochrome sensor, or (height, width, 3).
    black: np.ndarray  # With as many axes as `values`.
    white: np.ndarray  # One level, or one for each channel of `values`.
    pattern: np.ndarray | None = None  # A mosaic's channels.
    white_balance: np.ndarray = field(default_factory=lambda: np.ones(3))
    to_bt709: np.ndarray | None = None
    baseline_exposure: float = 0
    shading: np.ndarray | None = None
    crop: tuple[slice, slice] = np.s_[:, :]

    def __post_init__(self) -> None:
        self.white_balance = (self.white_balance / self.white_balance[1]).astype(np.float32)
        self._range = (self.white - self.black.max((0, 1))).astype(np.float32)
        if not (self._range > 0).all():
            raise ValueError("white is not above black")

    def _light(self, rows: slice) -> np.ndarray:
        black = self.black.flat[0] if np.ptp(self.black) == 0 else _tiled(self.black, rows, self.values.shape[1])
        light = np.subtract(self.values[rows], black, dtype=np.float32)
        return np.multiply(light, 1 / (self._range[0] if np.ptp(self._range) == 0 else self._range), out=light)

    def sampled(self) -> list[np.ndarray]:
        """The light of many sites of each channel."""
        height, width = self.values.shape[:2]
        down, across = (1, 1) if self.pattern is None else self.pattern.shape
        # Whole rows of the pattern, evenly spread.
        step = down * (height * width // (down * across * _MOST_SAMPLED) + 1)
        rows = (np.arange(0, height - down + 1, step)[:, None] + np.arange(down)).ravel()
        black = _tiled(self.black, slice(0, len(self.black)), width)[rows % len(self.black)]
        light = np.subtract(self.values[rows], black, dtype=np.float32) / self._range
        if self.pattern is None:
            return [light[..., channel % light.shape[2]].ravel() for channel in range(3)]
        sites = [np.argwhere(self.pattern == channel) for channel in range(3)]
        return [np.concatenate([light[y::down, x::across].ravel() for y, x in own]) for own in sites]

    def rgb(self, rows: slice, ceiling: np.ndarray) -> np.ndarray:
        """The light of some rows, with three colours at each site."""
        if self.pattern is None:
            return np.minimum(self._light(rows), ceiling)
        wider = slice(max(rows.start - demosaic.MARGIN, 0), min(rows.stop + demosaic.MARGIN, len(self.values)))
        mosaic, width = self._light(wider)[..., 0], self.values.shape[1]
        np.minimum(mosaic, _tiled(ceiling[self.pattern][..., None], wider, width)[..., 0], out=mosaic)
        # Colour differences are smooth only under white balance, which is undone afterwards.
        mosaic *= _tiled(self.white_balance[self.pattern][..., None], wider, width)[..., 0]
        if demosaic.is_bayer(self.pattern):
            floor = 0 if self.values.dtype.kind == "f" else demosaic.NOISE_FLOOR  # A merge has no noise at black.
            rgb = demosaic.bayer_to_rgb(mosaic, np.roll(self.pattern, wider.start, 0), floor)
        else:
            rgb = demosaic.pattern_to_rgb(mosaic, _tiled(self.pattern[..., None], wider, width)[..., 0])
        rgb = cv2.transform(rgb[rows.start - wider.start : rows.stop - wider.start], np.diag(1 / self.white_balance))
        return cv2.min(rgb, (*ceiling.tolist(), 0))


class RawFile(LightFile):
    floats = False

    def readout(self) -> Readout:
        raise NotImplementedError

    def _frame(self, compact: bool) -> tuple[Photo, bool]:
        """In 16-bit codes or else in floats, and whether the sensor can have clipped."""
        readout = self.readout()
        # Floats come from a merge, and may go on above their stated white; demosaiced ones are finished light.
        finished = self.floats and readout.pattern is None
        channels = [np.zeros(1)] * 3 if finished else readout.sampled()
        seen = saturation_seen(channels)
        ceiling = (seen if self.floats else np.minimum(seen, 1)).astype(np.float32)
        down, across = (range(length)[part] for length, part in zip(readout.values.shape, readout.crop, strict=False))
        pixels = np.empty((len(down), len(across), 3), np.uint16 if compact else np.float32)

        def fill(rows: slice) -> None:
            light = readout.rgb(slice(down.start + rows.start, down.start + rows.stop), ceiling)[:, readout.crop[1]]
            pixels[rows] = _coded(light) if compact else light

        in_strips(pixels.shape, fill)
        shading = None if readout.shading is None else upright(readout.shading, self.orientation)
        clips = bool(np.isfinite(ceiling).all())
        saturation = ceiling if clips else np.ones(3, np.float32)
        reached = min(max(map(highest, channels)), 1)
        sensor = Sensor(saturation, readout.white_balance, readout.baseline_exposure, shading, reached)
        pixels = upright(pixels, self.orientation)
        return Photo(pixels, curve=_curve(), to_bt709=readout.to_bt709, sensor=sensor, capture=self.capture()), clips

    def photo(self) -> Photo:
        return self._frame(compact=True)[0]

    def radiance(self, primaries: Chromaticities | None) -> Radiance:
        if primaries:
            raise HdrkitError("is camera RAW, whose colours are the camera's own; leave out --color-space")
        frame, clips = self._frame(compact=False)
        light = developed(frame.pixels, frame, neutral_highlights=clips)
        picture = Radiance(light, capture=frame.capture, scale=Scale.sensor)
        if self.floats:
            return self.tags.with_stored_scale(picture)
        return replace(picture, white_luminance=frame.white_luminance)
