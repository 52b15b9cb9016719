"""Training TransU-Fusion from folders."""

from pathlib import Path

import torch

from hdrkit.fusion.model import FusionModel
from hdrkit.io.folders import files_in, natural_order
from hdrkit.io.suffixes import PHOTO_SUFFIXES
from hdrkit.training.fusion.guided import GuidedTask
from hdrkit.training.fusion.paper import PaperTask
from hdrkit.training.fusion.task import Sources
from hdrkit.training.loop import train
from hdrkit.training.scenes import SCENE_SUFFIXES
from hdrkit.training.task import Plan, Task


def train_fusion(
    plan: Plan, hdr: Path, perceptual: bool = True, progress_bar: bool = False, ldr: Path | None = None
) -> dict[str, float]:
    """`hdr` holds scenes to render brackets from, sets in Kalantari's layout at any depth, or both.

    `ldr` holds ordinary photographs, which give the rendered scenes fine detail.
    """
    plan.check_parts(("fdtb", "drdb"), 1)
    sets = sorted((path.parent for path in hdr.rglob("exposure.txt")), key=natural_order)
    wanted = None if sets else "HDR scenes, and no sets in Kalantari's layout"
    scenes = [] if hdr in sets else files_in(hdr, SCENE_SUFFIXES, wanted)
    sources = Sources(scenes, files_in(ldr, PHOTO_SUFFIXES, "photographs") if ldr else [], sets)

    def make_task(plan: Plan, device: torch.device) -> Task:
        return (PaperTask if plan.paper else GuidedTask)(plan, device, sources, perceptual)

    return train(make_task, plan.settled(FusionModel, lambda config: not config.guided), progress_bar)
