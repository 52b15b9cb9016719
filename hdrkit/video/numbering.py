"""The order and the gaps of a folder's frames, from their names."""

import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from hdrkit.errors import HdrkitError, notices

_DIGITS = re.compile(r"([0-9]+)")


def _sequences(paths: list[Path]) -> list[dict[Path, int | None]]:
    """Names that differ only in the frame number, which is the last of their numbers to vary, form a sequence."""
    families: dict[tuple[str, ...], dict[Path, list[int]]] = defaultdict(dict)
    for path in paths:
        parts = _DIGITS.split(path.name.lower())
        families[tuple(parts[::2])][path] = [int(digits) for digits in parts[1::2]]

    found: list[dict[Path, int | None]] = []
    for family in families.values():
        varying = [place for place, column in enumerate(zip(*family.values(), strict=True)) if len(set(column)) > 1]
        groups: dict[tuple[int, ...], dict[Path, int | None]] = defaultdict(dict)
        for path, numbers in family.items():
            groups[tuple(numbers[place] for place in varying[:-1])][path] = numbers[varying[-1]] if varying else None
        counted = len(groups) == 1 or all(_counts_by_one(list(group.values())) for group in groups.values())
        # Names that hold a time of day vary in several numbers, and none of those counts frames.
        found += groups.values() if counted else [dict.fromkeys(family)]
    return found


def _counts_by_one(numbers: list[int | None]) -> bool:
    steps = [(later or 0) - (earlier or 0) for earlier, later in pairwise(numbers)]
    return 2 * steps.count(1) >= len(steps)


def numbered(paths: list[Path]) -> list[tuple[int, Path]]:
    """The one sequence among files in natural order, with each frame's number. Loose names are simply counted."""
    folder = paths[0].parent
    sequences = [sequence for sequence in _sequences(paths) if len(sequence) > 1]
    if not sequences:
        return list(enumerate(paths))
    if len(sequences) > 1:
        first, second = (next(iter(sequence)).name for sequence in sequences[:2])
        raise HdrkitError(
            f"{folder}: holds {len(sequences)} sequences, starting with {first} and {second}; give each its own folder"
        )
    if strays := [path.name for path in paths if path not in sequences[0]]:
        more = f" and {len(strays) - 1} more" if strays[1:] else ""
        notices.warning("%s: left out %s%s, as not part of the sequence", folder, strays[0], more)
    frames = [(index if number is None else number, path) for index, (path, number) in enumerate(sequences[0].items())]
    for (number, path), (next_number, next_path) in pairwise(frames):
        if number == next_number:
            raise HdrkitError(f"{folder}: {path.name} and {next_path.name} have the same frame number")
    return frames
