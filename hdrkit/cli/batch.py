"""Running one job or many, by the same rules for every command."""

import os
import sys
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from hdrkit.cli.report import Report
from hdrkit.errors import HdrkitError
from hdrkit.io.output import check_target

_FILE_SUFFIXES = {".exr", ".hdr", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".mp4", ".mov", ".mkv"}


@dataclass
class Job:
    inputs: list[Path]
    output: Path


def output_for(source: Path, name: str, output: Path | None, many: bool) -> Path:
    """Beside the source by default; in the folder `output` for a batch, or if it is a folder."""
    if output is None:
        return source.parent / name
    return output / name if many or output.is_dir() else output


@dataclass
class Batch:
    """With `many`, outputs that exist are skipped and a failure does not stop the rest."""

    jobs: list[Job]
    many: bool
    folder: Path | None
    overwrite: bool
    report: Report

    def _prepare(self) -> None:
        writers: dict[str, Job] = {}
        for job in self.jobs:
            # Without regard to case, as many file systems are.
            if (other := writers.setdefault(os.path.realpath(job.output).casefold(), job)) is not job:
                raise HdrkitError(f"{other.inputs[0]} and {job.inputs[0]} would both be written to {job.output}")
        if self.many and self.folder:
            if self.folder.suffix.lower() in _FILE_SUFFIXES and not self.folder.is_dir():
                raise HdrkitError(f"{self.folder}: with many inputs, -o names a folder")
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise HdrkitError(f"{self.folder}: cannot make the folder: {error.strerror}") from error

    def _attempt(self, job: Job, work: Callable[[Job], dict[str, Any]]) -> dict[str, Any]:
        facts: dict[str, Any] = {"inputs": [str(path) for path in job.inputs], "output": str(job.output)}
        try:
            if (
                self.many
                and not self.overwrite
                and job.output.is_file()
                and not any(path.exists() and job.output.samefile(path) for path in job.inputs)
            ):
                return facts | {"status": "skipped"}
            check_target(job.output, (path for other in self.jobs for path in other.inputs), self.overwrite)
            return facts | work(job) | {"status": "written"}
        except HdrkitError as error:
            return facts | {"status": "failed", "error": str(error)}
        except MemoryError:
            return facts | {"status": "failed", "error": f"{job.inputs[0]}: not enough memory"}

    def _results(self, work: Callable[[Job], dict[str, Any]], workers: int) -> Generator[dict[str, Any], None, None]:
        if workers == 1 or len(self.jobs) == 1:
            yield from (self._attempt(job, work) for job in self.jobs)
            return
        pool = ThreadPoolExecutor(workers)
        try:
            yield from pool.map(lambda job: self._attempt(job, work), self.jobs)
        finally:
            pool.shutdown(cancel_futures=True)

    def run(self, work: Callable[[Job], dict[str, Any]], label: str | None, workers: int = 1) -> None:
        """`work` writes a job's output and returns facts for `--json`. Without a `label` it shows its own progress."""
        self._prepare()
        results = []
        with self.report.progress(label) as advance, closing(self._results(work, workers)) as coming:
            for result in coming:
                results.append(result)
                if result["status"] == "failed":
                    print(f"error: {result['error']}", file=sys.stderr)
                else:
                    self.report.say(
                        f"{'wrote' if result['status'] == 'written' else 'skipped, as it exists:'} {result['output']}"
                    )
                advance(len(results), len(self.jobs))
        self.report.result({"results": results, "notices": self.report.notices})
        if any(result["status"] == "failed" for result in results):
            raise typer.Exit(1)
