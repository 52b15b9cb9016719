"""Training from folders."""

from collections.abc import Collection
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from hdrkit.color.primaries import luminance
from hdrkit.errors import HdrkitError
from hdrkit.io.folders import files_in, natural_order
from hdrkit.io.read import HDR_SUFFIXES, PHOTO_SUFFIXES
from hdrkit.runtime.threads import batched
from hdrkit.training.fusion.task import FusionTask
from hdrkit.training.loop import train
from hdrkit.training.task import Plan
from hdrkit.training.tone.data import CLIP_FRAMES
from hdrkit.training.tone.task import ToneTask
from hdrkit.video.source import CLIP_SUFFIXES, Clip

__all__ = ["Plan", "train_fusion", "train_tone_mapper"]

_SCENE_SUFFIXES = HDR_SUFFIXES | {".tif", ".tiff", ".dng"}


def _check_parts(plan: Plan, parts: Collection[str], most: int) -> None:
    if not set(plan.without) <= set(parts) or len(set(plan.without)) > most:
        raise HdrkitError(f"--without takes {' or '.join(parts)}, not {' and '.join(plan.without)}")


def _excerpts(path: Path) -> list[np.ndarray]:
    """Up to 20 short runs of a clip's luminance in nits, 288 rows high."""
    with closing(Clip(path)) as clip:
        if clip.signal.transfer == "sdr":
            raise HdrkitError(f"{path}: is SDR; training takes PQ or HLG clips")
        size = round(288 * clip.first.width / clip.first.height), 288
        runs = islice(batched(clip.frames(), CLIP_FRAMES), 0, None, (clip.count or 0) // (20 * CLIP_FRAMES) + 1)
        codes = (
            [
                np.dstack([cv2.resize(p, size, interpolation=cv2.INTER_AREA) for p in clip.planes(frame)])
                for frame in run
            ]
            for run in islice(runs, 20)
        )
        return [
            np.stack([luminance(clip.signal.light(frame)) for frame in run]) for run in codes if len(run) == CLIP_FRAMES
        ]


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


def train_tone_mapper(
    plan: Plan, hdr: Path, ldr: Path, clips: Path | None = None, poor: Path | None = None, progress_bar: bool = False
) -> dict[str, float]:
    """`hdr` holds scenes and perhaps clips, `ldr` good photographs, and `poor` badly exposed ones."""
    _check_parts(plan, ("sfe", "contrastive"), 2)
    scenes, good = files_in(hdr, _SCENE_SUFFIXES, "HDR scenes"), files_in(ldr, PHOTO_SUFFIXES, "photographs")
    spoiled = files_in(poor, PHOTO_SUFFIXES, "photographs") if poor else []
    footage = files_in(hdr, CLIP_SUFFIXES) + (files_in(clips, CLIP_SUFFIXES, "clips") if clips else [])
    runs = [run for path in footage for run in _excerpts(path)]
    return train(partial(ToneTask, hdr=scenes, good=good, poor=spoiled, clips=runs), plan, progress_bar)
