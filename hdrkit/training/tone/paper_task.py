"""Training IVTMNet as its paper does (section V-A): unpaired, on crops of a log curve of the luminance."""

from dataclasses import replace

import cv2
import numpy as np
import torch

from hdrkit.color.primaries import luminance
from hdrkit.metrics.tmqi import tmqi
from hdrkit.nets.config import PAPER_TONE
from hdrkit.nets.ivtmnet import TFR
from hdrkit.tonemapping.curve import LogCurve
from hdrkit.tonemapping.paper import TILE
from hdrkit.training.task import Plan
from hdrkit.training.tone.material import Material
from hdrkit.training.tone.samples import clip
from hdrkit.training.tone.task import Outcome, ToneTask

_RATE = 1e-5
_CLIP_SHARE, _HELD = 0.3, 16
# Each term's weight, and the share of the run from which it has that. The adversarial one includes lambda-Adv.
_TERMS = {"structure": (1.0, 0.0), "adversarial": (0.1, 0), "domain": (0.5, 0), "instance": (0.1, 0)}
_TERMS |= {"inter": (0.5, 0.35), "intra": (0.5, 0.5), "variation": (0.2, 0.5)}
_DORMANT = 0.001


def paper_weights(progress: float) -> dict[str, float]:
    """The weights of equation 16, in its three stages."""
    return {name: weight if progress >= start else _DORMANT for name, (weight, start) in _TERMS.items()}


def _curved(frames: np.ndarray) -> np.ndarray:
    """(frame, height, width, 3) light through its first frame's curve."""
    curve = LogCurve.fit(luminance(frames[0]))
    return np.stack([curve(luminance(frame)) for frame in frames])


class PaperTask(ToneTask[np.ndarray]):
    discriminator_rate, patch_stride = 1.5e-5, 1
    size, side = 8, TILE

    def __init__(self, plan: Plan, device: torch.device, material: Material, held: Material) -> None:
        super().__init__(plan, device, replace(PAPER_TONE, sfe="sfe" not in plan.without), material)
        self.optimizers.append(torch.optim.Adam(self.model.parameters(), _RATE))
        rng = np.random.default_rng(0)
        self.held = [held.scene((TILE, TILE), rng) for _ in range(min(_HELD, 2 * len(held.scenes)))]

    def rate(self, progress: float) -> float:
        return 1 if progress < 0.5 else 0.5

    def weights(self, progress: float) -> dict[str, float]:
        return paper_weights(progress)

    def batch(self, rng: np.random.Generator) -> list[np.ndarray]:
        shape = self.side, self.side
        if rng.random() < _CLIP_SHARE:
            return [_curved(clip(self.material, shape, rng).light) for _ in range(self.size)]
        return [_curved(self.material.scene(shape, rng)[None]) for _ in range(self.size)]

    def outcome(self, samples: list[np.ndarray]) -> Outcome:
        curved = self.tensor(np.stack(samples, 1)).flatten(0, 1)[:, None]
        shown, features = self.generate(curved, TFR(len(samples)) if len(curved) > len(samples) else None)
        return Outcome(curved, shown, features, {})

    def validate(self) -> tuple[dict[str, float], np.ndarray]:
        scores, pictures = [], []
        for scene in self.held:
            curved = self.tensor(_curved(scene[None]))[None]
            shown = self.model(curved)[0]
            scores.append([float(x) for x in tmqi(self.tensor(luminance(scene))[None, None], 255 * shown)[:2]])
            pictures.append(torch.cat([curved, shown], 3)[0, 0].cpu().numpy())
        figures = dict(zip(("tmqi", "fidelity"), np.mean(scores, 0).tolist(), strict=True))
        return figures, cv2.convertScaleAbs(np.concatenate(pictures[:4]), alpha=255)
