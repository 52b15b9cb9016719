"""Unpaired samples for IVTMNet: HDR stills and clips, good photographs and poor ones. All are luminance."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from hdrkit.tonemapping.curve import LogCurve, anchored_curve
from hdrkit.training.scenes import expanded, key, random_view

CLIP_FRAMES = 4  # One to fill the buffer, and the paper's T of 3.


@dataclass
class Sample:
    """Frames of one still or clip, as (frame, height, width). `shifts` is the view's motion, where it is known."""

    hdr: np.ndarray
    guide: np.ndarray
    span: float = 0
    shifts: list[tuple[int, int]] = field(default_factory=list)


def _graphic(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Plain shapes on a ramp or a glow, as in a render or a clear sky, where any halo or band shows."""
    y, x = np.mgrid[: shape[0], : shape[1]].astype(np.float32) / shape[1] - rng.random((2, 1, 1), np.float32)
    ramp, glow = rng.normal(0, 4) * y + rng.normal(0, 3) * x, -rng.uniform(0.3, 1.2) * np.log2(x * x + y * y + 1e-3)
    stops = [0 * ramp, 0 * ramp, ramp, glow][rng.integers(4)].astype(np.float32)
    for _ in range(rng.integers(0, 5)):
        corners = (rng.uniform(-0.3, 1.3, (4, 2)) * shape[::-1]).astype(np.int32)
        cv2.fillConvexPoly(stops, cv2.convexHull(corners), rng.normal(0, 5))
    return 2**stops


@dataclass
class ToneData:
    """Draws samples of `shape`. Without `poor` photographs, spoiled good ones stand in."""

    scenes: list[np.ndarray]
    good: list[np.ndarray]
    poor: list[np.ndarray]
    clips: list[np.ndarray]
    shape: tuple[int, int]
    clip_shape: tuple[int, int]

    def _view(self, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
        if rng.random() < 0.15:
            return _graphic(shape, rng)
        if rng.random() < 0.22:
            return expanded(
                random_view(self.good[rng.integers(len(self.good))], shape, rng.uniform(0.9, 1.8), rng), rng
            )
        zoom = rng.choice([rng.uniform(0.7, 1), 1, rng.uniform(1, 2.2)], p=[0.3, 0.45, 0.25])
        return random_view(self.scenes[rng.integers(len(self.scenes))], shape, zoom, rng) ** rng.uniform(0.9, 1.2)

    def still(self, rng: np.random.Generator) -> Sample:
        hdr = self._view(self.shape, rng).astype(np.float32)
        curve = LogCurve.fit(hdr[::3, ::3])
        return Sample(hdr[None], curve(hdr)[None], curve.span)

    def clip(self, rng: np.random.Generator) -> Sample:
        """Consecutive frames in nits: from a real clip, or from a crop that moves over a still."""
        if self.clips and rng.random() < 0.5:
            frames = self.clips[rng.integers(len(self.clips))]
            nits = random_view(frames.transpose(1, 2, 0), self.clip_shape, 1, rng).transpose(2, 0, 1)
            return Sample(nits, anchored_curve(nits))
        (height, width), reach = self.clip_shape, 12 * (CLIP_FRAMES - 1)
        view = self._view((height + 2 * reach, width + 2 * reach), rng)
        level = 30 * 2 ** (rng.normal(0, 0.7) if rng.random() < 0.7 else rng.uniform(-7, 2.5))
        view = (view * (level / key(view))).clip(0, 4000).astype(np.float32)
        down, right = int(rng.integers(-5, 6)), int(rng.integers(-12, 13))
        nits = np.stack([view[reach + t * down :, reach + t * right :][:height, :width] for t in range(CLIP_FRAMES)])
        return Sample(nits, anchored_curve(nits), shifts=[(down, right)] * (CLIP_FRAMES - 1))

    def photographs(
        self, count: int, shape: tuple[int, int], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """`count` good photographs and as many poor ones."""
        good, poor = (
            np.stack([random_view(pool[index], shape, 0.5, rng) for index in rng.integers(len(pool), size=count)])
            for pool in (self.good, self.poor or self.good)
        )
        if not self.poor:
            # Too dark, too bright or washed out, as (gain, lift).
            faults = np.array([(0.3, 0), (2.2, 0.1), (0.35, 0.35)], np.float32)[rng.integers(3, size=count)]
            poor = poor * faults[:, :1, None] * rng.uniform(0.7, 1.3, (count, 1, 1)) + faults[:, 1:, None]
        return good.clip(0, 1), poor.clip(0, 1).astype(np.float32)
