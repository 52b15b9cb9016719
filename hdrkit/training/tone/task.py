"""What training either preset of IVTMNet shares: the discriminator, and the paper's unpaired losses."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from hdrkit.metrics.tmqi import naturalness
from hdrkit.nets.config import ToneConfig
from hdrkit.nets.ivtmnet import Discriminator
from hdrkit.tonemapping.model import ToneModel
from hdrkit.training.task import Plan, Task
from hdrkit.training.tone import paper_losses as paper
from hdrkit.training.tone.material import Material

S = TypeVar("S")


@dataclass
class Outcome:
    """The generator's work on some samples. `source` is its input and `shown` its output, as luma in 0..1."""

    source: Tensor
    shown: Tensor
    features: Tensor
    losses: dict[str, Tensor]


class ToneTask(Task, Generic[S]):
    model: ToneModel
    default_steps = 5000  # The paper's 20 epochs of 2000 crops, 8 a step.
    discriminator_rate: float
    patch_stride: int  # Of the windows that the paper's losses slide.

    def __init__(self, plan: Plan, device: torch.device, config: ToneConfig, material: Material) -> None:
        super().__init__(plan, device)
        self.material, self.model, self.discriminator = material, plan.first_model(ToneModel, config), Discriminator()
        self.model.low_precision = self.low_precision
        self.modules = torch.nn.ModuleDict({"model": self.model, "discriminator": self.discriminator}).to(device)
        self.generate, self.judge = self.shared(self.model), self.shared(self.discriminator)
        self.optimizers = [torch.optim.Adam(self.discriminator.parameters(), self.discriminator_rate)]
        self.batches: Iterator[list[S]] = self.draws(self.batch)

    @abstractmethod
    def batch(self, rng: np.random.Generator) -> list[S]:
        """The samples of one step."""

    @abstractmethod
    def outcome(self, samples: list[S]) -> Outcome: ...

    @abstractmethod
    def weights(self, progress: float) -> dict[str, float]:
        """Of each loss."""

    def step(self, progress: float, rng: np.random.Generator) -> dict[str, float]:
        samples, weights, report = next(self.batches), self.weights(progress), {"loss": 0.0}

        def parts() -> Iterator[Tensor]:
            for part in self.micro_batches(samples):
                outcome, share = self.outcome(part), len(part) / len(samples)
                losses = outcome.losses | self._unpaired_losses(outcome, rng)
                losses["loss"] = torch.stack([weights[name] * loss for name, loss in losses.items()]).sum()
                report.update({name: report.get(name, 0) + share * loss.item() for name, loss in losses.items()})
                yield share * losses["loss"]

        self.descend(parts(), self.model, self.optimizers[1:])
        return report

    def _unpaired_losses(self, outcome: Outcome, rng: np.random.Generator) -> dict[str, Tensor]:
        """Updates the discriminator, then returns the generator's terms of equation 16."""
        source, shown, count = outcome.source, outcome.shown, len(outcome.shown)
        photographs = self.material.good_and_poor(count, (shown.shape[2], shown.shape[3]), rng)
        good, poor = (self.tensor(x)[:, None] for x in photographs)

        logits = self.judge(torch.cat([good, shown.detach()]))[0]
        self.descend(paper.dual_contrastive(*logits.split(count)), self.discriminator, self.optimizers[:1])
        with torch.no_grad():
            logits, others = self.discriminator(torch.cat([good, source, poor]))
        fixed = {name: weight.detach() for name, weight in self.discriminator.named_parameters()}
        verdict, own = torch.func.functional_call(self.discriminator, fixed, shown)
        losses = {
            "structure": paper.structure(source, shown, self.patch_stride),
            "adversarial": paper.dual_contrastive(verdict, logits[:count]),
            "inter": paper.inter_naturalness(good, shown, self.patch_stride),
            "intra": paper.intra_naturalness(shown, self.patch_stride),
            "variation": paper.total_variation(shown),
        }
        if "contrastive" not in self.plan.without:
            losses["domain"] = paper.domain_contrastive(paper.latent_code(own), *paper.latent_code(others).split(count))
            if count > 1:  # It ranks the pictures against each other.
                codes = paper.latent_code(outcome.features)
                losses["instance"] = paper.instance_contrastive(codes, naturalness(255 * shown.detach()))
        return losses
