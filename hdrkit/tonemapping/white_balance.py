"""Matrices that make a light's colour neutral."""

import numpy as np

from hdrkit.color.primaries import LUMA, adapted_to_bt709, luminance, to_xyz
from hdrkit.color.spaces import BT709

_DAYLIGHT = 6504  # Kelvin, the white of BT.709.
_LIKELY_LIGHTS = np.geomspace(2400, 10000, 40)
_NEAR_NEUTRAL = 0.12  # In natural logarithms of red and blue over green.
_TO_XYZ = to_xyz(BT709)


def _black_body(kelvin: float) -> np.ndarray:
    """Linear BT.709 of a black body, by Krystek's (1985) fit in CIE 1960 coordinates."""
    powers = np.array([1, kelvin, kelvin**2])
    u = powers @ [0.860117757, 1.54118254e-4, 1.28641212e-7] / (powers @ [1, 8.42420235e-4, 7.08145163e-7])
    v = powers @ [0.317398726, 4.22806245e-5, 4.20481691e-8] / (powers @ [1, -2.89741816e-5, 1.61456053e-7])
    return np.linalg.solve(_TO_XYZ, [3 * u, 2 * v, 4 - u - 10 * v])


def light_at(kelvin: float) -> np.ndarray:
    """The colour of a light of this temperature, in a picture that is balanced for daylight."""
    return _black_body(kelvin) / _black_body(_DAYLIGHT)


def _chroma(rgb: np.ndarray) -> np.ndarray:
    return np.log(rgb[..., ::2] / rgb[..., 1:2])


def light_in(proxy: np.ndarray) -> np.ndarray:
    """The likeliest light: of those that lamps and skies give, the one under which most bright things are neutral."""
    pixels = proxy[::4, ::4]
    usable = pixels.min(2) > 0
    if not usable.any():
        return np.ones(3)
    level, chroma = luminance(pixels)[usable], _chroma(pixels[usable].astype(np.float64))
    weight = np.minimum(level / np.quantile(level, 0.9), 1)

    def votes(light: np.ndarray) -> np.ndarray:
        return weight * np.exp(-0.5 * np.square((chroma - light) / _NEAR_NEUTRAL).sum(1))

    # A little of daylight's own in the count leaves a picture alone if nothing in it can be neutral.
    prior = 0.01 * weight.sum()
    found = max((_chroma(light_at(kelvin)) for kelvin in _LIKELY_LIGHTS), key=lambda light: votes(light).sum())
    for _ in range(2):
        found = votes(found) @ chroma / (votes(found).sum() + prior)
    return np.exp([found[0], 0, found[1]])


def neutralising(light: np.ndarray) -> np.ndarray:
    """The matrix that turns this colour into the grey of its luminance."""
    light = light / (light @ LUMA)
    return adapted_to_bt709(_TO_XYZ * light) / light.astype(np.float32)
