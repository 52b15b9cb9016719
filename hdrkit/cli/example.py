"""`hdrkit example`."""

from pathlib import Path
from typing import Annotated

import typer

from hdrkit.cli.options import Overwrite


def example(
    folder: Annotated[Path, typer.Argument(help="Where to write them.", readable=False)] = Path("example"),
    overwrite: Overwrite = False,
) -> None:
    """Generate files to try the other commands on."""
    from hdrkit.evaluation.example import write_example

    for name in dict.fromkeys(path.relative_to(folder).parts[0] for path in write_example(folder, overwrite)):
        print(folder / name)
