"""What the training of both fusion presets shares: the material, a pool of examples, and the steps."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from hdrkit.fusion.model import FusionModel
from hdrkit.nets.fusion_config import FusionConfig
from hdrkit.runtime.threads import parallel_map
from hdrkit.training.fusion.kalantari import read_kalantari
from hdrkit.training.fusion.losses import Perceptual
from hdrkit.training.fusion.render import Bracket
from hdrkit.training.fusion.views import Material, load_photograph
from hdrkit.training.scenes import load_scene, split_by_place
from hdrkit.training.task import Plan, Task

E = TypeVar("E")
_MOST_HELD, _HELD_A_SCENE = 48, 4  # Rendered brackets to validate on.
_LOSS_SCALE = 10  # Brings ordinary gradients near the norm that they are clipped to.
_SAMPLES_SHOWN, _SAMPLE_HEIGHT = 6, 160


@dataclass(frozen=True)
class Sources:
    """HDR scenes and ordinary photographs to render brackets from, and folders in Kalantari's layout."""

    scenes: list[Path]
    photos: list[Path]
    sets: list[Path]


def psnr(result: Tensor, truth: Tensor) -> float:
    return -10 * float(((result.clamp(0, 1) - truth.clamp(0, 1)).square().mean() + 1e-10).log10())


def contact_sheet(rows: Sequence[Sequence[Tensor]]) -> np.ndarray:
    """An 8-bit picture of the first few rows of (3, height, width) pictures in 0..1."""
    strips = (torch.cat(list(row), 2).clamp(0, 1).permute(1, 2, 0).cpu().numpy() for row in rows[:_SAMPLES_SHOWN])
    size = _SAMPLE_HEIGHT * len(rows[0]), _SAMPLE_HEIGHT
    return cv2.convertScaleAbs(np.concatenate([cv2.resize(strip, size) for strip in strips]), alpha=255)


class FusionTask(Task, Generic[E]):
    """Rendering a bracket costs as much as a step, so each stays in a pool and gives many crops."""

    preset: ClassVar[FusionConfig]
    batch: ClassVar[int] = 8
    pool_size: ClassVar[int]
    renewal: ClassVar[float]  # New brackets for each step.

    def __init__(self, plan: Plan, device: torch.device, sources: Sources, perceptual: bool) -> None:
        super().__init__(plan, device)
        self.perceptual = Perceptual.pretrained().to(device) if perceptual else None
        config = replace(self.preset, drdb="drdb" not in plan.without, fdtb="fdtb" not in plan.without)
        self.model = plan.first_model(FusionModel, config)
        self.model.low_precision = self.low_precision
        self.modules = nn.ModuleDict({"model": self.model}).to(device)
        self.optimizers = self.new_optimizers()
        self.pipeline = self.shared(self.new_pipeline())

        scenes = (parallel_map(load_scene, paths) for paths in split_by_place(sources.scenes))
        photos = (parallel_map(load_photograph, paths) for paths in split_by_place(sources.photos))
        self.material, held = (Material(*kinds) for kinds in zip(scenes, photos, strict=True))
        self.real, self.held = (
            [self.example(read_kalantari(x)) for x in part] for part in split_by_place(sources.sets)
        )
        count = min(_HELD_A_SCENE * len(held.scenes), _MOST_HELD)
        self.held += [self.example(self.rendered(held, np.random.default_rng(seed))) for seed in range(count)]
        self.pool: deque[E] = deque(maxlen=self.pool_size)
        self._fresh = self.draws(self._draw)

    @abstractmethod
    def new_optimizers(self) -> list[torch.optim.Optimizer]: ...

    @abstractmethod
    def new_pipeline(self) -> nn.Module:
        """A module whose forward pass runs all of the model on a batch."""

    @abstractmethod
    def rendered(self, material: Material, rng: np.random.Generator) -> Bracket: ...

    @abstractmethod
    def example(self, bracket: Bracket) -> E: ...

    @abstractmethod
    def crops(self, examples: list[E], rng: np.random.Generator) -> list[Any]:
        """One tuple of arrays for each example, all of one size."""

    @abstractmethod
    def loss(self, batch: list[Tensor], progress: float) -> Tensor:
        """Of the stacked fields of `crops`."""

    def _draw(self, rng: np.random.Generator) -> E:
        return self.example(self.rendered(self.material, rng))

    def stacked(self, crops: list[Any]) -> list[Tensor]:
        return [self.tensor(np.stack(field)) for field in zip(*crops, strict=True)]

    def step(self, progress: float, rng: np.random.Generator) -> dict[str, float]:
        if self.material.scenes and (len(self.pool) < self.pool_size // 3 or rng.random() < self.renewal):
            self.pool.append(next(self._fresh))
        sources = [source for source in (self.pool, self.real) if source]
        crops = self.crops([source[rng.integers(len(source))] for source in (sources * self.batch)[: self.batch]], rng)
        parts: list[float] = []

        def losses() -> Iterator[Tensor]:
            for part in self.micro_batches(crops):
                loss = self.loss(self.stacked(part), progress) * len(part) / len(crops)
                parts.append(loss.item())
                yield _LOSS_SCALE * loss

        self.descend(losses(), self.model, self.optimizers)
        return {"loss": sum(parts)}
