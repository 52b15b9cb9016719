"""`hdrkit example`."""

from pathlib import Path
from typing import Annotated

import typer

from hdrkit.cli.options import Overwrite


def example(
    folder: Annotated[Path, typer.Argument(help="Where to write them; made if missing.")] = Path("example"),
    overwrite: Overwrite = False,
) -> None:
    """Generate a bracket, an HDR scene and an HDR clip to try the other commands on."""
    from hdrkit.evaluation.example import write_example

    for path in write_example(folder, overwrite):
        print(path)
