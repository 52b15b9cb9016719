"""`hdrkit fuse`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hdrkit.cli import options
from hdrkit.cli.report import Report
from hdrkit.errors import HdrkitError
from hdrkit.shoot.brackets import plan_brackets
from hdrkit.shoot.delivery import Delivery
from hdrkit.shoot.merging import Merging
from hdrkit.shoot.plan import Destination
from hdrkit.tonemapping.look import Look


class Format(StrEnum):
    exr = "exr"
    hdr = "hdr"
    tif = "tif"
    dng = "dng"
    png = "png"
    jpg = "jpg"


def _stops(text: str) -> list[float]:
    try:
        return [float(part.replace("\N{MINUS SIGN}", "-")) for part in text.split(",")]
    except ValueError:
        raise HdrkitError(f"--ev takes stops with commas between them, such as -2,0,2, not {text}") from None


@options.with_option_groups
def fuse(
    inputs: Annotated[list[Path], typer.Argument(help="2 to 32 frames, or folders of brackets.", readable=False)],
    *,
    destination: Destination,
    format: Annotated[Format | None, typer.Option(help="Where -o does not name a file; exr by default.")] = None,
    reference: Annotated[Path | None, options.file_option("The frame whose moment and geometry are kept.")] = None,
    ev: Annotated[str | None, typer.Option(metavar="STOPS", help="Each frame's exposure, such as -2,0,2.")] = None,
    group: Annotated[
        int | None, typer.Option(min=2, max=32, metavar="N", help="Take the frames N at a time, in order of name.")
    ] = None,
    look: Look,
    match: options.Match = None,
    bits: options.Bits = None,
    max_size: options.MaxSize = None,
    quality: options.Quality = None,
    gain_map: options.GainMap = False,
    keep_location: options.KeepLocation = False,
    color_space: options.ColorSpace = None,
    device: options.Device = options.DeviceName.auto,
    weights: options.Weights = None,
    report: Report,
) -> None:
    """Merge brackets into linear radiance or finished pictures."""
    merging = Merging(None if ev is None else _stops(ev), color_space, device, weights)
    delivery = Delivery(look, bits, max_size, quality, gain_map, keep_location, device)
    batch = plan_brackets(
        inputs, destination, merging, delivery, format=format, group=group, reference=reference, match=match
    )
    report.run(batch, "fusing")
