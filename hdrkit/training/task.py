"""What the training loop needs from each of the two networks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

from hdrkit.errors import HdrkitError
from hdrkit.runtime.model import Model
from hdrkit.runtime.stored import read_header
from hdrkit.runtime.threads import CORES
from hdrkit.runtime.weights import M, load_model, model_from, read_tensors, stored_config, under

S = TypeVar("S")
_LARGEST_GRADIENT = 1.0
_WARM_UP, _COOL_DOWN = 0.02, 0.7  # Shares of a run.
_FIRST_RATE, _LAST_RATE = 0.1, 0.02  # Shares of the full learning rate.
_MOST_WORKERS = 12


@dataclass(frozen=True)
class Plan:
    """One training run. With neither `minutes` nor `steps`, the preset's own length applies.

    `paper` is None where no preset was named: it is then that of the stored file, or else the small one.
    """

    output: Path
    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    paper: bool | None = None
    without: tuple[str, ...] = ()
    start_from: Path | None = None
    resume: bool = False
    overwrite: bool = False
    device: str = "auto"
    micro_batch: int | None = None

    @property
    def checkpoint(self) -> Path:
        return self.output.with_suffix(".checkpoint")

    def lasting_options(self) -> dict[str, Any]:
        """What a resumed run must repeat."""
        return {"seed": self.seed, "without": sorted(set(self.without))}

    def check_parts(self, parts: Collection[str], most: int) -> None:
        if not set(self.without) <= set(parts) or len(set(self.without)) > most:
            raise HdrkitError(f"--without takes {' or '.join(parts)}, not {' and '.join(self.without)}")

    def settled(self, cls: type[Model], is_paper: Callable[[Any], bool]) -> "Plan":
        """The plan with the preset of the file that it goes on from. Options that contradict the file are refused."""
        resuming = self.resume and self.checkpoint.is_file()
        if not (path := self.checkpoint if resuming else self.start_from):
            return self
        header = read_header(path, f"{cls.kind} {'checkpoint' if resuming else 'weights'}")
        try:
            config = stored_config(cls, header)
        except (TypeError, LookupError) as error:
            raise HdrkitError(f"{path}: describes a network that hdrkit does not have") from error
        if self.paper not in (None, is_paper(config)):
            raise HdrkitError(f"{path}: is of the {'small' if self.paper else 'paper'} preset, not of the one given")
        if present := [part for part in self.without if getattr(config, part, False)]:
            raise HdrkitError(f"{path}: has the {present[0]} that --without leaves out")
        return replace(self, paper=is_paper(config))

    def first_model(self, cls: type[M], config: Any) -> M:
        """The network that the run begins with: a stored one, or a new one of `config`."""
        if self.resume and not self.start_from:
            tensors, header = read_tensors(self.checkpoint, f"{cls.kind} checkpoint")
            return model_from(cls, under("model.", tensors), header, self.checkpoint)
        return load_model(cls, self.start_from) if self.start_from else cls.build(config)


class _Draws(Dataset[S]):
    def __init__(self, draw: Callable[[np.random.Generator], S], seed: list[int]) -> None:
        self.draw, self.seed = draw, seed

    def __getitem__(self, index: int) -> S:
        return self.draw(np.random.default_rng([*self.seed, index]))


def _as_it_is(sample: S) -> S:
    return sample


def rank() -> int:
    """This process's number among those that train together."""
    return distributed.get_rank() if distributed.is_initialized() else 0


class Task(ABC):
    """A network with its data, losses and optimisers. `modules` and `optimizers` go into checkpoints."""

    model: Model
    modules: nn.ModuleDict
    optimizers: list[torch.optim.Optimizer]
    default_steps: int

    def __init__(self, plan: Plan, device: torch.device) -> None:
        self.plan, self.device = plan, device
        self.first_step = 0  # The loop sets it when it resumes.

    @property
    def low_precision(self) -> torch.dtype | None:
        """bfloat16, for `Model.low_precision`, where the hardware has it."""
        native = torch.cuda.is_bf16_supported() if self.device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
        return torch.bfloat16 if native else None

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array, np.float32)).to(self.device)

    def shared(self, module: nn.Module) -> nn.Module:
        """The module, with its gradients averaged over all processes when there are several."""
        return DistributedDataParallel(module, broadcast_buffers=False) if distributed.is_initialized() else module

    def draws(self, draw: Callable[[np.random.Generator], S]) -> Iterator[S]:
        """Endless results of `draw`, one for each step from `first_step` on. Beside a GPU, workers make them ahead."""
        workers = min(CORES - 1, _MOST_WORKERS) if self.device.type == "cuda" else 0
        source = _Draws(draw, [self.plan.seed, rank(), 1])
        steps = count(self.first_step)
        yield from DataLoader(source, None, sampler=steps, num_workers=workers, collate_fn=_as_it_is)

    def micro_batches(self, samples: list[S]) -> list[list[S]]:
        size = self.plan.micro_batch or len(samples)
        return [samples[start : start + size] for start in range(0, len(samples), size)]

    @staticmethod
    def descend(losses: Tensor | Iterable[Tensor], module: nn.Module, optimizers: list[torch.optim.Optimizer]) -> None:
        """One step down a loss, or down the sum of those that a generator makes, one micro-batch at a time."""
        module.zero_grad()
        for loss in [losses] if isinstance(losses, Tensor) else losses:
            loss.backward()
        if nn.utils.clip_grad_norm_(module.parameters(), _LARGEST_GRADIENT, foreach=True).isfinite():
            for optimizer in optimizers:
                optimizer.step()

    def rate(self, progress: float) -> float:
        """The share of the full learning rate at a share of the run."""
        return min(_FIRST_RATE + progress / _WARM_UP, 1, _LAST_RATE + (1 - progress) / _COOL_DOWN)

    @abstractmethod
    def step(self, progress: float, rng: np.random.Generator) -> dict[str, float]:
        """Learn from one batch, and return its losses."""

    @abstractmethod
    def validate(self) -> tuple[dict[str, float], np.ndarray]:
        """Scores on the held-out scenes, of which the first is to be highest, and an 8-bit picture of some results."""
