"""Renders handheld brackets of a scene in which things move, with the true radiance of the reference frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from hdrkit.color.primaries import luminance
from hdrkit.fusion.flow import pixel_grid, sample
from hdrkit.fusion.response import Response
from hdrkit.training.fusion.camera import Camera
from hdrkit.training.scenes import key, random_view, smooth_noise

_MARGIN = 16


@dataclass
class Bracket:
    """Codes of the short, reference and long frames, with what a fit would find out about them."""

    frames: list[np.ndarray | None]
    exposures: list[float]
    homographies: list[np.ndarray]
    response: Response
    truth: np.ndarray


@dataclass
class _Layer:
    """Something in front of the background: log radiance and coverage in four channels, and how it moves."""

    picture: np.ndarray
    centre: np.ndarray
    velocity: np.ndarray
    turn: float
    wobble: float


def _silhouette(shape: tuple[int, int], centre: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A jointed body, a box such as a vehicle, or foliage."""
    mask, size, kind = np.zeros(shape, np.uint8), rng.uniform(15, 85), rng.random()
    if kind < 0.7:
        axes = rng.uniform(0.2, 0.7, 2) * size
        cv2.ellipse(mask, tuple(centre.astype(int)), tuple(axes.astype(int)), rng.uniform(0, 180), 0, 360, 255, -1)
        for _ in range(rng.integers(2, 6)):
            joints = centre + np.cumsum(rng.normal(0, size, (3, 2)) * [[0.15], [0.6], [0.4]], 0)
            cv2.polylines(mask, [joints.astype(np.int32)], False, 255, int(size * rng.uniform(0.04, 0.3)) + 1)
    elif kind < 0.88:
        cv2.fillConvexPoly(mask, cv2.convexHull((centre + rng.normal(0, size, (6, 2))).astype(np.int32)), 255)
    else:
        cv2.circle(mask, tuple(centre.astype(int)), int(1.5 * size), 255, -1)
        mask[smooth_noise(rng, shape, int(rng.integers(25, 70))) < 0.4] = 0
    return cv2.GaussianBlur(mask.astype(np.float32) / 255, (0, 0), 0.5 + rng.exponential(0.3))


def _layer(background: np.ndarray, donor: np.ndarray, rng: np.random.Generator) -> _Layer:
    shape = background.shape[0], background.shape[1]
    centre = rng.uniform(0.1, 0.9, 2) * shape[::-1]
    if rng.random() < 0.5:  # In front of the highlights, which is the hard case.
        centre = np.array(cv2.minMaxLoc(cv2.blur(luminance(background).clip(0, 1.5), (41, 41)))[3]) + rng.normal(
            0, 25, 2
        )
    texture = random_view(donor[len(donor) // 4 :], shape, rng.uniform(0.8, 1.5), rng)  # Below the sky.
    texture = texture / key(texture)
    texture = (
        texture
        / (1 + texture / rng.uniform(3, 12))
        * np.exp(rng.normal(0, rng.choice([0.15, 0.15, 0.6]), 3) + rng.normal(rng.choice([-2.2, -2.2, -1]), 0.8))
    )
    picture = np.dstack([np.log(texture + 1e-3), _silhouette(shape, centre, rng)]).astype(np.float32)
    speed = rng.choice([rng.uniform(0.5, 6), rng.uniform(6, 30), rng.uniform(30, 70)], p=[0.25, 0.5, 0.25])
    return _Layer(
        picture, centre, speed * rng.normal(0, 0.7, 2), rng.normal(0, 0.25 * min(speed, 30)), min(speed / 6, 4)
    )


def _moved(at: np.ndarray, motion: np.ndarray, wobble: float, rng: np.random.Generator) -> np.ndarray:
    return cv2.transform(at, motion) + np.float32(wobble) * smooth_noise(rng, at.shape, int(rng.integers(2, 6)), 2)


def _motion(centre: np.ndarray, degrees: float, shift: np.ndarray, scale: float = 1) -> np.ndarray:
    return (
        cv2.getRotationMatrix2D((float(centre[0]), float(centre[1])), degrees, scale) + np.c_[np.zeros((2, 2)), shift]
    )


def _smeared(picture: np.ndarray, path: np.ndarray) -> np.ndarray:
    reach = int(np.abs(path).max() / 2) + 1
    kernel = np.zeros((2 * reach + 1,) * 2, np.float32)
    cv2.line(kernel, tuple((reach - path / 2).round().astype(int)), tuple((reach + path / 2).round().astype(int)), 1)
    return cv2.filter2D(picture, -1, kernel / kernel.sum())


def render_bracket(scenes: list[np.ndarray], shape: tuple[int, int], rng: np.random.Generator) -> Bracket:
    canvas = shape[0] + 2 * _MARGIN, shape[1] + 2 * _MARGIN
    zoom = rng.choice([rng.uniform(0.7, 1), 1, rng.uniform(1, 2.5)], p=[0.15, 0.65, 0.2])
    scene = scenes[rng.integers(len(scenes))]
    background = random_view(scene, canvas, zoom, rng)
    background = background * np.exp(
        rng.normal(rng.choice([-2.05, -2.05, -2.05, -0.9]), 0.55) + rng.normal(0, 0.06, 3)
    ).astype(np.float32)
    if rng.random() < 0.04:
        background = np.repeat(luminance(background)[..., None], 3, 2)
    layers = [_layer(background, scenes[rng.integers(len(scenes))], rng) for _ in range(rng.choice([0, 1, 1, 1, 2, 2]))]
    lift = 10 ** rng.uniform(-1.5, 0.5)  # Resampling is linear below this level; above it, logarithms do not ring.
    logs = cv2.cvtColor(cv2.log(np.minimum(background, 100) + np.float32(lift)), cv2.COLOR_RGB2RGBA)

    camera, stops = (
        Camera.random(rng),
        rng.choice([rng.uniform(1, 2), rng.uniform(2, 3), rng.uniform(3, 6.5)], p=[0.15, 0.65, 0.2]),
    )
    exposures = [2 ** -(stops + rng.normal(0, 0.1)), 1, 2 ** (stops + rng.normal(0, 0.1))]
    missing = rng.choice([-1, 0, 2], p=[0.76, 0.1, 0.14])
    shake, unsteady = (rng.uniform(0.3, 1) if rng.random() < 0.9 else 0), rng.random() < 0.3
    middle, grid = np.array(shape[::-1]) / 2, pixel_grid(*shape)
    frames: list[np.ndarray | None] = []
    homographies = []
    for index, exposure in enumerate(exposures):
        time = (index - 1) * rng.uniform(0.5, 1.3) * rng.choice([1, 1, -1])
        away = abs(index - 1) * shake
        motion = _motion(middle, away * rng.normal(0, 0.6), away * rng.normal(0, 7, 2), 1 + away * rng.normal(0, 0.003))
        homographies.append(
            np.linalg.inv(np.vstack([motion + np.c_[np.zeros((2, 2)), rng.normal(0, 0.4, 2)], [0, 0, 1]]))
        )
        if index == missing:
            frames.append(None)
            continue
        view = _moved(grid, motion, away * rng.uniform(0, 0.8), rng) + _MARGIN
        method = cv2.INTER_LANCZOS4 if away and rng.random() < 0.6 else cv2.INTER_CUBIC
        light = (np.exp(sample(logs, view, method)[..., :3]) - np.float32(lift)).clip(0)
        for layer in layers:
            pose = _motion(layer.centre, time * layer.turn, time * layer.velocity + rng.normal(0, abs(time), 2))
            drawn = sample(layer.picture, _moved(view, pose, abs(time) * layer.wobble, rng))
            drawn[..., 3] = drawn[..., 3].clip(0, 1)
            drawn[..., :3] = np.exp(drawn[..., :3]) * drawn[..., 3:]
            if unsteady and index == 2:
                drawn = _smeared(drawn, layer.velocity.clip(-40, 40) * 0.25)
            light = drawn[..., :3].clip(0) + (1 - drawn[..., 3:]) * light
        if index == 1:
            shown = np.sqrt(light.clip(0, 1))
            truth = (light + camera.sharpened(shown).clip(0, 1) ** 2 - shown**2).clip(0)
        elif unsteady:  # Light, white balance and a phone's own tone mapping drift, and a long exposure shakes.
            light = light * np.exp(0.04 * smooth_noise(rng, shape, 3)[..., None] + rng.normal(0, 0.025, 3).astype("f4"))
            light *= (cv2.blur(luminance(light).clip(0.05, 8), (31, 31))[..., None] / 0.2) ** rng.normal(-0.03, 0.04)
            light = _smeared(light, rng.normal(0, 1.5, 2)) if index == 2 and rng.random() < 0.4 else light
        frames.append(camera.shoot(np.ascontiguousarray(light * exposure, np.float32), rng))

    # A fitted response and fitted exposures are never exact.
    fitted = Response(camera.response.table ** np.float32(1 + rng.normal(0, 0.004)))
    exposures = [float(exposure ** (1 + rng.normal(0, 0.004))) for exposure in exposures]
    return Bracket(frames, exposures, homographies, fitted, truth)
