"""Default names for results, which give way to the user's own pictures."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from hdrkit.errors import HdrkitError, notices
from hdrkit.io.folders import identity
from hdrkit.io.suffixes import TIFF

# How JPEG, PNG, TIFF and DNG, EXR and Radiance files start. A damaged picture is the user's too.
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"v/1\x01", b"#?")


def _is_source(path: Path, linear_result: bool) -> bool:
    """Whether this is a picture that no earlier run of the same job can have written."""
    from hdrkit.io.preview import is_own_result
    from hdrkit.io.read import is_linear

    try:
        if not path.is_file():
            return False
        if is_own_result(path):
            return path.suffix.lower() in TIFF and is_linear(path) != linear_result
        with path.open("rb") as file:
            return file.read(max(map(len, _SIGNATURES))).startswith(_SIGNATURES)
    except (OSError, HdrkitError):
        return True


class Namer:
    """Names one run's results. Where a source has the usual name, the stem gains `mark`, and then a number."""

    def __init__(self, mark: str, inputs: Iterable[Path], linear_results: bool) -> None:
        self._mark, self._linear = mark, linear_results
        self._inputs = set(map(identity, inputs)) - {None}
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def _named_like(self, path: Path) -> list[Path]:
        """The files of this name in any case, since the folder may be, or be copied to, one that ignores case."""
        if path.parent not in self._listings:
            listing = self._listings[path.parent] = defaultdict(list)
            with suppress(OSError):
                for entry in path.parent.iterdir():
                    listing[entry.name.casefold()].append(entry)
        return self._listings[path.parent].get(path.name.casefold(), [])

    def _source_at(self, path: Path) -> Path | None:
        holders = self._named_like(path)
        return next(
            (held for held in holders if identity(held) in self._inputs or _is_source(held, self._linear)), None
        )

    def _stems(self, stem: str, marked: bool) -> Iterator[str]:
        if not marked:
            yield stem
        yield f"{stem}.{self._mark}"
        yield from (f"{stem}.{self._mark}-{number}" for number in count(2))

    def __call__(self, folder: Path, stem: str, suffix: str, marked: bool = False) -> Path:
        """With `marked`, the usual name has the mark already."""
        usual = folder / f"{next(self._stems(stem, marked))}{suffix}"
        if not (source := self._source_at(usual)):
            return usual
        names = (folder / f"{other}{suffix}" for other in self._stems(stem, marked))
        free = next(name for name in names if not self._source_at(name))
        notices.warning("%s is a picture of yours, so the result is named %s", source, free.name)
        return free
