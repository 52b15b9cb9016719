"""The code points of ITU-T H.273, by which video, HEIF, PNG, JPEG XL and ICC profiles all name their colours."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from hdrkit.color.spaces import BT709, BT2020, D65, DISPLAY_P3, XYZ, Chromaticities
from hdrkit.color.transfer import REFERENCE_WHITE, gamma_to_linear, hlg_to_nits, pq_to_nits, srgb_to_linear

_ILLUMINANT_C = (0.310, 0.316)
_SMPTE_170 = (0.630, 0.340, 0.310, 0.595, 0.155, 0.070, *D65)

# Table 2, ColourPrimaries.
PRIMARIES: dict[int, Chromaticities] = {
    1: BT709,
    4: (0.67, 0.33, 0.21, 0.71, 0.14, 0.08, *_ILLUMINANT_C),
    5: (0.64, 0.33, 0.29, 0.60, 0.15, 0.06, *D65),
    6: _SMPTE_170,
    7: _SMPTE_170,
    8: (0.681, 0.319, 0.243, 0.692, 0.145, 0.049, *_ILLUMINANT_C),
    9: BT2020,
    10: XYZ,
    11: (*DISPLAY_P3[:6], 0.314, 0.351),
    12: DISPLAY_P3,
    22: (0.630, 0.340, 0.295, 0.605, 0.155, 0.077, *D65),
}

# Table 4, MatrixCoefficients: the weights of red and blue in luma.
LUMA_WEIGHTS: dict[int, tuple[float, float]] = {
    1: (0.2126, 0.0722),
    4: (0.30, 0.11),
    5: (0.299, 0.114),
    6: (0.299, 0.114),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
    10: (0.2627, 0.0593),
}


class Transfer(IntEnum):
    """Table 3, TransferCharacteristics."""

    BT709 = 1
    UNSPECIFIED = 2
    GAMMA_22 = 4
    GAMMA_28 = 5
    BT601 = 6
    SMPTE_240 = 7
    LINEAR = 8
    SRGB = 13
    BT2020_10 = 14
    BT2020_12 = 15
    PQ = 16
    SMPTE_428 = 17
    HLG = 18


# These name a camera's curve. The light that is meant is what a BT.1886 screen makes of the signal.
TELEVISION_TRANSFERS = frozenset(
    {Transfer.BT709, Transfer.BT601, Transfer.SMPTE_240, Transfer.BT2020_10, Transfer.BT2020_12}
)

_TO_LINEAR: dict[int, Callable[[np.ndarray], np.ndarray]] = {
    **dict.fromkeys(TELEVISION_TRANSFERS, lambda signal: gamma_to_linear(signal, 2.4)),
    Transfer.GAMMA_22: lambda signal: gamma_to_linear(signal, 2.2),
    Transfer.GAMMA_28: lambda signal: gamma_to_linear(signal, 2.8),
    Transfer.LINEAR: lambda signal: signal,
    Transfer.PQ: lambda signal: pq_to_nits(signal) / REFERENCE_WHITE,
    Transfer.SMPTE_428: lambda signal: gamma_to_linear(signal, 2.6) * (52.37 / 48),
    Transfer.HLG: lambda signal: hlg_to_nits(signal) / REFERENCE_WHITE,
}


def to_linear(transfer: int, signal: np.ndarray) -> np.ndarray:
    """The light that a screen shows for RGB on the last axis, with 1 as diffuse white. An unknown code is sRGB."""
    return _TO_LINEAR.get(transfer, srgb_to_linear)(signal)


def full_range(signal: np.ndarray, bits: int) -> np.ndarray:
    """Narrow-range luma or RGB, given as code / (2^bits - 1), with black moved to 0 and white to 1."""
    return (signal * ((2**bits - 1) / 2 ** (bits - 8)) - 16) / 219
