"""Training from folders."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from hdrkit.errors import HdrkitError
from hdrkit.io.folders import files_in, natural_order
from hdrkit.io.read import HDR_SUFFIXES
from hdrkit.training.fusion.task import FusionTask
from hdrkit.training.loop import train
from hdrkit.training.task import Plan

__all__ = ["Plan", "train_fusion"]

_SCENE_SUFFIXES = HDR_SUFFIXES | {".tif", ".tiff", ".dng"}


def _check_parts(plan: Plan, parts: Collection[str], most: int) -> None:
    if not set(plan.without) <= set(parts) or len(set(plan.without)) > most:
        raise HdrkitError(f"--without takes {' or '.join(parts)}, not {' and '.join(plan.without)}")


def train_fusion(plan: Plan, hdr: Path, perceptual: bool = True, progress_bar: bool = False) -> dict[str, float]:
    """`hdr` holds scenes to render brackets from, sets in Kalantari's layout at any depth, or both."""
    _check_parts(plan, ("fdtb", "drdb"), 1)
    sets = sorted((path.parent for path in hdr.rglob("exposure.txt")), key=natural_order)
    scenes = (
        []
        if hdr in sets
        else files_in(hdr, _SCENE_SUFFIXES, None if sets else "HDR scenes, and no sets in Kalantari's layout")
    )
    return train(partial(FusionTask, hdr=scenes, sets=sets, perceptual=perceptual), plan, progress_bar)
