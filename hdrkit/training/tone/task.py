"""Training IVTMNet: on stills first, then on stills and clips in turn."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hdrkit.color.primaries import luminance
from hdrkit.metrics.tmqi import naturalness, tmqi
from hdrkit.nets.config import PAPER_TONE, ToneConfig
from hdrkit.nets.ivtmnet import TFR, Discriminator
from hdrkit.runtime.weights import load_model
from hdrkit.tonemapping.curve import LogCurve
from hdrkit.tonemapping.model import ToneModel
from hdrkit.training.optimizer import quick_optimizers
from hdrkit.training.scenes import load_photo, load_scene, random_view, split_by_place
from hdrkit.training.task import Plan, Task
from hdrkit.training.tone import look_losses as look
from hdrkit.training.tone import paper_losses as paper
from hdrkit.training.tone.data import CLIP_FRAMES, Sample, ToneData

_CLIPS_FROM = 0.25
# Equation 16, scaled to the size of the added losses.
WEIGHTS = {"structure": 0.05, "adversarial": 0.001, "domain": 0.0005, "instance": 0.0001}
WEIGHTS |= {"inter": 0.005, "intra": 0.005, "variation": 0.2}
WEIGHTS |= {"quality": 1, "halo": 7, "ends": 0.15, "mood": 6, "flicker": 15, "haze": 1.5}


def paper_weights(progress: float) -> dict[str, float]:
    """The weights of equation 16 in the three stages of section V-A. The adversarial one includes lambda-Adv."""
    early = {"structure": 1, "adversarial": 0.1, "domain": 0.5, "instance": 0.1}
    late = {"intra": 0.5, "variation": 0.2} if progress >= 0.5 else {"intra": 0.001, "variation": 0.001}
    return early | late | {"inter": 0.5 if progress >= 0.35 else 0.001}


class ToneTask(Task):
    model: ToneModel
    default_steps = 5000  # The paper's 20 epochs of 2000 crops, 8 a step.

    def __init__(
        self,
        plan: Plan,
        device: torch.device,
        hdr: list[Path],
        good: list[Path],
        poor: list[Path],
        clips: list[np.ndarray],
    ) -> None:
        super().__init__(plan, device)
        scenes, held = ([luminance(load_scene(path)) for path in paths] for paths in split_by_place(hdr))
        good_luma, poor_luma = ([luminance(load_photo(path)) for path in paths] for paths in (good, poor))
        shapes = ((256, 256), (256, 256)) if plan.paper else ((256, 448), (192, 352))
        self.data = ToneData(scenes, good_luma, poor_luma, clips, *shapes)
        self.held = [random_view(scene, (384, 960), 1, np.random.default_rng(0)) for scene in held[:16]]

        config = replace(PAPER_TONE if plan.paper else ToneConfig(), sfe="sfe" not in plan.without)
        self.model = load_model(ToneModel, plan.start_from) if plan.start_from else ToneModel(config)
        self.discriminator = Discriminator()
        self.modules = torch.nn.ModuleDict({"model": self.model, "discriminator": self.discriminator}).to(device)
        self.generate, self.judge = self.shared(self.model), self.shared(self.discriminator)
        self.optimizers = [torch.optim.Adam(self.discriminator.parameters(), 1.5e-5 if plan.paper else 3e-4)]
        self.optimizers += (
            [torch.optim.Adam(self.model.parameters(), 1e-5)] if plan.paper else quick_optimizers(self.model, 2e-3)
        )

    def rate(self, progress: float) -> float:
        return (1 if progress < 0.5 else 0.5) if self.plan.paper else super().rate(progress)

    def _stacked(self, arrays: list[np.ndarray]) -> Tensor:
        """Clips interleaved frame by frame, as TFR takes them."""
        return self.tensor(np.stack(arrays, 1)).flatten(0, 1)[:, None]

    def step(self, progress: float, rng: np.random.Generator) -> dict[str, float]:
        moving = progress >= _CLIPS_FROM and rng.random() < 0.4
        count = 8 if self.plan.paper else 2 if moving else 6
        samples = [self.data.clip(rng) if moving else self.data.still(rng) for _ in range(count)]
        hdr, guide = self._stacked([s.hdr for s in samples]), self._stacked([s.guide for s in samples])
        span = self.tensor(np.tile([s.span for s in samples], CLIP_FRAMES if moving else 1))
        output, features = self.generate(guide, span, TFR(count) if moving else None)

        losses = self._paper_losses(guide, output, features, rng)
        if not self.plan.paper:
            losses |= self._look_losses(hdr, guide, output, span, samples, moving)
        weights = paper_weights(progress) if self.plan.paper else WEIGHTS
        if "contrastive" in self.plan.without:
            del losses["domain"], losses["instance"]
        total = torch.stack([weights[name] * loss for name, loss in losses.items()]).sum()
        self.descend(total, self.model, self.optimizers[1:])
        return {name: loss.item() for name, loss in losses.items()} | {"loss": total.item()}

    def _paper_losses(
        self, guide: Tensor, output: Tensor, features: Tensor, rng: np.random.Generator
    ) -> dict[str, Tensor]:
        """Updates the discriminator, then returns the generator's terms of equation 16."""
        shrink, stride = (1, 1) if self.plan.paper else (2, 4)
        shown, source = F.avg_pool2d(output, shrink), F.avg_pool2d(guide, shrink)
        count = len(shown)
        good, poor = (
            self.tensor(x)[:, None] for x in self.data.photographs(count, (shown.shape[2], shown.shape[3]), rng)
        )

        logits = self.judge(torch.cat([good, shown.detach()]))[0]
        self.descend(paper.dual_contrastive(*logits.split(count)), self.discriminator, self.optimizers[:1])
        with torch.no_grad():
            logits, others = self.discriminator(torch.cat([good, source, poor]))
        fixed = {name: weight.detach() for name, weight in self.discriminator.named_parameters()}
        verdict, own = torch.func.functional_call(self.discriminator, fixed, shown)
        return {
            "structure": paper.structure(guide, output, stride),
            "adversarial": paper.dual_contrastive(verdict, logits[:count]),
            "domain": paper.domain_contrastive(paper.latent_code(own), *paper.latent_code(others).split(count)),
            "instance": paper.instance_contrastive(paper.latent_code(features), naturalness(255 * output.detach())),
            "inter": paper.inter_naturalness(good, shown, stride),
            "intra": paper.intra_naturalness(shown, stride),
            "variation": paper.total_variation(shown),
        }

    def _look_losses(
        self, hdr: Tensor, guide: Tensor, output: Tensor, span: Tensor, samples: list[Sample], moving: bool
    ) -> dict[str, Tensor]:
        losses = {"quality": look.quality(hdr, guide, output, span, moving), "halo": look.halo(guide, output)}
        if not moving:
            return losses | {"ends": look.tonal_ends(guide, output), "haze": look.haze(guide, output)}
        tracked = [look.flicker(output[i :: len(samples)][1:], s.shifts) for i, s in enumerate(samples) if s.shifts]
        return (
            losses | {"mood": look.mood(guide, output)} | ({"flicker": torch.stack(tracked).mean()} if tracked else {})
        )

    def validate(self) -> tuple[dict[str, float], np.ndarray]:
        scores, pictures = [], []
        for scene in self.held:
            curve = LogCurve.fit(scene)
            hdr, guide = self.tensor(scene)[None, None], self.tensor(curve(scene))[None, None]
            output = self.model(guide, self.tensor(np.array([curve.span])))[0]
            scores.append([float(x) for x in (*tmqi(hdr, 255 * output)[:2], tmqi(hdr, 255 * guide)[0])])
            pictures.append(torch.cat([guide, output], 3)[0, 0].cpu().numpy())
        figures = dict(zip(("tmqi", "fidelity", "tmqi_without_network"), np.mean(scores, 0).tolist(), strict=True))
        return figures, cv2.convertScaleAbs(np.concatenate(pictures[:4]), alpha=255)
