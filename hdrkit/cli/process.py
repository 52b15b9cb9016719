"""hdrkit as a process: its streams, its signals, and a quick start and end."""

import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from typing import NoReturn, TextIO

from hdrkit.errors import HdrkitError


def _own_stream(stream: TextIO) -> TextIO:
    """Keeps a stream for hdrkit alone. Decoders print their complaints straight to the descriptor."""
    kept = os.fdopen(os.dup(stream.fileno()), "w", 1, stream.encoding, "surrogateescape")
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return kept


def preload(module: str) -> None:
    """Start importing a module that needs torch, so that files decode in the meantime."""
    threading.Thread(target=import_module, args=(module,), daemon=True).start()


def _interrupt(number: int, frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)  # A second signal must not cut the cleaning up short.
    raise SystemExit(128 + number)


def run_as_program(app: Callable[[], object]) -> NoReturn:
    sys.stdout, sys.stderr = _own_stream(sys.stdout), _own_stream(sys.stderr)
    logging.getLogger().addHandler(logging.NullHandler())
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    # Idle OpenMP threads would otherwise spin on the cores that the codecs need.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)  # Importing torch makes that many objects and no garbage.
    code = 0
    try:
        app()
    except HdrkitError as error:
        print(f"error: {error}", file=sys.stderr)
        code = 1
    except SystemExit as stop:
        code = int(stop.code or 0)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)  # Every file is closed by now, and taking torch apart would add a third of a second.
