"""What light a file's numbers mean. Every format's colour tags end up here, and nowhere else are they weighed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from hdrkit.color import h273
from hdrkit.color.h273 import Transfer
from hdrkit.color.primaries import is_bt709, to_bt709
from hdrkit.color.spaces import ACES_AP0, ACES_AP1, ADOBE_RGB, BT709, BT2020, DISPLAY_P3, XYZ, Chromaticities
from hdrkit.color.transfer import (
    HLG_WHITE,
    REFERENCE_WHITE,
    SCRGB_WHITE,
    gamma_to_linear,
    hlg_scene_to_nits,
    hlg_to_scene,
    srgb_to_linear,
)
from hdrkit.io.failures import optional
from hdrkit.io.halves import as_float32
from hdrkit.io.pictures import Scale
from hdrkit.io.tags.icc import CURVE_SIGNALS, Profile, read_profile

Curve = Callable[[np.ndarray], np.ndarray]

_ADOBE_GAMMA = 563 / 256
_INTEROP_PRIMARIES = {"rec709": BT709, "srgb": BT709, "p3d65": DISPLAY_P3, "rec2020": BT2020, "adobergb": ADOBE_RGB}
_INTEROP_PRIMARIES |= {"ap0": ACES_AP0, "ap1": ACES_AP1, "ciexyzd65": XYZ}
_INTEROP_GAMMAS = {"g18": 1.8, "g22": 2.2, "g24": 2.4, "g26": 2.6}
_INTEROP_TRANSFERS = {"srgb": Transfer.SRGB, "srgbe": Transfer.SRGB, "pq": Transfer.PQ}
_SAME_CURVE = 0.001
# The light of half the signal, under the curves that finished pictures are kept in: gammas of about 1.6 to 2.7.
_DISPLAY_HALF = (0.15, 0.33)
_HLG_SCENE_WHITE = float(hlg_to_scene(np.array(HLG_WHITE)))


@dataclass
class ColourTags:
    """What a file says of its colours, from the highest rank to the lowest."""

    scrgb: bool = False
    primaries: int | None = None  # H.273's codes.
    transfer: int | None = None
    narrow_range: bool = False
    profile: bytes | None = None
    interop_id: str = ""  # The Color Interop Forum's name for a space, as in "lin_ap1_scene".
    gamma: float | None = None
    chromaticities: Chromaticities | None = None
    adobe_rgb: bool = False  # A camera's JPEG says so by its interoperability index.


def _unchanged(signal: np.ndarray) -> np.ndarray:
    return signal


def _extended_srgb(signal: np.ndarray) -> np.ndarray:
    return np.copysign(srgb_to_linear(np.abs(signal)), signal)


@dataclass(frozen=True, eq=False)
class Meaning:
    """A curve on each channel, then HLG's step from the scene to the screen if it is HLG, then a matrix."""

    curve: Curve = _extended_srgb
    to_bt709: np.ndarray | None = None
    transfer: int | None = None  # PQ or HLG, if it is one of them.
    narrow_range: bool = False
    scrgb: bool = False

    @property
    def is_ordinary(self) -> bool:
        """Whether the curve is a screen's, under which a camera may have put any tone curve of its own."""
        half = float(self.curve(np.full((1, 3), 0.5, np.float32))[0, 1])
        return self.transfer is None and not self.scrgb and _DISPLAY_HALF[0] < half < _DISPLAY_HALF[1]

    @property
    def is_linear(self) -> bool:
        return self.curve is _unchanged

    @property
    def scale(self) -> Scale:
        return Scale.display if self.transfer or self.scrgb or self.is_ordinary else Scale.plausible

    def table(self, dtype: np.dtype) -> np.ndarray:
        """The light of each code of each channel, with 1 as white. For HLG it is the scene's light."""
        signal = np.linspace(0, 1, np.iinfo(dtype).max + 1, dtype=np.float32)[:, None].repeat(3, 1)
        return self.curve(h273.full_range(signal, 8 * dtype.itemsize) if self.narrow_range else signal).astype(
            np.float32
        )

    def decoder(self, dtype: np.dtype) -> Curve:
        """A function from RGB samples of `dtype` to float32 light, still in the file's own primaries."""
        table = None if dtype.kind == "f" else self.table(dtype)[:, None]

        def decode(samples: np.ndarray) -> np.ndarray:
            light = self.curve(as_float32(samples).copy()) if table is None else cv2.LUT(samples, table)
            if self.transfer == Transfer.HLG:
                light = hlg_scene_to_nits(light * _HLG_SCENE_WHITE) / REFERENCE_WHITE
            return light.astype(np.float32, copy=False)

        return decode


def conversion(chromaticities: Chromaticities | None) -> np.ndarray | None:
    """The matrix to BT.709, or None if there is nothing to convert."""
    with np.errstate(all="ignore"):
        matrix = None if chromaticities is None else to_bt709(chromaticities)
    if matrix is not None and not np.isfinite(matrix).all():
        raise ValueError("the chromaticities span no colours")
    return None if matrix is None or is_bt709(matrix) else matrix


def _sampled(curves: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """A profile's curves, mirrored below 0 and continued above 1 by the power that they end with."""
    size = np.abs(signal)
    near_white = len(CURVE_SIGNALS) * 9 // 10
    powers = np.log(curves[-1] / curves[near_white]) / -np.log(CURVE_SIGNALS[near_white])
    within = np.stack([np.interp(size[..., index], CURVE_SIGNALS, curves[:, index]) for index in range(3)], -1)
    return np.copysign(within * np.maximum(size, 1) ** powers, signal)


def _profile_curve(profile: Profile) -> Curve:
    """The formula, if the profile's curve is one that has one: that is exact, and holds above white."""
    for formula in (_unchanged, _extended_srgb):
        if np.abs(formula(CURVE_SIGNALS)[:, None] - profile.curves).max() < _SAME_CURVE:
            return formula
    return partial(_sampled, profile.curves)


def _coded(meaning: Meaning, primaries: int | None, transfer: int | None) -> Meaning:
    """With H.273's codes in place of what lower tags have said."""
    if primaries in h273.PRIMARIES:
        meaning = replace(meaning, to_bt709=conversion(h273.PRIMARIES[primaries]))
    if transfer == Transfer.HLG:
        return replace(meaning, curve=lambda signal: hlg_to_scene(signal) / _HLG_SCENE_WHITE, transfer=transfer)
    # Viewers show a still that names television's curve as they do sRGB.
    if transfer in h273.TELEVISION_TRANSFERS or transfer == Transfer.SRGB:
        return replace(meaning, curve=_extended_srgb, transfer=None)
    if transfer in set(Transfer) - {Transfer.UNSPECIFIED}:
        assert transfer is not None
        return replace(
            meaning, curve=partial(h273.to_linear, transfer), transfer=transfer if transfer == Transfer.PQ else None
        )
    return meaning


def _named(meaning: Meaning, interop_id: str) -> Meaning:
    curve, _, rest = interop_id.partition("_")
    if not (primaries := _INTEROP_PRIMARIES.get(rest.partition("_")[0])):
        return meaning
    if curve in _INTEROP_GAMMAS:
        meaning = replace(meaning, curve=partial(gamma_to_linear, gamma=_INTEROP_GAMMAS[curve]))
    return _coded(replace(meaning, to_bt709=conversion(primaries)), None, _INTEROP_TRANSFERS.get(curve))


def _profiled(meaning: Meaning, profile: Profile | None) -> Meaning:
    if profile is None:
        return meaning
    matrix = None if is_bt709(profile.to_bt709) else profile.to_bt709
    return _coded(replace(meaning, curve=_profile_curve(profile), to_bt709=matrix), profile.primaries, profile.transfer)


def meaning_of(
    tags: ColourTags, floats: bool, passed_over: set[str], primaries: Chromaticities | None = None
) -> Meaning:
    """Where the tags are silent, floats are linear and integers are sRGB. A user's `primaries` outrank all tags."""
    meaning = Meaning(_unchanged if floats else _extended_srgb, narrow_range=tags.narrow_range)
    if tags.adobe_rgb:
        meaning = replace(meaning, to_bt709=conversion(ADOBE_RGB))
    if (gamma := tags.gamma or (_ADOBE_GAMMA if tags.adobe_rgb and not floats else None)) is not None:
        meaning = replace(meaning, curve=partial(gamma_to_linear, gamma=gamma))
    if tags.chromaticities:
        with optional("chromaticities", passed_over):
            meaning = replace(meaning, to_bt709=conversion(tags.chromaticities))
    meaning = _named(meaning, tags.interop_id)
    if tags.profile:
        with optional("ICC profile", passed_over):
            meaning = _profiled(meaning, read_profile(tags.profile))
    meaning = _coded(meaning, tags.primaries, tags.transfer)
    if tags.scrgb:
        meaning = Meaning(lambda signal: signal * (SCRGB_WHITE / REFERENCE_WHITE), scrgb=True)
    return replace(meaning, to_bt709=conversion(primaries)) if primaries else meaning
