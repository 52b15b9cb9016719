"""Options that several commands share."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from hdrkit.cli.declaring import Groups, Option
from hdrkit.cli.report import Report
from hdrkit.color import spaces
from hdrkit.shoot.plan import Destination
from hdrkit.tonemapping.look import RANGES, Look


class DeviceName(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class MeteringName(StrEnum):
    auto = "auto"
    file = "file"
    scene = "scene"


Overwrite = Annotated[bool, Option(help="Replace outputs that exist.")]
Device = Annotated[DeviceName, Option(help="auto takes CUDA if it is there.")]
Weights = Annotated[Path | None, Option(metavar="FILE", help="A weights file from `hdrkit train`.")]
Quiet = Annotated[bool, Option(short="-q", help="Print nothing but errors.")]
Json = Annotated[bool, Option(help="Print the result as one JSON object.")]
MaxSize = Annotated[int | None, Option(min=1, metavar="N", help="At most this many pixels on the longer side.")]
Layer = Annotated[str | None, Option(metavar="NAME", help="The layer or part of an EXR.")]
ColorSpace = Annotated[spaces.ColorSpace | None, Option(help="The input's primaries, in place of its own tags.")]
Bits = Annotated[int | None, Option(metavar="8|16", help="A picture's depth: 8, or 16 for PNG and TIFF.")]
Quality = Annotated[int | None, Option(min=1, max=100, metavar="N", help="A JPEG's quality; 95 by default.")]
GainMap = Annotated[bool, Option(help="Make a JPEG that shows HDR on an HDR screen.")]
KeepLocation = Annotated[bool, Option(help="Carry over where the picture was taken.")]
Match = Annotated[Path | None, Option(metavar="FILE", help="Give every result FILE's exposure and white balance.")]


def _destination(
    output: Annotated[
        str | None, Option(short="-o", metavar="PATH", help="The file to write, or the folder for many.")
    ] = None,
    recursive: Annotated[bool, Option(short="-r", help="Take subfolders too, and mirror them.")] = False,
    overwrite: Overwrite = False,
    dry_run: Annotated[bool, Option(help="Show what would be written, and stop.")] = False,
) -> Destination:
    return Destination(output, recursive, overwrite, dry_run)


def _slider(name: str, help: str) -> Option:
    return Option(min=RANGES[name][0], max=RANGES[name][1], metavar="X", help=help)


def _look(
    exposure: Annotated[float, _slider("exposure", "Brighter or darker, in stops.")] = Look.exposure,
    contrast: Annotated[float, _slider("contrast", "Softer or harder.")] = Look.contrast,
    highlights: Annotated[float, _slider("highlights", "Darker or brighter highlights.")] = Look.highlights,
    shadows: Annotated[float, _slider("shadows", "Darker or brighter shadows.")] = Look.shadows,
    strength: Annotated[float, _slider("strength", "From a global curve to the full local effect.")] = Look.strength,
    saturation: Annotated[float, _slider("saturation", "0 is grey.")] = Look.saturation,
    white_balance: Annotated[
        str | None, Option(metavar="auto|KELVIN", help="Neutralise the light: found, or of this temperature.")
    ] = None,
    metering: Annotated[
        MeteringName, Option(help="Keep the file's exposure, or expose for the scene.")
    ] = MeteringName.auto,
) -> Look:
    return Look(exposure, contrast, highlights, shadows, strength, saturation, white_balance, metering.value)


def _report(quiet: Quiet = False, json: Json = False) -> Report:
    return Report(quiet, json)


# A command that takes one of these types has all the options that make it.
GROUPS: Groups = {Destination: _destination, Look: _look, Report: _report}


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    return command
