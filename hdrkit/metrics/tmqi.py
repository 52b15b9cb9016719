"""The tone mapped image quality index (Yeganeh and Wang, 2013). Differentiable, on (batch, 1, height, width)."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from hdrkit.metrics.windows import gaussian, joint_moments

SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
NATURAL_MEAN, NATURAL_SPREAD = 115.94, 27.99
NATURAL_CONTRAST = 64.29 * 3.4 / 12.5  # The mode of the index's beta distribution, in 8-bit codes.
_WINDOW, _STRIP_PIXELS = 11, 200_000
SMALLEST_SIDE = _WINDOW * 2 ** (len(SCALE_WEIGHTS) - 1)


def _halved(x: Tensor) -> Tensor:
    return F.avg_pool2d(x, 2, ceil_mode=True)


def _likeness(hdr: Tensor, ldr: Tensor, visible: float, stride: int) -> Tensor:
    """Of each window, in which a deviation of `visible` is just seen."""
    *_, var_h, var_l, covariance = joint_moments(hdr, ldr, gaussian(_WINDOW, 1.5), stride)
    std_h, std_l = var_h.sqrt(), (var_l + 1e-6).sqrt()
    seen_h, seen_l = (torch.special.ndtr(3 * (std / visible - 1)) for std in (std_h, std_l))
    strength = (2 * seen_h * seen_l + 0.01) / (seen_h**2 + seen_l**2 + 0.01)
    return strength * ((covariance + 10) / (std_h * std_l + 10)).clamp(-1, 1)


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


def fidelity(hdr: Tensor, ldr: Tensor, levels: range = range(5), stride: int = 1) -> Tensor:
    """Structural fidelity S of luma in 8-bit codes to linear luminance.

    Pictures that are already reduced give the part of it that their `levels` hold, and a `stride` estimates it cheaply.
    """
    low, high = hdr.amin((2, 3), keepdim=True), hdr.amax((2, 3), keepdim=True)
    hdr = (hdr - low) / (high - low).clamp_min(1e-30) * (2**32 - 1)
    result = hdr.new_ones(len(hdr))
    for level in levels:
        cycles = 0.114 * 16 / 2**level
        visible = 128 / (1.4 * 260 * (0.0192 + cycles) * math.exp(-(cycles**1.1)))
        result = result * _mean_likeness(hdr, ldr, visible, stride).clamp_min(1e-9) ** SCALE_WEIGHTS[level]
        hdr, ldr = _halved(hdr), _halved(ldr)
    return result


def block_contrast(ldr: Tensor) -> Tensor:
    """The mean standard deviation of 11 px blocks. As in the authors' code, partial blocks are filled with zeros."""
    height, width = ldr.shape[2:]
    blocks = F.pad(ldr, (0, -width % 11, 0, -height % 11))
    variance = (F.avg_pool2d(blocks * blocks, 11) - F.avg_pool2d(blocks, 11) ** 2) * (121 / 120)
    rows, columns = ((side - torch.arange(0, side, 11).to(ldr)).clamp_max(11) for side in (height, width))
    return (variance.clamp_min(1e-6).sqrt() * rows[:, None] * columns).sum((1, 2, 3)) / (height * width)


def log_naturalness(mean: Tensor, contrast: Tensor) -> Tensor:
    """The logarithm of N, from a picture's mean and block contrast in 8-bit codes."""
    share, mode = (contrast / 64.29).clamp(1e-9, 1 - 1e-6), NATURAL_CONTRAST / 64.29
    by_contrast = 3.4 * (share / mode).log() + 9.1 * ((1 - share) / (1 - mode)).log()
    return by_contrast - 0.5 * ((mean - NATURAL_MEAN) / NATURAL_SPREAD) ** 2


def naturalness(ldr: Tensor) -> Tensor:
    """Statistical naturalness N of luma in 8-bit codes."""
    return log_naturalness(ldr.mean((1, 2, 3)), block_contrast(ldr)).exp()


def tmqi(hdr: Tensor, ldr: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Quality Q, fidelity S and naturalness N. Both sides must be at least `SMALLEST_SIDE`."""
    s, n = fidelity(hdr.double(), ldr.double()), naturalness(ldr.double())
    return 0.8012 * s**0.3046 + 0.1988 * n**0.7088, s, n
