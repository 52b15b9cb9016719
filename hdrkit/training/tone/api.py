"""Training IVTMNet from folders."""

from pathlib import Path

import torch

from hdrkit.io.folders import files_in
from hdrkit.io.suffixes import PHOTO_SUFFIXES
from hdrkit.tonemapping.model import ToneModel
from hdrkit.training.loop import train
from hdrkit.training.scenes import SCENE_SUFFIXES
from hdrkit.training.task import Plan, Task
from hdrkit.training.tone.gain_task import GainTask
from hdrkit.training.tone.material import Material
from hdrkit.training.tone.paper_task import PaperTask
from hdrkit.video.source import CLIP_SUFFIXES


def train_tone_mapper(
    plan: Plan, hdr: Path, ldr: Path, clips: Path | None = None, poor: Path | None = None, progress_bar: bool = False
) -> dict[str, float]:
    """`hdr` holds scenes and perhaps clips, `ldr` good photographs, and `poor` badly exposed ones."""
    plan.check_parts(("sfe", "contrastive"), 2)
    scenes, good = files_in(hdr, SCENE_SUFFIXES, "HDR scenes"), files_in(ldr, PHOTO_SUFFIXES, "photographs")
    spoiled = files_in(poor, PHOTO_SUFFIXES, "photographs") if poor else []
    footage = files_in(hdr, CLIP_SUFFIXES) + (files_in(clips, CLIP_SUFFIXES, "clips") if clips else [])

    def make_task(plan: Plan, device: torch.device) -> Task:
        return (PaperTask if plan.paper else GainTask)(plan, device, *Material.split(scenes, good, spoiled, footage))

    return train(make_task, plan.settled(ToneModel, lambda config: not config.knots), progress_bar)
