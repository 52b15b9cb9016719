"""A small denoiser for full-size pixels: learned wavelet shrinkage over a few octaves.

Each octave splits the picture into bands, judges how much of each is noise, and puts that share together again.
It only weighs bands that are there, and bounds them by the noise, so it invents no texture and leaves no halo
around a lamp.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Deviations of the noise that a band is held to. The finest reach further, to mend edges after JPEG and demosaicing.
_FINEST_LIMIT, _COARSE_LIMIT = 24.0, 8.0
_BAND_FLOOR = 0.25  # Bands are judged by the root of their strength above this.
_CELL_VALUES = 12  # The samples of a 2x2 cell.


def _haar_details() -> Tensor:
    """(9, 3, 2, 2): the orthonormal details of a cell, in brightness and two opponent colours."""
    colours = F.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]))
    shapes = torch.tensor([[1.0, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]]) / 2
    return torch.kron(colours, shapes).view(9, 3, 2, 2)


def _halved(x: Tensor) -> Tensor:
    """Means of 2x2 cells, as sums of slices: ONNX Runtime's own pooling of so few channels is slow."""
    rows = x[:, :, ::2] + x[:, :, 1::2]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


def _doubled(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="nearest")


class Octave(nn.Module):
    """Finds the noise of one scale. All its layers work at half the size of its picture."""

    def __init__(self, width: int, depth: int, context: int, coarser: bool, limit: float) -> None:
        super().__init__()
        self.limit = limit
        self.analysis = nn.Conv2d(3, width, 6, 2, bias=False)
        self.context = nn.Conv2d(context, width, 1)
        self.judge = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(depth))
        self.head = nn.Conv2d(width, width, 1)
        self.synthesis = nn.Conv2d(width, _CELL_VALUES, 3, padding=1, bias=False)
        self.enlarge = nn.Conv2d(3, _CELL_VALUES, 3, padding=1, bias=False) if coarser else None
        self._begin_as_haar()

    @torch.no_grad()
    def _begin_as_haar(self) -> None:
        details = _haar_details()
        self.analysis.weight[: len(details)] = F.pad(details, (2, 2, 2, 2))
        self.synthesis.weight.zero_()[:, : len(details), 1, 1] = details.flatten(1).T
        self.head.weight.zero_()
        nn.init.zeros_(self.head.get_parameter("bias"))
        if self.enlarge:
            self.enlarge.weight.zero_()[:, :, 1, 1] = torch.eye(3).repeat_interleave(4, 0)

    def bands(self, picture: Tensor, sharpness: Tensor) -> Tensor:
        """The bands in deviations of the noise, of which `sharpness` is the inverse. A flat picture has none."""
        kernels = self.analysis.weight - self.analysis.weight.mean((2, 3), keepdim=True)
        # Noise is a thousandth of the picture's level, which half precision would round away.
        with torch.autocast(picture.device.type, enabled=False):
            bands = F.conv2d(F.pad(picture, (2, 2, 2, 2), mode="replicate"), kernels, stride=2)
            return (bands * sharpness).clamp(-self.limit, self.limit)

    def forward(self, bands: Tensor, context: Tensor, coarse_noise: Tensor | None) -> tuple[Tensor, Tensor]:
        """The noise at the size of the picture, and the features that judged it. `context` is as wide as those."""
        first, *others = self.judge
        features = (first((bands.abs() + _BAND_FLOOR).sqrt()) + context).relu()
        for layer in others:
            features = features + layer(features).relu()
        noise = self.synthesis(self.head(features) * bands)
        if self.enlarge:
            noise = noise + self.enlarge(coarse_noise)
        return noise, features


class Refiner(nn.Module):
    """Sides are multiples of `multiple`. Untrained, it finds no noise."""

    def __init__(self, widths: tuple[int, ...], depths: tuple[int, ...], facts: int) -> None:
        super().__init__()
        self.multiple = 2 ** len(widths)
        contexts = [*widths[1:], 3 + facts]
        self.octaves = nn.ModuleList(
            Octave(width, depth, context, index + 1 < len(widths), _COARSE_LIMIT if index else _FINEST_LIMIT)
            for index, (width, depth, context) in enumerate(zip(widths, depths, contexts, strict=True))
        )

    def forward(self, picture: Tensor, deviation: Tensor, facts: Tensor) -> Tensor:
        """The noise in a positive `picture`, given a smooth map of its `deviation` and (batch, n) other `facts`."""
        pictures, deviations = [picture], [deviation]
        for _ in self.octaves:
            pictures.append(_halved(pictures[-1]))
            deviations.append(_halved(deviations[-1]))
        clarity = 0.5 * (pictures[-1] / deviations[-1] + 1).log() - 2
        features = torch.cat([clarity, facts[:, :, None, None].expand(-1, -1, *clarity.shape[2:])], 1)
        noise = None
        for level in reversed(range(len(self.octaves))):
            octave = self.octaves[level]
            assert isinstance(octave, Octave)
            context = octave.context(features) if noise is None else _doubled(octave.context(features))
            # Averaging four pixels halves white noise.
            bands = octave.bands(pictures[level], 2**level / deviations[level + 1])
            cells, features = octave(bands, context, None if noise is None else noise / 2)
            noise = F.pixel_shuffle(cells, 2)
        assert noise is not None
        return noise.float() * deviation
