"""Running one job or many, by the same rules for every command."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from hdrkit.errors import HdrkitError, blaming
from hdrkit.io.folders import identity
from hdrkit.io.output import check_folder, check_name, check_target, clear_leftovers, make_folder
from hdrkit.runtime.threads import ahead
from hdrkit.shoot.plan import Job, Plan

Facts = dict[str, Any]
Status = Literal["written", "planned", "skipped", "failed"]
# Reads a job's inputs, and returns the rest of the work, which writes the output and gives the facts about it.
Work = Callable[[Job], Callable[[], Facts]]


class Skip(Exception):
    """Raised by work that finds nothing to do. The message completes "skipped, as"."""


@dataclass(frozen=True)
class Result:
    """What became of one job. `reason` says why it failed or was skipped."""

    inputs: list[Path]
    output: Path | None
    status: Status
    reason: str | None = None
    facts: Facts = field(default_factory=dict)


def _unusable(failures: dict[Path, str]) -> list[Result]:
    return [Result([path], None, "failed", reason) for path, reason in failures.items()]


class Batch:
    """A plan and the work to do on each of its jobs. One failure does not stop the rest.

    `protected` are further files that the work reads, such as weights. With one worker, the next job is read while
    this one is finished; more workers each take whole jobs.
    """

    def __init__(self, plan: Plan, work: Work, protected: Iterable[Path | None] = (), workers: int = 1) -> None:
        plan.check_outputs_differ()
        self.plan, self._work, self._workers = plan, work, workers
        inputs = [*(path for job in plan.jobs for path in job.inputs), *filter(None, protected)]
        self._inputs = {key: path for path in inputs if (key := identity(path))}

    def _status_without_work(self, job: Job) -> Result | None:
        destination, key = self.plan.destination, identity(job.output)
        clashing = [self._inputs[key]] if key and key in self._inputs else []
        if self.plan.many and key and not (destination.overwrite or clashing) and job.output.is_file():
            return Result(job.inputs, job.output, "skipped", "it exists")
        if destination.dry_run:
            check_name(job.output, clashing, destination.overwrite)
            for path in job.inputs:
                with blaming(path):
                    path.stat()
            return Result(job.inputs, job.output, "planned", facts=job.facts)
        if self.plan.folder:
            make_folder(job.output.parent)
        check_target(job.output, clashing, destination.overwrite)
        return None

    @staticmethod
    def _attempt(job: Job, step: Callable[[], Any]) -> Any:
        """What the step returns, or the result that stands for its failure."""
        try:
            with blaming(job.inputs[0]):
                try:
                    return step()
                except Skip as skip:
                    return Result(job.inputs, None, "skipped", str(skip))
        except HdrkitError as error:
            return Result(job.inputs, job.output, "failed", str(error))

    def _begin(self, job: Job) -> Callable[[], list[Result]]:
        """Checks a job's output and reads its inputs. What it returns does the rest."""
        begun = self._attempt(job, lambda: self._status_without_work(job) or self._work(job))

        def write() -> Result:
            facts = begun()
            return Result(job.inputs, job.output, "written", facts=job.facts | facts)

        return lambda: [*_unusable(job.left_out), begun if isinstance(begun, Result) else self._attempt(job, write)]

    def _finished(self) -> Generator[list[Result], None, None]:
        jobs = self.plan.jobs
        if len(jobs) == 1 or self.plan.destination.dry_run:
            yield from (self._begin(job)() for job in jobs)
        elif self._workers == 1:
            with closing(ahead(map(self._begin, jobs))) as begun:
                yield from (finish() for finish in begun)
        else:
            pool = ThreadPoolExecutor(self._workers)
            try:
                yield from pool.map(lambda job: self._begin(job)(), jobs)
            finally:
                pool.shutdown(cancel_futures=True)

    def _prepare_folders(self) -> None:
        """A folder that cannot be written is one error, not one for each job."""
        if self.plan.folder and not all(identity(job.output) for job in self.plan.jobs):
            make_folder(self.plan.folder)
            check_folder(self.plan.folder)
        for folder in {job.output.parent for job in self.plan.jobs}:
            clear_leftovers(folder)

    def run(self) -> Generator[Result, None, None]:
        """Each result as it comes. An input that is part of no output, and is at fault, has a result of its own."""
        if not self.plan.destination.dry_run:
            self._prepare_folders()
        yield from _unusable(self.plan.failures)
        with closing(self._finished()) as finished:
            for results in finished:
                yield from results
