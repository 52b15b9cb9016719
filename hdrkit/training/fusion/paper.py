"""Training the paper's preset as its paper does: on frames that are not aligned, with Adam."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from hdrkit.color.transfer import MU
from hdrkit.fusion.model import PaperFusion
from hdrkit.nets.fusion_config import PAPER_FUSION
from hdrkit.training.fusion.losses import PERCEPTUAL_WEIGHT, compressed, pixel_loss
from hdrkit.training.fusion.render import REFERENCE, SHORT, Bracket, render_bracket
from hdrkit.training.fusion.task import FusionTask, contact_sheet, psnr
from hdrkit.training.fusion.views import Material

_LEARNING_RATE = 1e-3
_SIDE, _SPARE = 512, 64  # A crop, and how much larger a rendered bracket is.
_L1_UNTIL = 0.1  # The share of the run after which the paper moves to L2 and adds the perceptual loss.


class Sample(NamedTuple):
    """The arguments of `PaperFusion.draw`, and its right result."""

    light: np.ndarray
    exposures: np.ndarray
    truth: np.ndarray


class _Drawing(nn.Module):
    def __init__(self, model: PaperFusion) -> None:
        super().__init__()
        self.model = model

    def forward(self, light: Tensor, exposures: Tensor) -> Tensor:
        return self.model.draw(light, exposures)


def _shown(radiance: Tensor, exposures: Tensor) -> Tensor:
    """The paper's white is the shortest exposure's."""
    return compressed(radiance, 1 / (MU * exposures[:, :1, None, None]))


class PaperTask(FusionTask[Sample]):
    model: PaperFusion
    preset = PAPER_FUSION
    default_steps = 200_000
    pool_size = 200  # 1.6 GB.
    renewal = 1.0
    side = _SIDE

    def new_optimizers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(self.model.parameters(), _LEARNING_RATE)]

    def new_pipeline(self) -> nn.Module:
        return _Drawing(self.model)

    def rendered(self, material: Material, rng: np.random.Generator) -> Bracket:
        return render_bracket(material, (self.side + _SPARE,) * 2, 1, rng)

    def example(self, bracket: Bracket) -> Sample:
        frames = [frame or bracket.frames[REFERENCE] for frame in bracket.frames]
        light = np.stack([frame.planes(frame.codes) for frame in frames if frame])
        exposures = np.array([frame.exposure for frame in frames if frame])
        truth = cv2.transform(bracket.truth, np.linalg.inv(bracket.to_bt709)).clip(0, 1 / exposures[SHORT])
        return Sample(light.astype(np.float16), exposures, truth.transpose(2, 0, 1).astype(np.float16))

    def crops(self, examples: list[Sample], rng: np.random.Generator) -> list[Sample]:
        side = min(self.side, *(min(example.truth.shape[1:]) for example in examples))

        def crop(example: Sample) -> Sample:
            top, left = (rng.integers(length - side + 1) for length in example.truth.shape[1:])
            down, across = rng.choice([-1, 1], 2)
            light, truth = (
                x[..., top : top + side, left : left + side][..., ::down, ::across]
                for x in (example.light, example.truth)
            )
            return Sample(light, example.exposures, truth)

        return [crop(example) for example in examples]

    def loss(self, batch: list[Tensor], progress: float) -> Tensor:
        light, exposures, truth = batch
        result, truth = _shown(self.pipeline(light, exposures), exposures), _shown(truth, exposures)
        if progress < _L1_UNTIL:
            return (result - truth).abs().mean()
        perceptual = PERCEPTUAL_WEIGHT * self.perceptual(result, truth) if self.perceptual else 0
        return pixel_loss(result, truth) + perceptual

    def validate(self) -> tuple[dict[str, float], np.ndarray]:
        rng, rows = np.random.default_rng(0), []
        for example in self.held:
            light, exposures, truth = self.stacked(self.crops([example], rng))
            pictures = light[:, REFERENCE], self.model.draw(light, exposures), truth
            rows.append([_shown(picture, exposures)[0] for picture in pictures])
        return {"psnr_mu": float(np.mean([psnr(result, truth) for _, result, truth in rows]))}, contact_sheet(rows)
