"""What a command prints: notices, progress and results. File names never pass through markup."""

import io
import json
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from hdrkit.errors import notices


class Report(logging.Handler):
    """Prints hdrkit's notices to stderr, and keeps them for `--json`."""

    def __init__(self, quiet: bool, as_json: bool) -> None:
        super().__init__()
        self.quiet, self.as_json = quiet, as_json
        self.notices: list[str] = []
        notices.handlers = [self]
        notices.setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        self.notices.append(record.getMessage())
        self.say(f"note: {self.notices[-1]}" if record.levelno > logging.INFO else self.notices[-1])

    def say(self, line: str) -> None:
        if not self.quiet:
            print(line, file=sys.stderr)

    def result(self, facts: dict[str, Any]) -> None:
        if self.as_json and facts:  # Of several training processes, only the first has any.
            print(json.dumps(facts))

    @contextmanager
    def progress(self, label: str | None) -> Iterator[Callable[[int, int | None], None]]:
        """Yields a function of the work done and its total. It draws only on a terminal, and with a label."""
        # OpenEXR prints its complaints to stdout, which is for results.
        with redirect_stdout(io.StringIO()), self._bar(label) as advance:
            yield advance

    @contextmanager
    def _bar(self, label: str | None) -> Iterator[Callable[[int, int | None], None]]:
        if self.quiet or label is None or not sys.stderr.isatty():
            yield lambda done, total: None
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
        )
        console = Console(file=sys.stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(label, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
