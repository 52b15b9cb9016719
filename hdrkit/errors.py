"""How hdrkit tells its caller about problems: one exception, and notices through `logging`."""

import logging
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

notices = logging.getLogger("hdrkit")

# How OpenCV, ONNX Runtime, torch, C++, the C library, a thread, the dynamic loader and hdrkit each say it.
_NO_MEMORY = re.compile(
    r"insufficient memory|failed to allocate|can(no|')t allocate memory|bad.alloc|out of memory|can't start new thread"
    r"|failed to map segment|not enough memory",
    re.IGNORECASE,
)


class HdrkitError(Exception):
    """A problem that the user can mend. The message names the cause and, where there is one, the file."""


def is_lack_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))


def cause_of(error: BaseException) -> str:
    """One line on what went wrong. A fault of hdrkit's own comes with its place in the code, for a bug report."""
    if is_lack_of_memory(error):
        return "not enough memory"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    places = [f" at {frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    return f"unexpected {type(error).__name__}{''.join(places[-1:])}: {' '.join(str(error).split())}"


@contextmanager
def blaming(name: object) -> Iterator[None]:
    """Turns any other exception into an `HdrkitError` about this file."""
    try:
        yield
    except HdrkitError:
        raise
    except Exception as error:
        raise HdrkitError(f"{name}: {cause_of(error)}") from error
