"""Transfer functions between signals in 0..1 and linear light."""

import numpy as np

REFERENCE_WHITE = 203.0  # Nits of diffuse white in PQ and HLG (ITU-R BT.2408).
MU = 5000

_M1, _M2, _C1, _C2, _C3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
_HLG_A, _HLG_B, _HLG_C = 0.17883277, 0.28466892, 0.55991073


def pq_to_nits(signal: np.ndarray) -> np.ndarray:
    """The PQ EOTF (ITU-R BT.2100, table 4)."""
    power = signal.clip(0, 1) ** (1 / _M2)
    return 10000 * ((power - _C1).clip(0) / (_C2 - _C3 * power)) ** (1 / _M1)


def nits_to_pq(nits: np.ndarray) -> np.ndarray:
    """The inverse of `pq_to_nits`."""
    power = (nits / 10000).clip(0, 1) ** _M1
    return ((_C1 + _C2 * power) / (1 + _C3 * power)) ** _M2


def hlg_to_nits(signal: np.ndarray) -> np.ndarray:
    """The HLG EOTF of a 1000-nit display (ITU-R BT.2100, table 5), for BT.2020 RGB on the last axis."""
    signal = signal.clip(0, 1.1)
    scene = np.where(signal <= 0.5, signal * signal / 3, (np.exp((signal - _HLG_C) / _HLG_A) + _HLG_B) / 12)
    return 1000 * scene * (scene @ np.array([0.2627, 0.6780, 0.0593], signal.dtype))[..., None] ** 0.2


def srgb_to_linear(signal: np.ndarray) -> np.ndarray:
    """The sRGB decoding (IEC 61966-2-1)."""
    return np.where(signal <= 0.04045, signal / 12.92, ((signal.clip(0) + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(linear: np.ndarray) -> np.ndarray:
    """The inverse of `srgb_to_linear`."""
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear.clip(0) ** (1 / 2.4) - 0.055)
