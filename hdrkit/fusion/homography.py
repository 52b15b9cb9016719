"""The camera's own movement between two frames of different exposure, and whether they show one scene."""

import cv2
import numpy as np

from hdrkit.color.primaries import luminance

_SIDE, _SMALLEST = 640, 32  # Pixels.
_BLACK, _DIM, _LIT, _WHITE = 2, 10, 40, 248  # 8-bit codes.
_LEAST_RANKS = 0.05

_FEATURES, _FEWEST_MATCHES, _SURE_MATCHES = 900, 12, 100
_LEVELS, _LEVEL_SCALE, _BORDER, _LEAST_CONTRAST = 3, 1.3, 16, 12
_FARTHEST_MATCH = 0.3  # Of the longer side.
_INLIER_PIXELS = 2.0
_PERSPECTIVE_AREA = 0.3  # The share of the frame that matches must span to fix a perspective.
_AREA_CHANGES = (0.6, 1.6)

_ALIGNED, _BETTER = 0.93, 0.02  # Likenesses.
_ENOUGH_SHARED = 0.15  # The share of the picture that both frames must expose for their edges to be compared.
_LIGHT_REACH = 0.1  # Of the longer side.


def _matched(dark: np.ndarray, bright: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two 8-bit grey frames brought to one histogram, without the detail that only one of them holds."""
    counts = [np.bincount(frame.ravel(), minlength=256) / frame.size for frame in (dark, bright)]
    ranks = [np.cumsum(count) - count / 2 for count in counts]
    lowest = min(ranks[0][_BLACK], 1 - 1 / dark.size)
    highest = max(ranks[1][_WHITE], lowest + min(_LEAST_RANKS, (1 - lowest) / 2))
    tables = [(255 * ((rank - lowest) / (highest - lowest)).clip(0, 1)).astype(np.uint8) for rank in ranks]
    return cv2.LUT(dark, tables[0]), cv2.LUT(bright, tables[1])


def _matching_points(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(matches, 2 frames, x and y)."""
    orb = cv2.ORB.create(_FEATURES, _LEVEL_SCALE, _LEVELS, _BORDER, fastThreshold=_LEAST_CONTRAST)
    (points_s, codes_s), (points_t, codes_t) = (orb.detectAndCompute(frame, None) for frame in (source, target))
    if min(len(points_s), len(points_t)) < _FEWEST_MATCHES:
        return np.empty((0, 2, 2), np.float32)
    found = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(codes_s, codes_t)
    pairs = np.array([(points_s[match.queryIdx].pt, points_t[match.trainIdx].pt) for match in found], np.float32)
    return pairs[np.abs(pairs[:, 0] - pairs[:, 1]).max(1) < _FARTHEST_MATCH * max(source.shape)]


def _from_features(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, int] | None:
    """A matrix, and how many matches support it."""
    pairs = _matching_points(source, target)
    if len(pairs) < _FEWEST_MATCHES:
        return None
    start, end = pairs[:, 0].copy(), pairs[:, 1].copy()
    matrix, inliers = cv2.findHomography(start, end, cv2.RANSAC, _INLIER_PIXELS)
    if matrix is None or inliers.sum() < _FEWEST_MATCHES:
        return None
    if cv2.contourArea(cv2.convexHull(start[inliers[:, 0] > 0])) < _PERSPECTIVE_AREA * source.size:
        similarity = cv2.estimateAffinePartial2D(start, end, ransacReprojThreshold=_INLIER_PIXELS)[0]
        matrix = matrix if similarity is None else np.vstack([similarity, [0, 0, 1]])
    plausible = _AREA_CHANGES[0] < np.linalg.det(matrix[:2, :2]) < _AREA_CHANGES[1]
    return (matrix, int(inliers.sum())) if plausible else None


def _from_phase(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    window = cv2.createHanningWindow(source.shape[::-1], cv2.CV_32F)
    (x, y), _ = cv2.phaseCorrelate(source.astype(np.float32), target.astype(np.float32), window)
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])


def warp(picture: np.ndarray, matrix: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
    """The picture sampled where `matrix` sends each pixel."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(picture, matrix, picture.shape[1::-1], flags=flags, borderMode=border)


def _likeness(a: np.ndarray, b: np.ndarray) -> float:
    """The correlation of two frames' edges; 1 if neither has any."""
    edges_a, edges_b = (cv2.blur(x, (3, 3)) - cv2.blur(x, (15, 15)) for x in (a.astype("f4"), b.astype("f4")))
    floor = a.size / 100
    return float((np.vdot(edges_a, edges_b) + floor) / (cv2.norm(edges_a) * cv2.norm(edges_b) + floor))


def _too_little_to_compare(dark: np.ndarray, bright: np.ndarray) -> bool:
    """Whether one frame is nearly all black or all white, and the other has light wherever the darker one has."""
    if np.mean(bright < _WHITE) - np.mean(dark < _DIM) > _ENOUGH_SHARED:
        return False
    reach = int(_LIGHT_REACH * max(dark.shape)) + 1
    lit = dark > _LIT
    return not lit.any() or bool(np.mean(cv2.dilate(bright, np.ones((reach, reach)))[lit] >= dark[lit]) > 0.5)


def _best_matrix(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, float]:
    # Standing still wins ties, or a wall of tiles could be matched one tile off.
    best, likeness = np.eye(3), _likeness(source, target)
    if likeness >= _ALIGNED or min(source.shape) < _SMALLEST:
        return best, likeness
    found = _from_features(source, target)
    for matrix in (_from_phase(source, target), *(found[:1] if found else ())):
        if (score := _likeness(source, warp(target, matrix))) > likeness + _BETTER:
            best, likeness = matrix, score
    return best, max(likeness, min(found[1] / _SURE_MATCHES, 1) if found else 0)


def find_homography(dark: np.ndarray, bright: np.ndarray) -> tuple[np.ndarray, float]:
    """The matrix from the dark frame's pixels to the bright one's, and how alike the frames then are, up to 1.

    Both hold codes in 0..1.
    """
    height, width = dark.shape[:2]
    shrink = max(max(height, width) / _SIDE, 1)
    size = max(round(width / shrink), 1), max(round(height / shrink), 1)
    reduced = (cv2.resize(luminance(frame), size, interpolation=cv2.INTER_AREA) for frame in (dark, bright))
    greys = [cv2.convertScaleAbs(grey, alpha=255) for grey in reduced]
    matrix, likeness = _best_matrix(*_matched(*greys))
    x, y = width / size[0], height / size[1]
    enlarge = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
    return enlarge @ matrix @ np.linalg.inv(enlarge), 1 if _too_little_to_compare(*greys) else likeness
