"""What a command prints: notices, progress and results. File names never pass through markup."""

import io
import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, redirect_stdout, suppress
from typing import TYPE_CHECKING, Any

import typer

from hdrkit.errors import notices

if TYPE_CHECKING:
    from hdrkit.shoot.batch import Batch, Result

# A file's name may hold a line break, or an escape that a terminal would obey.
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))}


def _print_line(line: str) -> None:
    with suppress(OSError):  # Nobody is reading any more, which is no reason to stop a batch.
        sys.stderr.write(f"{line.translate(_CONTROLS)}\n")


def print_error(message: str) -> None:
    _print_line(f"error: {message}")


def _as_json(result: "Result") -> dict[str, Any]:
    reason = {"error" if result.status == "failed" else "reason": result.reason} if result.reason else {}
    names = {"inputs": [str(path) for path in result.inputs], "output": result.output and str(result.output)}
    return names | result.facts | {"status": result.status} | reason


def _line(result: "Result") -> str:
    if result.status == "skipped":
        return f"skipped, as {result.reason}: {result.output or result.inputs[0]}"
    if result.status == "planned":
        first, *others = result.inputs
        names = [str(first), *(path.name if path.parent == first.parent else str(path) for path in others)]
        return f"planned {result.output} from {', '.join(names)}"
    return f"wrote {result.output}"


def _tally(batch: "Batch", results: list["Result"]) -> str:
    counts = Counter[str](result.status for result in results)
    statuses = ("planned" if batch.plan.destination.dry_run else "written", "skipped", "failed")
    passed_over = f"; {batch.plan.passed_over} passed over" if batch.plan.passed_over else ""
    return ", ".join(f"{counts[status]} {status}" for status in statuses) + passed_over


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
            _print_line(line)

    def result(self, facts: dict[str, Any]) -> None:
        if self.as_json and facts:  # Of several training processes, only the first has any.
            import json

            print(json.dumps(facts))

    def run(self, batch: "Batch", label: str | None = None) -> None:
        """Runs a batch and prints what becomes of it. Without a `label`, its work shows its own progress."""
        results = []
        with self.progress(label) as advance, closing(batch.run()) as coming:
            for result in coming:
                results.append(result)
                if result.status == "failed":
                    print_error(str(result.reason))
                else:
                    self.say(_line(result))
                advance(len(results), len(batch.plan.jobs) + len(batch.plan.failures) if batch.plan.many else None)
        if batch.plan.many and (batch.plan.jobs or batch.plan.passed_over):
            self.say(_tally(batch, results))
        self.result({"results": [_as_json(result) for result in results], "notices": self.notices})
        if any(result.status == "failed" for result in results):
            raise typer.Exit(1)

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
            task = bar.add_task(label.translate(_CONTROLS), total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
