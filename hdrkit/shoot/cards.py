"""The brackets that the inputs of `fuse` stand for: loose frames, folders, and the folders of a memory card."""

import math
import re
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from hdrkit.errors import HdrkitError, blaming
from hdrkit.fusion.order import MOST_FRAMES, choose_reference
from hdrkit.io.folders import files_in, is_folder
from hdrkit.io.suffixes import PHOTO_SUFFIXES
from hdrkit.shoot.grouping import group_shots
from hdrkit.shoot.plan import Plan
from hdrkit.shoot.shots import Shot, by_camera, copies_among, read_shots, without_twins

_RESULT_STEM = re.compile(r"\.(fused|tonemapped)(-[0-9]+)?$")  # An editor may have removed the tag that says so.
_CARD_FOLDER = re.compile(r"[1-9][0-9]{2}")  # As in DCIM/100CANON.


@dataclass
class Bracket:
    """`found` tells that hdrkit, not the user, chose the frames, so that it may do without one that is damaged."""

    frames: list[Path]
    found: bool = False
    shots: list[Shot] = field(default_factory=list)
    reference: Path | None = None

    @property
    def pixel_count(self) -> int:
        return sum(math.prod(shot.preview.size) for shot in self.shots)

    def usual_reference(self) -> Path | None:
        """Chosen from the thumbnails. None if the frames will turn out not to be fit for merging."""
        shots = self.shots or read_shots(self.frames, own_too=True)[0]
        if len(shots) != len(self.frames):
            return None
        exposures = [shot.preview.exposure for shot in shots]
        return shots[choose_reference([shot.thumbnail for shot in shots], exposures)].path


def _bracket_of(shots: list[Shot], found: bool) -> Bracket:
    return Bracket([shot.path for shot in shots], found, shots)


def _in_sets_of(size: int, paths: list[Path]) -> list[Bracket]:
    if not 2 <= size <= MOST_FRAMES:
        raise HdrkitError(f"a bracket has 2 to {MOST_FRAMES} frames, not {size}")
    if len(paths) % size:
        raise HdrkitError(f"{paths[0].parent}: {len(paths)} pictures do not make brackets of {size}")
    return [Bracket(paths[start : start + size]) for start in range(0, len(paths), size)]


def _given(frames: list[Path]) -> list[Bracket]:
    if frames and not 2 <= len(frames) <= MOST_FRAMES:
        with blaming(frames[0]):
            frames[0].stat()  # A mistyped folder is no bracket of one.
        raise HdrkitError(
            f"{frames[0]}: a bracket has 2 to {MOST_FRAMES} frames, not {len(frames)}; "
            "to have a shoot grouped, name its folder"
        )
    return [Bracket(frames)] if frames else []


def _photographs_in(folder: Path) -> list[Path]:
    return [path for path in files_in(folder, PHOTO_SUFFIXES) if not _RESULT_STEM.search(path.stem)]


def _sets_in(folder: Path, size: int) -> list[Bracket]:
    """A file that cannot be read keeps its place, or every later bracket would be one off."""
    paths = _photographs_in(folder)
    shots, unreadable = read_shots(paths)
    frames = {shot.path: shot for shot in without_twins(shots)}
    stems = {path.stem.casefold() for path in frames}
    lost = {path.stem.casefold(): path for path in unreadable}
    kept = {*frames, *(path for stem, path in lost.items() if stem not in stems)}
    brackets = _in_sets_of(size, [path for path in paths if path in kept])
    for bracket in brackets:
        bracket.shots = [frames[path] for path in bracket.frames if path in frames]
    return brackets


def _shots_in(folder: Path, plan: Plan) -> list[Shot]:
    shots, unreadable = read_shots(_photographs_in(folder))
    plan.failures |= unreadable
    frames = without_twins(shots)
    copies = copies_among(frames)
    for copy, original in copies.items():
        plan.pass_over(f"{copy.path} is a copy of {original.path.name}, and is passed over")
    return [shot for shot in frames if shot not in copies]


def _continues(earlier: list[Shot], later: list[Shot]) -> bool:
    """Whether a camera went on from one folder to the next, which it may do in the middle of a bracket."""
    folders = earlier[-1].path.parent, later[0].path.parent
    if folders[0].parent != folders[1].parent or not all(_CARD_FOLDER.match(folder.name) for folder in folders):
        return False
    before, after = ([shot.time for shot in shots if shot.time] for shots in (earlier, later))
    return bool(before and after) and max(before) <= min(after) and min(before) < max(after)


def _shoots(shots: list[Shot]) -> list[list[Shot]]:
    shoots: list[list[Shot]] = []
    for _, together in groupby(shots, key=lambda shot: shot.path.parent):
        folder = list(together)
        if shoots and _continues(shoots[-1], folder):
            shoots[-1] += folder
        else:
            shoots.append(folder)
    return shoots


def _grouped(shots: list[Shot], plan: Plan, stated_frames: int | None) -> list[Bracket]:
    if len(shots) == stated_frames and len(cameras := by_camera(shots)) == 1:
        return [_bracket_of(cameras[0], found=False)]
    brackets, singles = group_shots(shots)
    for shot in singles:
        plan.pass_over(f"{shot.path} is a single shot, and is passed over")
    return [_bracket_of(bracket, found=stated_frames is None) for bracket in brackets]


def find_brackets(inputs: list[Path], plan: Plan, size: int | None, stated_frames: int | None) -> list[Bracket]:
    """Loose frames are one bracket. `size` takes frames that many at a time, in the order given or of their names.

    `stated_frames` is the number of frames whose exposures the user gave; a folder of so many is one bracket.
    """
    loose = [path for path in inputs if not is_folder(path)]
    brackets = _in_sets_of(size, loose) if size else _given(loose)
    for root in filter(is_folder, inputs):
        if size:
            brackets += plan.search(root, lambda folder: _sets_in(folder, size), "photographs")
            continue
        for shoot in _shoots(plan.search(root, lambda folder: _shots_in(folder, plan), "photographs")):
            brackets += _grouped(shoot, plan, stated_frames)
    return brackets
