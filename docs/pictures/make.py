"""Makes the README's pictures from CC0 panoramas of Poly Haven: `python docs/pictures/make.py FOLDER`."""

import sys
from pathlib import Path

import cv2
import numpy as np

import hdrkit
from hdrkit.color.transfer import linear_to_srgb
from hdrkit.evaluation.drawings import with_balloon
from hdrkit.training.scenes import load_scene


def photograph(light: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(linear_to_srgb(light.clip(0, 1)), alpha=255)


def publish(name: str, before: np.ndarray, after: np.ndarray) -> None:
    gap = np.full((len(after), 6, 3), 255, np.uint8)
    hdrkit.save(Path(__file__).with_name(name), np.hstack([before, gap, after]), overwrite=True)


def fusion(scenes: Path) -> None:
    """Three exposures, between which the camera shakes and a balloon drifts across the sky."""
    scene, rng, frames = 0.2 * load_scene(scenes / "potsdamer_platz.exr")[:330, 380:900], np.random.default_rng(0), []
    for index, gain in enumerate((1 / 8, 1, 8)):
        light = gain * with_balloon(scene, 0.3 + 0.1 * index)[5 * index :, 8 * index :][:315, :500]
        frames.append(photograph(light + rng.normal(size=light.shape) * np.sqrt(light / 10_000 + 1e-7)))
    strip = np.vstack([cv2.resize(frame, (167, 105), interpolation=cv2.INTER_AREA) for frame in frames])
    publish("fuse.jpg", strip, hdrkit.tonemap(hdrkit.fuse(frames, ev=(-3, 0, 3))))


def tone_mapping(scenes: Path) -> None:
    """A plain exposure of an interior beside hdrkit's picture."""
    scene = 0.2 * load_scene(scenes / "lythwood_room.exr")[60:375, 380:880]
    publish("tonemap.jpg", photograph(scene), hdrkit.tonemap(scene))


if __name__ == "__main__":
    fusion(Path(sys.argv[1]))
    tone_mapping(Path(sys.argv[1]))
