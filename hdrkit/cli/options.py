"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class DeviceName(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


Output = Annotated[Path | None, typer.Option("--output", "-o", help="The file to write, or the folder for many.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]
Device = Annotated[DeviceName, typer.Option(help="auto takes CUDA if it is there.")]
Weights = Annotated[Path | None, typer.Option(help="A weights file from `hdrkit train`.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print nothing but errors.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
