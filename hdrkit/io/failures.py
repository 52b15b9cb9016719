"""Why a file cannot be read, in words that name the true cause."""

import importlib
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import cv2

from hdrkit.errors import HdrkitError

DAMAGED = "the file is cut short or damaged"

# Parsers and decoders report bad data each in their own way.
BAD_DATA = (
    OSError,
    RuntimeError,
    ValueError,
    SyntaxError,
    EOFError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    struct.error,
    zlib.error,
    cv2.error,
)
_NO_MEMORY = re.compile(
    r"(out of|[iu]nsufficient|not enough) ?_?memory|alloc|start new thread|unexpected C\+\+", re.IGNORECASE
)


def _cause(error: Exception) -> str:
    if isinstance(error, HdrkitError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
        return "there is not enough memory to read it"
    return DAMAGED


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Puts the file's name and the cause to whatever goes wrong in the block."""
    try:
        yield
    except (HdrkitError, MemoryError, *BAD_DATA) as error:
        raise HdrkitError(f"{path}: {_cause(error)}") from error


@contextmanager
def optional(what: str, passed_over: set[str]) -> Iterator[None]:
    """For a block that reads an optional tag: if the tag is bad, the block ends and `what` joins `passed_over`."""
    try:
        yield
    except BAD_DATA:
        passed_over.add(what)


def required(module: str, what: str, package: str) -> ModuleType:
    """A decoder that not every installation has."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        raise HdrkitError(f"{what} needs a decoder that is not installed: pip install '{package}'") from None
