"""Output files that appear whole or not at all, and never over something that the user wants."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hdrkit.errors import HdrkitError


def _partial_name(target: Path) -> Path:
    return target.absolute().with_name(f".hdrkit-{secrets.token_hex(6)}.partial")


def check_target(target: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse, before any work, a target that cannot or must not be written."""
    try:
        if target.is_dir():
            raise HdrkitError(f"{target}: is a folder")
        if target.exists() and any(source.exists() and target.samefile(source) for source in inputs):
            raise HdrkitError(f"{target}: is one of the inputs, which are never replaced")
        if os.path.lexists(target) and not overwrite:
            raise HdrkitError(f"{target}: already exists; pass --overwrite to replace it")
        (probe := _partial_name(target)).touch()
        probe.unlink()
    except OSError as error:
        raise HdrkitError(f"{target}: cannot write there: {error.strerror}") from error


@contextmanager
def scratch(target: Path) -> Iterator[Path]:
    """An absolute path for a hidden file beside `target`, which is deleted when the block ends."""
    path = _partial_name(target)
    try:
        yield path
    finally:
        if os.path.lexists(path):
            path.unlink()


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """A path to write to, which becomes `target` if the block ends well."""
    with scratch(target) as partial:
        try:
            yield partial
            partial.replace(target)
        except OSError as error:
            raise HdrkitError(f"{target}: cannot write: {error.strerror or error}") from error
