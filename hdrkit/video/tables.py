"""The tone mapper and a clip's signal, baked into the tables that `loops.py` looks up."""

from functools import cache

import cv2
import numpy as np

from hdrkit.color.primaries import LUMA, to_bt709
from hdrkit.color.spaces import BT709
from hdrkit.color.transfer import REFERENCE_WHITE, hlg_scene_to_nits
from hdrkit.tonemapping.mapper import ToneMapper
from hdrkit.tonemapping.units import GREY_WEIGHTS, LEVELS, LOWEST_TONE, MIDDLE_GREY, PURITY, TONE_STEP
from hdrkit.video import loops
from hdrkit.video.signal import MATRIX_709, MATRIX_2020, Signal, to_ycbcr

_CURVE_ENTRIES, _HIGHEST_SIGNAL = 4096, 1.1  # Cameras use the codes above white.
_GREY_STOPS, _GREYS_PER_STOP = (-16, 12), 256
_DARKEST_GREY = 2.0**-40
# The tone mapper's guide is the mean of a colour's luminance and its brightest channel, in the film's primaries.
_GUIDE_WEIGHTS = np.append(PURITY * LUMA / 2 + (1 - PURITY) * GREY_WEIGHTS, PURITY / 2).astype(np.float32)


def sdr_signal(bits: int) -> Signal:
    return Signal("sdr", BT709, MATRIX_709, bits)


def to_sdr_codes(bits: int) -> np.ndarray:
    """The (3, 4) matrix from R'G'B' in 0..1, and 1, to limited-range BT.709 Y'CbCr."""
    signal = sdr_signal(bits)
    return np.c_[signal.span[:, None] * to_ycbcr(MATRIX_709), signal.zero]


def sdr_codes(shown: np.ndarray, bits: int) -> np.ndarray:
    """Not yet rounded."""
    return cv2.transform(shown, to_sdr_codes(bits))


@cache
def decoding(signal: Signal) -> loops.Decoding:
    """To light in the signal's own primaries, with 1 as reference white."""
    to_curve = np.linalg.inv(to_ycbcr(signal.matrix)) / signal.span * ((_CURVE_ENTRIES - 1) / _HIGHEST_SIGNAL)
    curve, gamma = signal.curve(np.linspace(0, _HIGHEST_SIGNAL, _CURVE_ENTRIES)), 1.0
    if signal.transfer == "hlg":
        white, half = hlg_scene_to_nits(np.array([[1.0] * 3, [0.5] * 3]))[:, 0]
        gamma = np.log2(white / half)
        curve = curve * (white / REFERENCE_WHITE) ** (1 / gamma)
    else:
        curve = curve / REFERENCE_WHITE
    return loops.Decoding(
        np.c_[to_curve, 0.5 - to_curve @ signal.zero].astype(np.float32),
        curve.astype(np.float32),
        to_ycbcr(MATRIX_2020)[0],
        np.float32(gamma),
    )


@cache
def greys(signal: Signal) -> np.ndarray:
    """The light of each luma code without colour, with 1 as reference white, and of one code past the last."""
    codes = np.tile(signal.zero, (1, 2**signal.bits + 1, 1))
    codes[..., 0] = np.arange(codes.shape[1])
    return np.maximum(signal.light(codes)[0, :, 1] / np.float32(REFERENCE_WHITE), np.float32(_DARKEST_GREY))


@cache
def primaries_matrix(signal: Signal) -> np.ndarray:
    return to_bt709(signal.primaries)


def _film(mapper: ToneMapper) -> np.ndarray:
    stops, between = np.divmod(np.arange(loops.FILM_KNOTS), loops.FILM_KNOTS_PER_STOP)
    knots = (loops.FILM_TOE * (2.0**stops * (1 + between / loops.FILM_KNOTS_PER_STOP) - 1)).astype(np.float32)
    light = np.empty((len(knots), len(knots), 3), np.float32)
    light[..., 1], light[..., 2] = knots[:, None], knots
    entries = np.empty((len(knots), *light.shape[:2]), np.uint32)
    for index, red in enumerate(knots):
        light[..., 0] = red
        codes = sdr_codes(mapper.develop(light).clip(0, 1), loops.CHROMA_BITS)
        codes[..., 0] *= 2 ** (loops.LUMA_BITS - loops.CHROMA_BITS)
        luma, cb, cr = codes.round().astype(np.uint32).transpose(2, 0, 1)
        entries[index] = (luma << loops.CHROMA_BITS | cb) << loops.CHROMA_BITS | cr
    return entries.ravel()


class Tables:
    """Those of one tone mapper. The film's are made once, and the rest from each frame's exposure and grid."""

    def __init__(self, mapper: ToneMapper) -> None:
        self._contrast, self._film = mapper.contrast, _film(mapper)
        self._levels_per_stop = self._contrast / TONE_STEP
        self._level_of_one = (-self._contrast * np.log2(MIDDLE_GREY) - LOWEST_TONE) / TONE_STEP
        light = np.exp2(np.arange(*_GREY_STOPS, 1 / _GREYS_PER_STOP, dtype=np.float32))
        self._grey_luma = sdr_codes(mapper.develop(light[None, :, None].repeat(3, 2)), loops.LUMA_BITS)[0, :, 0].copy()

    def shading(self, matrix: np.ndarray, grid: np.ndarray) -> loops.Shading:
        """`matrix` exposes the light, and `grid` is the tone mapper's."""
        stops = np.multiply(grid.transpose(0, 2, 1), np.float32(1 / self._contrast), order="C")
        levels = np.float32(self._levels_per_stop), np.float32(self._level_of_one)
        return loops.Shading(matrix.astype(np.float32), _GUIDE_WEIGHTS, *levels, stops, self._film)

    def grey_curves(self, signal: Signal, shading: loops.Shading) -> np.ndarray:
        """The luma that each cell of the grid shows for a grey, at evenly spaced codes of the signal."""
        knots = greys(signal)[:: 2**signal.bits // (loops.DETAIL_KNOTS - 1)]
        stops = np.log2(knots) + np.log2(max(LUMA @ shading.matrix.sum(1), np.float32(_DARKEST_GREY)))
        levels = (stops * shading.levels_per_stop + shading.level_of_one).clip(0, LEVELS - 1)
        shares = (1 - np.abs(levels - np.arange(LEVELS, dtype=np.float32)[:, None])).clip(0)
        places = shading.stops.reshape(-1, LEVELS) @ (shares * _GREYS_PER_STOP)
        places += (stops - _GREY_STOPS[0]) * _GREYS_PER_STOP + 0.5
        return self._grey_luma.take(places.astype(np.intp), mode="clip").reshape(*shading.stops.shape[:2], -1)
