"""The tone mapped image quality index (Yeganeh and Wang, 2013). Differentiable, on (batch, 1, height, width)."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from hdrkit.metrics.windows import gaussian, joint_moments

SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
NATURAL_MEAN, NATURAL_SPREAD = 115.94, 27.99
_CONTRAST_SCALE, _BETA = 64.29, (3.4, 9.1)  # Contrast in 8-bit codes has a beta distribution with these exponents.
_USUAL_CONTRAST = _BETA[0] / sum(_BETA)
_FIDELITY_WEIGHT, _FIDELITY_POWER, _NATURALNESS_POWER = 0.8012, 0.3046, 0.7088
_STRENGTH_FLOOR, _STRUCTURE_FLOOR = 0.01, 10  # The paper's C1 and C2.
_HDR_RANGE, _FINEST_CYCLES, _WINDOW_SIGMA = 2**32 - 1, 16, 1.5
_WINDOW, _STRIP_PIXELS = 11, 200_000
SMALLEST_SIDE = _WINDOW * 2 ** (len(SCALE_WEIGHTS) - 1)


def _halved(x: Tensor) -> Tensor:
    return F.avg_pool2d(x, 2, ceil_mode=True)


def _likeness(hdr: Tensor, ldr: Tensor, visible: float, stride: int) -> Tensor:
    """Of each window, in which a deviation of `visible` is just seen."""
    *_, var_h, var_l, covariance = joint_moments(hdr, ldr, gaussian(_WINDOW, _WINDOW_SIGMA), stride)
    std_h, std_l = var_h.sqrt(), (var_l + 1e-6).sqrt()
    seen_h, seen_l = (torch.special.ndtr(3 * (std / visible - 1)) for std in (std_h, std_l))
    strength = (2 * seen_h * seen_l + _STRENGTH_FLOOR) / (seen_h**2 + seen_l**2 + _STRENGTH_FLOOR)
    return strength * ((covariance + _STRUCTURE_FLOOR) / (std_h * std_l + _STRUCTURE_FLOOR)).clamp(-1, 1)


def _mean_likeness(hdr: Tensor, ldr: Tensor, visible: float, stride: int) -> Tensor:
    """A large picture goes in strips, which stay in the cache."""
    height, width = hdr.shape[2:]
    step = stride * max(_STRIP_PIXELS // (width * stride), _WINDOW)
    strips = (slice(top, top + step + _WINDOW - 1) for top in range(0, height - _WINDOW + 1, step))
    total, count = hdr.new_zeros(len(hdr)), 0
    for rows in strips:
        likeness = _likeness(hdr[:, :, rows], ldr[:, :, rows], visible, stride)
        total, count = total + likeness.sum((1, 2, 3)), count + likeness[0].numel()
    return total / count


def _just_visible(cycles: float) -> float:
    """The deviation in codes, at so many cycles a degree, by Mannos and Sakrison's contrast sensitivity."""
    sensitivity = 260 * (0.0192 + 0.114 * cycles) * math.exp(-((0.114 * cycles) ** 1.1))
    return 128 / (1.4 * sensitivity)


def fidelity(hdr: Tensor, ldr: Tensor, levels: range = range(5), stride: int = 1) -> Tensor:
    """Structural fidelity S of luma in 8-bit codes to linear luminance.

    Pictures that are already reduced give the part of it that their `levels` hold, and a `stride` estimates it cheaply.
    """
    low, high = hdr.amin((2, 3), keepdim=True), hdr.amax((2, 3), keepdim=True)
    hdr = (hdr - low) / (high - low).clamp_min(1e-30) * _HDR_RANGE
    result = hdr.new_ones(len(hdr))
    for level in levels:
        visible = _just_visible(_FINEST_CYCLES / 2**level)
        result = result * _mean_likeness(hdr, ldr, visible, stride).clamp_min(1e-9) ** SCALE_WEIGHTS[level]
        hdr, ldr = _halved(hdr), _halved(ldr)
    return result


def block_contrast(ldr: Tensor) -> Tensor:
    """The mean standard deviation of 11 px blocks. As in the authors' code, partial blocks are filled with zeros."""
    height, width = ldr.shape[2:]
    blocks, count = F.pad(ldr, (0, -width % _WINDOW, 0, -height % _WINDOW)), _WINDOW**2
    variance = (F.avg_pool2d(blocks * blocks, _WINDOW) - F.avg_pool2d(blocks, _WINDOW) ** 2) * (count / (count - 1))
    rows, columns = ((side - torch.arange(0, side, _WINDOW).to(ldr)).clamp_max(_WINDOW) for side in (height, width))
    return (variance.clamp_min(1e-6).sqrt() * rows[:, None] * columns).sum((1, 2, 3)) / (height * width)


def log_naturalness(mean: Tensor, contrast: Tensor) -> Tensor:
    """The logarithm of N, from a picture's mean and block contrast in 8-bit codes."""
    share, mode = (contrast / _CONTRAST_SCALE).clamp(1e-9, 1 - 1e-6), _USUAL_CONTRAST
    by_contrast = _BETA[0] * (share / mode).log() + _BETA[1] * ((1 - share) / (1 - mode)).log()
    return by_contrast - 0.5 * ((mean - NATURAL_MEAN) / NATURAL_SPREAD) ** 2


def naturalness(ldr: Tensor) -> Tensor:
    """Statistical naturalness N of luma in 8-bit codes."""
    return log_naturalness(ldr.mean((1, 2, 3)), block_contrast(ldr)).exp()


def tmqi(hdr: Tensor, ldr: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Quality Q, fidelity S and naturalness N. Both sides must be at least `SMALLEST_SIDE`."""
    s, n = fidelity(hdr.double(), ldr.double()), naturalness(ldr.double())
    return _FIDELITY_WEIGHT * s**_FIDELITY_POWER + (1 - _FIDELITY_WEIGHT) * n**_NATURALNESS_POWER, s, n
