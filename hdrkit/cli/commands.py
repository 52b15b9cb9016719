"""The list of commands."""

import sys
from importlib import import_module

import click

from hdrkit import __version__
from hdrkit.cli.declaring import as_command
from hdrkit.cli.options import GROUPS

_COMMANDS = ("fuse", "tonemap", "video", "score", "example", "train")
_HELP_WIDTH = 120


def _command(name: str) -> click.Command:
    module = import_module(f"hdrkit.cli.{name}")
    if name != "train":
        return as_command(getattr(module, name), GROUPS)
    networks = [as_command(function, GROUPS) for function in (module.fuse, module.tonemap)]
    return click.Group(name, networks, help="Train either network on your own data.")


def run_command(words: list[str] | None) -> None:
    # To build every command would add to each start.
    named = [name for name in (sys.argv[1:] if words is None else words)[:1] if name in _COMMANDS]
    program = click.Group(
        commands=[_command(name) for name in named or _COMMANDS],
        help="Fuse exposure brackets, and tone map HDR pictures and video.",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": _HELP_WIDTH},
    )
    click.version_option(__version__, message="hdrkit %(version)s")(program)(words, prog_name="hdrkit")
