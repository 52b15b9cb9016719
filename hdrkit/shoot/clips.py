"""Clips, folders of clips and folders of frames, to SDR files."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from hdrkit.errors import HdrkitError
from hdrkit.io.folders import files_in, is_folder
from hdrkit.io.suffixes import HDR_SUFFIXES
from hdrkit.shoot.batch import Batch, Facts, Result, Skip
from hdrkit.shoot.plan import Destination, Job, Name, Plan, as_paths

_MARK = ".sdr"
_ALREADY_SDR = "it is already SDR"


def _clips_in(folder: Path, frames_wanted: bool) -> list[Path]:
    """A folder's clips, less earlier results, or the folder itself if it holds frames."""
    from hdrkit.video.source import CLIP_SUFFIXES

    clips = [clip for clip in files_in(folder, CLIP_SUFFIXES) if not clip.stem.lower().endswith(_MARK)]
    return [folder] if (frames_wanted or not clips) and files_in(folder, HDR_SUFFIXES) else clips


def _is_sdr(path: Path, settings: Mapping[str, Any]) -> bool:
    """A file that cannot be opened is left for its conversion to report."""
    from hdrkit.video.source import open_source

    if is_folder(path):
        return False
    with suppress(HdrkitError), open_source(path, transfer=settings.get("transfer")) as source:
        return not source.hdr
    return False


def _default_format(settings: Mapping[str, Any]) -> str:
    """An option that is wrong for every clip is refused here, once."""
    from hdrkit.video.encoding import Encoding

    given = {field.name: settings[field.name] for field in fields(Encoding) if field.name in settings}
    return "mov" if Encoding(**given).family == "prores" else "mp4"


def plan_clips(
    inputs: list[Path],
    destination: Destination,
    settings: Mapping[str, Any],
    *,
    format: str | None = None,
    skip_sdr: bool = False,
    progress: Callable[[str], AbstractContextManager[Any]] | None = None,
) -> Batch:
    """`settings` are options of `convert_video`. `progress` gives, for a clip's name, the function to report to."""
    from hdrkit.video.writer import OUTPUT_FORMATS

    plan, find = Plan(destination), partial(_clips_in, frames_wanted=settings.get("fps") is not None)
    sources = [
        source
        for path in inputs
        for source in (plan.search(path, find, "clips or frames") if is_folder(path) else [path])
    ]
    plan.many = len(inputs) > 1 or sources != inputs
    default_format = _default_format(settings)
    suffix = plan.suffix(format or default_format, OUTPUT_FORMATS)
    for source in sources:
        named = source.resolve() if source.name in ("", "..") else source
        name = f"{named.name if is_folder(named) else named.stem}{_MARK}{suffix}"
        if skip_sdr and destination.dry_run and _is_sdr(source, settings):
            plan.pass_over(f"{source}: would be skipped, as {_ALREADY_SDR}")
        else:
            plan.jobs.append(Job([source], plan.file or plan.folder_for(named) / name))

    def convert(job: Job) -> Facts:
        from hdrkit.video.convert import convert_video

        if skip_sdr and _is_sdr(job.inputs[0], settings):
            raise Skip(_ALREADY_SDR)
        with progress(job.inputs[0].name) if progress else nullcontext() as advance:
            options = {"progress": advance, **settings, "overwrite": destination.overwrite}
            return {"frames": convert_video(job.inputs[0], job.output, **options)}

    weights = settings.get("weights")
    return Batch(plan, lambda job: partial(convert, job), [Path(weights) if weights else None])


def convert_videos(
    inputs: Name | Iterable[Name],
    output: Name | None = None,
    *,
    format: str | None = None,
    recursive: bool = False,
    overwrite: bool = False,
    dry_run: bool = False,
    skip_sdr: bool = False,
    **options: Any,
) -> list[Result]:
    """What `hdrkit video` does, for clips and folders. `options` are those of `convert_video`."""
    destination = Destination(output, recursive, overwrite, dry_run)
    return list(plan_clips(as_paths(inputs), destination, options, format=format, skip_sdr=skip_sdr).run())
