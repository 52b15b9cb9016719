"""`hdrkit video`."""

import os
import sys
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hdrkit.cli import options
from hdrkit.cli.report import Report
from hdrkit.shoot.clips import plan_clips
from hdrkit.shoot.plan import Destination
from hdrkit.tonemapping.look import Look


class Format(StrEnum):
    mp4 = "mp4"
    mov = "mov"
    mkv = "mkv"
    png = "png"
    jpg = "jpg"


def _seconds(time: str) -> float:
    """From seconds, MM:SS or HH:MM:SS."""
    try:
        parts = [float(part) for part in str(time).split(":", 2)]
    except ValueError:
        raise typer.BadParameter(f"{time} is not a time such as 90, 1:30 or 0:01:30.5") from None
    return sum(part * 60**place for place, part in enumerate(reversed(parts)))


def _time_option(help: str) -> typer.models.OptionInfo:
    return typer.Option(parser=_seconds, metavar="TIME", help=help)


@options.with_option_groups
def video(
    inputs: Annotated[
        list[Path], typer.Argument(help="Clips, folders of clips, or folders of frames.", readable=False)
    ],
    *,
    destination: Destination,
    format: Annotated[
        Format | None, typer.Option(help="Where -o does not name a file; mp4, or mov for ProRes.")
    ] = None,
    buffer: Annotated[bool, typer.Option(help="Steady the picture with earlier frames.")] = True,
    look: Look,
    start: Annotated[float, _time_option("Where to start, in seconds or as MM:SS.")] = 0,
    duration: Annotated[float | None, _time_option("How much to convert.")] = None,
    max_size: options.MaxSize = None,
    codec: Annotated[str | None, typer.Option(help="h264, which is the default, hevc, av1 or prores.")] = None,
    encoder: Annotated[str | None, typer.Option(metavar="NAME", help="One of FFmpeg's, such as h264_nvenc.")] = None,
    bits: Annotated[int | None, typer.Option(metavar="8|10", help="The output's depth; 8, or 10 for ProRes.")] = None,
    crf: Annotated[float, typer.Option(min=0, max=51, help="The encoder's quality; lower is better.")] = 18,
    preset: Annotated[str, typer.Option(help="The encoder's speed, from ultrafast to veryslow.")] = "veryfast",
    transfer: Annotated[
        str | None, typer.Option(help="pq, hlg, sdr, apple-log, s-log3 or v-log, in place of the clip's own tag.")
    ] = None,
    fps: Annotated[str | None, typer.Option(help="The rate of a folder of EXR or HDR frames.")] = None,
    layer: options.Layer = None,
    color_space: options.ColorSpace = None,
    skip_sdr: Annotated[bool, typer.Option("--skip-sdr", help="Leave out clips that are already SDR.")] = False,
    keep_location: options.KeepLocation = False,
    device: options.Device = options.DeviceName.auto,
    weights: options.Weights = None,
    report: Report,
) -> None:
    """Convert PQ, HLG, Dolby Vision and log clips, or folders of EXR frames, to SDR."""
    # Whole frames are worked on side by side, which beats splitting each small operation among threads.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    # Where SciPy is installed, numba would spend a sixth of a second on its linear algebra, which no loop here uses.
    sys.modules.setdefault("scipy.linalg", None)  # type: ignore[arg-type]
    reading = {"transfer": transfer and transfer.lower(), "fps": fps, "layer": layer, "color_space": color_space}
    part = {"start": start, "duration": duration, "max_size": max_size, "keep_location": keep_location}
    encoding = {"codec": codec and codec.lower(), "encoder": encoder, "bits": bits, "crf": crf, "preset": preset}
    mapping = {"buffer": buffer, "device": device, "weights": weights, **asdict(look)}
    settings = reading | part | encoding | mapping
    report.run(plan_clips(inputs, destination, settings, format=format, skip_sdr=skip_sdr, progress=report.progress))
