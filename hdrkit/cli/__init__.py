"""The command line. It parses and prints; heavy imports wait until a command runs."""

import _signal  # type: ignore[import-not-found]  # `signal` takes milliseconds to import, in which Ctrl-C can come.
import os

SIGNALLED = 128  # A shell's exit code for a signal is this plus its number.


def app(words: list[str] | None = None) -> None:
    """Runs one command line, and ends with `SystemExit`."""
    from hdrkit.cli.commands import run_command

    run_command(words)


def main() -> None:
    # Until there is something to clean up, Ctrl-C may simply end the process, where Python would print a traceback.
    if _signal.getsignal(_signal.SIGINT) != _signal.SIG_IGN:
        _signal.signal(_signal.SIGINT, lambda number, frame: os._exit(SIGNALLED + number))
    from hdrkit.cli.process import run_as_program

    run_as_program(app)
