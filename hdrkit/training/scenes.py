"""Training material on disk: HDR scenes and ordinary photographs, and random views of them."""

import re
import zlib
from pathlib import Path

import cv2
import numpy as np

from hdrkit.color.primaries import luminance
from hdrkit.io.read import read_photo, read_radiance
from hdrkit.io.suffixes import HDR_SUFFIXES, TIFF
from hdrkit.tonemapping.curve import LogCurve
from hdrkit.tonemapping.repair import repaired

SCENE_SUFFIXES = HDR_SUFFIXES | {*TIFF, ".dng"}
_LONGEST = 2048


def split_by_place(paths: list[Path]) -> tuple[list[Path], list[Path]]:
    """Training and validation files. Names that differ only from their first number on are one place."""
    place = {path: re.sub(r"(?<=[a-z])_\d.*", "", path.stem) for path in paths}
    places = sorted(set(place.values()), key=lambda name: zlib.crc32(name.encode()))
    held = set(places[: max(len(places) // 12, 1)])
    validation = [path for path in paths if place[path] in held]
    return [path for path in paths if place[path] not in held] or validation, validation


def _bounded(picture: np.ndarray) -> np.ndarray:
    scale = _LONGEST / max(picture.shape)
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) if scale < 1 else picture


def key(radiance: np.ndarray) -> float:
    """The log-average of a picture."""
    return float(np.exp(cv2.log(radiance + np.float32(1e-5 * radiance.mean() + 1e-20)).mean()))


def load_scene(path: Path) -> np.ndarray:
    """Linear RGB with a log-average of 1, without a panorama's stretched poles."""
    scene = _bounded(repaired(read_radiance(path).pixels))
    scene = np.minimum(scene, np.float32(1e4 * LogCurve.fit(scene[::4, ::4, 1]).white))  # Infinite suns.
    if scene.shape[1] == 2 * scene.shape[0]:
        scene = scene[len(scene) // 10 : -(len(scene) // 10)]
    return scene / np.float32(key(luminance(scene)))


def load_photo(path: Path) -> np.ndarray:
    """Encoded RGB in 0..1."""
    pixels = read_photo(path).pixels
    return _bounded(pixels).astype(np.float32) / np.iinfo(pixels.dtype).max


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], knots: int, channels: int = 1) -> np.ndarray:
    """A field of about unit deviation that varies `knots` times across the picture."""
    coarse = rng.standard_normal((knots, knots, channels), np.float32)
    return cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC)


def random_view(picture: np.ndarray, shape: tuple[int, int], zoom: float, rng: np.random.Generator) -> np.ndarray:
    """A crop of `shape`, enlarged by at least `zoom`, and mirrored half the time."""
    zoom = max(zoom, shape[0] / picture.shape[0], shape[1] / picture.shape[1])
    height, width = (max(int(side / zoom), 1) for side in shape)
    top, left = rng.integers(picture.shape[0] - height + 1), rng.integers(picture.shape[1] - width + 1)
    view = picture[top : top + height, left : left + width][:, :: rng.choice([-1, 1])]
    if zoom <= 1:
        return cv2.resize(view, shape[::-1], interpolation=cv2.INTER_AREA)
    # In logarithms a cubic does not ring around lamps.
    return cv2.exp(cv2.resize(cv2.log(view + np.float32(1e-6)), shape[::-1], interpolation=cv2.INTER_CUBIC))
