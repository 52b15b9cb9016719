"""IVTMNet, the image and video tone mapping network of Cao et al., section III-A."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hdrkit.nets.config import ToneConfig, replaced_channels


class TFR:
    """Temporal feature replacement (equation 2): a share of a block's channels, the last, comes from the frame before.

    One object is the buffer of one shot. Batches hold consecutive frames, frame by frame, of `clips` clips.
    """

    def __init__(self, clips: int = 1, held: dict[int, Tensor] | None = None, carry: Tensor | float = 1) -> None:
        """An exported graph cannot be given no features, so with a `carry` of 0 it ignores those that are `held`."""
        self.clips, self.held, self.carry = clips, held or {}, carry

    def __call__(self, block: int, features: Tensor, share: float) -> Tensor:
        count = replaced_channels(features.shape[1], share)
        kept, own = features.split([features.shape[1] - count, count], 1)
        first = own[: self.clips]
        before = self.carry * self.held.get(block, first) + (1 - self.carry) * first
        self.held[block] = own[-self.clips :]
        return torch.cat([kept, torch.cat([before.to(own), own[: -self.clips]])], 1)

    def features(self) -> list[Tensor]:
        return [features.float() for features in self.held.values()]


def max_relative(nodes: Tensor, neighbours: int) -> Tensor:
    """For (batch, node, channel), the largest difference from each node to its nearest nodes in feature space."""
    with torch.no_grad():
        unit = F.normalize(nodes, dim=2)
        nearest = (unit @ unit.mT).topk(neighbours, dim=2).indices
    return nodes[torch.arange(len(nodes), device=nodes.device)[:, None, None], nearest].amax(2) - nodes


class SFE(nn.Module):
    """Spatial feature enhancement: one Vision GNN block, a graph convolution and then a perceptron."""

    def __init__(self, width: int, neighbours: int = 9) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.embed = nn.Linear(width, width)
        self.update = nn.Sequential(nn.Linear(2 * width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
        self.perceptron = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))

    def forward(self, features: Tensor) -> Tensor:
        nodes = features.flatten(2).mT
        embedded = self.embed(nodes)
        nodes = nodes + self.update(torch.cat([embedded, max_relative(embedded, self.neighbours)], 2))
        return (nodes + self.perceptron(nodes)).mT.reshape(features.shape)


def _block(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    # Zero padding would show as a vignette on a flat picture.
    first = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, padding_mode="replicate" if kernel > 1 else "zeros")
    second = nn.Conv2d(outputs, outputs, 3, padding=1, padding_mode="replicate")
    for layer in (first, second):
        nn.init.kaiming_normal_(layer.weight, a=0.5)
    return nn.Sequential(first, nn.ReLU(inplace=True), second, nn.ReLU(inplace=True))


def skip_connection(features: Tensor) -> list[Tensor]:
    """The features, their square and their square root, which let the decoder bend tones cheaply."""
    return [features, features.square(), (features + 0.01).sqrt()]


class IVTMNet(nn.Module):
    """The generator: a U-Net on luminance with SFE at the bottom and TFR before each later block.

    The input's sides must halve evenly at every level.
    """

    def __init__(self, config: ToneConfig, inputs: int, outputs: int) -> None:
        super().__init__()
        widths, self.replaced = config.widths, config.replaced
        self.stem = _block(inputs, widths[0])
        self.down = nn.ModuleList(_block(fine, coarse) for fine, coarse in pairwise(widths))
        self.sfe = SFE(widths[-1]) if config.sfe else nn.Identity()
        self.up = nn.ModuleList(
            _block(coarse + 3 * fine, fine, config.merge_kernel) for coarse, fine in pairwise(widths[::-1])
        )
        self.head = nn.Conv2d(widths[0], outputs, 1)

    def forward(self, x: Tensor, buffer: TFR | None = None) -> tuple[Tensor, Tensor]:
        """The output before its activation, and the last features, which the instance contrastive loss reads."""

        def replace(block: int, features: Tensor) -> Tensor:
            return buffer(block, features, self.replaced) if buffer else features

        x, skips = self.stem(x), []
        for index, block in enumerate(self.down):
            skips.append(x)
            x = block(replace(index, F.avg_pool2d(x, 2)))
        x = self.sfe(x)
        for index, block in enumerate(self.up, len(self.down)):
            skip = skips.pop()
            x = F.interpolate(replace(index, x), scale_factor=2.0, mode="bilinear")
            x = block(torch.cat([x, *skip_connection(skip)], 1))
        return self.head(x), x


class Discriminator(nn.Module):
    """Tells good photographs from tone mapped pictures, by convolutions of stride 2."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 16, 4, 2),
            nn.LeakyReLU(0.2),
            nn.Conv2d(16, 24, 4, 2),
            nn.LeakyReLU(0.2),
            nn.Conv2d(24, 16, 4, 2),
        )
        self.verdict = nn.Linear(16, 1)

    def forward(self, luminance: Tensor) -> tuple[Tensor, Tensor]:
        """One logit a picture, and the features from which the domain contrastive loss takes its codes."""
        features = self.features(2 * luminance - 1)
        return self.verdict(F.leaky_relu(features, 0.2).mean((2, 3)))[:, 0], features
