"""Floats as integer codes, which OpenCV scales, rounds and clips in one pass."""

import cv2
import numpy as np
from numpy.typing import DTypeLike


def as_codes(
    values: np.ndarray, dtype: DTypeLike, scale: float = 1, offset: float = 0, out: np.ndarray | None = None
) -> np.ndarray:
    """The uint8 or uint16 codes nearest to `scale` times `values` plus `offset`."""
    return cv2.addWeighted(values, scale, values, 0, offset, out, cv2.CV_8U if dtype == np.uint8 else cv2.CV_16U)
