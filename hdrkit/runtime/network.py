"""A network as arrays in and arrays out, whether ONNX Runtime or torch runs it."""

import os
import pkgutil
import threading
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from hdrkit.errors import notices
from hdrkit.runtime.cuda import pick_device
from hdrkit.runtime.stored import read_header, shipped_graphs, shipped_weights
from hdrkit.runtime.threads import STRIP_PIXELS

if TYPE_CHECKING:
    import onnxruntime

# By name, as importing a model imports torch.
MODELS = {"fuse": "hdrkit.fusion.model:FusionModel", "tonemap": "hdrkit.tonemapping.model:ToneModel"}


class Network(Protocol):
    @property
    def config(self) -> dict[str, Any]:
        """The fields of the model's configuration."""

    @property
    def tile_pixels(self) -> int:
        """How many full-size pixels one call should take."""

    def run(self, stage: str, *arrays: np.ndarray) -> list[np.ndarray]:
        """The results of one of the model's stages. Call it from one thread for each core."""


def _session(path: Path) -> "onnxruntime.InferenceSession":
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    # Each stage would otherwise keep its own peak of memory for good.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])


class GraphNetwork:
    """The shipped weights on a CPU, through their exported graphs."""

    tile_pixels = STRIP_PIXELS

    def __init__(self, kind: str) -> None:
        self.config = read_header(shipped_weights(kind), f"{kind} weights").config
        self._sessions = {stage: _session(path) for stage, path in shipped_graphs(kind).items()}

    def run(self, stage: str, *arrays: np.ndarray) -> list[np.ndarray]:
        session = self._sessions[stage]
        feed = {entry.name: np.ascontiguousarray(x) for entry, x in zip(session.get_inputs(), arrays, strict=True)}
        try:
            return session.run(None, feed)
        except Exception as error:  # ONNX Runtime's errors have no common base, and none for memory.
            if "alloc" in str(error).lower():
                raise MemoryError from error
            raise


class FallingBack:
    """A network on a GPU that gives way to the CPU, for good, when the GPU fails or runs out of memory."""

    def __init__(self, on_gpu: Callable[[], Network], on_cpu: Callable[[], Network]) -> None:
        self._on_cpu, self._turn = on_cpu, threading.Lock()
        self._failed = False
        try:
            self._network = on_gpu()
        except (RuntimeError, MemoryError) as error:
            self._give_way(error)

    def _give_way(self, error: Exception) -> None:
        notices.warning("the GPU failed, so the CPU goes on: %s", str(error).partition("\n")[0] or "out of memory")
        self._network, self._failed = self._on_cpu(), True

    @property
    def config(self) -> dict[str, Any]:
        return self._network.config

    @property
    def tile_pixels(self) -> int:
        return self._network.tile_pixels

    def run(self, stage: str, *arrays: np.ndarray) -> list[np.ndarray]:
        with self._turn:  # One tile at a time, which bounds the GPU's memory.
            if not self._failed:
                try:
                    return self._network.run(stage, *arrays)
                except (RuntimeError, MemoryError) as error:
                    self._give_way(error)
        return self._network.run(stage, *arrays)


def _in_torch(kind: str, weights: Path | None, device: str) -> Network:
    from hdrkit.runtime.eager import TorchNetwork

    return TorchNetwork(pkgutil.resolve_name(MODELS[kind]), weights, device)


@lru_cache(maxsize=8)
def _opened(kind: str, weights: Path | None, modified: int, device: str, process: int) -> Network:
    """Each `process` has its own, as a forked one cannot use its parent's GPU."""

    def on_cpu() -> Network:
        return _in_torch(kind, weights, "cpu") if weights else GraphNetwork(kind)

    return on_cpu() if device == "cpu" else FallingBack(partial(_in_torch, kind, weights, device), on_cpu)


def open_network(kind: str, weights: str | os.PathLike[str] | None = None, device: str = "auto") -> Network:
    """The shipped network of a kind in `MODELS`, or the one in `weights`. It is kept until that file changes."""
    path, modified = Path(weights) if weights else None, 0
    if path:
        read_header(path, f"{kind} weights")  # A wrong file is refused before torch is imported for it.
        modified = path.stat().st_mtime_ns
    return _opened(kind, path, modified, pick_device(device), os.getpid())
