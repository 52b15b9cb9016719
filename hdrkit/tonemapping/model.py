"""IVTMNet around a proxy: from a guide picture to a grid of local tone curves."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hdrkit.nets.config import ToneConfig
from hdrkit.nets.ivtmnet import TFR, IVTMNet
from hdrkit.runtime.weights import Model
from hdrkit.tonemapping.proxy import cell_statistics

_LARGEST_LOGIT = 2.0


def _smoothed_half(x: Tensor) -> Tensor:
    """Half the size, through a binomial filter wide enough that neighbouring curves differ little."""
    taps = x.new_tensor([1, 7, 21, 35, 35, 21, 7, 1]) / 128
    x = F.pad(x, (3, 3 + x.shape[3] % 2, 3, 3 + x.shape[2] % 2), mode="replicate")
    return F.conv2d(x, (taps[:, None] * taps).expand(x.shape[1], 1, -1, -1), stride=2, groups=x.shape[1])


def apply_curves(curves: Tensor, guide: Tensor) -> Tensor:
    """Each pixel through its own interpolated curve. The differentiable twin of `slicing.LocalCurves`."""
    batch, _, height, width = guide.shape
    rows = F.interpolate(curves, (height, curves.shape[3]), mode="bilinear").transpose(1, 2).flatten(0, 1)[:, None]
    knots = curves.shape[1]
    across = ((2 * torch.arange(width).to(guide) + 1) / width - 1).expand(batch * height, 1, width)
    level = (2 * guide.reshape(batch * height, 1, width) - 1) * (1 - 1 / knots)
    at = torch.stack([across, level], 3)
    return F.grid_sample(rows, at, padding_mode="border", align_corners=False).view(guide.shape)


class ToneModel(Model):
    """The generator with its input and output coding. Untrained, it returns the guide unchanged."""

    kind = "tonemap"
    config_type = ToneConfig

    def __init__(self, config: ToneConfig) -> None:
        super().__init__(config)
        self.net = IVTMNet(config, 5, config.knots + 2) if config.knots else IVTMNet(config, 1, 1)
        if config.knots:
            for parameter in self.net.head.parameters():
                nn.init.zeros_(parameter)

    def curves(self, cells: Tensor, span: Tensor, buffer: TFR | None = None) -> tuple[Tensor, Tensor]:
        """Curves as (batch, knot, row, column), and the generator's last features.

        `span` is each picture's `LogCurve.span`, or 0 where the guide is anchored and its mood is to be kept.
        Every curve rises from 0 to 1, so black stays black, lamps stay white and no edge is reversed.
        """
        mean, deviation = cells[:, :1], cells[:, 1:]
        span = span[:, None, None, None].expand_as(mean)
        busyness = deviation.mean((2, 3), keepdim=True).expand_as(mean)
        texture = (deviation + 0.004).log() + 3.5
        planes = [4 * mean - 2, texture, 40 * busyness - 2, (span / 2 - 2) * (span > 0), (span == 0).to(mean)]
        with self.precision():
            output, features = self.net(torch.cat(planes, 1).contiguous(memory_format=torch.channels_last), buffer)
        output = output.float()

        # Two outputs are relative to the cell's own tone: one steepens the curve there, one lifts it.
        knots = self.config.knots
        tones = ((torch.arange(knots).to(mean) + 0.5) / knots)[:, None, None]
        distance = (tones - mean) / (deviation + 0.07)
        logits = output[:, 2:] + 2 * output[:, :1] * (-0.5 * distance**2).exp() + output[:, 1:2] * distance.tanh()
        logits = _LARGEST_LOGIT * (_smoothed_half(logits) / _LARGEST_LOGIT).tanh()
        # Twice the knots, so that a sky shows no kink between them.
        logits = F.interpolate(logits.flatten(2).mT, scale_factor=2, mode="linear").mT.unflatten(2, logits.shape[2:])
        return F.pad(logits.softmax(1).cumsum(1), (0, 0, 0, 0, 1, 0)), features

    def forward(self, guide: Tensor, span: Tensor, buffer: TFR | None = None) -> tuple[Tensor, Tensor]:
        """The display luminance of a guide, and the generator's last features."""
        if not self.config.knots:
            output, features = self.net(guide, buffer)
            return output.sigmoid(), features
        cells = np.stack([cell_statistics(picture) for picture in guide[:, 0].cpu().numpy()])
        curves, features = self.curves(torch.from_numpy(cells).to(guide), span, buffer)
        return apply_curves(curves, guide), features
