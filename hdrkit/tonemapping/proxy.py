"""The small picture that the metering and the network see."""

import math

import cv2
import numpy as np

from hdrkit.tonemapping.units import PROXY_UNIT, SMALLEST_PROXY

STILL_PIXELS = 384 * 256
_LONGEST = 1024


def proxy_size(height: int, width: int, pixels: int = STILL_PIXELS) -> tuple[int, int]:
    """Width and height of about `pixels` in all. It goes by shape alone, so a picture looks the same at any size."""
    scale = math.sqrt(pixels / (height * width))
    across, down = (round(side * scale / PROXY_UNIT) * PROXY_UNIT for side in (width, height))
    return min(max(across, SMALLEST_PROXY), _LONGEST), min(max(down, SMALLEST_PROXY), _LONGEST)


def resized(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Averaged where it shrinks. Where it grows, pixels are repeated, which invents no tones between them."""
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
