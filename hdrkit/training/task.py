"""What the training loop needs from each of the two networks."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from hdrkit.runtime.weights import Model


@dataclass(frozen=True)
class Plan:
    """One training run. With neither `minutes` nor `steps`, the preset's own length applies."""

    output: Path
    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    paper: bool = False
    without: tuple[str, ...] = ()
    start_from: Path | None = None
    resume: bool = False
    overwrite: bool = False
    device: str = "auto"


class Task(ABC):
    """A network with its data, losses and optimisers. `modules` and `optimizers` go into checkpoints."""

    model: Model
    modules: nn.ModuleDict
    optimizers: list[torch.optim.Optimizer]
    default_steps: int

    def __init__(self, plan: Plan, device: torch.device) -> None:
        self.plan, self.device = plan, device

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array, np.float32)).to(self.device)

    def shared(self, module: nn.Module) -> nn.Module:
        """The module, with its gradients averaged over all processes when there are several."""
        return (
            DistributedDataParallel(module, broadcast_buffers=False) if torch.distributed.is_initialized() else module
        )

    @staticmethod
    def descend(loss: Tensor, module: nn.Module, optimizers: list[torch.optim.Optimizer]) -> None:
        module.zero_grad()
        loss.backward()
        if nn.utils.clip_grad_norm_(module.parameters(), 1.0, foreach=True).isfinite():
            for optimizer in optimizers:
                optimizer.step()

    def rate(self, progress: float) -> float:
        """The share of the full learning rate at a share of the run."""
        return min(0.1 + progress / 0.02, 1, 0.02 + (1 - progress) / 0.7)

    @abstractmethod
    def step(self, progress: float, rng: np.random.Generator) -> dict[str, float]:
        """Learn from one batch, and return its losses."""

    @abstractmethod
    def validate(self) -> tuple[dict[str, float], np.ndarray]:
        """Scores on the held-out scenes, and an 8-bit picture of some results."""
