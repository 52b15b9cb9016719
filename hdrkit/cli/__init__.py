"""The command line. It parses and prints; heavy imports wait until a command runs."""

from typing import Annotated

import typer

from hdrkit import __version__
from hdrkit.cli import example, fuse, score, tonemap, train, video
from hdrkit.cli.process import run_as_program

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (fuse.fuse, tonemap.tonemap, video.video, score.score, example.example):
    app.command()(command)
app.add_typer(train.app, name="train")


def _version(asked: bool) -> None:
    if asked:
        print(f"hdrkit {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Fuse exposure brackets, and tone map HDR pictures and video."""


def main() -> None:
    run_as_program(app)
