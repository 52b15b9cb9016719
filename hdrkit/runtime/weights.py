"""Weights files: half-precision safetensors that carry their format version, their kind and their network's size."""

import json
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from functools import lru_cache
from importlib import resources
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import safetensors.torch
import torch
from torch import Tensor, nn

from hdrkit.errors import HdrkitError
from hdrkit.io.output import atomic

FORMAT = 1


class Model(nn.Module):
    """A network that can be stored. `kind` names the command that it serves."""

    kind: ClassVar[str]
    config_type: ClassVar[type]

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config
        self.half_precision = False

    def precision(self) -> AbstractContextManager[object]:
        """The context for the network proper. Its input and output coding always has full precision."""
        return torch.autocast(self.device.type, torch.float16) if self.half_precision else nullcontext()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


M = TypeVar("M", bound=Model)


def write_tensors(path: Path, kind: str, tensors: dict[str, Tensor], facts: dict[str, Any]) -> None:
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic(path) as partial:
        header = {"hdrkit": json.dumps({"format": FORMAT, "kind": kind} | facts)}
        partial.write_bytes(safetensors.torch.save(packed, header))


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and facts of a file that must be of `kind`. Nothing in the file is ever run."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            facts = json.loads((file.metadata() or {})["hdrkit"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is no dict)
        version, found = int(facts["format"]), facts["kind"]
        facts["config"] = {k: tuple(v) if isinstance(v, list) else v for k, v in facts["config"].items()}
    except FileNotFoundError:
        raise HdrkitError(f"{path}: no such file") from None
    except (OSError, safetensors.SafetensorError, KeyError, ValueError, TypeError) as error:
        raise HdrkitError(f"{path}: not a whole hdrkit {kind} file") from error
    if version > FORMAT:
        raise HdrkitError(f"{path}: format {version} needs a newer hdrkit; this one reads up to {FORMAT}")
    if found != kind:
        raise HdrkitError(f"{path}: holds {found}, not {kind}")
    return tensors, facts


def save_model(model: Model, path: Path) -> None:
    tensors = {name: tensor.half() for name, tensor in model.state_dict().items()}
    write_tensors(path, f"{model.kind} weights", tensors, {"config": asdict(model.config)})


def load_model(cls: type[M], path: Path | None = None) -> M:
    """The network in `path`, or the one that ships with hdrkit, on the CPU."""
    path = path or Path(str(resources.files("hdrkit.weights") / f"{cls.kind}.safetensors"))
    tensors, facts = read_tensors(path, f"{cls.kind} weights")
    try:
        with torch.random.fork_rng(devices=[]):
            model = cls(cls.config_type(**facts["config"]))
        model.load_state_dict(tensors)
    except (TypeError, RuntimeError) as error:
        raise HdrkitError(f"{path}: the weights do not fit the network that the file describes") from error
    return model


@lru_cache(maxsize=8)
def _prepared(cls: type[M], path: Path | None, modified: int, device: torch.device) -> M:
    model = load_model(cls, path).eval().requires_grad_(False)
    model.half_precision = device.type == "cuda"
    return model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def ready_model(cls: type[M], path: Path | None, device: torch.device) -> M:
    """`load_model` for inference, kept until the file changes."""
    return _prepared(cls, path, path.stat().st_mtime_ns if path and path.exists() else 0, device)  # type: ignore[arg-type]
