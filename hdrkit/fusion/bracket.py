"""From loose frames to a calibrated bracket: their order, the reference, the camera's movement and the exposures."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from hdrkit.color.primaries import brightest_channel
from hdrkit.errors import HdrkitError, notices
from hdrkit.fusion.homography import find_homography, warp
from hdrkit.fusion.response import CLIPPED, Response, fit_response, matching_codes
from hdrkit.io.pictures import Photo
from hdrkit.runtime.threads import parallel_map

MOST_FRAMES = 9
_LEAST_LIKENESS = 0.14
_WIDE_STEP = 5  # Across more stops than this, a highlight can be left to a frame's lowest codes.


@dataclass
class Bracket:
    """Frames from dark to bright. Exposures are relative to the reference, and homographies lead from its proxy."""

    photos: list[Photo]
    proxies: list[np.ndarray]
    blown: np.ndarray  # Where the reference's proxy holds a clipped pixel.
    factor: int
    reference: int
    exposures: list[float]
    homographies: list[np.ndarray]
    response: Response


def shrunk(pixels: np.ndarray, factor: int) -> np.ndarray:
    """Codes in 0..1, averaged over squares of `factor` pixels. Rows and columns left over are dropped."""
    height, width = pixels.shape[0] // factor, pixels.shape[1] // factor
    small = cv2.resize(pixels[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA)
    return small.astype(np.float32) / np.iinfo(pixels.dtype).max


def _proxy(photo: Photo, factor: int) -> tuple[np.ndarray, np.ndarray]:
    """A frame's proxy, and where in each channel that has averaged a clipped pixel in."""
    white = np.iinfo(photo.pixels.dtype).max
    clipped = cv2.threshold(photo.pixels, CLIPPED * white, white, cv2.THRESH_BINARY)[1]
    return shrunk(photo.pixels, factor), shrunk(clipped, factor) > 0


def _muted_shadows(photo: Photo) -> Photo:
    """The frame without the colour of its lowest 8-bit codes, which is mostly rounding."""
    pixels = photo.pixels
    kept = cv2.LUT(brightest_channel(pixels), np.square(np.linspace(0, 255 / 24, 256, dtype=np.float32).clip(0, 1)))
    grey = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return replace(photo, pixels=cv2.blendLinear(pixels, grey, kept, 1 - kept))


def _check_alike(photos: Sequence[Photo]) -> None:
    sizes = [f"{photo.pixels.shape[1]}x{photo.pixels.shape[0]}" for photo in photos]
    spaces = [str(None if photo.to_bt709 is None else photo.to_bt709.round(2) + 0) for photo in photos]
    size, space = max(sizes, key=sizes.count), max(spaces, key=spaces.count)
    for photo, own_size, own_space in zip(photos, sizes, spaces, strict=True):
        if own_size != size:
            raise HdrkitError(f"{photo.name}: its size is {own_size}, but {photos[sizes.index(size)].name} is {size}")
        if own_space != space or photo.developed != photos[0].developed:
            other = photos[spaces.index(space) if own_space != space else 0]
            raise HdrkitError(f"{photo.name}: its colour space is not that of {other.name}")


def _check_one_scene(photos: list[Photo], likeness: list[float]) -> None:
    """A frame between two unlike neighbours is the odd one; so is an end frame beside one."""
    unlike = [True, *(score < _LEAST_LIKENESS for score in likeness), True]
    if any(unlike[1:-1]):
        alone = [index for index in range(len(photos)) if unlike[index] and unlike[index + 1]]
        odd = min(alone, key=lambda index: index in (0, len(photos) - 1)) if alone else unlike.index(True, 1)
        raise HdrkitError(f"{photos[odd].name}: shows a different scene from {photos[odd - 1 if odd else 1].name}")


def _tagged_steps(photos: list[Photo], measured: np.ndarray, shown: np.ndarray) -> np.ndarray | None:
    """The steps that EXIF gives, unless the pixels contradict them. `shown` marks the steps that the pixels show."""
    tags = [photo.exposure for photo in photos if photo.exposure]
    reason = "the frames have no exposure tags"
    if len(tags) == len(photos):
        steps = np.diff(np.log2(tags))
        # The measured steps assume a gamma of 2.2, so they can all be off by one factor.
        scale = steps[shown].sum() / max(measured[shown].sum(), 1e-3) if shown.any() else 1
        low, high = (0.85, 1.15) if photos[0].developed else (0.35, 1.8)
        if low < scale < high and (np.abs(steps - scale * measured) < 0.5 + 0.3 * steps)[shown].all():
            return steps
        reason = "the pixels contradict the exposure tags"
    notices.warning(
        "%s; exposure steps estimated from the pixels: %s EV", reason, ", ".join(f"{x:.1f}" for x in measured)
    )
    return None


def _calibrate(
    photos: list[Photo], matches: list[np.ndarray], stops: list[float] | None
) -> tuple[Response, np.ndarray]:
    developed = photos[0].developed
    if stops is not None:
        if np.diff(stops).min() < 0 or stops[0] == stops[-1]:
            order = ", ".join(photo.name for photo in photos)
            raise HdrkitError(f"the --ev values must rise as the frames get brighter, which is in the order {order}")
        return fit_response(matches, np.diff(stops), 1e-4, developed)
    response, measured = fit_response(matches, known_gamma=developed)
    if measured.sum() < 0.2:
        raise HdrkitError(
            f"{photos[-1].name}: has the same exposure as {photos[0].name}; a bracket needs different ones"
        )
    shown = np.array([len(match) > 0 for match in matches])
    if not shown.all() and not all(photo.exposure for photo in photos):
        dark, bright = photos[shown.argmin()], photos[shown.argmin() + 1]
        raise HdrkitError(f"{dark.name}: shares no well-exposed area with {bright.name}; give the exposures with --ev")
    steps = _tagged_steps(photos, measured, shown)
    return (response, measured) if steps is None else fit_response(matches, steps, 0.05, developed)


def glance(photo: Photo) -> np.ndarray:
    """Enough of a frame, in 0..1, to tell how it is exposed."""
    step = max(photo.pixels.shape) // 300 + 1
    return photo.pixels[::step, ::step].astype(np.float32) / np.iinfo(photo.pixels.dtype).max


def arrangement(glances: list[np.ndarray]) -> tuple[list[int], int]:
    """The frames' numbers from dark to bright, and that of the middle one or of the better exposed of two."""
    order = sorted(range(len(glances)), key=lambda i: (glances[i].mean(), zlib.crc32(glances[i].tobytes())))
    middles = order[(len(order) - 1) // 2 : len(order) // 2 + 1]
    return order, max(middles, key=lambda index: np.exp(-np.square(glances[index] - 0.5) / 0.18).mean())


def calibrated(photos: Sequence[Photo], factor: int, stops: Sequence[float] | None, reference: int | None) -> Bracket:
    """`stops` and `reference` follow the order of `photos`."""
    _check_alike(photos)
    order, usual = arrangement([glance(photo) for photo in photos])
    photos = [photos[index] for index in order]
    proxies, clipped = map(list, zip(*parallel_map(lambda photo: _proxy(photo, factor), photos), strict=True))

    def compare(index: int) -> tuple[np.ndarray, float, np.ndarray]:
        dark, bright = proxies[index - 1], np.maximum(proxies[index], clipped[index])
        matrix, likeness = find_homography(dark, proxies[index])
        overlap = warp(np.full(dark.shape[:2], 255, np.uint8), matrix, cv2.BORDER_CONSTANT) == 255
        return matrix, likeness, matching_codes(dark, warp(bright, matrix), overlap)

    moves, likeness, matches = (list(x) for x in zip(*parallel_map(compare, range(1, len(photos))), strict=True))
    _check_one_scene(photos, likeness)
    response, steps = _calibrate(photos, matches, None if stops is None else [stops[i] for i in order])

    middle = order.index(usual if reference is None else reference)
    for index in np.flatnonzero(steps[:middle] > _WIDE_STEP):
        if photos[index].pixels.dtype == np.uint8:
            photos[index] = _muted_shadows(photos[index])
            proxies[index] = shrunk(photos[index].pixels, factor)
    from_darkest = [np.eye(3)]
    for move in moves:
        from_darkest.append(move @ from_darkest[-1])
    homographies = [matrix @ np.linalg.inv(from_darkest[middle]) for matrix in from_darkest]
    levels = np.concatenate([[0], np.cumsum(steps.clip(0))])
    exposures = (2 ** (levels - levels[middle])).tolist()
    return Bracket(
        photos, proxies, brightest_channel(clipped[middle]), factor, middle, exposures, homographies, response
    )
