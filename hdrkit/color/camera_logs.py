"""Cameras' log curves, from their signal in 0..1 to the scene's reflectance, in which middle grey is 0.18."""

import numpy as np

from hdrkit.color.spaces import D65

S_GAMUT3_CINE = (0.766, 0.275, 0.225, 0.800, 0.089, -0.087, *D65)
V_GAMUT = (0.730, 0.280, 0.165, 0.840, 0.100, -0.030, *D65)


def apple_log_to_linear(signal: np.ndarray) -> np.ndarray:
    """Apple Log: a parabola in the shadows, and a logarithm above 1 % reflectance."""
    lowest, knee, steepness = -0.05641088, 0.01, 47.28711236
    beta, gamma, delta = 0.00964052, 0.08550479, 0.69336945
    shadows = np.sqrt(signal.clip(0) / steepness) + lowest
    return np.where(signal < steepness * (knee - lowest) ** 2, shadows, np.exp2((signal - delta) / gamma) - beta)


def s_log3_to_linear(signal: np.ndarray) -> np.ndarray:
    """Sony's S-Log3, which is stated in 10-bit codes: a line in the shadows, and a logarithm above them."""
    black_code, knee_code, grey_code, codes_per_decade = 95, 171.2102946929, 420, 261.5
    knee, grey, offset = 0.01125, 0.18, 0.01
    code = signal * 1023
    shadows = (code - black_code) * (knee / (knee_code - black_code))
    return np.where(code < knee_code, shadows, (grey + offset) * 10 ** ((code - grey_code) / codes_per_decade) - offset)


def v_log_to_linear(signal: np.ndarray) -> np.ndarray:
    """Panasonic's V-Log: a line in the shadows, and a logarithm above 1 % reflectance."""
    black, slope, knee = 0.125, 5.6, 0.181
    b, c, d = 0.00873, 0.241514, 0.598206
    return np.where(signal < knee, (signal - black) / slope, 10 ** ((signal - d) / c) - b)
