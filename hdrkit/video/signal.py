"""What a clip's codes mean."""

from collections.abc import Callable
from dataclasses import dataclass

import av
import cv2
import numpy as np

from hdrkit.color import camera_logs, h273
from hdrkit.color.primaries import to_bt709
from hdrkit.color.spaces import BT709, BT2020, Chromaticities, ColorSpace
from hdrkit.color.transfer import REFERENCE_WHITE, hlg_scene_to_nits, hlg_to_scene, pq_to_nits
from hdrkit.errors import HdrkitError

DISPLAY_GAMMA = 2.4  # ITU-R BT.1886.
# From a channel's signal to nits; for HLG to scene light, and for SDR to 0..1.
_CURVES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "pq": pq_to_nits,
    "hlg": hlg_to_scene,
    "sdr": lambda signal: signal.clip(0, 1) ** DISPLAY_GAMMA,
    "apple-log": lambda signal: REFERENCE_WHITE * camera_logs.apple_log_to_linear(signal),
    "s-log3": lambda signal: REFERENCE_WHITE * camera_logs.s_log3_to_linear(signal),
    "v-log": lambda signal: REFERENCE_WHITE * camera_logs.v_log_to_linear(signal),
}
TRANSFERS = tuple(_CURVES)
# These have no code in H.273, so cameras tag them as something else.
_LOG_GAMUTS = {"s-log3": camera_logs.S_GAMUT3_CINE, "v-log": camera_logs.V_GAMUT, "apple-log": BT2020}

# Codes of ITU-T H.273.
BT709_CODE, _BT601_CODE, _BT2020_CODE = 1, 6, 9
_UNTAGGED = (0, 2)
_TELEVISION_PRIMARIES = (5, 6, 7)  # So near BT.709's that players show them as they are.
_UNREAD_MATRICES = {8: "YCgCo", 14: "ICtCp", 15: "IPT"}
_STATED_TRANSFERS = {h273.Transfer.PQ: "pq", h273.Transfer.HLG: "hlg"}
LIMITED_RANGE, _FULL_RANGE = 1, 2  # FFmpeg's own codes.
_STANDARD_DEFINITION = (1024, 576)

MATRIX_709, MATRIX_2020 = h273.LUMA_WEIGHTS[BT709_CODE], h273.LUMA_WEIGHTS[_BT2020_CODE]


def to_ycbcr(matrix: tuple[float, float]) -> np.ndarray:
    """From R'G'B' to luma in 0..1 and chroma in -0.5..0.5 (ITU-T H.273)."""
    red, blue = matrix
    luma = np.array([red, 1 - red - blue, blue])
    return np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)], np.float32)


@dataclass(frozen=True)
class Signal:
    """`matrix` is the weights of red and blue in luma."""

    transfer: str
    primaries: Chromaticities = BT2020
    matrix: tuple[float, float] = MATRIX_2020
    bits: int = 10
    full_range: bool = False

    @property
    def hdr(self) -> bool:
        return self.transfer != "sdr"

    @property
    def rendered(self) -> bool:
        """Whether its light is that of a screen, and not that of the scene."""
        return self.transfer not in _LOG_GAMUTS

    @property
    def zero(self) -> np.ndarray:
        """The Y', Cb and Cr codes of black."""
        return np.array([0 if self.full_range else 16, 128, 128], np.float32) * 2 ** (self.bits - 8)

    @property
    def span(self) -> np.ndarray:
        """The codes from black to white, and from one end of each chroma axis to the other."""
        narrow = np.array([219, 224, 224], np.float32) * 2 ** (self.bits - 8)
        return np.full(3, 2**self.bits - 1, np.float32) if self.full_range else narrow

    def normalised(self, codes: np.ndarray) -> np.ndarray:
        """Y'CbCr codes on the last axis, as luma in 0..1 and chroma around 0."""
        return (codes - self.zero) / self.span

    def curve(self, signal: np.ndarray) -> np.ndarray:
        """The part of `light` that works on each of R', G' and B' alone."""
        return _CURVES[self.transfer](signal)

    def light(self, codes: np.ndarray) -> np.ndarray:
        """(height, width, 3) codes as linear BT.709: nits for HDR, and 0..1 for SDR."""
        linear = self.curve(cv2.transform(self.normalised(codes), np.linalg.inv(to_ycbcr(self.matrix))))
        linear = hlg_scene_to_nits(linear) if self.transfer == "hlg" else linear
        return cv2.transform(linear, to_bt709(self.primaries)).clip(0)


def _bits(picture: av.VideoFrame) -> int:
    return picture.format.components[0].bits


def _wide_gamut(picture: av.VideoFrame) -> bool:
    return picture.color_primaries == _BT2020_CODE or h273.LUMA_WEIGHTS.get(picture.colorspace) == MATRIX_2020


def stated_transfer(picture: av.VideoFrame) -> str | None:
    """The HDR transfer that a picture is tagged with."""
    return _STATED_TRANSFERS.get(picture.color_trc)  # type: ignore[call-overload]


def is_untagged(picture: av.VideoFrame) -> bool:
    return picture.color_trc in _UNTAGGED


def guessed_transfer(picture: av.VideoFrame) -> str:
    """PQ for a picture that has no transfer tag but other signs of HDR, and otherwise SDR."""
    if not is_untagged(picture) or _bits(picture) <= 8:
        return "sdr"
    return "pq" if _wide_gamut(picture) or any("MASTERING" in kind.name for kind in picture.side_data) else "sdr"


def _primaries(picture: av.VideoFrame, transfer: str) -> Chromaticities:
    code = picture.color_primaries
    if transfer in _LOG_GAMUTS and code != _BT2020_CODE:
        return _LOG_GAMUTS[transfer]
    if code in h273.PRIMARIES:
        return BT709 if code in _TELEVISION_PRIMARIES else h273.PRIMARIES[code]
    return BT2020 if transfer != "sdr" or _wide_gamut(picture) else BT709


def _usual_matrix(picture: av.VideoFrame, transfer: str) -> int:
    """What players assume of a clip that does not say."""
    if transfer in ("pq", "hlg", "apple-log") or _wide_gamut(picture):
        return _BT2020_CODE
    small = picture.width <= _STANDARD_DEFINITION[0] and picture.height <= _STANDARD_DEFINITION[1]
    return _BT601_CODE if small and transfer == "sdr" else BT709_CODE


def tag_matrix(picture: av.VideoFrame, transfer: str) -> None:
    """Writes the usual matrix into a decoded picture that names none, since that depends on its size as coded."""
    if picture.colorspace in _UNREAD_MATRICES:
        raise HdrkitError(f"is coded as {_UNREAD_MATRICES[picture.colorspace]}, which hdrkit does not read")
    if picture.colorspace not in h273.LUMA_WEIGHTS and not picture.format.is_rgb:
        picture.colorspace = _usual_matrix(picture, transfer)


def signal_of(picture: av.VideoFrame, transfer: str, color_space: str | None) -> Signal:
    """`color_space` overrides the picture's primaries."""
    primaries = ColorSpace(color_space).chromaticities if color_space else _primaries(picture, transfer)
    matrix = h273.LUMA_WEIGHTS.get(picture.colorspace, MATRIX_709)
    return Signal(transfer, primaries, matrix, _bits(picture), picture.color_range == _FULL_RANGE)
