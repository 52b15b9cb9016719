"""Measures of a result against the truth, on arrays in 0..1."""

import cv2
import numpy as np

from hdrkit.color.transfer import MU

_WINDOW, _SIGMA, _C1, _C2 = 11, 1.5, 0.01**2, 0.03**2  # SSIM's.
_INNER = slice(_WINDOW // 2, -(_WINDOW // 2))


def mu_law(linear: np.ndarray) -> np.ndarray:
    """Equation 6 of the TransU-Fusion paper."""
    return np.log1p(MU * linear) / np.float32(np.log1p(MU))


def psnr(a: np.ndarray, b: np.ndarray) -> float:
    """In decibels. Equal pictures score 100, as JSON has no infinity."""
    return float(-10 * np.log10(max(np.square(a - b).mean(dtype=np.float64), 1e-10)))


def ssim(a: np.ndarray, b: np.ndarray) -> float:
    """Wang et al. (2004), with their 11 px Gaussian window, averaged over channels."""

    def mean(x: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(x, (_WINDOW, _WINDOW), _SIGMA)[_INNER, _INNER]

    mean_a, mean_b = mean(a), mean(b)
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    covariance, variances = mean(a * b) - product, mean(a * a + b * b) - squares
    return float(np.mean((2 * product + _C1) * (2 * covariance + _C2) / ((squares + _C1) * (variances + _C2))))


def relative_warping_error(before: np.ndarray, after: np.ndarray, flow: np.ndarray) -> float:
    """Equation 17 of the IVTMNet paper, on luma. `flow` leads from `before` to `after`; what leaves is not counted."""
    at = flow + np.stack(np.meshgrid(np.arange(flow.shape[1]), np.arange(flow.shape[0])), 2).astype(np.float32)
    warped = cv2.remap(after, at, None, cv2.INTER_LINEAR, borderValue=[np.nan])
    # One 8-bit code in the divisor keeps black defined.
    return float(2 * np.nanmean(np.abs(before - warped) / (before + warped + 1 / 255)))
