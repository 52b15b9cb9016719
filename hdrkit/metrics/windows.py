"""Statistics of sliding windows, on (batch, channel, height, width) tensors."""

import torch
from torch import Tensor
from torch.nn import functional as F


def gaussian(size: int, sigma: float) -> Tensor:
    """One axis of a Gaussian window."""
    return (-0.5 * ((torch.arange(size, dtype=torch.float64) - size // 2) / sigma) ** 2).softmax(0)


def box(size: int) -> Tensor:
    """One axis of a flat window."""
    return torch.full((size,), 1 / size, dtype=torch.float64)


def _band(taps: Tensor, length: int, stride: int) -> Tensor:
    """The matrix whose rows are the window at each of its places along an axis."""
    room = length - len(taps)
    return F.pad(taps, (room, room)).unfold(0, length, 1)[room % stride :: stride].flip(0)


def local_mean(x: Tensor, taps: Tensor, stride: int = 1) -> Tensor:
    """The weighted mean of every `stride`-th window that lies wholly inside the picture."""
    if max(x.shape[2:]) <= 512:
        # On training crops two banded matrices are several times faster than anything else.
        taps = taps.to(x)
        return _band(taps, x.shape[2], stride) @ (x @ _band(taps, x.shape[3], stride).T)
    for axis in (2, 3):
        places = x.unfold(axis, len(taps), stride).unbind(-1)
        x = torch.zeros_like(places[0])
        for place, tap in zip(places, taps.tolist(), strict=True):
            x.add_(place, alpha=tap)
    return x


def local_moments(x: Tensor, taps: Tensor, stride: int = 1) -> tuple[Tensor, Tensor]:
    """Mean and variance of each window."""
    mean = local_mean(x, taps, stride)
    return mean, (local_mean(x * x, taps, stride) - mean * mean).clamp_min(0)


def joint_moments(a: Tensor, b: Tensor, taps: Tensor, stride: int = 1) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The two means, the two variances and the covariance of each window."""
    (mean_a, var_a), (mean_b, var_b) = local_moments(a, taps, stride), local_moments(b, taps, stride)
    return mean_a, mean_b, var_a, var_b, local_mean(a * b, taps, stride) - mean_a * mean_b
