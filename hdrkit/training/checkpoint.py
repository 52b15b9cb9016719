"""Checkpoints: a safetensors file with every module, the optimisers' state and the place in the run."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

from torch import Tensor

from hdrkit.errors import HdrkitError
from hdrkit.runtime.weights import read_tensors, write_tensors
from hdrkit.training.task import Task


@dataclass
class Position:
    """How much of a run is done."""

    step: int = 0
    seconds: float = 0


def save_checkpoint(path: Path, task: Task, position: Position) -> None:
    tensors = dict(task.modules.state_dict())
    for index, optimizer in enumerate(task.optimizers):
        for parameter, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{index}.{parameter}.{name}": value for name, value in state.items()}
    facts = {"config": asdict(task.model.config), "position": asdict(position)}
    write_tensors(path, f"{task.model.kind} checkpoint", tensors, facts)


def load_checkpoint(path: Path, task: Task) -> Position:
    tensors, facts = read_tensors(path, f"{task.model.kind} checkpoint")
    if type(task.model.config)(**facts["config"]) != task.model.config:
        raise HdrkitError(f"{path}: the checkpoint is of another network; resume with the options that began it")
    task.modules.load_state_dict({name: tensors[name] for name in task.modules.state_dict()})
    for index, optimizer in enumerate(task.optimizers):
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for name, value in tensors.items():
            if name.startswith(f"optimizer.{index}."):
                *_, parameter, entry = name.split(".")
                state[int(parameter)][entry] = value
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return Position(**facts["position"])
