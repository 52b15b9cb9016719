"""Smooth fields from scattered evidence."""

import cv2
import numpy as np

_PRIOR_WEIGHT = 0.03  # What a coarser level's value counts for, against evidence that weighs up to 1.
_BRIDGE_CELL, _DIRECTIONS, _DOUBLINGS = 4, 8, 5
_FADE = 0.93  # For each cell of distance.
_ALIKE = 0.3
_LEAST_BRIDGE = 3e-4  # What a plain spread counts for, against a short bridge between equal values.


def spread(values: np.ndarray, weight: np.ndarray, levels: int = 16) -> np.ndarray:
    """(height, width, 3) values carried from where they have weight to where they have none, through a pyramid.

    They fade to zero at about 2 ** `levels` pixels from all weight.
    """
    pyramid = [cv2.merge([*(plane * weight for plane in cv2.split(values)), weight])]
    while max(pyramid[-1].shape[:2]) > 1 and len(pyramid) <= levels:
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    pyramid = pyramid[1:] or pyramid
    result = np.zeros_like(pyramid[-1][..., :3])
    for level in reversed(pyramid):
        coarser = cv2.resize(result, level.shape[1::-1])
        result = (level[..., :3] + _PRIOR_WEIGHT * coarser) / (level[..., 3:] + _PRIOR_WEIGHT)
    return cv2.resize(result, values.shape[1::-1])


def _nearest_along(known: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The first known values met in one direction, times a weight that falls with their distance, and that weight."""
    for distance in 2 ** np.arange(_DOUBLINGS):
        shift = np.c_[np.eye(2), (distance * direction).round()]
        farther = cv2.warpAffine(known, shift, known.shape[1::-1], flags=cv2.INTER_NEAREST)
        known = known + farther * ((1 - known[..., 3:]) * np.float32(_FADE**distance))
    return known


def bridged(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """As `spread`, but a gap is bridged along the direction in which its two sides are most alike.

    That carries an edge or a beam of light across whatever hides it.
    """
    known = pooled(cv2.merge([*(plane * weight for plane in cv2.split(values)), weight]), _BRIDGE_CELL)
    total = np.full_like(known[..., 3:], _LEAST_BRIDGE)
    sums = total * spread(known[..., :3] / (known[..., 3:] + 1e-6), known[..., 3].copy())
    for angle in np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS:
        ends = [_nearest_along(known, sign * np.array([np.cos(angle), np.sin(angle)])) for sign in (-1, 1)]
        nearness = [end[..., 3:] + np.float32(1e-6) for end in ends]
        first, second = (end[..., :3] / near for end, near in zip(ends, nearness, strict=True))
        unlike = cv2.transform(np.square(first - second), np.ones((1, 3)))[..., None] / _ALIKE**2
        trust = nearness[0] * nearness[1] / np.square(1 + unlike)
        sums += trust * (ends[0][..., :3] + ends[1][..., :3]) / (nearness[0] + nearness[1])
        total += trust
    return cv2.resize(cv2.blur(sums / total, (3, 3)), values.shape[1::-1])


def pooled(picture: np.ndarray, cell: int) -> np.ndarray:
    """Means over squares of about `cell` pixels, which cover the whole picture."""
    size = max(picture.shape[1] // cell, 1), max(picture.shape[0] // cell, 1)
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
