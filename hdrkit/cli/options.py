"""Options that several commands share."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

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


def file_option(help: str) -> Any:
    """hdrkit's own message about a file that it cannot read names the cause, and comes with exit code 1."""
    return typer.Option(help=help, metavar="FILE", readable=False)


Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]
Device = Annotated[DeviceName, typer.Option(help="auto takes CUDA if it is there.")]
Weights = Annotated[Path | None, file_option("A weights file from `hdrkit train`.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print nothing but errors.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
MaxSize = Annotated[int | None, typer.Option(min=1, metavar="N", help="At most this many pixels on the longer side.")]
Layer = Annotated[str | None, typer.Option(metavar="NAME", help="The layer or part of an EXR.")]
ColorSpace = Annotated[spaces.ColorSpace | None, typer.Option(help="The input's primaries, in place of its own tags.")]
Bits = Annotated[int | None, typer.Option(metavar="8|16", help="A picture's depth: 8, or 16 for PNG and TIFF.")]
Quality = Annotated[int | None, typer.Option(min=1, max=100, metavar="N", help="A JPEG's quality; 95 by default.")]
GainMap = Annotated[bool, typer.Option("--gain-map", help="Make a JPEG that shows HDR on an HDR screen.")]
KeepLocation = Annotated[bool, typer.Option("--keep-location", help="Carry over where the picture was taken.")]
Match = Annotated[Path | None, file_option("Give every result the exposure and white balance that FILE gets.")]


def _destination(
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="PATH", help="The file to write, or the folder for many.")
    ] = None,
    recursive: Annotated[bool, typer.Option("--recursive", "-r", help="Take subfolders too, and mirror them.")] = False,
    overwrite: Overwrite = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be written, and stop.")] = False,
) -> Destination:
    return Destination(output, recursive, overwrite, dry_run)


def _slider(name: str, help: str) -> Any:
    return typer.Option(min=RANGES[name][0], max=RANGES[name][1], metavar="X", help=help)


def _look(
    exposure: Annotated[float, _slider("exposure", "Brighter or darker, in stops.")] = Look.exposure,
    contrast: Annotated[float, _slider("contrast", "Softer or harder.")] = Look.contrast,
    highlights: Annotated[float, _slider("highlights", "Darker or brighter highlights.")] = Look.highlights,
    shadows: Annotated[float, _slider("shadows", "Darker or brighter shadows.")] = Look.shadows,
    strength: Annotated[float, _slider("strength", "From a global curve to the full local effect.")] = Look.strength,
    saturation: Annotated[float, _slider("saturation", "0 is grey.")] = Look.saturation,
    white_balance: Annotated[
        str | None, typer.Option(metavar="auto|KELVIN", help="Neutralise the light: found, or of this temperature.")
    ] = None,
    metering: Annotated[
        MeteringName, typer.Option(help="Keep the file's exposure, or expose for the scene.")
    ] = MeteringName.auto,
) -> Look:
    return Look(exposure, contrast, highlights, shadows, strength, saturation, white_balance, metering.value)


def _report(quiet: Quiet = False, json: Json = False) -> Report:
    return Report(quiet, json)


_GROUPS: dict[type, Callable[..., object]] = {Destination: _destination, Look: _look, Report: _report}


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a `Destination`, a `Look` or a `Report`, each of which stands for its options."""
    declared = inspect.signature(command).parameters.values()
    groups = {own.name: _GROUPS[own.annotation] for own in declared if own.annotation in list(_GROUPS)}
    members = {name: inspect.signature(build).parameters for name, build in groups.items()}

    def run(**given: Any) -> None:
        built = {name: groups[name](**{key: given.pop(key) for key in keys}) for name, keys in members.items()}
        command(**given, **built)

    flat = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for own in declared
        for parameter in (members[own.name].values() if own.name in groups else [own])
    ]
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    return run
