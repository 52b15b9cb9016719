"""Lining up pictures of one scene, whatever their exposure and curve. It shares nothing with hdrkit's own alignment."""

import cv2
import numpy as np
from look import reduced

_SIDE = 900
_SURROUNDINGS = 8  # Pixels of the reduced picture.
_FAINTEST = 0.03  # Contrast, as a natural logarithm, below which a pattern is taken for noise.
_CORNERS = {"maxCorners": 600, "qualityLevel": 0.01, "minDistance": 12}
_FEWEST_MATCHES = 20


def pattern(picture):
    """A small 8-bit picture of local contrast alone, of RGB codes or light."""
    grey = np.nan_to_num(reduced(np.ascontiguousarray(picture[..., 1]), _SIDE).astype(np.float32)).clip(0)
    logs = np.log(grey + (4 if picture.dtype == np.uint8 else np.median(grey) / 30 + 1e-12))
    detail = logs - cv2.GaussianBlur(logs, (0, 0), _SURROUNDINGS)
    spread = cv2.GaussianBlur(np.abs(detail), (0, 0), _SURROUNDINGS) + _FAINTEST
    return (128 + 50 * detail / spread).clip(0, 255).astype(np.uint8)


def homography(source, target, width):
    """From one pattern's picture to another's, both `width` wide. Without enough matches they count as aligned."""
    corners = cv2.goodFeaturesToTrack(source, **_CORNERS)
    if corners is None:
        return np.eye(3)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(source, target, corners, None, maxLevel=4)
    found = found.ravel() > 0
    if found.sum() < _FEWEST_MATCHES:
        return np.eye(3)
    matrix, agreeing = cv2.findHomography(corners[found], moved[found], cv2.RANSAC, 1.0)
    if matrix is None or agreeing.sum() < _FEWEST_MATCHES:
        return np.eye(3)
    enlarging = np.diag([width / source.shape[1], width / source.shape[1], 1])
    return enlarging @ matrix @ np.linalg.inv(enlarging)


def from_middle(patterns, width):
    """The homographies from the middle frame to each, through its neighbours."""
    middle = len(patterns) // 2
    matrices = {middle: np.eye(3)}
    for index in [*range(middle + 1, len(patterns)), *range(middle - 1, -1, -1)]:
        inner = index - 1 if index > middle else index + 1
        matrices[index] = homography(patterns[inner], patterns[index], width) @ matrices[inner]
    return [matrices[index] for index in range(len(patterns))]
