"""Half floats, which OpenCV converts many times as fast as NumPy."""

import cv2
import numpy as np

_SCALAR = 4  # OpenCV takes an array of so few values for a scalar.


def _converted(samples: np.ndarray, dtype: type, depth: int) -> np.ndarray:
    if samples.size <= _SCALAR:
        return samples.astype(dtype)
    return cv2.multiply(samples.reshape(len(samples), -1), 1.0, dtype=depth).reshape(samples.shape)


def as_float32(samples: np.ndarray) -> np.ndarray:
    """The array itself, if it is that already."""
    if samples.dtype == np.float16:
        return _converted(samples, np.float32, cv2.CV_32F)
    return samples.astype(np.float32, copy=False)


def as_half(samples: np.ndarray) -> np.ndarray:
    return _converted(samples, np.float16, cv2.CV_16F)
