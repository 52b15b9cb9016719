"""Listing the files of a folder as people number them."""

import re
from collections.abc import Collection
from pathlib import Path

from hdrkit.errors import HdrkitError


def natural_order(path: Path) -> list[str | int]:
    """A sort key by which frame9 comes before frame10."""
    return [int(part) if index % 2 else part.lower() for index, part in enumerate(re.split(r"([0-9]+)", str(path)))]


def files_in(folder: Path, suffixes: Collection[str], wanted: str | None = None) -> list[Path]:
    """The visible files with these extensions, in natural order. With `wanted`, to have none is an error."""
    try:
        paths = [p for p in folder.iterdir() if p.suffix.lower() in suffixes and p.name[0] != "." and not p.is_dir()]
    except OSError as error:
        raise HdrkitError(f"{folder}: {error.strerror}") from error
    if wanted and not paths:
        raise HdrkitError(f"{folder}: holds no {wanted}")
    return sorted(paths, key=natural_order)


def without_twins(paths: list[Path], preferred: Collection[str]) -> list[Path]:
    """The files, less those that share a stem with one whose extension is `preferred` while their own is not."""
    stems = {path.stem for path in paths if path.suffix.lower() in preferred}
    return [path for path in paths if path.suffix.lower() in preferred or path.stem not in stems]
