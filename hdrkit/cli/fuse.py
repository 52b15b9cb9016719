"""`hdrkit fuse`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from hdrkit.cli.batch import Batch, Job, output_for
from hdrkit.cli.options import Device, DeviceName, Json, Output, Overwrite, Quiet, Weights
from hdrkit.cli.process import preload
from hdrkit.cli.report import Report
from hdrkit.errors import HdrkitError
from hdrkit.io.folders import files_in, without_twins


class Format(StrEnum):
    exr = "exr"
    hdr = "hdr"
    tif = "tif"
    png = "png"
    jpg = "jpg"


def _stops(text: str) -> list[float]:
    try:
        return [float(part.replace("\N{MINUS SIGN}", "-")) for part in text.split(",")]
    except ValueError:
        raise HdrkitError(f"--ev takes stops with commas between them, such as -2,0,2, not {text}") from None


def _brackets(inputs: list[Path], group: int | None) -> list[list[Path]]:
    from hdrkit.fusion.grouping import group_brackets
    from hdrkit.io.camera_files import RAW_SUFFIXES
    from hdrkit.io.read import PHOTO_SUFFIXES

    loose = [path for path in inputs if not path.is_dir()]
    brackets = group_brackets(loose, group) if group else [loose] * bool(loose)
    for folder in (path for path in inputs if path.is_dir()):
        paths = without_twins(files_in(folder, PHOTO_SUFFIXES, "photographs"), RAW_SUFFIXES)
        brackets += group_brackets([path for path in paths if not path.stem.endswith(".fused")], group)
    return brackets


def fuse(
    inputs: Annotated[list[Path], typer.Argument(help="Two to nine frames, or folders of brackets.", readable=False)],
    output: Output = None,
    reference: Annotated[Path | None, typer.Option(help="The frame whose moment and geometry are kept.")] = None,
    ev: Annotated[str | None, typer.Option(help="Each frame's exposure in stops, such as -2,0,2.")] = None,
    group: Annotated[int | None, typer.Option(min=2, max=9, help="Frames a bracket, in order of name.")] = None,
    format: Annotated[Format, typer.Option(help="The format, where -o does not name a file.")] = Format.exr,
    overwrite: Overwrite = False,
    device: Device = DeviceName.auto,
    weights: Weights = None,
    quiet: Quiet = False,
    json: Json = False,
) -> None:
    """Merge an exposure bracket into ghost-free linear radiance."""
    preload("hdrkit.fusion.inference")
    from hdrkit.fusion.api import find_reference, fuse_picture
    from hdrkit.io.write import DISPLAY_FORMATS, RADIANCE_FORMATS, check_format, write_radiance
    from hdrkit.tonemapping.still import write_tonemapped

    report, stops, brackets = Report(quiet, json), None if ev is None else _stops(ev), _brackets(inputs, group)
    to_file = output is not None and output.suffix.lower() in RADIANCE_FORMATS + DISPLAY_FORMATS and not output.is_dir()
    many = len(brackets) > 1 or (any(path.is_dir() for path in inputs) and not to_file)
    chosen = None
    if reference is not None:
        if len(brackets) > 1 or reference.resolve() not in (known := [path.resolve() for path in brackets[0]]):
            raise HdrkitError(f"{reference}: --reference must name one of the frames of a single bracket")
        chosen = known.index(reference.resolve())

    def job_for(frames: list[Path]) -> Job:
        named = frames[find_reference(frames) if chosen is None and not to_file else chosen or 0]
        # A mark keeps results in a photograph's format apart from the photographs.
        return Job(
            frames,
            output_for(named, f"{named.stem}{'' if format in ('exr', 'hdr') else '.fused'}.{format}", output, many),
        )

    def work(job: Job) -> dict[str, Any]:
        suffix = check_format(job.output, RADIANCE_FORMATS + DISPLAY_FORMATS)
        picture, index = fuse_picture(job.inputs, ev=stops, reference=chosen, device=device, weights=weights)
        if suffix in RADIANCE_FORMATS:
            write_radiance(job.output, picture)
        else:
            write_tonemapped(job.output, picture, device=device)
        height, width = picture.pixels.shape[:2]
        return {"width": width, "height": height, "reference": str(job.inputs[index])}

    Batch([job_for(frames) for frames in brackets], many, output, overwrite, report).run(work, "fusing")
