"""The training loop: budget, checkpoints, validation and several processes."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, distributed
from tqdm import tqdm

from hdrkit.errors import HdrkitError, notices
from hdrkit.io.output import atomic, check_target
from hdrkit.runtime.cuda import pick_device
from hdrkit.runtime.weights import save_model
from hdrkit.training.checkpoint import Position, load_checkpoint, save_checkpoint
from hdrkit.training.task import Plan, Task, rank

_SECONDS_BETWEEN_SAVES = 150


def _join_processes(device: torch.device) -> torch.device:
    """Under torchrun, joins the process group and returns this process's own device."""
    if "WORLD_SIZE" in os.environ:
        if device.type == "cuda":
            torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return device


def _samples_path(plan: Plan) -> Path:
    return plan.output.with_suffix(".samples.png")


class _Run:
    def __init__(self, task: Task) -> None:
        self.task, self.plan = task, task.plan
        self.full_rates = [group["lr"] for group in self._groups()]
        self.position = Position()
        self.may_replace = self.plan.overwrite or self.plan.resume  # The checkpoint and the samples.
        self.best: dict[str, Tensor] = {}
        if self.plan.resume:
            self.position, self.best = load_checkpoint(self.plan.checkpoint, task)
        task.first_step = self.position.step
        self.started = time.monotonic() - self.position.seconds

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.task.optimizers for group in optimizer.param_groups]

    def progress(self) -> float:
        """The share of the budget that is spent."""
        seconds = time.monotonic() - self.started
        if distributed.is_initialized():
            # One clock decides, so that all processes take the same number of steps.
            distributed.broadcast(clock := torch.tensor(seconds, device=self.task.device), 0)
            seconds = clock.item()
        self.position.seconds = seconds
        steps = self.plan.steps or (math.inf if self.plan.minutes else self.task.default_steps)
        return max(self.position.step / steps, seconds / 60 / (self.plan.minutes or math.inf))

    def step(self, progress: float) -> float:
        for group, rate in zip(self._groups(), self.full_rates, strict=True):
            group["lr"] = rate * self.task.rate(min(progress, 1))
        losses = self.task.step(progress, np.random.default_rng([self.plan.seed, rank(), self.position.step]))
        self.position.step += 1
        return losses["loss"]

    def validate(self) -> tuple[dict[str, float], np.ndarray]:
        with torch.no_grad():
            return self.task.validate()

    def save(self) -> None:
        """Validate, keep the weights if they are the best so far, and renew the checkpoint and the samples."""
        (scores, picture), position = self.validate(), self.position
        score = next(iter(scores.values()))
        if position.best_score is None or score >= position.best_score:
            position.best_score, position.best_step = score, position.step
            self.best = {name: tensor.clone() for name, tensor in self.task.model.state_dict().items()}
        save_checkpoint(self.plan.checkpoint, self.task, position, self.best, self.may_replace)
        with atomic(_samples_path(self.plan), overwrite=self.may_replace) as path:
            path.write_bytes(cv2.imencode(".png", picture[..., ::-1] if picture.ndim == 3 else picture)[1].tobytes())
        self.may_replace = True  # They are now this run's own.
        notices.info("step %d: %s", position.step, ", ".join(f"{name} {value:.4f}" for name, value in scores.items()))

    def finish(self) -> dict[str, float]:
        """Write the best weights, and return their scores."""
        self.save()
        self.task.model.load_state_dict(self.best)
        save_model(self.task.model, self.plan.output, overwrite=self.plan.overwrite or self.plan.resume)
        return self.validate()[0] | asdict(self.position)


def _run(task: Task, progress_bar: bool) -> dict[str, float]:
    run = _Run(task)
    saved = run.position.seconds
    layout = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(total=1, bar_format=layout, disable=None if progress_bar and rank() == 0 else True) as bar:
        while (progress := run.progress()) < 1 or not run.position.step:
            loss = run.step(progress)
            bar.set_postfix_str(f"step {run.position.step}, loss {loss:.4f}", refresh=False)
            bar.update(min(progress, 1) - bar.n)
            if rank() == 0 and run.position.seconds - saved > _SECONDS_BETWEEN_SAVES:
                bar.clear()
                run.save()
                saved = run.position.seconds
    return {} if rank() else run.finish()


def train(make_task: Callable[[Plan, torch.device], Task], plan: Plan, progress_bar: bool = False) -> dict[str, float]:
    """Train, write the best weights to `plan.output` with a checkpoint and samples beside it, and return scores."""
    if plan.output.suffix != ".safetensors":
        raise HdrkitError(f"{plan.output}: the name of a weights file ends in .safetensors")
    if plan.resume and not plan.checkpoint.is_file():
        raise HdrkitError(f"{plan.checkpoint}: there is no checkpoint to resume")
    for target in (plan.output, plan.checkpoint, _samples_path(plan)):
        check_target(target, [plan.start_from] if plan.start_from else [], plan.overwrite or plan.resume)
    device = _join_processes(torch.device(pick_device(plan.device)))
    try:
        torch.manual_seed(plan.seed)
        # Subnormal gradients slow a CPU several times over.
        torch.set_flush_denormal(True)
        return _run(make_task(plan, device), progress_bar)
    finally:
        torch.set_flush_denormal(False)
        if distributed.is_initialized():
            distributed.destroy_process_group()
