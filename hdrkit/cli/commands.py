"""The list of commands."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from hdrkit import __version__

_COMMANDS = ("fuse", "tonemap", "video", "score", "example", "train")


def _version(asked: bool) -> None:
    if asked:
        print(f"hdrkit {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Fuse exposure brackets, and tone map HDR pictures and video."""


def run_command(words: list[str] | None) -> None:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    # To build every command's options would add to each start.
    named = (sys.argv[1:] if words is None else words)[:1]
    for name in named if named and named[0] in _COMMANDS else _COMMANDS:
        module = import_module(f"hdrkit.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command()(getattr(module, name))
    app(words, prog_name="hdrkit")
