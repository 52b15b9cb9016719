"""Dense alignment of one frame to the radiance merged so far. A flow holds (x, y) offsets into the frame."""

import cv2
import numpy as np

_CELL = 8


def pixel_grid(height: int, width: int, top: int = 0, left: int = 0) -> np.ndarray:
    grid = np.empty((height, width, 2), np.float32)
    grid[..., 0], grid[..., 1] = np.arange(left, left + width), np.arange(top, top + height)[:, None]
    return grid


def sample(picture: np.ndarray, at: np.ndarray, method: int = cv2.INTER_CUBIC) -> np.ndarray:
    return cv2.remap(picture, at, None, method, borderMode=cv2.BORDER_REPLICATE)


def inside(at: np.ndarray) -> np.ndarray:
    """1 where a map of positions stays in a frame of its own size, and 0 elsewhere."""
    limits = np.array([at.shape[1] - 0.6, at.shape[0] - 0.6])
    return cv2.inRange(at, np.array([-0.4, -0.4]), limits).astype(np.float32) / 255


def _comparable(linear: np.ndarray, white: float, black: float) -> np.ndarray:
    """Grey in 0..1, over the range that both pictures hold, compressed so that their noise is about even."""
    grey = cv2.transform(np.minimum(linear, np.float32(white)), np.array([[0.3, 0.5, 0.2]], np.float32))
    return (cv2.log(grey + np.float32(black)) - np.float32(np.log(black))) / np.float32(np.log1p(white / black))


def _pooled(x: np.ndarray, cell: int) -> np.ndarray:
    return cv2.resize(x, (max(x.shape[1] // cell, 1), max(x.shape[0] // cell, 1)), interpolation=cv2.INTER_AREA)


def _refined(target: np.ndarray, frame: np.ndarray, at: np.ndarray, cell: int, sigma: float, rounds: int) -> np.ndarray:
    """Lucas-Kanade steps over windows of `sigma` cells, blind to what does not match and to local brightness."""
    dx, dy = cv2.Scharr(target, -1, 1, 0, scale=1 / 32), cv2.Scharr(target, -1, 0, 1, scale=1 / 32)
    slope = dx * dx + dy * dy
    allowance = cv2.blur(slope, (5, 5)) * 0.5 + 2e-4
    for _ in range(rounds):
        error = sample(frame, at) - target
        weight = inside(at) / (1 + np.square(cv2.blur(error * error, (5, 5)) / allowance)) / (slope + 2e-3)
        error -= cv2.blur(error * weight, (9, 9)) / (cv2.blur(weight, (9, 9)) + 1e-6)
        wx, wy = weight * dx, weight * dy
        products = (wx * dx, wx * dy, wy * dy, wx * error, wy * error)
        xx, xy, yy, xe, ye = (cv2.GaussianBlur(_pooled(product, cell), (0, 0), sigma) for product in products)
        xx, yy = xx + 0.02 / (cell * sigma), yy + 0.02 / (cell * sigma)
        step = np.dstack([xy * ye - yy * xe, xy * xe - xx * ye]) / (xx * yy - xy * xy)[..., None]
        at = at + cv2.resize(step.clip(-1, 1), target.shape[::-1])
    return at


def _background(target: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """The smooth part of a flow: what most textured places agree on, carried across figures and blank areas."""
    texture = _pooled(np.abs(target - cv2.blur(target, (5, 5))), _CELL)
    texture, coarse = texture / (texture + 0.01), _pooled(flow, _CELL)
    smooth = np.zeros_like(coarse)
    for sigma, tolerance in ((16, 2.0), (8, 1.0), (4, 0.8), (3, 0.5)):
        residual = coarse - smooth
        weight = texture / np.square(1 + np.square(residual).sum(2) / tolerance**2)
        sums = cv2.GaussianBlur(np.dstack([residual * weight[..., None], weight]), (0, 0), sigma)
        smooth += sums[..., :2] / (sums[..., 2:] + 0.01)
    return cv2.resize(smooth, target.shape[::-1])


def align(merged: np.ndarray, frame: np.ndarray, homography: np.ndarray, white: float, floor: float) -> np.ndarray:
    """Where in `frame` each pixel of `merged` lies. Both are radiance, unclipped below `white`.

    `floor` is the white of the darker of the two, which sets their noise.
    """
    grid = pixel_grid(*merged.shape[:2])
    at = cv2.perspectiveTransform(grid, homography)
    if min(merged.shape[:2]) < 32:
        return at
    target, moving = (_comparable(x, 0.9 * white, min(0.004 * floor, 0.1 * white)) for x in (merged, frame))
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setPatchStride(4)
    search.setGradientDescentIterations(16)
    search.setVariationalRefinementIterations(3)
    pair = [cv2.convertScaleAbs(x, alpha=255) for x in (target, sample(moving, at, cv2.INTER_LINEAR))]
    flow = search.calc(pair[0], pair[1], None)  # type: ignore[call-overload]

    steady = _refined(
        target, moving, cv2.perspectiveTransform(grid + _background(target, flow), homography), _CELL, 2, 2
    )
    free = _refined(target, moving, cv2.perspectiveTransform(grid + flow, homography), 2, 2, 1)
    # The free flow must earn its place, and cannot where the target is blown: there it would smear the highlight.
    seen = cv2.blur((target < 0.99).astype(np.float32), (3, 3))
    cost_steady, cost_free = (
        cv2.GaussianBlur(np.abs(sample(moving, x) - target) * seen, (0, 0), 3) for x in (steady, free)
    )
    better = cv2.medianBlur(((cost_free * 1.25 + 0.002 < cost_steady) & (seen > 0.3)).astype(np.uint8), 5)
    return cv2.copyTo(free, better, steady)
