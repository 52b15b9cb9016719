"""Listing the files of a folder as people number them."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from hdrkit.errors import HdrkitError


def natural_order(path: Path) -> list[str | int]:
    """A sort key by which frame9 comes before frame10."""
    return [int(part) if index % 2 else part.lower() for index, part in enumerate(re.split(r"([0-9]+)", str(path)))]


def identity(path: Path) -> tuple[int, int] | None:
    """What is equal for all the names of one file or folder; None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def is_folder(path: Path) -> bool:
    """`Path.is_dir` raises for a name that is too long or out of reach. Whoever opens it will say so."""
    return os.path.isdir(path)  # noqa: PTH112


def _visible(folder: Path) -> list[Path]:
    try:
        return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=natural_order)
    except OSError as error:
        raise HdrkitError(f"{folder}: {error.strerror}") from error


def files_in(folder: Path, suffixes: Collection[str], wanted: str | None = None) -> list[Path]:
    """The visible files with these extensions, in natural order. With `wanted`, to have none is an error."""
    paths = [path for path in _visible(folder) if path.suffix.lower() in suffixes and not is_folder(path)]
    if wanted and not paths:
        raise HdrkitError(f"{folder}: holds no {wanted}")
    return paths


def folders_in(folder: Path) -> list[Path]:
    """The visible subfolders, in natural order."""
    return [path for path in _visible(folder) if is_folder(path)]


def without_twins(paths: list[Path], preferred: Collection[str]) -> list[Path]:
    """The files, less those that share a stem with one whose extension is `preferred` while their own is not."""
    stems = {path.stem.casefold() for path in paths if path.suffix.lower() in preferred}
    return [path for path in paths if path.suffix.lower() in preferred or path.stem.casefold() not in stems]
