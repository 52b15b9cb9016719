"""From one colour at each site of a sensor to three."""

import cv2
import numpy as np

MARGIN = 8  # The rows above and below that a result depends on.

# The difference between a site and the other colour of its row (Hamilton and Adams, US patent 5,629,734).
_DIFFERENCE = np.array([[-0.25, 0.5, -0.5, 0.5, -0.25]], np.float32)
_CHANGE = np.array([[-1, 0, 1]], np.float32)
_BILINEAR = np.array([0.5, 1, 0.5], np.float32)
_WINDOW = (5, 5)
_TINY = np.float32(1e-18)
_GREEN = 1
NOISE_FLOOR = 0.002  # Added before the root is taken, which would otherwise blow up the noise around black.


def is_bayer(pattern: np.ndarray) -> bool:
    return pattern.shape == (2, 2) and pattern.ravel().tolist() in (
        [0, 1, 1, 2],
        [2, 1, 1, 0],
        [1, 0, 2, 1],
        [1, 2, 0, 1],
    )


def _along(mosaic: np.ndarray, across: bool) -> tuple[np.ndarray, np.ndarray]:
    """The colour differences in one direction, and how much they change in it, which they do across an edge."""
    differences = cv2.filter2D(mosaic, -1, _DIFFERENCE if across else _DIFFERENCE.T)
    change = cv2.filter2D(differences, -1, _CHANGE if across else _CHANGE.T)
    return differences, cv2.blur(np.abs(change, out=change), _WINDOW)


def _interpolated(mosaic: np.ndarray, pattern: np.ndarray) -> list[np.ndarray]:
    """Green follows edges, after Pekkucuksen and Altunbasak (2010), and red and blue follow green."""
    (across, change_across), (down, change_down) = _along(mosaic, True), _along(mosaic, False)
    green, lacks = mosaic.copy(), {}
    for (row, column), channel in np.ndenumerate(pattern):
        if channel != _GREEN:
            sites = np.s_[row::2, column::2]
            doubt_across, doubt_down = np.square(change_across[sites]) + _TINY, np.square(change_down[sites]) + _TINY
            lack = across[sites] + (down[sites] - across[sites]) * (doubt_across / (doubt_across + doubt_down))
            green[sites] += lack
            lacks[channel] = np.zeros_like(mosaic)
            lacks[channel][sites] = lack
    red, blue = (green - cv2.sepFilter2D(lacks[channel], -1, _BILINEAR, _BILINEAR) for channel in (0, 2))
    return [red, green, blue]


def bayer_to_rgb(mosaic: np.ndarray, pattern: np.ndarray, floor: float = NOISE_FLOOR) -> np.ndarray:
    """From white-balanced float32 light with 1 as white, and the 2x2 channels that it starts with.

    It works on square roots. In linear light, the errors beside a bright edge would swamp its dark side.
    """
    lifted = mosaic + np.float32(floor)
    roots = np.copysign(np.sqrt(np.abs(lifted)), lifted)
    return cv2.merge([plane * np.abs(plane) - np.float32(floor) for plane in _interpolated(roots, pattern)])


def pattern_to_rgb(mosaic: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """For any other pattern, such as X-Trans, given each site's channel: local means of green, then of differences."""

    def spread(values: np.ndarray, channel: int, sigma: float) -> np.ndarray:
        own = (channels == channel).astype(np.float32)
        total, weight = (cv2.GaussianBlur(plane, (7, 7), sigma) for plane in (values * own, own))
        return np.where(own, values, total / weight)

    green = spread(mosaic, _GREEN, 0.6)
    return cv2.merge([green + spread(mosaic - green, 0, 1), green, green + spread(mosaic - green, 2, 1)])
