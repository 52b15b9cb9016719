"""Conversions between RGB spaces. hdrkit works in linear BT.709, whose primaries are sRGB's."""

from collections.abc import Sequence

import cv2
import numpy as np

from hdrkit.color.spaces import BT709, XYZ

LUMA = np.array([0.2126, 0.7152, 0.0722], np.float32)

_ROUNDING = 0.003
_MOST_CAST = 8.0  # The ratio of a white's strongest channel to its weakest.
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])


def luminance(rgb: np.ndarray) -> np.ndarray:
    """BT.709 luminance of a linear picture, or luma of an encoded one."""
    return cv2.transform(rgb, LUMA[None])


def brightest_channel(rgb: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])


def to_xyz(chromaticities: Sequence[float]) -> np.ndarray:
    """The matrix from RGB to CIE XYZ (SMPTE RP 177)."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    columns = np.array([x, y, 1 - x - y])
    return columns[:, :3] * np.linalg.solve(columns[:, :3], columns[:, 3] / y[3])


def chromaticity(rgb: np.ndarray) -> tuple[float, float]:
    """CIE x and y of a BT.709 colour."""
    xyz = to_xyz(BT709) @ rgb
    return float(xyz[0] / xyz.sum()), float(xyz[1] / xyz.sum())


def colour_at(x: float, y: float) -> np.ndarray:
    """A BT.709 colour of this chromaticity."""
    return np.linalg.solve(to_xyz(BT709), [x, y, 1 - x - y])


def is_plausible_white(x: float, y: float) -> bool:
    colour = colour_at(x, y)
    return bool(colour.max() < _MOST_CAST * colour.min())


def adapted_to_bt709(rgb_to_xyz: np.ndarray) -> np.ndarray:
    """The matrix from an RGB space to BT.709 that keeps its white white, by Bradford's adaptation."""
    target = to_xyz(BT709)
    gains = (_BRADFORD @ target.sum(1)) / (_BRADFORD @ rgb_to_xyz.sum(1))
    return np.linalg.solve(_BRADFORD @ target, gains[:, None] * _BRADFORD @ rgb_to_xyz).astype(np.float32)


def to_bt709(chromaticities: Sequence[float]) -> np.ndarray:
    """The matrix from an RGB space to BT.709. XYZ is absolute: its nominal white is no illuminant to adapt from."""
    if np.allclose(chromaticities, XYZ, atol=1e-4):
        return np.linalg.inv(to_xyz(BT709)).astype(np.float32)
    return adapted_to_bt709(to_xyz(chromaticities))


def is_bt709(to_bt709: np.ndarray) -> bool:
    """Whether a conversion changes nothing but for the rounding of a profile's or a header's numbers."""
    return bool(np.abs(to_bt709 - np.eye(3)).max() < _ROUNDING)


def into_gamut(rgb: np.ndarray) -> np.ndarray:
    """Colours with a negative component, moved towards the grey of their luminance until they have none."""
    grey = luminance(rgb).clip(0)[..., None]
    lowest = np.minimum(np.minimum(rgb[..., :1], rgb[..., 1:2]), np.minimum(rgb[..., 2:], 0))
    mixed = (rgb - lowest) * (grey / (grey - lowest + 1e-30))
    # A colour of negative luminance is not physical; its positive part is all that can be shown.
    return np.where((lowest < 0) & (grey > 0), mixed, rgb.clip(0))
