"""What steadies the picture beside TFR: the view's motion, cuts, and smoothing that follows the motion."""

from dataclasses import dataclass

import cv2
import numpy as np

_THUMBNAIL = 160
_CURVE_RATE = 0.06
_LONGEST_LAG = 0.02  # A curve that is this far behind catches up at once, so that nothing leaves a trail.
_GRAIN = 4  # Luma changes of up to this many codes are taken for noise.


@dataclass
class Motion:
    """How far the picture moved, as shares of its (width, height), and how much each place changed besides."""

    shift: np.ndarray
    change: np.ndarray


def thumbnail(guide: np.ndarray) -> np.ndarray:
    step = max(round(max(guide.shape) / _THUMBNAIL), 1)
    return cv2.resize(
        guide, (max(guide.shape[1] // step, 8), max(guide.shape[0] // step, 8)), interpolation=cv2.INTER_AREA
    )


def _moved(picture: np.ndarray, shift: np.ndarray) -> np.ndarray:
    size = picture.shape[1::-1]
    return cv2.warpAffine(picture, np.c_[np.eye(2), shift * size], size, borderMode=cv2.BORDER_REPLICATE)


def motion_between(before: np.ndarray | None, after: np.ndarray) -> Motion | None:
    """The motion from one `thumbnail` to the next, or None at a cut."""
    if before is None or before.shape != after.shape:
        return None
    size = np.array(after.shape[::-1])
    candidates = [np.zeros(2), np.array(cv2.phaseCorrelate(before - before.mean(), after - after.mean())[0]) / size]
    shift = candidates[np.argmin([cv2.norm(_moved(before, shift), after, cv2.NORM_L1) for shift in candidates])]
    # Phase correlation finds the pixel; a robust gradient step finds the fraction.
    before, after = cv2.GaussianBlur(before, (5, 5), 1), cv2.GaussianBlur(after, (5, 5), 1)
    slopes = np.stack([cv2.Sobel(after, -1, *axis, scale=1 / 8)[3:-3, 3:-3].ravel() for axis in ((1, 0), (0, 1))])
    for _ in range(2):
        error = (_moved(before, shift) - after)[3:-3, 3:-3].ravel()
        weighted = slopes / (1 + np.square(error * 60))
        shift = shift + np.linalg.solve(weighted @ slopes.T + 1e-3 * np.eye(2), weighted @ error).clip(-1, 1) / size

    expected = _moved(before, shift)
    change = np.abs(expected - after)
    a, b = (x - cv2.blur(x, (9, 9)) for x in (expected, after))
    likeness = (np.vdot(a, b) + 1e-6 * a.size) / (cv2.norm(a) * cv2.norm(b) + 1e-6 * a.size)
    changed = np.count_nonzero(change > 0.03) / change.size
    return None if changed > 0.85 or (changed > 0.25 and likeness < 0.25) else Motion(shift, change)


def steadied_curves(before: np.ndarray, curves: np.ndarray, motion: Motion) -> np.ndarray:
    """Curves that ease from the last frame's, carried along with the view. Where things change they start anew."""
    rows, _, columns = curves.shape
    places = [np.arange(count) - share * count for count, share in zip((columns, rows), motion.shift, strict=True)]
    across, down = (
        (1 - np.abs(x.clip(0, len(x) - 1)[:, None] - np.arange(len(x)))).clip(0).astype("f4") for x in places
    )
    carried = (down @ (before @ across.T).reshape(rows, -1)).reshape(curves.shape)
    change = cv2.blur(cv2.resize(motion.change, (columns, rows), interpolation=cv2.INTER_AREA), (3, 3))
    lag = np.abs(curves - carried).max(1)
    rate = (_CURVE_RATE + np.square(change / 0.08) + (lag / _LONGEST_LAG) ** 4).clip(0, 1)[:, None]
    return carried + rate * (curves - carried)


def calm_grain(before: np.ndarray, luma: np.ndarray, motion: Motion) -> None:
    """Take one code, in place, off each small change of 8-bit luma from the last frame. That is all it can trail."""
    (height, width), (right, down) = luma.shape, (motion.shift * luma.shape[::-1]).round().astype(int)
    if abs(right) < width and abs(down) < height:
        now = luma[max(down, 0) : height + min(down, 0), max(right, 0) : width + min(right, 0)]
        then = before[max(-down, 0) : height + min(-down, 0), max(-right, 0) : width + min(-right, 0)]
        small = cv2.threshold(cv2.absdiff(then, now), _GRAIN, 1, cv2.THRESH_BINARY_INV)[1]
        give = cv2.min(small, cv2.threshold(now, 16, 1, cv2.THRESH_BINARY)[1])  # Black, at 16, stays black.
        cv2.min(cv2.max(then, cv2.subtract(now, give)), cv2.add(now, give), now)
