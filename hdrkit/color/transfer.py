"""Transfer functions between signals in 0..1 and linear light."""

import numpy as np

REFERENCE_WHITE = 203.0  # Nits of diffuse white in PQ and HLG (ITU-R BT.2408).
HLG_WHITE = 0.75  # The signal of that white in HLG.
SCRGB_WHITE = 80.0  # Nits of 1 in scRGB, in which Windows keeps HDR.
MU = 5000

_M1, _M2, _C1, _C2, _C3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
_HLG_A, _HLG_B, _HLG_C = 0.17883277, 0.28466892, 0.55991073
_HLG_PEAK, _HLG_GAMMA, _HLG_SUPER_WHITE = 1000, 1.2, 1.1
_BT2020_LUMA = (0.2627, 0.6780, 0.0593)


def pq_to_nits(signal: np.ndarray) -> np.ndarray:
    """The PQ EOTF (ITU-R BT.2100, table 4)."""
    power = signal.clip(0, 1) ** (1 / _M2)
    return 10000 * ((power - _C1).clip(0) / (_C2 - _C3 * power)) ** (1 / _M1)


def nits_to_pq(nits: np.ndarray) -> np.ndarray:
    """The inverse of `pq_to_nits`."""
    power = (nits / 10000).clip(0, 1) ** _M1
    return ((_C1 + _C2 * power) / (1 + _C3 * power)) ** _M2


def hlg_to_scene(signal: np.ndarray) -> np.ndarray:
    """The inverse of HLG's OETF (ITU-R BT.2100, table 5): the light in front of the camera, 1 at a signal of 1."""
    signal = signal.clip(0, _HLG_SUPER_WHITE)
    return np.where(signal <= 0.5, signal * signal / 3, (np.exp((signal - _HLG_C) / _HLG_A) + _HLG_B) / 12)


def hlg_scene_to_nits(scene: np.ndarray) -> np.ndarray:
    """HLG's OOTF on a 1000-nit display, for BT.2020 RGB on the last axis."""
    return _HLG_PEAK * scene * (scene @ np.array(_BT2020_LUMA, scene.dtype))[..., None] ** (_HLG_GAMMA - 1)


def hlg_to_nits(signal: np.ndarray) -> np.ndarray:
    """The HLG EOTF of a 1000-nit display, for BT.2020 RGB on the last axis."""
    return hlg_scene_to_nits(hlg_to_scene(signal))


def gamma_to_linear(signal: np.ndarray, gamma: float) -> np.ndarray:
    """A plain power, mirrored below zero."""
    return np.copysign(np.abs(signal) ** gamma, signal)


def bt709_to_scene(signal: np.ndarray) -> np.ndarray:
    """The inverse of the camera's curve in ITU-R BT.709."""
    return np.where(signal < 0.081, signal / 4.5, ((signal.clip(0) + 0.099) / 1.099) ** (1 / 0.45))


def srgb_to_linear(signal: np.ndarray) -> np.ndarray:
    """The sRGB decoding (IEC 61966-2-1)."""
    return np.where(signal <= 0.04045, signal / 12.92, ((signal.clip(0) + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(linear: np.ndarray) -> np.ndarray:
    """The inverse of `srgb_to_linear`."""
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear.clip(0) ** (1 / 2.4) - 0.055)
