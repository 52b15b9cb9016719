"""The header of a weights file or a checkpoint: its format version, its kind and its network's size."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import safetensors

from hdrkit.errors import HdrkitError

FORMAT = 2
METADATA_KEY = "hdrkit"
SHIPPED = Path(import_module("hdrkit.weights").__path__[0])


@dataclass(frozen=True)
class Header:
    version: int
    config: dict[str, Any]
    facts: dict[str, Any]


def shipped_weights(kind: str) -> Path:
    return SHIPPED / f"{kind}.safetensors"


def shipped_graph(kind: str, stage: str) -> Path:
    return SHIPPED / f"{kind}.{stage}.onnx"


def shipped_graphs(kind: str) -> dict[str, Path]:
    """By their stages."""
    return {path.name.split(".")[1]: path for path in SHIPPED.glob(shipped_graph(kind, "*").name)}


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Names the file and the cause of whatever goes wrong in reading it."""
    try:
        yield
    except OSError as error:
        raise HdrkitError(f"{path}: {error.strerror}") from error
    except (safetensors.SafetensorError, LookupError, ValueError, TypeError, AttributeError) as error:
        raise HdrkitError(f"{path}: not a whole hdrkit {kind} file") from error


def read_header(path: Path, kind: str) -> Header:
    """Of a safetensors file that must be of `kind`, such as "fuse weights". It starts with JSON and its length."""
    with reading(path, kind), path.open("rb") as file:
        length = min(int.from_bytes(file.read(8), "little"), 1 << 24)
        facts = json.loads(json.loads(file.read(length))["__metadata__"][METADATA_KEY])
        version, found = int(facts["format"]), facts["kind"]
        config = {name: tuple(value) if isinstance(value, list) else value for name, value in facts["config"].items()}
    if version > FORMAT:
        raise HdrkitError(f"{path}: format {version} needs a newer hdrkit; this one reads up to {FORMAT}")
    if found != kind:
        raise HdrkitError(f"{path}: holds {found}, not {kind}")
    return Header(version, config, facts)
