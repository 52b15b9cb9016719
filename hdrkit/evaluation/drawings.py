"""Generated scenes in linear light. Places are in heights of the picture, and colours are red, green and blue."""

import cv2
import numpy as np


def _texture(height: int, width: int, seed: int) -> np.ndarray:
    """Noise of about unit deviation, with detail at every scale."""
    rng = np.random.default_rng(seed)
    octaves = (
        rng.standard_normal((max(height // cell, 2), max(width // cell, 2)), np.float32) for cell in (2, 5, 12, 30, 80)
    )
    layers = [cv2.resize(octave, (width, height), interpolation=cv2.INTER_CUBIC) for octave in octaves]
    return np.average(layers, 0, [1, 1.3, 1.6, 2, 2.4]).astype(np.float32) * 2.5


def _places(height: int, width: int) -> np.ndarray:
    return np.mgrid[: 1 : height * 1j, : width / height : width * 1j].astype(np.float32)[..., None]


def with_balloon(scene: np.ndarray, place: float) -> np.ndarray:
    """The scene with a striped balloon at `place` of its width."""
    height, width = scene.shape[:2]
    y, x = _places(height, width)
    across = x - place * width / height
    cover = ((0.11 - np.hypot(across, (y - 0.3) * 0.85)) * height).clip(0, 1)
    stripes = np.where(np.sin(70 * across) > 0, np.array([0.3, 0.03, 0.02]), np.array([0.32, 0.22, 0.04]))
    return (scene + cover * (stripes * np.exp(5 * across) - scene)).astype(np.float32)


def sunset(height: int = 480, width: int = 720, balloon: float = 0.3, seed: int = 0) -> np.ndarray:
    """Hills under a low sun and clouds, in linear light. A balloon floats at `balloon` of the width."""
    y, x = _places(height, width)
    grain = _texture(height, width, seed)[..., None]
    clouds = cv2.resize(_texture(height, max(width // 4, 2), seed + 1), (width, height))[..., None]
    glare = 1 / (0.004 + (x - 0.62 * width / height) ** 2 + (y - 0.33) ** 2)
    scene = (np.array([0.2, 0.4, 0.9]) + y * [2, 0.7, -0.8] + glare * [0.05, 0.035, 0.015]).clip(0.05) * np.exp(
        0.22 * clouds
    )
    scene = np.where(glare > 215, np.array([400, 360, 280]), scene)
    for index, colour in enumerate(([0.16, 0.17, 0.26], [0.05, 0.08, 0.06], [0.012, 0.026, 0.008])):
        ridge = 0.48 + 0.15 * index + 0.035 * _texture(8, width, seed + 2 + index)[:1, :, None].clip(-2, 2) * 0.6
        cover = ((y - ridge - 0.04 * np.sin(4 * x + 2 * index)) * height).clip(0, 1)
        scene += cover * (colour * np.exp((0.12 + 0.2 * index) * grain) - scene)
    return with_balloon(scene, balloon)


def room(height: int, width: int, seed: int) -> np.ndarray:
    """A dim room with furniture and two windows on the sunset. Each seed furnishes it anew."""
    rng = np.random.default_rng(seed)
    y, x = _places(height, width)
    grain = np.exp(0.06 * _texture(height, width, seed))[..., None]

    def box(left: float, top: float, across: float, down: float) -> np.ndarray:
        return (left < x) & (x < left + across) & (top < y) & (y < top + down)

    wall, floor = np.array([0.62, 0.58, 0.52]), np.array([0.25, 0.14, 0.07]) * (1 + 0.2 * np.sin(60 * x / y.clip(0.5)))
    surfaces = np.where(y > 0.74, floor, wall)
    for left in rng.uniform(0, width / height, 7):
        tall = rng.uniform(0.12, 0.4)
        surfaces = np.where(box(left, 0.84 - tall, rng.uniform(0.1, 0.3), tall), rng.uniform(0.05, 0.4, 3), surfaces)
    windows = rng.uniform([0.1, 0.55], [0.25, 0.75]) * width / height
    daylight = 0.12 + sum(0.35 * np.exp(-3 * np.hypot(x - left - 0.2, y - 0.4)) for left in windows)
    panes = sum(box(left + offset, 0.1, 0.19, 0.36) for left in windows for offset in (0, 0.21))
    return np.where(panes, 2 * sunset(height, width, seed=seed), surfaces * grain * daylight).astype(np.float32)
