"""From loose photographs to a calibrated bracket: its order, reference, response, exposures, noise and movement."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from hdrkit.errors import HdrkitError
from hdrkit.fusion.adapters import Adapter, check_alike, without_shadow_colour
from hdrkit.fusion.exposures import fit_exposures
from hdrkit.fusion.frame import Frame, highest, shrunk
from hdrkit.fusion.homography import find_homography, warp
from hdrkit.fusion.noise import measured_shots
from hdrkit.fusion.order import choose_reference, dark_to_bright, exposedness
from hdrkit.fusion.response import CLIPPED_CODE, GAMMA, Fit, matching_codes
from hdrkit.io.pictures import Photo
from hdrkit.runtime.threads import parallel_map

PROXY_PIXELS = 560_000
_THUMBNAIL_SIDE = 300
_LEAST_LIKENESS = 0.14
_WIDE_STEP = 5  # Across more stops than this, a highlight can be left to a frame's lowest codes.


@dataclass
class Bracket:
    """Frames from dark to bright. Proxies are `factor` times smaller, and `homographies` lead from the reference's."""

    frames: list[Frame]
    reference: int
    factor: int
    homographies: list[np.ndarray]
    adapter: Adapter
    exposedness: list[float]


class _View(NamedTuple):
    """A frame at the proxy's size, as codes in 0..1. A curve that the frame states is replaced by a plain gamma."""

    codes: np.ndarray
    clipped: np.ndarray


class _Pair(NamedTuple):
    homography: np.ndarray
    likeness: float
    matches: np.ndarray


def _coded(light: np.ndarray) -> np.ndarray:
    return cv2.pow(light.clip(0), 1 / GAMMA)


def _thumbnail(photo: Photo) -> np.ndarray:
    step = max(photo.pixels.shape) // _THUMBNAIL_SIDE + 1
    codes = np.ascontiguousarray(photo.pixels[::step, ::step])
    return codes / np.float32(np.iinfo(codes.dtype).max) if photo.curve is None else _coded(photo.linear(codes))


def _view(photo: Photo, table: np.ndarray | None, factor: int) -> _View:
    if table is None:
        white = np.float32(np.iinfo(photo.pixels.dtype).max)
        return _View(shrunk(photo.pixels, factor) / white, highest(photo.pixels, factor) > CLIPPED_CODE * white)
    coded = _coded(Frame(photo.pixels, table).proxy(factor))
    return _View(np.ascontiguousarray(coded[..., :3]), coded[..., 3:] > CLIPPED_CODE)


def _compared(dark: _View, bright: _View) -> _Pair:
    matrix, likeness = find_homography(dark.codes, bright.codes)
    overlap = warp(np.full(dark.codes.shape[:2], 255, np.uint8), matrix, cv2.BORDER_CONSTANT) == 255
    aligned = warp(np.maximum(bright.codes, bright.clipped), matrix)
    return _Pair(matrix, likeness, matching_codes(dark.codes, aligned, overlap))


def _check_one_scene(photos: list[Photo], pairs: list[_Pair]) -> None:
    """A frame between two unlike neighbours is the odd one; so is an end frame beside one."""
    unlike = [True, *(pair.likeness < _LEAST_LIKENESS for pair in pairs), True]
    if any(unlike[1:-1]):
        alone = [index for index in range(len(photos)) if unlike[index] and unlike[index + 1]]
        odd = min(alone, key=lambda index: index in (0, len(photos) - 1)) if alone else unlike.index(True, 1)
        raise HdrkitError(f"{photos[odd].name}: shows a different scene from {photos[odd - 1 if odd else 1].name}")


def _from_reference(pairs: list[_Pair], reference: int) -> list[np.ndarray]:
    from_darkest = [np.eye(3)]
    for pair in pairs:
        from_darkest.append(pair.homography @ from_darkest[-1])
    return [matrix @ np.linalg.inv(from_darkest[reference]) for matrix in from_darkest]


def _frames(photos: list[Photo], tables: list[np.ndarray | None], fit: Fit, reference: int) -> list[Frame]:
    levels = np.concatenate([[0], np.cumsum(fit.steps.clip(0))])
    frames = []
    for photo, table, level in zip(photos, tables, levels - levels[reference], strict=True):
        light = fit.table(np.iinfo(photo.pixels.dtype).max + 1) if table is None else table
        frames.append(Frame(photo.pixels, light, float(2**level), alpha=photo.alpha))
    isos = [photo.iso or 0 for photo in photos]
    for frame, shot in zip(frames, measured_shots(frames, isos if all(isos) else [1] * len(isos)), strict=True):
        frame.shot = shot
    for frame, step in zip(frames[: reference + 1], fit.steps, strict=False):
        if step > _WIDE_STEP and frame.codes.dtype == np.uint8:
            frame.codes = without_shadow_colour(frame.codes)
    return frames


def calibrated(photos: Sequence[Photo], stops: Sequence[float] | None, reference: int | None) -> Bracket:
    """`stops` and `reference` follow the order of `photos`."""
    check_alike(photos)
    thumbnails = [_thumbnail(photo) for photo in photos]
    known = [photo.exposure for photo in photos] if stops is None else [2.0**stop for stop in stops]
    order = dark_to_bright(thumbnails, known)
    middle = order.index(choose_reference(thumbnails, known) if reference is None else reference)
    photos = [photos[index] for index in order]

    height, width = photos[0].pixels.shape[:2]
    factor = min(math.ceil(math.sqrt(height * width / PROXY_PIXELS)), height, width)
    adapter = Adapter.of(photos, middle)
    tables = [adapter.table(photo, photo is photos[0]) for photo in photos]
    views = parallel_map(lambda index: _view(photos[index], tables[index], factor), range(len(photos)))
    pairs = parallel_map(lambda index: _compared(views[index - 1], views[index]), range(1, len(photos)))
    _check_one_scene(photos, pairs)

    fit = fit_exposures(photos, [pair.matches for pair in pairs], None if stops is None else [stops[i] for i in order])
    frames, homographies = _frames(photos, tables, fit, middle), _from_reference(pairs, middle)
    return Bracket(frames, middle, factor, homographies, adapter, [exposedness(thumbnails[index]) for index in order])
