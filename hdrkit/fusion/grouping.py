"""Finding the brackets among many photographs."""

import math
from itertools import pairwise
from pathlib import Path

from hdrkit.errors import HdrkitError
from hdrkit.fusion.bracket import MOST_FRAMES
from hdrkit.io.pictures import Photo
from hdrkit.io.read import read_photo
from hdrkit.runtime.threads import parallel_map

_PAUSE = 10  # Seconds between frames, beyond their own exposure, that end a bracket.


def _tags(path: Path) -> Photo | None:
    try:
        return read_photo(path, pixels=False)
    except HdrkitError:
        return None  # Its bracket reports it, when it is fused.


def _continues(run: list[Photo], photo: Photo) -> bool:
    """A camera takes a bracket's frames in quick succession, and repeats no exposure in it."""
    last = run[-1]
    if photo.capture.time and last.capture.time:
        pause = abs((photo.capture.time - last.capture.time).total_seconds())
        if pause > _PAUSE + 2 * max(photo.seconds or 0, last.seconds or 0):
            return False
    exposures = [other.exposure for other in run if other.exposure]
    return not (photo.exposure and any(abs(math.log2(photo.exposure / other)) < 0.15 for other in exposures))


def _by_pattern(run: list[Path], tags: dict[Path, Photo]) -> list[list[Path]]:
    """Splits a run whose exposure steps repeat, as they do when the light changes between quick brackets."""
    levels = [math.log2(tags[path].exposure or 1) for path in run]
    for size in range(3, len(run) // 2 + 1):
        steps = [[b - a for a, b in pairwise(levels[start : start + size])] for start in range(0, len(run), size)]
        alike = len(run) % size == 0 and all(math.dist(own, steps[0]) < 0.3 for own in steps)
        if alike and any(steps[0]) and abs(levels[size] - levels[0]) < max(levels[:size]) - min(levels[:size]):
            return [run[start : start + size] for start in range(0, len(run), size)]
    return [run]


def group_brackets(paths: list[Path], size: int | None = None) -> list[list[Path]]:
    """Brackets of `size` in the order given or, without it, by capture time and exposure pattern."""
    if size is not None:
        if len(paths) % size:
            raise HdrkitError(f"{paths[0].parent}: {len(paths)} pictures do not make brackets of {size}")
        return [paths[start : start + size] for start in range(0, len(paths), size)]
    tags = {path: photo for path, photo in zip(paths, parallel_map(_tags, paths), strict=True) if photo}
    if all(photo.capture.time for photo in tags.values()) and len(tags) == len(paths):
        paths = sorted(paths, key=lambda path: tags[path].capture.time or 0)
    elif len(paths) > MOST_FRAMES and not any(photo.exposure or photo.capture.time for photo in tags.values()):
        raise HdrkitError(f"{paths[0].parent}: the pictures have no tags to group them by; give --group N")
    runs: list[list[Path]] = [[]]
    for path in paths:
        known = [tags[other] for other in runs[-1] if other in tags]
        if known and path in tags and not _continues(known, tags[path]):
            runs.append([])
        runs[-1].append(path)
    return [group for run in runs for group in (_by_pattern(run, tags) if all(p in tags for p in run) else [run])]
