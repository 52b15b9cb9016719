"""A folder's photographs as their tags and thumbnails show them: each shot once, in the order of shooting."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np

from hdrkit.errors import HdrkitError, blaming
from hdrkit.io.folders import natural_order
from hdrkit.io.preview import Preview, read_preview
from hdrkit.io.suffixes import JPEG, RAW_SUFFIXES
from hdrkit.runtime.threads import parallel_map
from hdrkit.shoot.likeness import Glimpse

_TWIN_SECONDS = 2  # A RAW file's time may lack the fraction that its JPEG has.
_COUNTER = re.compile(r"(?<![0-9])[0-9]{4}$")  # A camera's own, which runs from 0001 to 9999 and starts again.
_COUNTER_END, _NEAR_THE_END = 10_000, 1000


@dataclass(eq=False)
class Shot:
    path: Path
    preview: Preview
    thumbnail: np.ndarray
    length: int  # In bytes.

    @cached_property
    def glimpse(self) -> Glimpse:
        return Glimpse(self.thumbnail)

    @property
    def time(self) -> datetime | None:
        return self.preview.capture.time

    @property
    def is_raw(self) -> bool:
        return self.path.suffix.lower() in RAW_SUFFIXES


def _shot(path: Path) -> Shot | str | None:
    try:
        with blaming(path):
            preview = read_preview(path)
            return None if preview.thumbnail is None else Shot(path, preview, preview.thumbnail, path.stat().st_size)
    except HdrkitError as error:
        return str(error)


def read_shots(paths: list[Path], own_too: bool = False) -> tuple[list[Shot], dict[Path, str]]:
    """The files that may be frames, unlike merges and hdrkit's own, and the error for each that cannot be read."""
    read = dict(zip(paths, parallel_map(_shot, paths), strict=True))
    return (
        [shot for shot in read.values() if isinstance(shot, Shot) and (own_too or not shot.preview.own)],
        {path: error for path, error in read.items() if isinstance(error, str)},
    )


def _same_moment(one: Shot, other: Shot) -> bool:
    return not (one.time and other.time) or abs((one.time - other.time).total_seconds()) < _TWIN_SECONDS


def without_twins(shots: list[Shot]) -> list[Shot]:
    """One file of a shot that was saved in several formats: RAW if it is there, and JPEG last."""
    kept: dict[str, list[Shot]] = defaultdict(list)
    for shot in sorted(shots, key=lambda shot: (not shot.is_raw, shot.path.suffix.lower() in JPEG)):
        namesakes = kept[shot.path.stem.casefold()]
        if not any(_same_moment(shot, other) for other in namesakes):
            namesakes.append(shot)
    return [shot for shot in shots if shot in kept[shot.path.stem.casefold()]]


def copies_among(shots: list[Shot]) -> dict[Shot, Shot]:
    """Each copy with its original, which has the shorter name, since a copy gains " (1)" or the like."""
    originals: dict[object, Shot] = {}
    copies = {}
    for shot in sorted(shots, key=lambda shot: len(shot.path.name)):
        content = shot.time, shot.preview.exposure, shot.length, shot.glimpse.grey.tobytes()
        if (original := originals.setdefault(content, shot)) is not shot:
            copies[shot] = original
    return copies


def _in_order_of_name(shots: list[Shot]) -> list[Shot]:
    """Where the camera's counter has wrapped, 9999 comes before 0001."""
    counters = {shot: int(found[0]) for shot in shots if (found := _COUNTER.search(shot.path.stem))}
    wrapped = any(counter >= _COUNTER_END - _NEAR_THE_END for counter in counters.values())

    def place(shot: Shot) -> tuple[object, ...]:
        restarted = wrapped and counters.get(shot, _COUNTER_END) < _COUNTER_END // 2
        return natural_order(shot.path.parent), restarted, natural_order(shot.path)

    return sorted(shots, key=place)


def by_camera(shots: list[Shot]) -> list[list[Shot]]:
    """The shots that could be merged with each other, in the order of shooting.

    A shot that has lost its tags stays beside the one of its size that precedes it by name.
    """
    by_size: dict[object, list[Shot]] = defaultdict(list)
    for shot in _in_order_of_name(shots):
        by_size[shot.preview.size, shot.is_raw].append(shot)
    cameras: dict[object, list[tuple[datetime, Shot]]] = defaultdict(list)
    for size, alike in by_size.items():
        tagged = next((shot for shot in alike if shot.time), None)
        for shot in alike:
            tagged = shot if shot.time else tagged
            capture = shot.preview.capture if shot.preview.capture.model or not tagged else tagged.preview.capture
            time = tagged.time if tagged and tagged.time else datetime.min
            cameras[size, capture.make, capture.model, capture.serial].append((time, shot))
    return [[shot for _, shot in sorted(timed, key=lambda pair: pair[0])] for timed in cameras.values()]
