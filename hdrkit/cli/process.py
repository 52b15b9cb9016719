"""hdrkit as a process: its streams, its signals, and a quick start and end."""

import ctypes
import gc
import logging
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import NoReturn, TextIO

from hdrkit.cli import SIGNALLED
from hdrkit.errors import HdrkitError, cause_of

_STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_RETRY_SECONDS = 0.02
_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # Imports make many objects and no garbage.
# glibc's M_ARENA_MAX, M_MMAP_THRESHOLD and M_TRIM_THRESHOLD. With these, threads reuse each other's freed tiles,
# where each would otherwise be handed back to the system and faulted in again.
_MALLOC_OPTIONS = {-8: 1, -3: 32 * 2**20, -1: 192 * 2**20}


def _own_stream(stream: TextIO | None) -> TextIO:
    """Keeps a stream for hdrkit alone, since decoders print their complaints straight to the descriptor.

    A character that the console lacks, or a byte of a name that is not UTF-8, is shown as an escape.
    """
    nowhere = os.open(os.devnull, os.O_WRONLY)
    if stream is None:
        return os.fdopen(nowhere, "w", errors="backslashreplace")
    kept = os.fdopen(os.dup(stream.fileno()), "w", 1, stream.encoding, "backslashreplace")
    os.dup2(nowhere, stream.fileno())
    return kept


def _stop(number: int, frame: FrameType | None) -> None:
    """Unwinds the stack, which removes partial files and ends child processes."""
    if any("importlib._bootstrap" in outer.f_code.co_filename for outer, _ in traceback.walk_stack(frame)):
        # A library that is being imported may swallow the exception, or abort.
        threading.Timer(_RETRY_SECONDS, signal.raise_signal, [number]).start()
        return
    for each in _STOP_SIGNALS:  # A second signal must not cut the cleaning up short.
        signal.signal(each, signal.SIG_IGN)
    raise SystemExit(SIGNALLED + number)


def _exit_code(app: Callable[[], object]) -> int:
    try:
        for number in _STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, _stop)
        app()
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception as error:
        from hdrkit.cli.report import print_error

        if sys.flags.dev_mode:
            traceback.print_exc()
        named = f"{error.filename}: " if isinstance(error, OSError) and error.filename else ""
        print_error(str(error) if isinstance(error, HdrkitError) else named + cause_of(error))
        return 1
    return 0


def run_as_program(app: Callable[[], object]) -> NoReturn:
    sys.stdout, sys.stderr = _own_stream(sys.stdout), _own_stream(sys.stderr)
    logging.getLogger().addHandler(logging.NullHandler())
    if not sys.warnoptions:
        logging.captureWarnings(True)  # A library's warnings mean nothing to a photographer.
    # Idle OpenMP threads would otherwise spin on the cores that the codecs need.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if sys.platform == "linux":
        for option, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)
    code = _exit_code(app)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(code)  # Every file is closed by now, and to take the libraries apart would only take time.
