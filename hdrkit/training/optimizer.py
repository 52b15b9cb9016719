"""Muon, an optimiser that suits short trainings of small networks.

torch's own takes no convolutions and works in bfloat16, which most CPUs only emulate.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 5  # Jordan et al. (2024).
_MOMENTUM, _DECAY = 0.93, 0.03
_ADAM_SIZE, _ADAM_BETAS = 0.2, (0.9, 0.99)  # The first is the size of a typical update of Adam's.


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with all its singular values brought near 1, by a quintic Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=_QUINTIC[1], alpha=_QUINTIC[2]), x, beta=_QUINTIC[0])
    return x


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with orthogonalised updates, scaled so that Adam's learning rates apply."""

    def __init__(self, matrices: Iterable[nn.Parameter], lr: float) -> None:
        super().__init__(matrices, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                update = orthogonalised(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
                weight.mul_(1 - _DECAY * group["lr"])
                weight.add_(update.reshape(weight.shape), alpha=-_ADAM_SIZE * group["lr"] * max(update.shape) ** 0.5)


def quick_optimizers(model: nn.Module, lr: float) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices; Adam for the head, biases and norms."""
    hidden = {
        name: weight
        for name, weight in model.named_parameters()
        if weight.ndim > 1 and name.endswith("weight") and ".head." not in name
    }
    rest = [weight for name, weight in model.named_parameters() if name not in hidden]
    return [Muon(hidden.values(), lr), torch.optim.Adam(rest, lr / 2, betas=_ADAM_BETAS, foreach=True)]
