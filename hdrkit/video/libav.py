"""The few things that everything which calls FFmpeg's libraries needs."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.filter import Graph

Filter = tuple[str, str]  # A name, and its arguments.


def file_url(path: Path) -> str:
    """A name that FFmpeg cannot take for an option or another protocol."""
    return f"file:{path.absolute()}"


def fraction(ratio: Any) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)


def plane_views(picture: av.VideoFrame) -> list[np.ndarray]:
    """The planes of a planar picture, without a copy."""
    return [rows[:, : plane.width] for rows, plane in zip(padded_planes(picture), picture.planes, strict=True)]


def padded_planes(picture: av.VideoFrame) -> list[np.ndarray]:
    """The planes with the padding at the end of each row, which makes them contiguous."""
    sample = np.dtype(np.uint8 if picture.format.components[0].bits == 8 else np.uint16)
    return [
        np.ndarray((plane.height, plane.line_size // sample.itemsize), sample, memoryview(plane))
        for plane in picture.planes
    ]


class FilterChain:
    """Filters in a row, of which the first is a source and the last a sink."""

    def __init__(self, filters: list[Filter]) -> None:
        self._graph = Graph()
        self._graph.link_nodes(*(self._graph.add(name, arguments or None) for name, arguments in filters)).configure()

    def __call__(self, frame: Any) -> list[Any]:
        """The frames that are ready after this one. None asks for those that were held back."""
        self._graph.push(frame)
        ready = []
        while True:
            try:
                ready.append(self._graph.pull())
            except (BlockingIOError, EOFError):
                return ready
