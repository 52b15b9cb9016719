"""Batches for the shipped kind of IVTMNet: relit photographs, which have an answer, and real scenes, which do not."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from hdrkit.tonemapping.exposure import level_of
from hdrkit.tonemapping.units import BRIGHTEST, RENDERED_CONTRAST, SCENE_CONTRAST
from hdrkit.training.chance import Among, Between, Normal, happens
from hdrkit.training.tone.material import CLIP_FRAMES, Material, Shape
from hdrkit.training.tone.relight import as_from_a_phone, relit

_KINDS = {"relit": 0.38, "phone": 0.15, "scene": 0.35, "graphic": 0.12}
_EXPOSURE_ERROR, _ERROR_KEPT, _PHONE_ERROR_KEPT = 0.6, 0.5, 0.8  # Tones, and the shares that are to be left alone.
_KEY_TRUSTED, _KEY_LIFT = 0.5, 0.5  # A guess of the key is to stay near average, and rather bright than dim.
_FASTEST_PAN = 4  # Steps of two pixels a frame.
_MOST_NOISE, _FLICKER = 0.05, 0.04  # At white, and in stops.
_LEVEL, _RENDERED_SHARE = Among({Normal(0.1, 0.4): 0.5, Between(-3.8, 2.3): 0.5}), 0.2  # Of a scene with no answer.
_PAN_SHARES = (0.4, 0.8)  # Of the clips, those that move down and across.

_TINT = 0.4  # This and what follows are in stops or pixels.
_CHART_SHARE, _CHART_TILES, _CHART_CONTRAST = 0.4, (1, 6), Between(0.5, 2.5)
_GLOW, _GLOW_CORE = Between(0.3, 1.2), 1e-3
_MOST_SHAPES, _CORNERS, _POLE_WIDTH = 4, (-0.3, 1.3), Between(1, 16)
_SHAPE_STOPS = Among({Normal(-1, 1.5): 0.5, Normal(-1, 4): 0.5})
_MOVER_SPEED, _MOVER_RADIUS, _MOVER_STOPS, _LAMP_STOPS = 8, Between(2, 26), Normal(-2, 2.5), Between(2, 12)


@dataclass
class Sample:
    """Exposed light as (frame, height, width, 3), with what is known of how it should look."""

    light: np.ndarray
    wanted: np.ndarray | None = None  # sRGB luma.
    rendered: bool = False
    key: float | None = None  # If set, the exposure is not known, and this is the one to find.
    pan: tuple[int, int] | None = None  # Pixels down and to the right that the view moves each frame.

    @property
    def contrast(self) -> float:
        return RENDERED_CONTRAST if self.rendered else SCENE_CONTRAST


def _backdrop(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """The stops of a chart, or of a plain wall, a ramp or a glow."""
    if happens(_CHART_SHARE, rng):
        tiles = rng.normal(0, _CHART_CONTRAST(rng), (*rng.integers(*_CHART_TILES, 2), 1)) + rng.normal(0, _TINT, 3)
        return cv2.resize(tiles.astype(np.float32), shape[::-1], interpolation=cv2.INTER_NEAREST)
    y, x = np.mgrid[: shape[0], : shape[1]].astype(np.float32) / shape[1] - rng.random((2, 1, 1), np.float32)
    ramp, glow = rng.normal(0, 3) * y + rng.normal(0, 2) * x, -_GLOW(rng) * np.log2(x * x + y * y + _GLOW_CORE)
    return ([0 * ramp, ramp, ramp, glow][rng.integers(4)][..., None] + rng.normal(0, _TINT, 3)).astype(np.float32)


def graphic(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """Plain shapes and poles on a plain backdrop, where any halo or band shows."""
    stops = _backdrop(shape, rng)
    for _ in range(rng.integers(_MOST_SHAPES + 1)):
        corners = (rng.uniform(*_CORNERS, (4, 2)) * shape[::-1]).astype(np.int32)
        colour = (_SHAPE_STOPS(rng) + rng.normal(0, _TINT, 3)).tolist()
        if happens(0.5, rng):
            cv2.fillConvexPoly(stops, cv2.convexHull(corners), colour)
        else:
            cv2.line(stops, corners[0].tolist(), corners[1].tolist(), colour, int(_POLE_WIDTH(rng)))
    return cv2.blur(np.exp2(stops), (int(rng.integers(1, 3)),) * 2)


def _at_level(light: np.ndarray, level: float) -> np.ndarray:
    return np.minimum(light * np.float32(2 ** (level - level_of(light[::2, ::2]))), BRIGHTEST)


def _relit(material: Material, shape: Shape, off: float, rng: np.random.Generator) -> Sample:
    pair = relit(material.photograph(shape, rng), material.photograph(shape, rng), off, _ERROR_KEPT, rng)
    return Sample(pair.light[None], pair.wanted[None])


def still(material: Material, shape: Shape, rng: np.random.Generator) -> Sample:
    kind, off = rng.choice(list(_KINDS), p=list(_KINDS.values())), rng.normal(0, _EXPOSURE_ERROR)
    if kind == "relit":
        return _relit(material, shape, off, rng)
    if kind == "phone":
        pair = as_from_a_phone(material.photograph(shape, rng), off, _PHONE_ERROR_KEPT, rng)
        return Sample(pair.light[None], pair.wanted[None], rendered=True)
    light = material.scene(shape, rng) if kind == "scene" else graphic(shape, rng)
    return Sample(_at_level(light, _LEVEL(rng))[None], rendered=happens(_RENDERED_SHARE, rng))


def of_unknown_exposure(material: Material, shape: Shape, rng: np.random.Generator) -> Sample:
    light = _relit(material, shape, 0, rng).light[0]
    key = _KEY_TRUSTED * level_of(light[::2, ::2]) + _KEY_LIFT
    return Sample(_at_level(light, 0)[None], key=SCENE_CONTRAST * key)


def _with_a_mover(frames: np.ndarray, rng: np.random.Generator) -> None:
    """Something lighter or darker crosses the frames, or a lamp blinks in them."""
    size, blinks = np.array(frames.shape[2:0:-1]), rng.random() < 0.5
    start, speed, radius = rng.random(2) * size, rng.normal(0, _MOVER_SPEED, 2), int(_MOVER_RADIUS(rng))
    colour = (2 ** ((_LAMP_STOPS if blinks else _MOVER_STOPS)(rng) + rng.normal(0, _TINT, 3))).tolist()
    for time, frame in enumerate(frames):
        if not (blinks and time % 2):
            cv2.circle(frame, (start + time * speed).astype(int).tolist(), radius, colour, -1)


def clip(material: Material, shape: Shape, rng: np.random.Generator) -> Sample:
    """Frames of a real clip, or of a pan over a still with noise, unsteady light and something that moves."""
    if material.runs and rng.random() < 0.5:
        return Sample(material.run(shape, rng), rendered=True)
    reach = 2 * _FASTEST_PAN * (CLIP_FRAMES - 1)
    whole = still(material, (shape[0] + 2 * reach, shape[1] + 2 * reach), rng)
    down, right = (2 * rng.integers(-_FASTEST_PAN, _FASTEST_PAN + 1, 2) * (rng.random(2) < _PAN_SHARES)).tolist()

    def panned(picture: np.ndarray) -> np.ndarray:
        views = [picture[0, reach + time * down :, reach + time * right :] for time in range(CLIP_FRAMES)]
        return np.stack([view[: shape[0], : shape[1]] for view in views])

    light = panned(whole.light) * np.exp2(rng.normal(0, _FLICKER, (CLIP_FRAMES, 1, 1, 1))).astype(np.float32)
    noise = rng.standard_normal((*light.shape[:3], 1), np.float32) * np.float32(rng.uniform(0, _MOST_NOISE) / 3)
    light = np.abs(light + noise * np.sqrt(light))
    if rng.random() < 0.5:
        _with_a_mover(light, rng)
        return replace(whole, light=light, wanted=None, pan=(down, right))
    return replace(whole, light=light, wanted=None if whole.wanted is None else panned(whole.wanted), pan=(down, right))
