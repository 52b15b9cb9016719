"""Clips, folders of clips and folders of frames, to SDR files."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from hdrkit.io.folders import files_in, is_folder
from hdrkit.shoot.batch import Batch, Facts, Result
from hdrkit.shoot.plan import Destination, Job, Name, Plan, as_paths

_MARK = ".sdr"


def _clips_in(folder: Path, frames_wanted: bool) -> list[Path]:
    """A folder's clips, less earlier results, or the folder itself if it holds frames."""
    from hdrkit.io.read import HDR_SUFFIXES
    from hdrkit.video.source import CLIP_SUFFIXES

    clips = [clip for clip in files_in(folder, CLIP_SUFFIXES) if not clip.stem.lower().endswith(_MARK)]
    return [folder] if (frames_wanted or not clips) and files_in(folder, HDR_SUFFIXES) else clips


def plan_clips(
    inputs: list[Path],
    destination: Destination,
    work: Callable[[Job], Facts],
    *,
    format: str = "mp4",
    frames_wanted: bool = False,
    weights: Path | None = None,
) -> Batch:
    """`work` converts a job's one input, and may raise `Skip`. `frames_wanted` puts frames before clips."""
    plan, find = Plan(destination), partial(_clips_in, frames_wanted=frames_wanted)
    sources = [
        source
        for path in inputs
        for source in (plan.search(path, find, "clips or frames") if is_folder(path) else [path])
    ]
    plan.many = len(inputs) > 1 or sources != inputs
    for source in sources:
        named = source.resolve() if source.name in ("", "..") else source
        name = f"{named.name if is_folder(named) else named.stem}{_MARK}.{format}"
        plan.jobs.append(Job([source], plan.file or plan.folder_for(named) / name))
    return Batch(plan, lambda job: partial(work, job), [weights])


def convert_videos(
    inputs: Name | Iterable[Name],
    output: Name | None = None,
    *,
    format: str = "mp4",
    recursive: bool = False,
    overwrite: bool = False,
    dry_run: bool = False,
    **options: Any,
) -> list[Result]:
    """What `hdrkit video` does, for clips and folders. `options` are those of `convert_video`."""
    from hdrkit.video.convert import convert_video

    def work(job: Job) -> Facts:
        return {"frames": convert_video(job.inputs[0], job.output, overwrite=overwrite, **options)}

    batch = plan_clips(
        as_paths(inputs),
        Destination(output, recursive, overwrite, dry_run),
        work,
        format=format,
        frames_wanted=options.get("fps") is not None,
        weights=Path(options["weights"]) if options.get("weights") else None,
    )
    return list(batch.run())
