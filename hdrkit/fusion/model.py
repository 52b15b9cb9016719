"""The networks of `fuse`, with the arithmetic around them. Untrained, they give the classical merge."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hdrkit.fusion import blend
from hdrkit.fusion.prior import Prior, blurred, preferred, prior
from hdrkit.fusion.response import GAMMA
from hdrkit.nets.fusion_config import FusionConfig
from hdrkit.nets.refiner import Refiner
from hdrkit.nets.transu import TransUFusion
from hdrkit.runtime.model import Input, Model

TOE = 1.2e-3  # Where the mu-law turns linear, in units of the reference's white, for a step of 2 to 3 stops.

_INPUTS = 16
_OUTPUTS = {"trust": 3, "offset": 3, "by_edge": 3, "by_tint": 1, "tolerance": 2, "to_middle": 3}
# What one unit of an output changes the logarithm of its quantity by.
_TRUST_GAIN, _OFFSET_GAIN, _TOLERANCE_GAIN = 3.0, 0.2, 2.0
_LOG_ODDS, _LOG_CHANGE = (-30.0, 9.0), (-5.0, 5.0)
_STILL_TOLERANCE = 10.0  # How much more one pixel may differ, where all around it is still.
_OFFSET_REACH = 4  # Pixels of the proxy.
_LARGEST_FACTOR = 7.0  # That training has shown.
_FACTS = 3  # For the refiner: see `GuidedFusion.refine`.
_DIM = 0.1  # Cameras drain a frame of colour below this light.
_CORRECTIONS = (0.5, 2.0)  # Contrasts beyond any in training can make the network ask for more.
_MOST_NOISE = 0.2  # As a share of the root of the light.
_BLACK = 0.1  # Light below this share of its own noise is plain black, with no noise to take away.


class Weighing(NamedTuple):
    """What the network decides on the proxy. Two channels are the short and the long frame's."""

    odds: Tensor
    tolerance: Tensor
    highlight: Tensor
    correction: Tensor  # A gain on the merge, above a toe.


class FusionModel(Model):
    """Either preset. `build` gives the right one."""

    kind = "fuse"
    config_type = FusionConfig
    net: TransUFusion

    @classmethod
    def build(cls, config: FusionConfig) -> Any:
        return (GuidedFusion if config.guided else PaperFusion)(config)

    @classmethod
    def upgraded(cls, config: dict[str, Any]) -> dict[str, Any]:
        return config if config["guided"] else config | {"refiner_widths": (), "refiner_depths": ()}

    def predict(self, inputs: Sequence[Tensor]) -> Tensor:
        """TransU-Fusion's output for three frames of (batch, channels, height, width), of any size."""
        height, width = inputs[0].shape[2:]
        multiple = self.net.multiple
        rows, columns = ((side + multiple - 1) // multiple * multiple for side in (height, width))
        frames = (F.pad(frame, (0, columns - width, 0, rows - height), mode="replicate") for frame in inputs)
        with self.precision():
            output = self.net([frame.contiguous(memory_format=torch.channels_last) for frame in frames])
        return output.narrow(2, 0, height).narrow(3, 0, width).float().contiguous()


def coded(light: Tensor) -> Tensor:
    return (light.clamp(1e-8, 1.0).log() / GAMMA).exp()


def corrected(merge: Tensor, correction: Tensor) -> Tensor:
    return (merge + TOE) * correction - TOE


def places(exposures: Tensor, widenings: Tensor) -> tuple[Tensor, Tensor]:
    """The `place` of `blend.add` for a triple's short and its long frame."""
    short, one, long = exposures.unbind(1)
    return torch.stack([one, one, short / widenings[:, 0]], 1), torch.stack([0 * one, one, long], 1)


def merged_triple(
    radiance: Tensor, peak: Tensor, steps: tuple[Tensor, Tensor], weighing: Weighing
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """The merge of three levelled frames, how usable it is, and the short and then the long frame's share."""
    merge, usable = blend.begin(radiance[:, 1], peak[:, 1], weighing.highlight)
    shares = []
    for side, place in enumerate(steps):
        odds, tolerance = weighing.odds[:, side, None], weighing.tolerance[:, side, None]
        frame = radiance[:, 2 * side], peak[:, 2 * side]
        merge, usable, share = blend.add(merge, usable, *frame, merge.new_ones(()), odds, tolerance, place)
        shares.append(share)
    return merge, usable, shares


def _with_middle(sides: Tensor, middle: Tensor) -> Tensor:
    return torch.stack([sides[:, 0], middle, sides[:, 1]], 1)


def _log(radiance: Tensor) -> Tensor:
    return (radiance.clamp_min(-TOE / 2) + TOE).log()


def _box_mean(x: Tensor, reach: int) -> Tensor:
    """By convolutions, which ONNX Runtime runs several times as fast as its pooling."""
    channels, side = x.shape[1], 2 * reach + 1
    taps = x.new_full((channels, 1, side, 1), 1 / side)
    return F.conv2d(F.conv2d(F.pad(x, (reach,) * 4, mode="replicate"), taps, groups=channels), taps.mT, groups=channels)


class GuidedFusion(FusionModel):
    """TransU-Fusion corrects the classical merge's weights on a proxy, and a refiner denoises at full size."""

    def __init__(self, config: FusionConfig) -> None:
        super().__init__(config)
        self.net = TransUFusion(config, _INPUTS, sum(_OUTPUTS.values()))
        for parameter in self.net.head.parameters():
            nn.init.zeros_(parameter)
        self.refiner = Refiner(config.refiner_widths, config.refiner_depths, _FACTS)

    def stages(self) -> dict[str, list[Input]]:
        def picture(*channels: int) -> Input:
            return Input(torch.rand(1, *channels, 88, 104), (len(channels) + 1, len(channels) + 2))

        colour, plane = (lambda: picture(3)), (lambda: picture(1))
        numbers = [Input(torch.tensor([row])) for row in ([0.25, 1, 4], [1.0, 2], [1.0])]
        return {
            "weigh": [picture(3, 6), picture(6), picture(2, 4), *numbers],
            "begin": [colour(), plane(), colour()],
            "add": [colour(), plane(), colour(), plane(), colour(), plane(), plane(), Input(torch.ones(1, 3))],
            "prepare": [colour(), colour(), plane(), Input(torch.ones(1, _FACTS))],
            "refine": [colour(), colour(), plane(), plane(), Input(torch.ones(1, _FACTS))],
        }

    begin, add = staticmethod(blend.begin), staticmethod(blend.add)

    @staticmethod
    def _inputs(planes: Tensor, exposures: Tensor, factor: Tensor, still: Tensor, start: Prior) -> list[Tensor]:
        """Each frame's channels for the network, all scaled to about -2..2."""
        radiance, peak, variance, seen = planes.split([3, 1, 1, 1], 2)
        highlight = start.log_highlight.exp()
        classical = Weighing(start.log_odds.exp(), start.tolerance, highlight, highlight)
        merge, _, (short, long) = merged_triple(radiance, peak, places(exposures, exposures.new_ones(1, 2)), classical)
        shares = torch.stack([short * (1 - long), (1 - short) * (1 - long), long], 1)
        candidates = _with_middle(radiance[:, ::2], blend.begin(radiance[:, 1], peak[:, 1], highlight)[0])
        detail = _log(merge) - blurred(_log(merge))
        log_factor = factor.clamp_max(_LARGEST_FACTOR).log()[:, :, None, None].expand_as(short)
        level = radiance.mean(2, keepdim=True).relu() + TOE
        light = radiance * exposures[:, :, None, None, None]
        # Fine texture, such as a fence, which a soft frame lacks and the proxy cannot show.
        roughness = 1 - (light.amax(2, keepdim=True).relu() + TOE) / (peak.relu() + TOE)
        channels = [
            3 * coded(light) - 1.5,
            0.5 * _log(candidates) + 1,
            _with_middle(0.36 * start.mismatch, 4 * detail).tanh(),
            2 * shares + seen - 1.5,
            0.3 * (variance / (level * level)).log() + 1.5,
            2 * blend.unclipped(peak) - 1,
            _with_middle(0.5 * (start.doubt[:, :, None] + 0.05).log(), log_factor - 1),
            0.5 * exposures.log()[:, :, None, None, None].expand_as(peak),
            2 * roughness.clamp(0, 1),
            _with_middle(still[:, :, None], 0 * short),
        ]
        return [torch.cat(frame, 1) for frame in zip(*(channel.unbind(1) for channel in channels), strict=True)]

    @staticmethod
    def _correction(
        merge: Tensor, usable: Tensor, radiance: Tensor, bent: Tensor, outputs: dict[str, Tensor]
    ) -> Tensor:
        # Scaling the merge's own fine detail is an easy way to denoise it and to restore subsampled colour.
        logs = _log(merge)
        detail = logs - blurred(logs)
        edge = detail.mean(1, keepdim=True)
        # An offset may mend detail, but never shifts the level or the tint of an area.
        offset = outputs["offset"] - _box_mean(outputs["offset"], _OFFSET_REACH)
        change = _OFFSET_GAIN * offset + outputs["by_edge"] * edge + outputs["by_tint"] * (detail - edge)
        # Under coloured light one channel clips, and the middle still holds the others best, unless it is bent.
        middle = radiance[:, 1]
        to_middle = outputs["to_middle"] * (1 - bent) * blend.unclipped(middle) * (_log(middle) - logs).tanh()
        # What no frame shows, and what all show as black, is left as it is.
        not_black = (blurred(radiance.amax(1).amax(1, keepdim=True)) * (10 / TOE)).clamp(0, 1)
        change = not_black * ((10 * usable).clamp_max(1) * change + to_middle).clamp(*_LOG_CHANGE)
        # A dark reference has lost its colour, so there no whole area may be tinted towards it.
        dim = (2 - middle.amax(1, keepdim=True) / _DIM).clamp(0, 1)
        return (change - dim * _box_mean(change, _OFFSET_REACH)).exp()

    def weigh(
        self,
        planes: Tensor,
        highlights: Tensor,
        preferences: Tensor,
        exposures: Tensor,
        widenings: Tensor,
        factor: Tensor,
    ) -> tuple[Tensor, ...]:
        """The fields of a `Weighing`, from a batch of `Triple`."""
        radiance, peak, _, seen = planes.split([3, 1, 1, 1], 2)
        start, (_, _, still, bent) = prior(planes, highlights, exposures, factor), preferences.unbind(2)
        predicted = self.predict(self._inputs(planes, exposures, factor, still, start))
        outputs = dict(zip(_OUTPUTS, predicted.split(list(_OUTPUTS.values()), 1), strict=True))
        trust = _TRUST_GAIN * (outputs["trust"][:, ::2] - outputs["trust"][:, 1:2])
        odds = (start.log_odds + trust).clamp(*_LOG_ODDS).exp() * seen[:, ::2, 0]
        leniency = (_TOLERANCE_GAIN * outputs["tolerance"]).clamp(*_LOG_CHANGE).exp()
        tolerance = start.tolerance * (leniency + _STILL_TOLERANCE * still * still)
        odds = preferred(odds, peak[:, 1], preferences, exposures, widenings)
        # The fill is not learned: a network draws what hides a highlight into it, and a seam around it.
        highlight = start.log_highlight.exp().minimum(1 / exposures[:, :1, None, None])
        weighing = Weighing(odds, tolerance, highlight, highlight)
        merge, usable, _ = merged_triple(radiance, peak, places(exposures, widenings), weighing)
        return odds, tolerance, highlight, self._correction(merge, usable, radiance, bent[:, :1], outputs)

    @staticmethod
    def prepare(merge: Tensor, correction: Tensor, variance: Tensor, facts: Tensor) -> tuple[Tensor, Tensor]:
        """The `correction` and `deviation` of `refine`, on the proxy, given the `variance` of the full-size merge."""
        with torch.no_grad():
            level = blend.grey(merge).relu() + facts[:, :1, None, None]
            deviation = blurred((variance / (4 * level)).sqrt())
            # Beside a highlight from a far darker frame, its noise must not be taken for that of the shadows.
            deviation = deviation.minimum(_MOST_NOISE * (-F.max_pool2d(-level, 3, 1, 1)).sqrt())
            lit = (merge.abs().amax(1, keepdim=True) / (_BLACK * variance.sqrt())).clamp(1e-4, 1.0)
        return 1 + lit * (correction.clamp(*_CORRECTIONS) - 1), deviation * lit

    def refine(self, merge: Tensor, correction: Tensor, deviation: Tensor, grain: Tensor, facts: Tensor) -> Tensor:
        """The merge, corrected and denoised. Its sides are multiples of the refiner's.

        The refiner reads the square root of the light above a pedestal, in which shot noise is even. `deviation`
        is the noise of that root, and `grain` the share of its colourless part to leave in.
        `facts` is (batch, 3): the pedestal, 1 for demosaiced RAW, and the proxy's factor.
        """
        pedestal, mosaic, factor = facts.split(1, 1)
        described = torch.cat(
            [0.5 * pedestal.log() + 3, 2 * mosaic - 1, factor.clamp_max(_LARGEST_FACTOR).log() - 1], 1
        )
        pedestal = pedestal[:, :, None, None]
        root = ((merge + TOE) * correction + (pedestal - TOE)).clamp_min(1e-12).sqrt()
        with self.precision():
            noise = self.refiner(root, deviation, described)
        root = root - noise + grain * blend.grey(noise)
        # Training keeps what falls below black, so that it has a gradient.
        return root * root - pedestal if self.training else (root * root - pedestal).relu()


class PaperFusion(FusionModel):
    """TransU-Fusion as in its paper: it draws the radiance itself, at full size, from frames that are not aligned."""

    def __init__(self, config: FusionConfig) -> None:
        super().__init__(config)
        self.net = TransUFusion(config, 6, 3)

    def stages(self) -> dict[str, list[Input]]:
        return {"draw": [Input(torch.rand(1, 3, 3, 88, 104), (3, 4)), Input(torch.tensor([[0.25, 1, 4]]))]}

    def draw(self, light: Tensor, exposures: Tensor) -> Tensor:
        """Radiance, with the middle's white at 1, from (batch, 3 frames, 3, height, width) of the frames' own light."""
        exposures = exposures[:, :, None, None, None]
        inputs = torch.cat([coded(light), light * exposures[:, :1] / exposures], 2)
        return self.predict(inputs.unbind(1)).sigmoid() / exposures[:, 0]
