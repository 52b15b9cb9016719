"""Commands as annotated functions, on click. Typer reads the same form, but takes a tenth of a second to start."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, get_args, get_origin

import click

Groups = Mapping[type, Callable[..., object]]

# Not checked here: hdrkit's own message about a file names the cause, and comes with exit code 1.
_PATH = click.Path(readable=False, path_type=Path)


@dataclass(frozen=True, kw_only=True)
class Option:
    """Goes in a parameter's `Annotated`. `parser` stands in for its type, and raises `ValueError` for bad text."""

    help: str
    short: str | None = None
    metavar: str | None = None
    min: float | None = None
    max: float | None = None
    parser: Callable[[str], object] | None = None


@dataclass(frozen=True)
class Argument:
    """Marks a path, or a list of them, that is given by its place."""


def _value_type(annotation: Any) -> tuple[Any, bool]:
    """The type without its `| None`, or that of its items and True if it is a list."""
    if isinstance(annotation, UnionType):
        (annotation,) = set(get_args(annotation)) - {NoneType}
    return (get_args(annotation)[0], True) if get_origin(annotation) is list else (annotation, False)


def _click_type(kind: Any, option: Option) -> Any:
    if option.parser:
        return option.parser
    if kind is Path:
        return _PATH
    if issubclass(kind, Enum):
        return click.Choice(kind, case_sensitive=False)
    if option.min is not None or option.max is not None:
        bounded: Any = click.IntRange if kind is int else click.FloatRange
        return bounded(option.min, option.max)
    return kind


def _click_parameter(declared: inspect.Parameter) -> click.Parameter:
    assert get_origin(declared.annotation) is Annotated
    annotation, mark = get_args(declared.annotation)
    kind, many = _value_type(annotation)
    given: dict[str, Any] = {"required": True} if declared.default is declared.empty else {"default": declared.default}
    if isinstance(mark, Argument) or type(mark).__name__ == "ArgumentInfo":
        return click.Argument([declared.name], type=_PATH, nargs=-1 if many else 1, **given)
    if not isinstance(mark, Option):  # Still declared with typer.
        short = next(iter(mark.param_decls or ()), None)
        mark = Option(short=short, **{key: getattr(mark, key) for key in ("help", "metavar", "min", "max", "parser")})
    name = declared.name.replace("_", "-")
    names = [f"--{name}/--no-{name}" if declared.default is True else f"--{name}", *filter(None, [mark.short])]
    given |= {"is_flag": True} if kind is bool else {"type": _click_type(kind, mark), "multiple": many}
    return click.Option(names, help=mark.help, metavar=mark.metavar, show_default=bool(declared.default), **given)


def _parameters(function: Callable[..., object], groups: Groups) -> list[click.Parameter]:
    return [
        parameter
        for own in inspect.signature(function).parameters.values()
        for parameter in (
            _parameters(groups[own.annotation], groups) if own.annotation in groups else [_click_parameter(own)]
        )
    ]


def _call(function: Callable[..., object], groups: Groups, given: dict[str, Any]) -> object:
    def value(own: inspect.Parameter) -> object:
        if own.annotation in groups:
            return _call(groups[own.annotation], groups, given)
        return list(given[own.name]) if isinstance(given[own.name], tuple) else given[own.name]

    return function(**{own.name: value(own) for own in inspect.signature(function).parameters.values()})


def as_command(function: Callable[..., None], groups: Groups) -> click.Command:
    """A parameter whose type is in `groups` stands for the options of the function that builds one."""
    return click.Command(
        function.__name__,
        params=_parameters(function, groups),
        callback=lambda **given: _call(function, groups, given),
        help=function.__doc__,
    )
