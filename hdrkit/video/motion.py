"""How the view moved from one frame to another, and whether a cut lies between them."""

from dataclasses import dataclass

import cv2
import numpy as np

from hdrkit.video.views import View

_BLUR = (5, 5), 1.0
_MARGIN = 3  # Thumbnail pixels at the edge, where the blur and the warp have nothing to go by.
_SAMPLING = 5
_OUTLIER = 0.15  # Stops of difference at which a pixel's say in the motion is halved.
_DAMPING = 0.05  # Keeps a picture with no texture from seeming to move.
_TRACKED = 0.15  # A step of fewer pixels than this has found the motion.
_CHANGED = 0.35  # Stops by which a pixel must differ to have changed.
_SOME, _NEARLY_ALL = 0.25, 0.9  # Shares of a picture.
_TEXTURE_WINDOW, _ALIKE, _SAME_TEXTURE = (9, 9), 0.3, 0.6
_BAR_NOISE, _LEAST_PICTURE = 0.1, 0.25  # Stops above black, and the share of a side that bars leave.
_FLAT = 0.01  # Stops of texture that count as none.
_STRONG = 0.1  # Stronger texture counts for no more, so that one new edge, such as a lamp's, cannot outvote the rest.


@dataclass(frozen=True)
class Motion:
    """How far the picture moved, as shares of its (width, height), and two changes in stops.

    `light` is that of the whole picture, and `change` the size of each place's own besides.
    """

    shift: np.ndarray
    light: float
    change: np.ndarray


def moved(picture: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    height, width = picture.shape
    middle = (width - 1) / 2 - pixels[0], (height - 1) / 2 - pixels[1]
    return cv2.getRectSubPix(
        picture, (width, height), (np.clip(middle[0], 0, width - 1), np.clip(middle[1], 0, height - 1))
    )


def _inner(picture: np.ndarray) -> np.ndarray:
    return picture[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN].ravel()


def _difference(before: np.ndarray, after: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """What is left of `before` less `after` once the motion and a change of light are taken out."""
    difference = after - moved(before, pixels)
    samples = np.sort(difference[::_SAMPLING, ::_SAMPLING], None)
    return samples[len(samples) // 2] - difference


def _refined(before: np.ndarray, after: np.ndarray, slopes: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, bool]:
    """One robust Gauss-Newton step on the shift, and whether it was small."""
    error = _inner(_difference(before, after, pixels))
    weighted = slopes / (1 + np.square(error * np.float32(1 / _OUTLIER)))
    step = np.linalg.solve(weighted @ slopes.T + _DAMPING * np.eye(2), weighted @ error).clip(-1, 1)
    return pixels + step, bool(np.abs(step).max() < _TRACKED)


def _texture(picture: np.ndarray) -> np.ndarray:
    return picture - cv2.blur(picture, _TEXTURE_WINDOW)


def _likeness(a: np.ndarray, b: np.ndarray) -> float:
    """The correlation of two pictures' textures. Two flat pictures are alike."""
    a, b = (_texture(picture).clip(-_STRONG, _STRONG) for picture in (a, b))
    floor = _FLAT**2 * a.size
    return float((np.vdot(a, b) + floor) / np.sqrt((np.vdot(a, a) + floor) * (np.vdot(b, b) + floor)))


def _change_of_light(before: np.ndarray, after: np.ndarray) -> float:
    """From the brighter half of the picture, where the thumbnails' flare counts least."""
    before, after = before[::_SAMPLING, ::_SAMPLING], after[::_SAMPLING, ::_SAMPLING]
    both = before + after
    differences = np.sort((after - before)[both >= min(both.mean(), both.max())])
    return float(differences[len(differences) // 2])


def _between_bars(first: np.ndarray, second: np.ndarray) -> tuple[slice, slice]:
    """The part inside black bars that both thumbnails have. Their edges would make any two shots look alike."""
    lit = (first > first.min() + _BAR_NOISE) | (second > second.min() + _BAR_NOISE)

    def inside(lines: np.ndarray) -> slice:
        bar = int(min(lines.argmax(), lines[::-1].argmax())) + 1  # The line on a bar's edge is partly black.
        enough = len(lines) - 2 * bar >= max(_LEAST_PICTURE * len(lines), 4 * _MARGIN)
        return slice(bar, len(lines) - bar) if bar > 1 and enough else slice(0, len(lines))

    return inside(lit.any(1)), inside(lit.any(0))


def _without_border(change: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """What a pan brings in or takes out has not changed."""
    across, down = np.ceil(np.abs(pixels)).astype(int) + _MARGIN
    change[:down] = change[-down:] = change[:, :across] = change[:, -across:] = 0
    return change


def _changed_share(change: np.ndarray) -> float:
    return np.count_nonzero(change > _CHANGED) / change.size


def _shift(before: np.ndarray, after: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """In pixels."""
    slopes = np.stack([_inner(cv2.Sobel(after, -1, *axis, scale=1 / 8)) for axis in ((1, 0), (0, 1))])
    pixels, tracked = _refined(before, after, slopes, expected)
    if tracked and _changed_share(np.abs(_difference(before, after, pixels))) <= _SOME:
        return pixels
    # Phase correlation finds a motion of any size, but only to a pixel, and takes longer than all the rest.
    candidates = [pixels, np.zeros(2), np.array(cv2.phaseCorrelate(_texture(before), _texture(after))[0])]
    pixels = min(candidates, key=lambda pixels: cv2.norm(_difference(before, after, pixels), cv2.NORM_L1))
    for _ in range(2):
        pixels = _refined(before, after, slopes, pixels)[0]
    return pixels


def motion_between(first: View, second: View, expected: Motion | None = None) -> Motion | None:
    """The motion from one view to another, or None if they are of different shots. A change of light is no cut."""
    if first.thumbnail.shape != second.thumbnail.shape:
        return None
    picture = _between_bars(first.thumbnail, second.thumbnail)
    before, after = (cv2.GaussianBlur(view.thumbnail[picture], *_BLUR) for view in (first, second))
    size = second.thumbnail.shape[::-1] / second.coverage
    pixels = _shift(before, after, expected.shift * size if expected else np.zeros(2))

    change, aligned = np.abs(_difference(before, after, pixels)), moved(before, pixels)
    changed = _changed_share(change)
    if changed > _SOME and _likeness(aligned, after) < (_SAME_TEXTURE if changed > _NEARLY_ALL else _ALIKE):
        return None
    whole = np.zeros_like(second.thumbnail)
    whole[picture] = _without_border(change, pixels)
    return Motion(pixels / size, _change_of_light(aligned, after), whole)
