"""The training loop: budget, checkpoints, validation and several processes."""

import os
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import distributed
from tqdm import tqdm

from hdrkit.errors import HdrkitError, notices
from hdrkit.io.output import atomic, check_target
from hdrkit.runtime.device import pick_device
from hdrkit.runtime.weights import save_model
from hdrkit.training.checkpoint import Position, load_checkpoint, save_checkpoint
from hdrkit.training.task import Plan, Task

_SECONDS_BETWEEN_SAVES = 150


def _join_processes(device: torch.device) -> torch.device:
    """Under torchrun, joins the process group and returns this process's own device."""
    if "WORLD_SIZE" in os.environ:
        if device.type == "cuda":
            torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return device


def _report(task: Task, position: Position, checkpoint: Path) -> dict[str, float]:
    save_checkpoint(checkpoint, task, position)
    with torch.no_grad():
        scores, picture = task.validate()
    with atomic(task.plan.output.with_suffix(".samples.png")) as path:
        path.write_bytes(cv2.imencode(".png", picture[..., ::-1] if picture.ndim == 3 else picture)[1].tobytes())
    notices.info("step %d: %s", position.step, ", ".join(f"{name} {value:.4f}" for name, value in scores.items()))
    return scores


def _run(task: Task, checkpoint: Path, progress_bar: bool) -> dict[str, float]:
    plan, rank = task.plan, distributed.get_rank() if distributed.is_initialized() else 0
    rates = [[group["lr"] for group in optimizer.param_groups] for optimizer in task.optimizers]
    position = load_checkpoint(checkpoint, task) if plan.resume else Position()
    steps = plan.steps or (None if plan.minutes else task.default_steps)
    started, saved = time.monotonic() - position.seconds, position.seconds
    layout = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(total=1, bar_format=layout, disable=None if progress_bar and rank == 0 else True) as bar:
        while True:
            position.seconds = time.monotonic() - started
            if distributed.is_initialized():
                # One clock decides, so that all processes take the same number of steps.
                distributed.broadcast(clock := torch.tensor(position.seconds, device=task.device), 0)
                position.seconds = clock.item()
            progress = max(position.step / steps if steps else 0, position.seconds / 60 / (plan.minutes or np.inf))
            if progress >= 1 and position.step:
                break
            for optimizer, full in zip(task.optimizers, rates, strict=True):
                for group, rate in zip(optimizer.param_groups, full, strict=True):
                    group["lr"] = rate * task.rate(min(progress, 1))
            losses = task.step(progress, np.random.default_rng([plan.seed, rank, position.step]))
            position.step += 1
            bar.set_postfix_str(f"step {position.step}, loss {losses['loss']:.4f}", refresh=False)
            bar.update(min(progress, 1) - bar.n)
            if rank == 0 and position.seconds - saved > _SECONDS_BETWEEN_SAVES:
                bar.clear()
                _report(task, position, checkpoint)
                saved = position.seconds
    if rank:
        return {}
    save_model(task.model, plan.output)
    return _report(task, position, checkpoint) | asdict(position)


def train(make_task: Callable[[Plan, torch.device], Task], plan: Plan, progress_bar: bool = False) -> dict[str, float]:
    """Train, write `plan.output` with a checkpoint and sample pictures beside it, and return the last scores."""
    checkpoint = plan.output.with_suffix(".checkpoint")
    if plan.output.suffix != ".safetensors":
        raise HdrkitError(f"{plan.output}: the name of a weights file ends in .safetensors")
    if plan.resume and not checkpoint.is_file():
        raise HdrkitError(f"{checkpoint}: there is no checkpoint to resume")
    for target in (plan.output, checkpoint, plan.output.with_suffix(".samples.png")):
        check_target(target, [plan.start_from] if plan.start_from else [], plan.overwrite or plan.resume)
    device = _join_processes(pick_device(plan.device))
    try:
        torch.manual_seed(plan.seed)
        # Subnormal gradients slow a CPU several times over.
        torch.set_flush_denormal(True)
        return _run(make_task(plan, device), checkpoint, progress_bar)
    finally:
        torch.set_flush_denormal(False)
        if distributed.is_initialized():
            distributed.destroy_process_group()
