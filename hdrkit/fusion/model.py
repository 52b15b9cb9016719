"""TransU-Fusion around a classical merge, of which it corrects the weights and the result."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hdrkit.fusion.response import LEAST_BLOWN
from hdrkit.nets.config import FusionConfig
from hdrkit.nets.transu import TransUFusion
from hdrkit.runtime.weights import Model

TOE = 1.2e-3  # Where the mu-law turns linear, in units of the reference's white, for a step of 2 to 3 stops.


def _blurred(x: Tensor) -> Tensor:
    """A 3 px binomial blur of the last two axes of four."""
    x = F.pad(x, (1, 1, 1, 1), mode="replicate")
    x = torch.add(x[..., :-2] + x[..., 2:], x[..., 1:-1], alpha=2)
    return torch.add(x[..., :-2, :] + x[..., 2:, :], x[..., 1:-1, :], alpha=2).div_(16)


def filled(values: Tensor, weight: Tensor) -> Tensor:
    """Values spread from where they have weight to where they have none, through a pyramid. Zero if none has any."""
    levels = [F.avg_pool2d(torch.cat([values * weight, weight], 1), 2, ceil_mode=True)]
    while max(levels[-1].shape[2:]) > 2:
        levels.append(F.avg_pool2d(levels[-1], 2, ceil_mode=True))
    result = torch.zeros_like(levels[-1][:, :-1])
    for level in reversed(levels):
        result = F.interpolate(result, level.shape[2:], mode="bilinear")
        result = (level[:, :-1] + 0.03 * result) / (level[:, -1:] + 0.03)
    return F.interpolate(result, values.shape[2:], mode="bilinear")


def classical(codes: Tensor, radiance: Tensor, seen: Tensor, exposures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The merge without a network: each frame's candidate radiance, its log weight and its mismatch.

    A frame counts by its exposure, while it is unclipped and agrees with the reference. Where the reference is
    blown and the short frame shows something that has moved there, the highlight is filled in from around it.
    """
    exposures = exposures[:, :, None, None, None]
    common_white, darker = 0.95 / exposures.clamp_min(1), exposures.clamp_max(1)
    mismatch = radiance.minimum(common_white).mul_(darker).sqrt_()
    mismatch -= radiance[:, 1:2].minimum(common_white).mul_(darker).sqrt_()
    # Cameras bleach strong highlights, so the brighter one is, the less a blown reference says of its channels.
    blown = ((codes[:, 1] - 0.96) / 0.03).clamp(0, 1)
    any_blown, peak = blown.amax(1, keepdim=True), radiance[:, 0].amax(1, keepdim=True)
    least = LEAST_BLOWN * radiance[:, 1] / peak.clamp_min(1)
    lacking = (least.sqrt() - radiance[:, 0].sqrt()).relu() * (3 * darker[:, 0]).sqrt()
    error = mismatch.square()
    error[:, 0] = error[:, 0].lerp(lacking.square() + mismatch[:, 0].relu().square(), any_blown)
    doubt = _blurred(_blurred(error.mean(2)))[:, :, None] / (0.03**2 * darker.sqrt())
    unclipped = ((0.99 - codes.amax(2, keepdim=True)) / 0.1).clamp(0, 1).square()
    unclipped[:, 0] = unclipped[:, 0].clamp_min(0.05)
    unclipped[:, 2] *= unclipped[:, 1]
    weights = exposures**0.7 * unclipped * seen / (1 + doubt * doubt) ** 2
    weights += weights.new_tensor([3e-5, 1e-3, 1e-5])[:, None, None, None]

    known = any_blown * seen[:, 0] * (1 - 3 * _blurred(doubt[:, 0])).relu()
    around = filled(radiance[:, 0].clamp_min(0.05).log(), known)
    # Channels that have not clipped set the level, and the surroundings only the colour.
    level = ((1 - blown) * (radiance[:, 1].clamp_min(0.05).log() - around)).sum(1, keepdim=True)
    highlight = (around + level.clamp_max(0) / ((1 - blown).sum(1, keepdim=True) + 0.2)).exp()
    candidates = radiance.clone()
    candidates[:, 1] += blown * (highlight - radiance[:, 1]).relu()
    candidates[:, 0] += any_blown * (least - radiance[:, 0]).relu()
    return candidates, weights.log() - 30 * (1 - seen), mismatch * seen


def classical_merge(planes: Tensor, exposures: Tensor) -> tuple[Tensor, Tensor]:
    """What `FusionModel` returns, without the network."""
    codes, radiance, seen = planes.split([3, 3, 1], 2)
    candidates, logits, _ = classical(codes, radiance, seen, exposures)
    shares = logits.softmax(1)
    return (shares * candidates).sum(1), shares[:, :, 0]


class FusionModel(Model):
    """The network with its input and output coding. Untrained, it returns the classical merge."""

    kind = "fuse"
    config_type = FusionConfig

    def __init__(self, config: FusionConfig) -> None:
        super().__init__(config)
        self.net = TransUFusion(config, 10, 10) if config.guided else TransUFusion(config, 6, 3)
        if config.guided:
            for parameter in self.net.head.parameters():
                nn.init.zeros_(parameter)

    def _predict(self, inputs: Tensor) -> Tensor:
        height, width = inputs.shape[3:]
        padding = (0, -width % self.net.multiple, 0, -height % self.net.multiple)
        frames = [F.pad(frame, padding, mode="replicate") if any(padding) else frame for frame in inputs.unbind(1)]
        with self.precision():
            output = self.net([frame.contiguous(memory_format=torch.channels_last) for frame in frames])
        return output[..., :height, :width].float().contiguous()

    def forward(self, planes: Tensor, exposures: Tensor) -> tuple[Tensor, Tensor]:
        """Radiance (batch, 3, height, width) and the frames' shares of it, from batches of `triple.pack`."""
        codes, radiance, seen = planes.split([3, 3, 1], 2)
        candidates, logits, mismatch = classical(codes, radiance, seen, exposures)
        shares = logits.softmax(1)
        if not self.config.guided:
            shortest = exposures[:, :1, None, None]
            inputs = torch.cat([codes, radiance * shortest[..., None]], 2)
            return self._predict(inputs).sigmoid() / shortest, shares[:, :, 0]

        start = ((shares * candidates).sum(1) + TOE).log()
        cues = (12 * mismatch).tanh()
        cues[:, 1] = (4 * (start - _blurred(start))).tanh()
        inputs = torch.cat([3 * codes - 1.5, 0.5 * (candidates + TOE).log() + 1, cues, 2 * shares + seen - 1.5], 2)
        trust, offset, by_edge, by_tint = self._predict(inputs).split([3, 3, 3, 1], 1)

        shares = (logits + 3 * trust[:, :, None]).softmax(1)
        merged = ((shares * candidates).sum(1) + TOE).log()
        # Scaling the merge's own fine detail is an easy way to denoise it and to restore subsampled colour.
        detail = merged - _blurred(merged)
        edge = detail.mean(1, keepdim=True)
        residual = 0.2 * offset + by_edge * edge + by_tint * (detail - edge)
        # What every frame shows as plain white or plain black is left as it is.
        informed = ((1 - codes[:, 0].amin(1, keepdim=True)) * 50).clamp(0, 1)
        informed = informed * (_blurred(codes.amax((1, 2))[:, None]) * 1000).clamp(0, 1)
        return (merged + informed * residual.clamp(-5, 5)).exp() - TOE, shares[:, :, 0]
