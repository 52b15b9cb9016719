"""Swin transformer layers, and the residual block that TransU-Fusion builds from them."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def _windows(x: Tensor, size: int) -> Tensor:
    """(batch, height, width, channel) to (batch, window, position, channel)."""
    return x.unflatten(2, (-1, size)).unflatten(1, (-1, size)).transpose(2, 3).flatten(3, 4).flatten(1, 2)


class STL(nn.Module):
    """Swin transformer layer: attention inside windows, which `shifted` moves by half. Channels come last."""

    offsets: Tensor

    def __init__(self, width: int, heads: int, window: int, shifted: bool) -> None:
        super().__init__()
        self.heads, self.window, self.shift = heads, window, window // 2 if shifted else 0
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.project = nn.Linear(width, width)
        self.perceptron = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        span = 2 * window - 1
        self.position_bias = nn.Parameter(torch.zeros(heads, span * span))
        places = (torch.arange(window)[:, None] * span + torch.arange(window)).flatten()
        self.register_buffer("offsets", places[:, None] - places + span * span // 2, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        (batch, height, width, channels), size, shift = x.shape, self.window, self.shift
        # Padding both shifts the windows and fills the last ones; the mask hides it from attention.
        padding = (0, 0, shift, -(width + shift) % size, shift, -(height + shift) % size)
        padded = F.pad(self.norm(x), padding)
        outside = _windows(F.pad(x.new_zeros(1, height, width, 1), padding, value=-1e4), size)
        query, key, value = self.qkv(_windows(padded, size)).unflatten(3, (3, self.heads, -1)).permute(3, 0, 1, 4, 2, 5)
        bias = self.position_bias[:, self.offsets] + outside.mT[:, :, None]
        attention = (query @ key.mT * query.shape[-1] ** -0.5 + bias).softmax(-1)
        mixed = self.project((attention @ value).transpose(2, 3).flatten(3))
        mixed = mixed.view(batch, -1, padded.shape[2] // size, size, size, channels).transpose(2, 3)
        x = x + mixed.reshape(padded.shape)[:, shift : shift + height, shift : shift + width]
        return x + self.perceptron(x)


class RSTB(nn.Module):
    """Residual Swin transformer block (equation 3): K layers and a convolution, added to the input."""

    def __init__(self, width: int, layers: int, heads: int, window: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*(STL(width, heads, window, index % 2 == 1) for index in range(layers)))
        self.conv = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv(self.layers(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2))
