"""The camera's own movement between two frames of different exposure."""

import cv2
import numpy as np

from hdrkit.color.primaries import luminance

_SIDE = 640


def _matched(dark: np.ndarray, bright: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two 8-bit grey frames brought to one histogram, without the detail that only one of them holds."""
    counts = [np.bincount(frame.ravel(), minlength=256) / frame.size for frame in (dark, bright)]
    ranks = [np.cumsum(count) - count / 2 for count in counts]
    lowest = min(ranks[0][2], 0.9)
    highest = max(ranks[1][248], lowest + 0.05)
    tables = [(255 * ((rank - lowest) / (highest - lowest)).clip(0, 1)).astype(np.uint8) for rank in ranks]
    return cv2.LUT(dark, tables[0]), cv2.LUT(bright, tables[1])


def _from_features(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, int] | None:
    orb = cv2.ORB.create(900, 1.3, 3, edgeThreshold=16, fastThreshold=12)
    (points_s, codes_s), (points_t, codes_t) = (orb.detectAndCompute(frame, None) for frame in (source, target))
    if min(len(points_s), len(points_t)) < 12:
        return None
    found = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(codes_s, codes_t)
    pairs = np.array([(points_s[match.queryIdx].pt, points_t[match.trainIdx].pt) for match in found], np.float32)
    pairs = pairs[np.abs(pairs[:, 0] - pairs[:, 1]).max(1) < 0.3 * max(source.shape)]
    if len(pairs) < 12:
        return None
    matrix, inliers = cv2.findHomography(pairs[:, 0], pairs[:, 1], cv2.RANSAC, 2.0)
    if matrix is None or inliers.sum() < 12:
        return None
    # Matches in one corner of the frame fix a shift and a turn, but not a perspective.
    if cv2.contourArea(cv2.convexHull(pairs[inliers[:, 0] > 0, 0])) < 0.3 * source.size:
        similarity = cv2.estimateAffinePartial2D(pairs[:, 0].copy(), pairs[:, 1].copy(), ransacReprojThreshold=2.0)[0]
        matrix = matrix if similarity is None else np.vstack([similarity, [0, 0, 1]])
    return (matrix, int(inliers.sum())) if 0.6 < np.linalg.det(matrix[:2, :2]) < 1.6 else None


def warp(picture: np.ndarray, matrix: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
    """The picture sampled where `matrix` sends each pixel."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(picture, matrix, picture.shape[1::-1], flags=flags, borderMode=border)


def _likeness(a: np.ndarray, b: np.ndarray) -> float:
    """The correlation of two frames' edges; 1 if neither has any."""
    edges_a, edges_b = (cv2.blur(x, (3, 3)) - cv2.blur(x, (15, 15)) for x in (a.astype("f4"), b.astype("f4")))
    floor = 0.01 * a.size
    return float((np.vdot(edges_a, edges_b) + floor) / (cv2.norm(edges_a) * cv2.norm(edges_b) + floor))


def find_homography(dark: np.ndarray, bright: np.ndarray) -> tuple[np.ndarray, float]:
    """The matrix from the dark frame's pixels to the bright one's, and how alike the frames then are, up to 1."""
    height, width = dark.shape[:2]
    shrink = max(max(height, width) / _SIDE, 1)
    size = max(round(width / shrink), 1), max(round(height / shrink), 1)
    greys = (cv2.resize(luminance(frame), size, interpolation=cv2.INTER_AREA) for frame in (dark, bright))
    source, target = _matched(*(cv2.convertScaleAbs(grey, alpha=255) for grey in greys))

    # Standing still wins ties, or a wall of tiles could be matched one tile off.
    best, likeness = np.eye(3), _likeness(source, target)
    if likeness < 0.93 and min(size) >= 32:
        found = _from_features(source, target)
        shift = cv2.phaseCorrelate(source.astype("f4"), target.astype("f4"), cv2.createHanningWindow(size, cv2.CV_32F))
        candidates = [np.array([[1, 0, shift[0][0]], [0, 1, shift[0][1]], [0, 0, 1]]), *(found[:1] if found else ())]
        for matrix in candidates:
            if (score := _likeness(source, warp(target, matrix))) > likeness + 0.02:
                best, likeness = matrix, score
        likeness = max(likeness, min(found[1] / 100, 1) if found else 0)
    x, y = width / size[0], height / size[1]
    enlarge = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
    return enlarge @ best @ np.linalg.inv(enlarge), likeness
