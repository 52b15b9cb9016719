"""What a run will read and write, settled before any of the work."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from hdrkit.errors import HdrkitError, notices
from hdrkit.io.folders import folders_in, identity, is_folder
from hdrkit.io.suffixes import check_format

T = TypeVar("T")
Name = str | os.PathLike[str]

_FILE_SUFFIXES = {".exr", ".hdr", ".dng", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".mp4", ".mov", ".mkv", ".webm"}


def as_paths(inputs: Name | Iterable[Name]) -> list[Path]:
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else [Path(name) for name in inputs]
    if not paths:
        raise HdrkitError("no input was given")
    return paths


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


@dataclass(frozen=True)
class Destination:
    """Where results go: beside their inputs, or to `output`, in which `recursive` mirrors the subfolders."""

    output: Name | None = None
    recursive: bool = False
    overwrite: bool = False
    dry_run: bool = False

    @property
    def is_folder(self) -> bool:
        """Whether the output is a folder even for one input: it is there, or its name ends in a slash."""
        return self.output is not None and (is_folder(Path(self.output)) or str(self.output).endswith(("/", os.sep)))

    @property
    def names_a_file(self) -> bool:
        return self.output is not None and not self.is_folder and Path(self.output).suffix.lower() in _FILE_SUFFIXES


@dataclass
class Job:
    """One output. `left_out` has the inputs that the work found unusable and did without, each with its error."""

    inputs: list[Path]
    output: Path
    facts: dict[str, Any] = field(default_factory=dict)
    left_out: dict[Path, str] = field(default_factory=dict)


@dataclass
class Plan:
    """With `many`, the output is a folder, and outputs that exist are skipped."""

    destination: Destination
    many: bool = True
    jobs: list[Job] = field(default_factory=list)
    failures: dict[Path, str] = field(default_factory=dict)
    passed_over: int = 0
    _mirrored: dict[Path, Path] = field(default_factory=dict)

    @property
    def folder(self) -> Path | None:
        """The folder that the results go to, if one was named."""
        output = self.destination.output
        return Path(output) if output is not None and (self.many or self.destination.is_folder) else None

    @property
    def file(self) -> Path | None:
        """The one file to write, if it was named."""
        return None if self.destination.output is None or self.folder else Path(self.destination.output)

    def suffix(self, format: str, formats: tuple[str, ...]) -> str:
        """The results' extension: the named file's, or else that of `format`."""
        if self.file:
            return check_format(self.file, formats)
        if f".{format}" not in formats:
            raise HdrkitError(f"the format is one of {', '.join(name[1:] for name in formats)}, not {format}")
        return f".{format}"

    def folder_for(self, source: Path) -> Path:
        if self.folder and self.destination.names_a_file:
            raise HdrkitError(f"{self.folder}: with many inputs, -o names a folder")
        return self.folder / self._mirrored.get(source.parent, "") if self.folder else source.parent

    def pass_over(self, note: str, files: int = 1) -> None:
        notices.warning("%s", note)
        self.passed_over += files

    def _subfolders(self, folder: Path) -> list[Path]:
        """All but the one that the results go to."""
        results = identity(Path(self.destination.output)) if self.destination.output is not None else None
        return [inner for inner in folders_in(folder) if identity(inner) != results]

    def _walk(self, root: Path, find: Callable[[Path], list[T]]) -> Iterator[list[T]]:
        waiting, seen = [root], set()
        while waiting:
            folder = waiting.pop()
            if (key := identity(folder)) in seen:  # A link can lead in a circle.
                continue
            seen.add(key)
            self._mirrored[folder] = folder.relative_to(root)
            try:
                inner = self._subfolders(folder)
                if self.destination.recursive:
                    waiting += reversed(inner)
                elif inner:
                    notices.warning("%s has %s, which -r would take too", root, counted(len(inner), "subfolder"))
                yield find(folder)
            except HdrkitError as error:
                self.failures[folder] = str(error)

    def search(self, root: Path, find: Callable[[Path], list[T]], wanted: str) -> list[T]:
        """What `find` finds in a folder and, if the run is recursive, below it. To find nothing is a failure."""
        before = len(self.failures)
        found = [item for items in self._walk(root, find) for item in items]
        if not found and len(self.failures) == before:
            self.failures[root] = f"{root}: holds no {wanted}"
        return found

    def check_outputs_differ(self) -> None:
        """Case does not count, as on macOS, Windows and memory cards."""
        folders = {folder: os.path.realpath(folder) for folder in {job.output.parent for job in self.jobs}}
        writers: dict[tuple[str, str], Job] = {}
        for job in self.jobs:
            other = writers.setdefault((folders[job.output.parent].casefold(), job.output.name.casefold()), job)
            if other is not job:
                raise HdrkitError(f"{other.inputs[0]} and {job.inputs[0]} would both be written to {job.output}")
