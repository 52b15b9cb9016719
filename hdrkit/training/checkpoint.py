"""Checkpoints: a safetensors file with every module, the optimisers' state and the place in the run."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch import Tensor

from hdrkit.errors import HdrkitError
from hdrkit.runtime.weights import grown, read_tensors, restore, stored_config, under, write_tensors
from hdrkit.training.task import Task

_OPTIMIZER, _BEST = "optimizer.", "best."


@dataclass
class Position:
    """How much of a run is done, and its best validation score so far."""

    step: int = 0
    seconds: float = 0
    best_score: float | None = None
    best_step: int = 0


def _kind(task: Task) -> str:
    return f"{task.model.kind} checkpoint"


def save_checkpoint(path: Path, task: Task, position: Position, best: dict[str, Tensor], overwrite: bool) -> None:
    """`best` is the model's state at its best score."""
    tensors = task.modules.state_dict() | {_BEST + name: tensor for name, tensor in best.items()}
    for index, optimizer in enumerate(task.optimizers):
        for parameter, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{_OPTIMIZER}{index}.{parameter}.{name}": value for name, value in state.items()}
    facts = {"config": asdict(task.model.config), "position": asdict(position), "options": task.plan.lasting_options()}
    write_tensors(path, _kind(task), tensors, facts, overwrite)


def _restore_optimizer(optimizer: torch.optim.Optimizer, entries: dict[str, Tensor], stored: set[Tensor]) -> None:
    """The file numbers the parameters that it has, `stored`, which in an older format are not all of today's."""
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    places = [place for place, parameter in enumerate(parameters) if parameter in stored]
    state: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, value in entries.items():
        number, name = key.split(".")
        place = places[int(number)]
        state[place][name] = grown(value, parameters[place]) if value.ndim else value
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def load_checkpoint(path: Path, task: Task) -> tuple[Position, dict[str, Tensor]]:
    """Restores the task, and returns what else `save_checkpoint` was given."""
    tensors, header = read_tensors(path, _kind(task))
    for option, value in task.plan.lasting_options().items():
        if (began := header.facts.get("options", {}).get(option, value)) != value:
            raise HdrkitError(f"{path}: the run began with another --{option} ({began or 'none'}); resume with that")
    own = {name: tensor for name, tensor in tensors.items() if not name.startswith((_OPTIMIZER, _BEST))}
    try:
        if stored_config(type(task.model), header) != task.model.config:
            raise HdrkitError(f"{path}: the checkpoint is of another network; resume with the options that began it")
        restore(task.modules, own, header.version)
        stored: set[Tensor] = {parameter for name, parameter in task.modules.named_parameters() if name in own}
        for index, optimizer in enumerate(task.optimizers):
            _restore_optimizer(optimizer, under(f"{_OPTIMIZER}{index}.", tensors), stored)
        return Position(**header.facts["position"]), under(_BEST, tensors)
    except (TypeError, ValueError, LookupError, RuntimeError) as error:
        raise HdrkitError(f"{path}: the checkpoint does not fit the network that it describes") from error
