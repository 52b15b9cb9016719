"""Muon, an optimiser that suits short trainings of small networks.

torch's own takes no convolutions and works in bfloat16, which most CPUs only emulate.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with all its singular values brought near 1, by a quintic Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with orthogonalised updates, scaled so that Adam's learning rates apply."""

    def __init__(self, matrices: Iterable[nn.Parameter], lr: float) -> None:
        super().__init__(matrices, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight)).lerp_(weight.grad, 0.07)
                update = orthogonalised(weight.grad.lerp(momentum, 0.93).flatten(1))
                weight.mul_(1 - 0.03 * group["lr"])
                weight.add_(update.reshape(weight.shape), alpha=-0.2 * group["lr"] * max(update.shape) ** 0.5)


def quick_optimizers(model: nn.Module, lr: float) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices; Adam for the head, biases and norms."""
    hidden = {
        name: weight
        for name, weight in model.named_parameters()
        if weight.ndim > 1 and name.endswith("weight") and ".head." not in name
    }
    rest = [weight for name, weight in model.named_parameters() if name not in hidden]
    return [Muon(hidden.values(), lr), torch.optim.Adam(rest, lr / 2, betas=(0.9, 0.99), foreach=True)]
