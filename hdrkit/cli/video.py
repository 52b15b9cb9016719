"""`hdrkit video`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from hdrkit.cli.batch import Batch, Job, output_for
from hdrkit.cli.options import Device, DeviceName, Json, Output, Overwrite, Quiet, Weights
from hdrkit.cli.process import preload
from hdrkit.cli.report import Report
from hdrkit.io.folders import files_in


class Format(StrEnum):
    mp4 = "mp4"
    mov = "mov"
    mkv = "mkv"


def _clips(path: Path, frames_wanted: bool) -> list[Path]:
    """A folder's clips, or the path itself if it is a clip or a folder of frames."""
    from hdrkit.io.read import HDR_SUFFIXES
    from hdrkit.video.source import CLIP_SUFFIXES

    if not path.is_dir() or (frames_wanted and files_in(path, HDR_SUFFIXES)):
        return [path]
    return [clip for clip in files_in(path, CLIP_SUFFIXES) if not clip.stem.lower().endswith(".sdr")] or [path]


def video(
    inputs: Annotated[
        list[Path], typer.Argument(help="Clips, folders of clips, or a folder of frames.", readable=False)
    ],
    output: Output = None,
    buffer: Annotated[bool, typer.Option(help="Steady the picture with earlier frames.")] = True,
    transfer: Annotated[str | None, typer.Option(help="pq, hlg or sdr, in place of the clip's own tag.")] = None,
    fps: Annotated[str | None, typer.Option(help="The rate of a folder of EXR or HDR frames.")] = None,
    codec: Annotated[str, typer.Option(help="h264 or hevc.")] = "h264",
    crf: Annotated[float, typer.Option(min=0, max=51, help="The encoder's quality; lower is better.")] = 18,
    preset: Annotated[str, typer.Option(help="The encoder's speed, from ultrafast to veryslow.")] = "veryfast",
    format: Annotated[Format, typer.Option(help="The container, where -o does not name a file.")] = Format.mp4,
    overwrite: Overwrite = False,
    device: Device = DeviceName.auto,
    weights: Weights = None,
    quiet: Quiet = False,
    json: Json = False,
) -> None:
    """Convert PQ, HLG and Dolby Vision clips, or folders of EXR frames, to SDR."""
    # Whole frames are worked on side by side, which beats splitting each small operation among threads.
    for variable in ("OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(variable, "1")
    preload("hdrkit.tonemapping.inference")
    from hdrkit.video.convert import convert_video

    report, sources = Report(quiet, json), [clip for path in inputs for clip in _clips(path, fps is not None)]
    many = sources != inputs[:1]

    def job_for(source: Path) -> Job:
        named = source.resolve() if source.name in ("", "..") else source
        return Job(
            [source], output_for(named, f"{named.name if named.is_dir() else named.stem}.sdr.{format}", output, many)
        )

    def work(job: Job) -> dict[str, Any]:
        encoding: dict[str, Any] = {"codec": codec, "crf": crf, "preset": preset, "overwrite": overwrite}
        with report.progress(job.inputs[0].name) as advance:
            frames = convert_video(
                job.inputs[0],
                job.output,
                buffer=buffer,
                transfer=transfer and transfer.lower(),
                fps=fps,
                device=device,
                weights=weights,
                progress=advance,
                **encoding,
            )
        return {"frames": frames}

    Batch([job_for(source) for source in sources], many, output, overwrite, report).run(work, None)
