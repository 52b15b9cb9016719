"""IVTMNet with what surrounds it: from a proxy to a grid of gains, and from the grid to the picture."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hdrkit.nets.config import ToneConfig
from hdrkit.nets.ivtmnet import TFR, IVTMNet
from hdrkit.runtime.model import Input, Model
from hdrkit.tonemapping import film, local
from hdrkit.tonemapping.units import (
    BRIGHTEST,
    CELL,
    DARKEST,
    HIGHEST_TONE,
    INSET,
    LEVELS,
    LOWEST_TONE,
    PROXY_UNIT,
    SCENE_CONTRAST,
)

_PLANES = 13
# Two neighbourhoods: their reach as a share of the picture's mean side, and the tones up to which they see no edge.
_NEAR, _WIDE = (0.04, 1.5), (0.08, 2.6)
# A bare wall or sky shows any drift of its gain as a halo. Where cells deviate by less than about these tones, the
# network's gain is evened out over this third neighbourhood.
_BARE, _VAST = 0.08, (0.6, 1.5)
_CEILING = 4.0  # The tone to which the network may lift a region. Above it a window would lose its view.
_MOST_TEXTURE, _KNOT_SCALE = 1.0, 0.6


class Prediction(NamedTuple):
    gains: Tensor
    prior: Tensor  # The gains without the network.
    key: Tensor  # The tones by which a picture of unknown exposure is better shown brighter.
    features: Tensor


class ToneModel(Model):
    """What the two presets share: their storage, and the film."""

    kind = "tonemap"
    config_type = ToneConfig
    net: IVTMNet

    @classmethod
    def build(cls, config: ToneConfig) -> "ToneModel":
        return GainModel(config) if config.knots else PaperModel(config)

    def _buffer(self, carry: Tensor, held: tuple[Tensor, ...]) -> TFR:
        return TFR(held=dict(enumerate(held)), carry=carry)


class PaperModel(ToneModel):
    """The paper's generator, which draws the display luminance of each pixel from a log curve of the input's."""

    def __init__(self, config: ToneConfig) -> None:
        super().__init__(config)
        self.net = IVTMNet(config, 1, 1)

    def forward(self, curved: Tensor, buffer: TFR | None = None) -> tuple[Tensor, Tensor]:
        """The luminance in 0..1, and the generator's last features."""
        with self.precision():
            output, features = self.net(curved, buffer)
        return output.float().sigmoid(), features.float()

    def draw(self, curved: Tensor, carry: Tensor, *held: Tensor) -> tuple[Tensor, ...]:
        """The stage for one (height, width) tile. TFR's features come in and go out as in `GainModel.gains`."""
        buffer = self._buffer(carry, held)
        return self(curved[None, None], buffer)[0][0, 0], *buffer.features()


class GainModel(ToneModel):
    """The shipped kind, which corrects the local gain. Untrained, it gives the prior's."""

    inset: Tensor
    knots_to_levels: Tensor

    def __init__(self, config: ToneConfig) -> None:
        super().__init__(config)
        # Its outputs: fine texture, lift, a gain at each knot, coarse texture, and the key.
        self.net = IVTMNet(config, _PLANES, config.knots + 4)
        for parameter in self.net.head.parameters():
            nn.init.zeros_(parameter)
        self.register_buffer("inset", torch.from_numpy(INSET), persistent=False)
        between = F.interpolate(torch.eye(config.knots)[None], LEVELS, mode="linear", align_corners=True)
        self.register_buffer("knots_to_levels", between[0].T.contiguous(), persistent=False)

    def mixed(self, light: Tensor, matrix: Tensor | None = None) -> Tensor:
        """(batch, 3, height, width) light in the film's primaries, after `matrix`."""
        matrix = self.inset if matrix is None else self.inset @ matrix
        return (matrix @ light.flatten(2)).reshape(light.shape).clamp(DARKEST, BRIGHTEST)

    def _planes(self, inset: Tensor, cells: local.Cells, shares: Tensor, prior: Tensor, facts: Tensor) -> Tensor:
        """What the network sees of each cell and of the whole picture, each scaled to a spread of about 1."""
        mean, deviation = cells.mean, cells.deviation
        red, green, blue = (F.avg_pool2d(inset, CELL) + 1e-4).log().split(1, 1)
        own_prior = F.interpolate((prior * shares).sum(2)[:, None], scale_factor=2.0, mode="bilinear")
        known, rendered = facts[:, :, None, None].split(1, 1)
        planes = [
            2 * (mean / 4).tanh(),
            (deviation + 0.05).log() + 1.2,
            4 * deviation.mean((2, 3), keepdim=True) - 1.5,
            local.highlight_tone(shares) / 3 - 1,
            known,
            mean / 4,
            ((cells.highest - mean) / 2).tanh(),
            ((mean - cells.lowest) / 2).tanh(),
            2 * (red - green).tanh(),
            2 * (blue - green).tanh(),
            own_prior,
            rendered,
            local.tone_at(shares, 0.5) / 2,
        ]
        return torch.cat([plane.expand_as(mean) for plane in planes], 1)

    def _corrected(self, prior: Tensor, cells: local.Cells, shares: Tensor, output: Tensor) -> Tensor:
        output = F.avg_pool2d(output, 2).transpose(1, 2)
        fine, lift, knots, coarse = output.split([1, 1, self.config.knots, 1], 2)
        around = local.Neighbourhood(shares, *_NEAR)
        wanted = lift + _KNOT_SCALE * (self.knots_to_levels @ knots)
        near, even = around.spread(wanted), local.Neighbourhood(shares, *_VAST).spread(wanted)
        bare = F.avg_pool2d(1 / (1 + (cells.deviation / _BARE).square().square()), 2).transpose(1, 2)
        change = near + (2 * around.spread(bare)).clamp_max(1) * (even - near)
        change = change + around.spread(_MOST_TEXTURE * coarse.tanh()) * local.Neighbourhood(shares, *_WIDE).texture()
        change = change.minimum(F.softplus(_CEILING - local.level_tones(prior) - prior))
        return local.rising(prior + change + around.spread(_MOST_TEXTURE * fine.tanh()) * around.texture())

    def forward(self, proxy: Tensor, contrast: Tensor, facts: Tensor, buffer: TFR | None = None) -> Prediction:
        """From (batch, 3, height, width) exposed light. `facts` are whether its exposure is known, and is rendered."""
        inset = self.mixed(proxy)
        guide = film.tones(film.guide_light(inset), contrast[:, None, None, None]).clamp(LOWEST_TONE, HIGHEST_TONE)
        cells = local.Cells.of(guide)
        shares = local.histograms(cells)
        prior = local.prior_gains(shares)
        planes = self._planes(inset, cells, shares, prior, facts).contiguous(memory_format=torch.channels_last)
        with self.precision():
            output, features = self.net(planes, buffer)
        output = output.float()
        gains = self._corrected(prior, cells, shares, output[:, :-1])
        return Prediction(gains, prior, output[:, -1].mean((1, 2)), features)

    def gains(self, proxy: Tensor, settings: Tensor, *held: Tensor) -> tuple[Tensor, ...]:
        """The stage from a (height, width, 3) proxy to its grid, its key and TFR's features.

        `settings` are the contrast, the two facts, and 1 if `held` are the features of the frame before.
        """
        buffer = self._buffer(settings[3], held)
        found = self(proxy.permute(2, 0, 1)[None], settings[:1], settings[None, 1:3], buffer)
        return found.gains[0], found.key, *buffer.features()

    def _developed(self, inset: Tensor, gain: Tensor | float, settings: Tensor) -> Tensor:
        shown = film.filmed(inset, settings[1:2], gain)
        return film.srgb(film.coloured(shown, inset, settings[2], settings[3]))[0].permute(1, 2, 0)

    def develop(self, light: Tensor, settings: Tensor) -> Tensor:
        """The stage from (height, width, 3) light that has had its gain to sRGB. `settings` are as for `render`."""
        return self._developed(self.mixed(light.permute(2, 0, 1)[None]), 0, settings)

    def render(self, pixels: Tensor, rows: Tensor, across: Tensor, matrix: Tensor, settings: Tensor) -> Tensor:
        """The stage from a (height, width, 3) strip to sRGB, given the grid at each of its rows.

        `matrix` exposes the pixels. `settings` are the grid's contrast, the film's, the saturation and the vividness.
        """
        inset = self.mixed(pixels.permute(2, 0, 1)[None], matrix)
        gain = film.sliced(rows, across, film.tones(film.guide_light(inset), settings[0])[0, 0])
        return self._developed(inset, gain * (settings[1] / settings[0]), settings)

    def stages(self) -> dict[str, list[Input]]:
        generator = torch.Generator().manual_seed(0)

        def noise(*shape: int) -> Tensor:
            return torch.randn(shape, generator=generator)

        height, width = 4 * PROXY_UNIT, 6 * PROXY_UNIT
        patches = F.interpolate(2 * noise(1, 3, 5, 7) - 2, (height, width), mode="bilinear")[0].permute(1, 2, 0)
        proxy = Input((patches + 0.2 * noise(height, width, 3)).exp().contiguous(), (0, 1))
        held = [Input(noise(*shape).abs(), (2, 3)) for shape in self.config.held_shapes(height // CELL, width // CELL)]
        strip, look = Input(noise(10, 50, 3).exp(), (0, 1)), Input(torch.tensor([SCENE_CONTRAST, 1.4, 1.1, 0.2]))
        grid = [Input(noise(10, LEVELS, 12), (0, 2)), Input(torch.linspace(0, 10.9, 50), (0,)), Input(torch.eye(3) / 4)]
        return {
            "gains": [proxy, Input(torch.tensor([SCENE_CONTRAST, 1, 0, 1])), *held],
            "develop": [strip, look],
            "render": [strip, *grid, look],
        }
