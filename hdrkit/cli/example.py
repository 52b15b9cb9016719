"""`hdrkit example`."""

from pathlib import Path
from typing import Annotated

from hdrkit.cli.declaring import Argument
from hdrkit.cli.options import Overwrite


def example(
    folder: Annotated[Path, Argument()] = Path("example"),
    overwrite: Overwrite = False,
) -> None:
    """Generate files to try the other commands on.

    They go to FOLDER, by default example.
    """
    from hdrkit.evaluation.example import write_example

    for name in dict.fromkeys(path.relative_to(folder).parts[0] for path in write_example(folder, overwrite)):
        print(folder / name)
