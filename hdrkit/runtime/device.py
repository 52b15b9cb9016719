"""Choosing the device, and running a network on it with the CPU to fall back on."""

from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

import torch

from hdrkit.errors import HdrkitError, notices
from hdrkit.runtime.weights import M, ready_model

T = TypeVar("T")
CPU = torch.device("cpu")


def pick_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise HdrkitError(f"the device is auto, cpu or cuda, not {name}")
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        raise HdrkitError("--device cuda: torch finds no CUDA GPU")
    return CPU


class Runner(Generic[M]):
    """A loaded network that moves to the CPU, for good, when the GPU runs out of memory."""

    def __init__(self, cls: type[M], weights: Path | None, device: str) -> None:
        self._load = lambda place: ready_model(cls, weights, place)
        self._device = pick_device(device)
        self.model = self._attempt(lambda: self._load(self._device))

    def _attempt(self, action: Callable[[], T]) -> T:
        try:
            return action()
        except torch.OutOfMemoryError:
            if self._device == CPU:
                raise
        notices.warning("the GPU is out of memory; going on with the CPU")
        self._device, self.model = CPU, self._load(CPU)
        return action()

    def run(self, work: Callable[[M], T]) -> T:
        """`work` places its inputs on the device of the model that it is given."""
        with torch.inference_mode():
            return self._attempt(lambda: work(self.model))
