"""What moves between the frames of a rendered bracket. Lengths are in pixels of the proxy, `factor` to the frame's."""

from dataclasses import dataclass

import cv2
import numpy as np

from hdrkit.color.primaries import luminance
from hdrkit.fusion.flow import sample
from hdrkit.fusion.frame import shrunk
from hdrkit.training.chance import Among, Between, Normal, happens
from hdrkit.training.scenes import smooth_noise

_SIZE = Between(12, 70)
_KINDS = (0.7, 0.18, 0.12)  # The shares of bodies, vehicles and foliage.
_LEAN, _LIMBS, _CORNERS, _CROWN = Between(0, 180), (2, 6), 6, 1.5
_TORSO, _LIMB_WIDTH, _JOINT_REACH = Between(0.2, 0.7), Between(0.03, 0.3), np.array([[0.15], [0.6], [0.4]])
_EDGE_BLUR = Among({Between(0.5, 0.9): 0.75, Between(0.9, 2.5): 0.25})  # In pixels of the frame.
_FOLIAGE_KNOTS, _FOLIAGE_GAPS = Between(15, 50), 0.4
_BEFORE_HIGHLIGHT_SHARE, _HIGHLIGHT_WINDOW, _HIGHLIGHT_MISS = 0.5, (41, 41), 25
_LOG_LEVEL = Among({Normal(-2.4, 0.8): 0.58, Normal(-1, 0.8): 0.2, Normal(-5, 0.8): 0.22})  # The last are silhouettes.
_BLOWN, _ANYWHERE = 1.5, (0.1, 0.9)
_MOST_CONTRAST, _DIMMEST, _SPARSE = 8, 1e-4, np.s_[::8, ::8]  # A figure is at most so many times the median.
_TINT, _SHOULDER = Among({0.15: 0.7, 0.6: 0.3}), Between(3, 12)
_SPEED = Among({Between(0.3, 5): 0.25, Between(5, 30): 0.5, Between(30, 70): 0.25})
_DEGREES_BY_SPEED, _MOST_DEGREES = 0.25, 8
_WOBBLE_BY_SPEED, _MOST_WOBBLE = 1 / 6, 4
_SMEAR_BY_SPEED, _LONGEST_SMEAR = 0.25, 10
_TURNING_SHARE, _TURN = 0.3, 25.0  # A body that turns shows another part of itself, this far away.
_GARMENT_KNOTS, _GARMENT_TINT = 7, 0.6
_WARP_KNOTS = (2, 5)
_RIPPLE_KNOTS, _RIPPLE = Between(6, 30), Between(0.3, 2.5)


def rigid(centre: np.ndarray, degrees: float, shift: np.ndarray, scale: float = 1) -> np.ndarray:
    """A 2x3 matrix that turns and scales about `centre`, and shifts."""
    matrix = cv2.getRotationMatrix2D((float(centre[0]), float(centre[1])), degrees, scale)
    matrix[:, 2] += shift
    return matrix


def moved(positions: np.ndarray, matrix: np.ndarray, wobble: float, rng: np.random.Generator) -> np.ndarray:
    """Positions under a rigid motion and a smooth warp, as parallax or a bending body gives."""
    warp = smooth_noise(rng, positions.shape, int(rng.integers(*_WARP_KNOTS)), 2)
    return cv2.scaleAdd(warp, wobble, cv2.transform(positions, matrix))


def rippled(positions: np.ndarray, region: np.ndarray, factor: int, rng: np.random.Generator) -> np.ndarray:
    """Positions that stir within a region, as water, clouds and leaves do."""
    ripples = smooth_noise(rng, positions.shape, int(_RIPPLE_KNOTS(rng)), 2)
    return positions + ripples * (region * np.float32(_RIPPLE(rng) * factor))[..., None]


def smeared(picture: np.ndarray, path: np.ndarray) -> np.ndarray:
    """The picture blurred along an (x, y) path."""
    reach = int(np.abs(path).max() / 2) + 1
    kernel = np.zeros((2 * reach + 1,) * 2, np.float32)
    cv2.line(kernel, tuple((reach - path / 2).round().astype(int)), tuple((reach + path / 2).round().astype(int)), 1)
    return cv2.filter2D(picture, -1, kernel / kernel.sum())


def _body(mask: np.ndarray, centre: np.ndarray, size: float, rng: np.random.Generator) -> None:
    axes = int(_TORSO(rng) * size), int(_TORSO(rng) * size)
    cv2.ellipse(mask, (centre.tolist(), (2 * axes[0], 2 * axes[1]), _LEAN(rng)), 255, -1)
    for _ in range(rng.integers(*_LIMBS)):
        joints = centre + np.cumsum(rng.normal(0, size, (3, 2)) * _JOINT_REACH, 0)
        cv2.polylines(mask, [joints.astype(np.int32)], False, 255, int(size * _LIMB_WIDTH(rng)) + 1)


def _vehicle(mask: np.ndarray, centre: np.ndarray, size: float, rng: np.random.Generator) -> None:
    cv2.fillConvexPoly(mask, cv2.convexHull((centre + rng.normal(0, size, (_CORNERS, 2))).astype(np.int32)), 255)


def _foliage(mask: np.ndarray, centre: np.ndarray, size: float, rng: np.random.Generator) -> None:
    cv2.circle(mask, tuple(centre.astype(int)), int(_CROWN * size), 255, -1)
    mask[smooth_noise(rng, mask.shape, int(_FOLIAGE_KNOTS(rng))) < _FOLIAGE_GAPS] = 0


def _silhouette(shape: tuple[int, int], centre: np.ndarray, size: float, rng: np.random.Generator) -> np.ndarray:
    mask, draw = np.zeros(shape, np.uint8), (_body, _vehicle, _foliage)[rng.choice(len(_KINDS), p=_KINDS)]
    draw(mask, centre, size, rng)
    return cv2.GaussianBlur(mask.astype(np.float32) / 255, (0, 0), _EDGE_BLUR(rng))


def _place(background: np.ndarray, factor: int, rng: np.random.Generator) -> np.ndarray:
    if happens(_BEFORE_HIGHLIGHT_SHARE, rng):  # The hard case.
        glow = cv2.blur(shrunk(luminance(background), factor).clip(0, _BLOWN), _HIGHLIGHT_WINDOW)
        return (np.array(cv2.minMaxLoc(glow)[3]) + rng.normal(0, _HIGHLIGHT_MISS, 2)) * factor
    return rng.uniform(*_ANYWHERE, 2) * background.shape[1::-1]


@dataclass
class Figure:
    """Something in front of the background: its light, its coverage, and how it moves."""

    light: np.ndarray
    mask: np.ndarray
    turn: np.ndarray
    centre: np.ndarray
    velocity: np.ndarray
    degrees: float
    wobble: float
    smear: np.ndarray

    @classmethod
    def random(cls, background: np.ndarray, texture: np.ndarray, factor: int, rng: np.random.Generator) -> "Figure":
        """`texture` has the background's size, and a log-average of 1."""
        centre, speed = _place(background, factor, rng), _SPEED(rng)
        level = min(np.exp(_LOG_LEVEL(rng)), _MOST_CONTRAST * float(np.median(background[_SPARSE])) + _DIMMEST)
        colour = level * np.exp(rng.normal(0, _TINT(rng), 3))
        light = cv2.transform(texture / (1 + texture / _SHOULDER(rng)), np.diag(colour))
        mask = _silhouette((light.shape[0], light.shape[1]), centre, _SIZE(rng) * factor, rng)
        turns = happens(_TURNING_SHARE, rng)
        if turns:  # It wears two colours.
            light[smooth_noise(rng, mask.shape, _GARMENT_KNOTS) > 0] *= np.exp(rng.normal(0, _GARMENT_TINT, 3))
        velocity = speed * rng.normal(0, 0.5**0.5, 2)
        return cls(
            light,
            mask,
            rng.normal(0, _TURN * factor, 2) * turns,
            centre,
            velocity * factor,
            rng.normal(0, min(_DEGREES_BY_SPEED * speed, _MOST_DEGREES)),
            min(_WOBBLE_BY_SPEED * speed, _MOST_WOBBLE) * factor,
            (_SMEAR_BY_SPEED * velocity).clip(-_LONGEST_SMEAR, _LONGEST_SMEAR) * factor,
        )

    def over(
        self, light: np.ndarray, view: np.ndarray, time: float, slow: bool, rng: np.random.Generator
    ) -> np.ndarray:
        """`light` with the figure in front, at `time` from the reference. A `slow` shutter blurs it."""
        pose = rigid(self.centre, time * self.degrees, time * self.velocity)
        surface = np.roll(self.light, (time * self.turn).astype(int), (0, 1))
        picture = cv2.merge([*(plane * self.mask for plane in cv2.split(surface)), self.mask])
        drawn = sample(picture, moved(view, pose, abs(time) * self.wobble, rng) if time else view).clip(0)
        *colours, cover = cv2.split(smeared(drawn, self.smear) if slow else drawn)
        behind = (1 - cover).clip(0)
        return cv2.merge([own + behind * plane for own, plane in zip(colours, cv2.split(light), strict=True)])
