"""TransU-Fusion, the ghost-free merging network, sections 3.1 and 3.2 of its paper."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hdrkit.nets.fusion_config import FusionConfig
from hdrkit.nets.swin import RSTB


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, dilation * ((kernel - 1) // 2), dilation)
    nn.init.kaiming_normal_(layer.weight, a=0.5)
    return nn.Sequential(layer, nn.LeakyReLU(0.1, inplace=True))


class DRDB(nn.Module):
    """Dilated residual dense block: each dilated layer reads all before it, and their sum is added to the input."""

    def __init__(self, width: int, layers: int, growth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_conv(width + index * growth, growth, dilation=2) for index in range(layers))
        self.squeeze = nn.Conv2d(width + layers * growth, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        dense = x
        for layer in self.layers:
            dense = torch.cat([dense, layer(dense)], 1)
        return x + self.squeeze(dense)


class FDTB(nn.Module):
    """Feature distillation transformer block (equations 4 and 5): T distilled parts, with an RSTB between each."""

    def __init__(self, config: FusionConfig) -> None:
        super().__init__()
        width = config.merger
        self.distil = nn.ModuleList(_conv(width, width // config.stages) for _ in range(config.stages))
        self.refine = nn.ModuleList(
            RSTB(width, config.swin_layers, config.heads, config.window) for _ in range(config.stages - 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        coarse = [x]
        for block in self.refine:
            coarse.append(block(coarse[-1]))
        return torch.cat([layer(features) for layer, features in zip(self.distil, coarse, strict=True)], 1)


class Encoder(nn.Module):
    """One exposure's features at each level, finest first."""

    def __init__(self, inputs: int, widths: tuple[int, ...], stride: int) -> None:
        super().__init__()
        entries = [_conv(inputs, widths[0], 2 + stride, stride), *(_conv(a, b, stride=2) for a, b in pairwise(widths))]
        self.levels = nn.ModuleList(
            nn.Sequential(entry, _conv(width, width)) for entry, width in zip(entries, widths, strict=True)
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        features = []
        for level in self.levels:
            features.append(x := level(x))
        return features


class TransUFusion(nn.Module):
    """Three unshared encoders, DRDB beside FDTB, and a decoder with skips. Sides are multiples of `multiple`."""

    def __init__(self, config: FusionConfig, inputs: int, outputs: int) -> None:
        super().__init__()
        # A guided network works at half size and unfolds its last layer, which quarters its cost.
        self.stride = 2 if config.guided else 1
        self.multiple = self.stride * 2 ** (len(config.encoder) - 1)
        self.encoders = nn.ModuleList(Encoder(inputs, config.encoder, self.stride) for _ in range(3))
        deep, width = 3 * config.encoder[-1], config.merger
        blocks = [DRDB(width, config.dense_layers, config.growth)] * config.drdb + [FDTB(config)] * config.fdtb
        self.merger = nn.ModuleList(nn.Sequential(_conv(deep, width), block) for block in blocks)
        below = [*config.decoder[1:], width * len(blocks)]
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in zip(below, config.decoder, strict=True))
        self.skips = nn.ModuleList(nn.Conv2d(3 * a, b, 1) for a, b in zip(config.encoder, config.decoder, strict=False))
        self.decoder = nn.ModuleList(
            nn.Sequential(_conv(width, width), _conv(width, width)) for width in config.decoder
        )
        self.head = nn.Conv2d(config.decoder[0], outputs * self.stride**2, 1 if config.guided else 3, padding="same")

    def forward(self, frames: list[Tensor]) -> Tensor:
        """`frames` are the short, reference and long exposures."""
        encoded = (encoder(frame) for encoder, frame in zip(self.encoders, frames, strict=True))
        *skips, deep = (torch.cat(level, 1) for level in zip(*encoded, strict=True))
        x = torch.cat([branch(deep) for branch in self.merger], 1)
        for level in reversed(range(len(skips))):
            # Equal to a 1x1 convolution of the concatenated skip, without enlarging the wide tensor.
            x = F.interpolate(self.narrow[level](x), scale_factor=2, mode="bilinear") + self.skips[level](skips[level])
            x = x + self.decoder[level](x)
        return F.pixel_shuffle(self.head(x), self.stride)
