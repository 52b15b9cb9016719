"""Makes the README's pictures from Blender's CC0 studio lights: `python docs/pictures/make.py [FOLDER]`."""

import sys
from pathlib import Path

import cv2
import numpy as np

import hdrkit
from hdrkit.color.transfer import linear_to_srgb
from hdrkit.evaluation.example import with_balloon
from hdrkit.training.scenes import load_scene

SCENES = Path(sys.argv[1] if sys.argv[1:] else "/usr/share/blender/datafiles/studiolights/world")


def photograph(light: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(linear_to_srgb(light.clip(0, 1)), alpha=255)


def publish(name: str, before: np.ndarray, after: np.ndarray) -> None:
    gap = np.full((len(after), 6, 3), 255, np.uint8)
    hdrkit.save(Path(__file__).with_name(name), np.hstack([before, gap, after]), overwrite=True)


def fusion() -> None:
    """Three exposures, between which the camera shakes and a balloon drifts across the sky."""
    scene, rng, frames = 0.3 * load_scene(SCENES / "city.exr")[:330, 380:900], np.random.default_rng(0), []
    for index, gain in enumerate((1 / 8, 1, 8)):
        light = gain * with_balloon(scene, 0.3 + 0.1 * index)[5 * index :, 8 * index :][:315, :500]
        frames.append(photograph(light + rng.normal(size=light.shape) * np.sqrt(light / 10_000 + 1e-7)))
    strip = np.vstack([cv2.resize(frame, (167, 105), interpolation=cv2.INTER_AREA) for frame in frames])
    publish("fuse.jpg", strip, hdrkit.tonemap(hdrkit.fuse(frames, ev=(-3, 0, 3))))


def tone_mapping() -> None:
    """A plain exposure beside hdrkit's picture."""
    scene = load_scene(SCENES / "courtyard.exr")[30:345, 250:750]
    publish("tonemap.jpg", photograph(0.18 * scene), hdrkit.tonemap(scene))


if __name__ == "__main__":
    fusion()
    tone_mapping()
