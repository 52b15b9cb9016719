"""Output files that appear whole or not at all, and never over something that the user wants."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from hdrkit.errors import HdrkitError
from hdrkit.io.folders import identity

_PREFIX = ".hdrkit-"
_PARTIAL, _LOCK = ".partial", ".lock"
_RANDOM_BYTES = 6


def _lock(file: BinaryIO) -> None:
    """Locks until the file is closed or its process dies. Windows needs no lock: it refuses to delete an open file."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _clear_if_dead(partial: Path) -> None:
    with suppress(OSError):
        with partial.with_suffix(_LOCK).open("ab") as lock:
            _lock(lock)
        partial.with_suffix(_LOCK).unlink()
        partial.unlink()


def clear_leftovers(folder: Path) -> None:
    """Delete the partial files of runs that were killed. A run that is alive holds a lock on its own."""
    with suppress(OSError):
        for left in folder.glob(f"{_PREFIX}{'[0-9a-f]' * 2 * _RANDOM_BYTES}.*"):
            if left.suffix in (_PARTIAL, _LOCK):
                _clear_if_dead(left.with_suffix(_PARTIAL))


_clear_leftovers_once = cache(clear_leftovers)  # To list a folder for each of its files would take quadratic time.


@contextmanager
def scratch(target: Path) -> Iterator[Path]:
    """An absolute path for a hidden file beside `target`, which is deleted when the block ends."""
    partial = target.absolute().parent / f"{_PREFIX}{os.urandom(_RANDOM_BYTES).hex()}{_PARTIAL}"
    # The lock has a file of its own, as on a network share it would keep an encoder from writing.
    lock = partial.with_suffix(_LOCK)
    try:
        with lock.open("xb") as held:
            with suppress(OSError):  # Where there are no locks, `clear_leftovers` gets none either.
                _lock(held)
            yield partial
    finally:
        for path in (partial, lock):
            with suppress(OSError):
                path.unlink()


def _exists(target: Path) -> HdrkitError:
    return HdrkitError(f"{target}: already exists; pass --overwrite to replace it")


@contextmanager
def _unwritable(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HdrkitError(f"{target}: cannot write there: {error.strerror}") from error


def check_name(target: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse a target that must not be replaced. This writes nothing."""
    with _unwritable(target):
        if target.is_dir():
            raise HdrkitError(f"{target}: is a folder")
        if (own := identity(target)) and own in map(identity, inputs):
            raise HdrkitError(f"{target}: is one of the inputs, which are never replaced")
        if own and not target.is_file():
            raise HdrkitError(f"{target}: is a device or a pipe, and hdrkit writes only files")
        if os.path.lexists(target) and not overwrite:
            raise _exists(target)


def check_target(target: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse, before any work, a target that cannot or must not be written."""
    check_name(target, inputs, overwrite)
    with _unwritable(target), scratch(target):
        _clear_leftovers_once(target.absolute().parent)


def check_folder(folder: Path) -> None:
    with _unwritable(folder), scratch(folder / "any"):
        pass


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = "a file has its name" if isinstance(error, FileExistsError) else error.strerror
        raise HdrkitError(f"{folder}: cannot make the folder: {cause}") from error


def _name_if_free(partial: Path, target: Path) -> None:
    """A link fails if its name is taken, where a rename would replace the file."""
    try:
        os.link(partial, target)
    except OSError:  # The name is taken, or the file system has no links, like a memory card's.
        if os.path.lexists(target):
            raise _exists(target) from None
        partial.rename(target)


@contextmanager
def atomic(target: Path, *, overwrite: bool) -> Iterator[Path]:
    """A path to write to, which becomes `target` if the block ends well.

    Without `overwrite`, a file that has appeared at `target` in the meantime is kept, and that is an error.
    """
    try:
        with scratch(target) as partial:
            yield partial
            if overwrite:
                partial.replace(target)
            else:
                _name_if_free(partial, target)
    except OSError as error:
        raise HdrkitError(f"{target}: cannot write: {error.strerror or error}") from error
