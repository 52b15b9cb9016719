"""What a network declares, so that it can be stored, exported and run without its callers knowing which it is."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn


class Input(NamedTuple):
    """An example of one argument of a stage, and the axes whose length may differ from the example's."""

    example: Tensor
    free: tuple[int, ...] = ()


class Model(nn.Module):
    """A network with the arithmetic around it. `kind` names the command that it serves."""

    kind: ClassVar[str]
    config_type: ClassVar[type]

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config
        self.low_precision: torch.dtype | None = None

    @classmethod
    def build(cls, config: Any) -> Self:
        """A new network. A kind with a class for each preset picks the class here."""
        return cls(config)

    @classmethod
    def upgraded(cls, config: dict[str, Any]) -> dict[str, Any]:
        """Today's configuration for that of a format 1 file. It may only append channels and add layers."""
        return config

    def stages(self) -> dict[str, list[Input]]:
        """The methods that inference calls, from tensors to a tensor or a tuple of them, with their arguments."""
        raise NotImplementedError

    def precision(self) -> AbstractContextManager[object]:
        """The context for the network proper. Its input and output coding always has full precision."""
        return torch.autocast(self.device.type, self.low_precision) if self.low_precision else nullcontext()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device
