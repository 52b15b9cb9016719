"""Bounding a result's size."""

import cv2
import numpy as np

_SLIGHT = 1.5  # Below this reduction, averaging blurs some columns and not others, and a sharp filter does not alias.


def fitted(pixels: np.ndarray, longest: int | None, shown: bool = False) -> np.ndarray:
    """Reduced, and never enlarged, to at most `longest` pixels a side.

    Only what is `shown`, that is tone mapped, gets a sharp filter: it would draw a black ring around a sun.
    """
    height, width = pixels.shape[:2]
    if longest is None or max(height, width) <= longest:
        return pixels
    size = [max(round(side * longest / max(height, width)), 1) for side in (width, height)]
    if shown and max(height, width) < _SLIGHT * longest:
        return cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC).clip(0)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def fitted_picture(codes: np.ndarray, longest: int | None) -> np.ndarray:
    """`fitted`, for a picture that may have straight alpha: a colour counts as much as it shows."""
    if codes.shape[2] == 3 or longest is None or max(codes.shape[:2]) <= longest:
        return fitted(codes, longest, shown=True)
    weighted = codes.astype(np.float32)
    weighted[..., :3] *= weighted[..., 3:]
    small = fitted(weighted, longest)
    np.divide(small[..., :3], small[..., 3:], out=small[..., :3], where=small[..., 3:] > 0)
    return small.round().astype(codes.dtype)
