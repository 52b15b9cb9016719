"""What IVTMNet learns from, in memory: HDR scenes and clips, and finished photographs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from hdrkit.color.primaries import luminance
from hdrkit.color.transfer import REFERENCE_WHITE
from hdrkit.errors import HdrkitError
from hdrkit.runtime.threads import batched
from hdrkit.training.scenes import load_photo, load_scene, split_by_place
from hdrkit.video.frames import Frame
from hdrkit.video.source import open_source

Shape = tuple[int, int]
CLIP_FRAMES = 4  # One to fill the buffer, and the paper's T of 3.

_PHOTO_SIDE, _CLIP_SIDE, _RUNS_A_CLIP = 640, 512, 20
# The ways to spoil a photograph, as (gain, lift): too dark, too bright and washed out.
_FAULTS = np.array([(0.3, 0), (2.2, 0.1), (0.35, 0.35)], np.float32)


def cropped(picture: np.ndarray, shape: Shape, least: float, rng: np.random.Generator) -> np.ndarray:
    """A view of `shape`, which spans from the share `least` to all of what would fit, mirrored half the time."""
    scale = min(picture.shape[0] / shape[0], picture.shape[1] / shape[1]) * rng.uniform(least, 1)
    height, width = (max(int(side * scale), 1) for side in shape)
    top, left = rng.integers(picture.shape[0] - height + 1), rng.integers(picture.shape[1] - width + 1)
    view = cv2.resize(picture[top : top + height, left : left + width], shape[::-1])
    return cv2.flip(view, 1) if rng.random() < 0.5 else view


def _small_photo(path: Path) -> np.ndarray:
    photo = load_photo(path)
    scale = min(_PHOTO_SIDE / max(photo.shape), 1)
    return cv2.convertScaleAbs(cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), alpha=255)


def _runs(path: Path) -> list[np.ndarray]:
    """Short runs of a clip's frames, with 1 as reference white."""
    with open_source(path, max_size=_CLIP_SIDE) as source:
        if not source.hdr:
            raise HdrkitError(f"{path}: is SDR; training takes PQ or HLG clips")
        step = (source.count or 0) // (_RUNS_A_CLIP * CLIP_FRAMES) + 1
        runs: Iterator[list[Frame]] = batched(source.frames(), CLIP_FRAMES)
        whole = (run for run in islice(runs, 0, step * _RUNS_A_CLIP, step) if len(run) == CLIP_FRAMES)
        return [np.stack([frame.light().clip(0) / REFERENCE_WHITE for frame in run]) for run in whole]


@dataclass
class Material:
    """Scenes and runs of frames are linear RGB, and photographs 8-bit sRGB."""

    scenes: list[np.ndarray]
    good: list[np.ndarray]
    poor: list[np.ndarray]
    runs: list[np.ndarray]

    @classmethod
    def split(
        cls, scenes: list[Path], good: list[Path], poor: list[Path], clips: list[Path]
    ) -> tuple["Material", "Material"]:
        """For training, and for validation."""
        hdr = [[load_scene(path) for path in part] for part in split_by_place(scenes)]
        ldr = [[_small_photo(path) for path in part] for part in split_by_place(good)]
        runs = [run for path in clips for run in _runs(path)]
        return cls(hdr[0], ldr[0], [_small_photo(path) for path in poor], runs), cls(hdr[1], ldr[1], [], [])

    def scene(self, shape: Shape, rng: np.random.Generator) -> np.ndarray:
        return cropped(self.scenes[rng.integers(len(self.scenes))], shape, 0.55, rng)

    def photograph(self, shape: Shape, rng: np.random.Generator) -> np.ndarray:
        return cropped(self.good[rng.integers(len(self.good))], shape, 0.7, rng)

    def run(self, shape: Shape, rng: np.random.Generator) -> np.ndarray:
        frames, seed = self.runs[rng.integers(len(self.runs))], rng.integers(2**32)
        return np.stack([cropped(frame, shape, 0.8, np.random.default_rng(seed)) for frame in frames])

    def good_and_poor(self, count: int, shape: Shape, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The luma of `count` good photographs and as many poor ones, for which spoiled good ones can stand in."""
        good, poor = (
            np.stack(
                [luminance(cropped(pool[index], shape, 0.5, rng)) for index in rng.integers(len(pool), size=count)]
            )
            / np.float32(255)
            for pool in (self.good, self.poor or self.good)
        )
        if not self.poor:
            gain, lift = _FAULTS[rng.integers(len(_FAULTS), size=count)].T[..., None, None]
            poor = (poor * gain + lift).clip(0, 1)
        return good, poor
