"""Saving and loading networks as safetensors, so that nothing in a file is ever run."""

import json
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from hdrkit.errors import HdrkitError
from hdrkit.io.output import atomic
from hdrkit.runtime.model import Model
from hdrkit.runtime.stored import FORMAT, METADATA_KEY, Header, read_header, reading, shipped_weights

M = TypeVar("M", bound=Model)
_MOST_GROWTH = 1_000_000  # Parameters that a migration may add.


def write_tensors(
    path: Path, kind: str, tensors: dict[str, Tensor], facts: dict[str, Any], overwrite: bool = True
) -> None:
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic(path, overwrite=overwrite) as partial:
        header = {METADATA_KEY: json.dumps({"format": FORMAT, "kind": kind} | facts)}
        partial.write_bytes(safetensors.torch.save(packed, header))


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], Header]:
    header = read_header(path, kind)
    with reading(path, kind):
        tensors = safetensors.torch.load(path.read_bytes())
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise HdrkitError(f"{path}: holds NaN or infinite weights")
    return tensors, header


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def grown(stored: Tensor, like: Tensor) -> Tensor:
    """A format 1 tensor with zeros for the channels that have been appended since, which so have no effect."""
    result = torch.zeros_like(like)
    result[tuple(map(slice, stored.shape))] = stored
    return result


def restore(module: nn.Module, tensors: dict[str, Tensor], version: int) -> None:
    """Give a module all of `tensors`. Layers that their format did not have keep their first values."""
    if version < FORMAT:
        fresh = module.state_dict()
        tensors = fresh | {name: grown(tensor, fresh[name]) for name, tensor in tensors.items()}
    module.load_state_dict(tensors)


def stored_config(cls: type[Model], header: Header) -> Any:
    return cls.config_type(**(cls.upgraded(header.config) if header.version < FORMAT else header.config))


def _built_within(cls: type[M], config: Any, room: int) -> M:
    """The network, unless it has more than `room` parameters, which shows before any is filled."""
    thread = threading.get_ident()

    def count(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        nonlocal room
        if threading.get_ident() == thread and (room := room - parameter.numel()) < 0:
            raise ValueError("the network is larger than its weights")

    with register_module_parameter_registration_hook(count), torch.random.fork_rng(devices=[]):
        return cls.build(config)


def model_from(cls: type[M], tensors: dict[str, Tensor], header: Header, path: Path) -> M:
    try:
        size = sum(tensor.numel() for tensor in tensors.values())
        model = _built_within(cls, stored_config(cls, header), size + _MOST_GROWTH)
        restore(model, tensors, header.version)
    except (TypeError, ValueError, LookupError, ArithmeticError, RuntimeError) as error:
        raise HdrkitError(f"{path}: the weights do not fit the network that the file describes") from error
    return model


def load_model(cls: type[M], path: Path | None = None) -> M:
    """The network in `path`, or the one that ships with hdrkit, on the CPU."""
    path = path or shipped_weights(cls.kind)
    return model_from(cls, *read_tensors(path, f"{cls.kind} weights"), path)


def save_model(model: Model, path: Path, *, overwrite: bool = True) -> None:
    """In half precision."""
    tensors = {name: tensor.half() for name, tensor in model.state_dict().items()}
    write_tensors(path, f"{model.kind} weights", tensors, {"config": asdict(model.config)}, overwrite)
