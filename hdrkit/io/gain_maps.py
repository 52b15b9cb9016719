"""Gain maps: a second picture that says by how much each place of an ordinary photograph is brighter in HDR.

ISO 21496-1 and Adobe's XMP, which Ultra HDR uses, describe the same arithmetic. Apple's is simpler.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np

from hdrkit.color.transfer import bt709_to_scene, srgb_to_linear
from hdrkit.io.meaning import ColourTags
from hdrkit.io.pictures import upright
from hdrkit.io.strips import in_strips
from hdrkit.io.tags.exif import Exif, apple_maker_note
from hdrkit.io.tags.text import number_of, positive
from hdrkit.io.tags.xmp import Xmp

APPLE_GAIN_MAP = b"urn:com:apple:photo:2020:aux:hdrgainmap"
_APPLE_HEADROOM, _APPLE_GAIN = 33, 48  # Tags of the maker note.

_THREE_CHANNELS, _IN_BASE_COLOURS, _ONE_DENOMINATOR, _BASE_IS_HDR = 0x80, 0x40, 0x08, 0x04
_OFFSET = 1 / 64  # Added to both pictures, so that black has a gain too.
_DENOMINATOR = 1_000_000
_STEPS_PER_STOP = 1024
_LEAST_HEADROOM = 1 / 16  # Stops. Decoders refuse a map that claims none.
_MOST_STOPS = 24


@dataclass(frozen=True)
class Gains:
    """How a map's codes become gains. Each field has one value, or one for each channel."""

    low: tuple[float, ...]  # The stops of the lowest code.
    high: tuple[float, ...]
    gamma: tuple[float, ...] = (1.0,)
    base_offset: tuple[float, ...] = (_OFFSET,)
    hdr_offset: tuple[float, ...] = (_OFFSET,)
    headroom: float = 0  # The stops above white that a screen needs to show it all.
    in_base_colours: bool = True
    apple: bool = False

    def __post_init__(self) -> None:
        numbers = np.array(
            np.broadcast_arrays(self.low, self.high, self.gamma, self.base_offset, self.hdr_offset, [0] * 3)
        )
        if not (np.abs(numbers).max() <= _MOST_STOPS and min(self.gamma) > 0):
            raise ValueError("the gains are absurd")

    def table(self, dtype: np.dtype) -> np.ndarray:
        """The factor for each code of each channel."""
        signal = np.linspace(0, 1, np.iinfo(dtype).max + 1)[:, None].repeat(3, 1)
        if self.apple:
            return (1 + (2 ** self.high[0] - 1) * bt709_to_scene(signal)).astype(np.float32)
        share = signal ** (1 / np.array(self.gamma))
        return np.exp2(np.multiply(self.low, 1 - share) + np.multiply(self.high, share)).astype(np.float32)


@dataclass
class GainMap:
    gains: Gains
    codes: Callable[[], np.ndarray]  # Decodes the map, which lies the way that its photograph's samples do.
    colours: ColourTags = field(default_factory=ColourTags)  # Of the space that the gains apply in, if not the base's.


def iso_gains(block: bytes) -> Gains | None:
    """From the metadata of ISO 21496-1. None if the base picture is the HDR one already."""
    version, _, flags = struct.unpack_from(">HHB", block)
    if version:
        raise ValueError("a later version of the standard")
    count = 2 + 5 * (3 if flags & _THREE_CHANNELS else 1)
    if flags & _ONE_DENOMINATOR:
        denominator, *numerators = struct.unpack_from(f">I{count}i", block, 5)
        values = [numerator / denominator for numerator in numerators]
    else:
        values = [top / bottom for top, bottom in struct.iter_unpack(">iI", block[5 : 5 + 8 * count])]
    base_headroom, headroom, *channels = values
    if flags & _BASE_IS_HDR or base_headroom > headroom:
        return None
    low, high, gamma, base_offset, hdr_offset = (tuple(channels[index::5]) for index in range(5))
    return Gains(low, high, gamma, base_offset, hdr_offset, headroom, bool(flags & _IN_BASE_COLOURS))


def iso_block(gains: Gains) -> bytes:
    values = [0, gains.headroom, *gains.low, *gains.high, *gains.gamma, *gains.base_offset, *gains.hdr_offset]
    fractions = b"".join(struct.pack(">iI", round(value * _DENOMINATOR), _DENOMINATOR) for value in values)
    return struct.pack(">HHB", 0, 0, _IN_BASE_COLOURS) + fractions


def adobe_gains(xmp: Xmp) -> Gains | None:
    """From the XMP of the map itself."""
    if "hdrgm:GainMapMax" not in xmp or xmp.get("hdrgm:BaseRenditionIsHDR") == ["True"]:
        return None

    def values(name: str, default: float) -> tuple[float, ...]:
        return tuple(map(float, xmp.get(f"hdrgm:{name}", ()))) or (default,)

    offsets = values("OffsetSDR", _OFFSET), values("OffsetHDR", _OFFSET)
    return Gains(values("GainMapMin", 0), values("GainMapMax", 0), values("Gamma", 1), *offsets)


def adobe_xmp(gains: Gains) -> Xmp:
    values = {
        "GainMapMin": gains.low[0],
        "GainMapMax": gains.high[0],
        "Gamma": gains.gamma[0],
        "OffsetSDR": gains.base_offset[0],
        "OffsetHDR": gains.hdr_offset[0],
        "HDRCapacityMin": 0,
        "HDRCapacityMax": gains.headroom,
    }
    numbers = {f"hdrgm:{name}": [f"{value:.6f}"] for name, value in values.items()}
    return {"hdrgm:Version": ["1.0"], **numbers, "hdrgm:BaseRenditionIsHDR": ["False"]}


def _stops_in_maker_note(exif: Exif) -> float | None:
    """By the formula of Apple's article "Applying Apple HDR effect to your photos"."""
    note = apple_maker_note(exif)
    headroom, gain = number_of(note.get(_APPLE_HEADROOM)), number_of(note.get(_APPLE_GAIN)) or 0
    if headroom is None:
        return None
    if headroom < 1:
        return 1.8 - 20 * gain if gain <= 0.01 else 1.601 - 0.101 * gain
    return 3 - 70 * gain if gain <= 0.01 else 2.303 - 0.303 * gain


def apple_gains(xmp: Xmp, exif: Exif) -> Gains | None:
    """From the XMP of the map itself, or else from its photograph's EXIF."""
    headroom = positive(xmp.get("HDRGainMap:HDRGainMapHeadroom"))
    stops = float(np.log2(headroom)) if headroom else _stops_in_maker_note(exif)
    return None if stops is None else Gains((0,), (max(stops, 0),), (1,), (0,), (0,), apple=True)


def brightening(
    gain_map: GainMap, orientation: int, shape: tuple[int, ...]
) -> Callable[[np.ndarray, slice], np.ndarray]:
    """A function from the light of some rows of the upright base picture, of `shape`, to its HDR light."""
    gains, codes = gain_map.gains, np.atleast_3d(upright(gain_map.codes(), orientation))
    grey = codes.shape[2] < 3
    codes = cv2.resize(codes[..., 0] if grey else codes[..., :3], shape[1::-1])
    table = gains.table(codes.dtype)[:, None]
    # As whole rows, which NumPy adds far faster than it does three values to each pixel.
    before, after = (
        np.resize(np.array(offset, np.float32), shape[1:]) for offset in (gains.base_offset, gains.hdr_offset)
    )

    def brightened(light: np.ndarray, rows: slice) -> np.ndarray:
        factors = cv2.LUT(cv2.cvtColor(codes[rows], cv2.COLOR_GRAY2RGB) if grey else codes[rows], table)
        return (light + before) * factors - after

    return brightened


def gain_map_between(picture: np.ndarray, hdr: np.ndarray) -> tuple[np.ndarray, Gains]:
    """The 8-bit RGB map that takes an 8-bit sRGB picture to `hdr`, which is linear with 1 at the picture's white."""
    base = np.log(srgb_to_linear(np.linspace(0, 1, 256, dtype=np.float32)) + _OFFSET)
    steps, peaks = np.empty((len(picture), picture[0].size), np.int16), []

    def measure(rows: slice) -> None:
        light = np.fmin(np.fmax(hdr[rows], 0, dtype=np.float32), 2.0**_MOST_STOPS / 256).reshape(steps[rows].shape)
        peaks.append(light.max())
        ratio = np.log(light + _OFFSET) - cv2.LUT(picture[rows].reshape(light.shape), base)
        steps[rows] = np.rint(ratio * np.float32(_STEPS_PER_STOP / np.log(2)))

    in_strips(picture.shape, measure)
    low, high = min(int(steps.min()), 0), max(int(steps.max()), round(_LEAST_HEADROOM * _STEPS_PER_STOP))
    # No gain at all gets a code of its own, so that the mid-tones come back exactly.
    per_code = (high - low) / 254
    zero = int(np.ceil(-low / per_code))
    codes = cv2.convertScaleAbs(steps, alpha=1 / per_code, beta=zero).reshape(picture.shape)
    stops = per_code / _STEPS_PER_STOP
    headroom = float(np.log2(max(*peaks, 2**_LEAST_HEADROOM)))
    return codes, Gains((-zero * stops,), ((255 - zero) * stops,), headroom=headroom)
