"""Training TransU-Fusion, from a pool of aligned brackets that is renewed as it goes."""

from collections import deque
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from hdrkit.color.transfer import MU
from hdrkit.fusion.model import TOE, FusionModel, classical_merge
from hdrkit.nets.config import PAPER_FUSION, FusionConfig
from hdrkit.runtime.weights import load_model
from hdrkit.training.fusion.data import Example, read_kalantari
from hdrkit.training.fusion.losses import PERCEPTUAL_WEIGHT, Perceptual, compressed, pixel_loss
from hdrkit.training.fusion.render import render_bracket
from hdrkit.training.optimizer import quick_optimizers
from hdrkit.training.scenes import load_scene, split_by_place
from hdrkit.training.task import Plan, Task

_POOL_PIXELS = 50_000_000  # 2.4 GB of examples.


class FusionTask(Task):
    model: FusionModel
    default_steps = 200_000

    def __init__(self, plan: Plan, device: torch.device, hdr: list[Path], sets: list[Path], perceptual: bool) -> None:
        super().__init__(plan, device)
        self.perceptual = Perceptual.pretrained().to(device) if perceptual else None
        config = replace(
            PAPER_FUSION if plan.paper else FusionConfig(),
            drdb="drdb" not in plan.without,
            fdtb="fdtb" not in plan.without,
        )
        self.model = load_model(FusionModel, plan.start_from) if plan.start_from else FusionModel(config)
        self.modules = torch.nn.ModuleDict({"model": self.model}).to(device)
        self.merge = self.shared(self.model)
        self.optimizers = (
            [torch.optim.Adam(self.model.parameters(), 1e-3)] if plan.paper else quick_optimizers(self.model, 1.5e-3)
        )

        self.batch, self.side, self.shape = (8, 512, (544, 640)) if plan.paper else (8, 80, (224, 320))
        self.scenes, held_scenes = ([load_scene(path) for path in paths] for paths in split_by_place(hdr))
        self.real, self.held = ([self._example(path) for path in paths] for paths in split_by_place(sets))
        rng = np.random.default_rng(0)
        self.held += [self._rendered(held_scenes, rng) for _ in range(min(3 * len(held_scenes), 32))]
        self.pool: deque[Example] = deque(maxlen=_POOL_PIXELS // (self.shape[0] * self.shape[1]))

    def _example(self, folder: Path) -> Example:
        return Example.of(read_kalantari(folder), self.model.config.guided)

    def _rendered(self, scenes: list[np.ndarray], rng: np.random.Generator) -> Example:
        return Example.of(render_bracket(scenes, self.shape, rng), self.model.config.guided)

    def _compressed(self, radiance: Tensor, exposures: Tensor) -> Tensor:
        # The paper's white is the shortest exposure's. Across wide steps that would hide the shadows' errors.
        return compressed(radiance, 1 / (MU * exposures[:, :1, None, None]) if self.plan.paper else TOE)

    def step(self, progress: float, rng: np.random.Generator) -> dict[str, float]:
        # Rendering costs as much as a step, so each bracket serves several.
        if self.scenes and (len(self.pool) < 200 or rng.random() < 0.3):
            self.pool.append(self._rendered(self.scenes, rng))
        sources = [source for source in (self.pool, self.real) if source]
        examples = [source[rng.integers(len(source))] for source in (sources * self.batch)[: self.batch]]
        side = min(self.side, *(min(example.truth.shape[1:]) for example in examples))
        planes, truth = (self.tensor(np.stack(x)) for x in zip(*(e.crop(side, rng) for e in examples), strict=True))
        if rng.random() < 0.5:
            planes, truth = planes.mT.contiguous(), truth.mT.contiguous()
        exposures = self.tensor(np.stack([example.exposures for example in examples]))

        result, truth = (
            self._compressed(self.merge(planes, exposures)[0], exposures),
            self._compressed(truth, exposures),
        )
        # As in the paper, the perceptual loss comes in late, and its preset begins with L1.
        early = progress < (0.1 if self.plan.paper else 0.8)
        losses = {"pixel": (result - truth).abs().mean() if early and self.plan.paper else pixel_loss(result, truth)}
        total = losses["pixel"]
        if self.perceptual and not early:
            # VGG costs five times the small network, so that sees one part of one crop.
            part = np.s_[:] if self.plan.paper else np.s_[:1, :, 16:64, 16:64]
            losses["perceptual"] = self.perceptual(result[part], truth[part])
            total = total + PERCEPTUAL_WEIGHT * losses["perceptual"] * result[part].numel() / result.numel()
        self.descend(10 * total, self.model, self.optimizers)
        return {name: loss.item() for name, loss in losses.items()} | {"loss": total.item()}

    def validate(self) -> tuple[dict[str, float], np.ndarray]:
        scores, pictures = [], []
        for example in self.held:
            planes, exposures, truth = (
                self.tensor(x)[None] for x in (example.planes, example.exposures, example.truth)
            )
            results = [classical_merge(planes, exposures)[0], self.model(planes, exposures)[0], truth]
            shown = [compressed(x * exposures[0, 0], 1 / MU).clamp(0, 1)[0] for x in results]
            scores.append([-10 * float(((x - shown[2]).square().mean() + 1e-10).log10()) for x in shown[:2]])
            pictures.append(cv2.resize(torch.cat(shown, 2).permute(1, 2, 0).cpu().numpy(), (960, 224)))
        without, with_network = np.mean(scores, 0).tolist()
        picture = cv2.convertScaleAbs(np.concatenate(pictures[:6]), alpha=255)
        return {"psnr_mu": with_network, "psnr_mu_without_network": without}, picture
