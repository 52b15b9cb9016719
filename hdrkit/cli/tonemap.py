"""`hdrkit tonemap`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from hdrkit.cli.batch import Batch, Job, output_for
from hdrkit.cli.options import Device, DeviceName, Json, Output, Overwrite, Quiet, Weights
from hdrkit.cli.process import preload
from hdrkit.cli.report import Report
from hdrkit.io.folders import files_in, without_twins

_SMALL_FILE = 30_000_000


class Format(StrEnum):
    png = "png"
    jpg = "jpg"
    tif = "tif"


def _pictures_in(folder: Path) -> list[Path]:
    """Without what earlier runs may have written: PNG, JPEG, and any TIFF with another picture's stem."""
    from hdrkit.io.read import HDR_SUFFIXES, PHOTO_SUFFIXES
    from hdrkit.io.write import JPEG, TIFF

    suffixes = HDR_SUFFIXES | (PHOTO_SUFFIXES - {".png", ".bmp", ".webp", *JPEG})
    return without_twins(files_in(folder, suffixes, "HDR pictures"), suffixes - set(TIFF))


def tonemap(
    inputs: Annotated[list[Path], typer.Argument(help="HDR pictures, or folders of them.", readable=False)],
    output: Output = None,
    exposure: Annotated[float, typer.Option(min=-10, max=10, help="Brighter or darker, in stops.")] = 0,
    strength: Annotated[float, typer.Option(min=0, max=1, help="From a global curve to the full local effect.")] = 1,
    saturation: Annotated[float, typer.Option(min=0, max=2, help="0 is grey.")] = 1,
    bits: Annotated[int, typer.Option(help="8, or 16 for PNG and TIFF.")] = 8,
    layer: Annotated[str | None, typer.Option(help="The layer or part of an EXR.")] = None,
    format: Annotated[Format, typer.Option(help="The format, where -o does not name a file.")] = Format.png,
    overwrite: Overwrite = False,
    device: Device = DeviceName.auto,
    weights: Weights = None,
    quiet: Quiet = False,
    json: Json = False,
) -> None:
    """Tone map EXR, Radiance and other HDR pictures to sRGB."""
    preload("hdrkit.tonemapping.inference")
    from hdrkit.io.read import read_radiance
    from hdrkit.io.write import DISPLAY_FORMATS, check_format
    from hdrkit.runtime.threads import CORES
    from hdrkit.tonemapping.still import write_tonemapped

    many = len(inputs) > 1 or inputs[0].is_dir()
    sources = [source for path in inputs for source in (_pictures_in(path) if path.is_dir() else [path])]
    jobs = [Job([path], output_for(path, f"{path.stem}.{format}", output, many)) for path in sources]

    def work(job: Job) -> dict[str, Any]:
        check_format(job.output, DISPLAY_FORMATS)
        picture = read_radiance(job.inputs[0], layer)
        look = {"exposure": exposure, "strength": strength, "saturation": saturation}
        write_tonemapped(job.output, picture, bits=bits, device=device, weights=weights, **look)
        return {"width": picture.pixels.shape[1], "height": picture.pixels.shape[0]}

    small = all(path.is_file() and path.stat().st_size < _SMALL_FILE for path in sources)
    Batch(jobs, many, output, overwrite, Report(quiet, json)).run(work, "tone mapping", min(CORES, 8) if small else 1)
