"""`hdrkit tonemap`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hdrkit.cli import options
from hdrkit.cli.report import Report
from hdrkit.shoot.delivery import Delivery
from hdrkit.shoot.pictures import plan_pictures
from hdrkit.shoot.plan import Destination
from hdrkit.tonemapping.look import Look


class Format(StrEnum):
    png = "png"
    jpg = "jpg"
    tif = "tif"


@options.with_option_groups
def tonemap(
    inputs: Annotated[list[Path], typer.Argument(help="HDR pictures, or folders of them.", readable=False)],
    *,
    destination: Destination,
    format: Annotated[Format | None, typer.Option(help="Where -o does not name a file; png by default.")] = None,
    look: Look,
    match: options.Match = None,
    bits: options.Bits = None,
    max_size: options.MaxSize = None,
    quality: options.Quality = None,
    gain_map: options.GainMap = False,
    keep_location: options.KeepLocation = False,
    layer: options.Layer = None,
    color_space: options.ColorSpace = None,
    device: options.Device = options.DeviceName.auto,
    weights: options.Weights = None,
    report: Report,
) -> None:
    """Tone map EXR, Radiance, RAW and other HDR pictures to sRGB."""
    delivery = Delivery(look, bits, max_size, quality, gain_map, keep_location, device, weights)
    batch = plan_pictures(
        inputs, destination, delivery, format=format, layer=layer, color_space=color_space, match=match
    )
    report.run(batch, "tone mapping" if batch.plan.many else None)  # One picture is done before a bar could say much.
