"""Dense alignment of one frame to the merge so far. A flow holds (x, y) offsets into the frame."""

import cv2
import numpy as np

from hdrkit.fusion.smoothing import pooled

_SMALLEST = 32  # Pixels a side; a smaller picture gets only its homography.
_GREY = np.array([[0.3, 0.5, 0.2, 0]], np.float32)
_COMMON_WHITE = 0.9  # Of the brighter frame's white.
_NOISE_FLOOR = 0.004  # Of the darker frame's white.

# Lucas-Kanade steps.
_STEADY_CELL, _FREE_CELL, _WINDOW = 8, 2, 2.0  # A window is a Gaussian of this many cells.
_ERROR_FLOOR, _SLOPE_FLOOR, _DAMPING = 2e-4, 2e-3, 0.02
_SCHARR_SCALE = 1 / 32
_NEAR, _AROUND = (5, 5), (9, 9)  # The windows of texture and mismatch, and of local brightness.

# The background's flow narrows through these windows, in cells, and tolerances, in pixels.
_BACKGROUND_STEPS = ((16, 2.0), (8, 1.0), (4, 0.8), (3, 0.5))
_FAINT_TEXTURE = 0.01
_FREE_RATIO, _FREE_MARGIN = 1.25, 0.002  # By how much the free flow must match better than the background's.
_COST_WINDOW = 3
_PLAIN = 0.004
_SHADOWS = 0.6  # Of the range that two frames are compared over.
_TORN, _STRAIN_WINDOW = 0.5, (7, 7)  # Pixels of flow for each pixel.
_BLOWN, _LEAST_SHOWN = 0.99, 0.3
_SEARCH_STRIDE, _SEARCH_STEPS, _SEARCH_REFINEMENTS = 4, 16, 3


def pixel_grid(height: int, width: int, top: int = 0, left: int = 0) -> np.ndarray:
    grid = np.empty((height, width, 2), np.float32)
    grid[..., 0], grid[..., 1] = np.arange(left, left + width), np.arange(top, top + height)[:, None]
    return grid


def sample(picture: np.ndarray, positions: np.ndarray, method: int = cv2.INTER_CUBIC) -> np.ndarray:
    return cv2.remap(picture, positions, None, method, borderMode=cv2.BORDER_REPLICATE)


def inside(positions: np.ndarray) -> np.ndarray:
    """1 where a map of positions stays in a frame of its own size, and 0 elsewhere."""
    slack = 0.4
    limits = np.array(positions.shape[1::-1]) - 1 + slack
    return cv2.inRange(positions, np.full(2, -slack), limits).astype(np.float32) / 255


def _comparable(proxy: np.ndarray, white: float, black: float) -> np.ndarray:
    """Grey in 0..1, over the range that both pictures hold, compressed so that their noise is about even."""
    grey = cv2.transform(np.minimum(proxy, np.float32(white)), _GREY / np.float32(black))
    return cv2.log(np.maximum(grey, 0) + 1) / np.float32(np.log1p(white / black))


def _refined(target: np.ndarray, frame: np.ndarray, positions: np.ndarray, cell: int, rounds: int) -> np.ndarray:
    """Lucas-Kanade steps, blind to what does not match and to local brightness."""
    dx, dy = cv2.Scharr(target, -1, 1, 0, scale=_SCHARR_SCALE), cv2.Scharr(target, -1, 0, 1, scale=_SCHARR_SCALE)
    slope = dx * dx + dy * dy
    allowance = cv2.blur(slope, _NEAR) / 2 + _ERROR_FLOOR
    damping = _DAMPING / (cell * _WINDOW)
    for _ in range(rounds):
        error = sample(frame, positions) - target
        weight = inside(positions) / (1 + np.square(cv2.blur(error * error, _NEAR) / allowance))
        weight /= slope + _SLOPE_FLOOR
        error -= cv2.blur(error * weight, _AROUND) / (cv2.blur(weight, _AROUND) + 1e-6)
        wx, wy = weight * dx, weight * dy
        products = (wx * dx, wx * dy, wy * dy, wx * error, wy * error)
        xx, xy, yy, xe, ye = (cv2.GaussianBlur(pooled(product, cell), (0, 0), _WINDOW) for product in products)
        xx, yy = xx + damping, yy + damping
        step = np.dstack([xy * ye - yy * xe, xy * xe - xx * ye]) / (xx * yy - xy * xy)[..., None]
        positions = positions + cv2.resize(step.clip(-1, 1), target.shape[::-1])
    return positions


def _texture(picture: np.ndarray) -> np.ndarray:
    return np.abs(picture - cv2.blur(picture, _NEAR))


def _background(target: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """The smooth part of a flow: what most textured places agree on, carried across figures and blank areas."""
    texture = pooled(_texture(target), _STEADY_CELL)
    texture, coarse = texture / (texture + _FAINT_TEXTURE), pooled(flow, _STEADY_CELL)
    smooth = np.zeros_like(coarse)
    for sigma, tolerance in _BACKGROUND_STEPS:
        residual = coarse - smooth
        weight = texture / np.square(1 + np.square(residual).sum(2) / tolerance**2)
        sums = cv2.GaussianBlur(np.dstack([residual * weight[..., None], weight]), (0, 0), sigma)
        smooth += sums[..., :2] / (sums[..., 2:] + _FAINT_TEXTURE)
    return cv2.resize(smooth, target.shape[::-1])


def _searched(target: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """The flow by dense inverse search (Kroeger et al., 2016)."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setPatchStride(_SEARCH_STRIDE)
    search.setGradientDescentIterations(_SEARCH_STEPS)
    search.setVariationalRefinementIterations(_SEARCH_REFINEMENTS)
    return search.calc(*(cv2.convertScaleAbs(x, alpha=255) for x in (target, frame)), None)  # type: ignore[call-overload]


def _better_of(steady: np.ndarray, free: np.ndarray, target: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """The free flow must earn its place, and cannot where the target is blown: there it would smear the highlight."""
    shown = cv2.blur((target < _BLOWN).astype(np.float32), (3, 3))
    cost_steady, cost_free = (
        cv2.GaussianBlur(np.abs(sample(frame, x) - target) * shown, (0, 0), _COST_WINDOW) for x in (steady, free)
    )
    # Where the frame hides what the target shows, the free flow tears, to fetch something alike from elsewhere.
    strain = cv2.blur(np.add(*map(np.abs, np.gradient(free - steady, axis=(0, 1)))), _STRAIN_WINDOW)
    # In shadows that matters less than following a body that bends.
    torn = (strain[..., 0] + strain[..., 1] > _TORN) & (target > _SHADOWS)
    # In a smooth glow it would slide along the slope, to make up for a response that is not exact.
    plain = cv2.blur(_texture(target), _AROUND) < _PLAIN
    better = ~(torn | plain) & (cost_free * _FREE_RATIO + _FREE_MARGIN < cost_steady) & (shown > _LEAST_SHOWN)
    return cv2.copyTo(free, cv2.medianBlur(better.astype(np.uint8), _NEAR[0]), steady)


def align(merge: np.ndarray, frame: np.ndarray, exposure: float, homography: np.ndarray) -> np.ndarray:
    """Where in `frame` each pixel of `merge` lies. Both are proxies, and `exposure` is the frame's."""
    grid = pixel_grid(*merge.shape[:2])
    positions = cv2.perspectiveTransform(grid, homography)
    if min(merge.shape[:2]) < _SMALLEST:
        return positions
    white = _COMMON_WHITE * min(1, 1 / exposure)
    black = min(_NOISE_FLOOR * max(1, 1 / exposure), white / 9)
    target, moving = _comparable(merge, white, black), _comparable(frame, white * exposure, black * exposure)
    flow = _searched(target, sample(moving, positions, cv2.INTER_LINEAR))
    steady, free = (cv2.perspectiveTransform(grid + x, homography) for x in (_background(target, flow), flow))
    steady, free = _refined(target, moving, steady, _STEADY_CELL, 2), _refined(target, moving, free, _FREE_CELL, 1)
    return _better_of(steady, free, target, moving)
