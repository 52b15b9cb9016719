"""The rendition for an HDR screen: the SDR picture's mid-tones, and the scene's own highlights."""

import cv2
import numpy as np

from hdrkit.color.primaries import brightest_channel, luminance
from hdrkit.color.transfer import srgb_to_linear

_PEAK = 8.0  # Three stops above SDR white.
_MID_TONES, _HIGHLIGHTS = 0.35, 3.0  # Exposed light from which, and by which, the scene takes over.
_LINEAR = srgb_to_linear(np.linspace(0, 1, 256, dtype=np.float32))


def with_headroom(sdr: np.ndarray, exposed: np.ndarray) -> np.ndarray:
    """Linear light from 8-bit sRGB and the exposed scene that it shows. One gain a pixel keeps its colour."""
    shown, real = cv2.LUT(sdr, _LINEAR), luminance(exposed)
    share = (np.log(np.maximum(real, _MID_TONES) / _MID_TONES) / np.float32(np.log(_HIGHLIGHTS / _MID_TONES))).clip(
        0, 1
    )
    wanted = real / np.hypot(1, real / _PEAK)
    most = _PEAK / np.maximum(brightest_channel(shown), 1 / _PEAK)
    gain = (wanted / np.maximum(luminance(shown), 1e-4)).clip(1, np.minimum(most, _PEAK))
    return shown * (gain ** (share * share * (3 - 2 * share)))[..., None]
