"""Cutting a picture into tiles, and running a network's stage on one."""

import math
from typing import NamedTuple

import numpy as np

from hdrkit.runtime.network import Network


class Tile(NamedTuple):
    rows: slice
    columns: slice

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    def grown(self, margin: int, shape: tuple[int, ...]) -> "Tile":
        """With a margin, as far as a picture of `shape` goes."""
        return Tile(
            *(slice(max(s.start - margin, 0), min(s.stop + margin, n)) for s, n in zip(self, shape, strict=False))
        )

    def within(self, outer: "Tile") -> "Tile":
        return Tile(*(slice(s.start - o.start, s.stop - o.start) for s, o in zip(self, outer, strict=True)))

    def narrowed(self, mask: np.ndarray, multiple: int) -> "Tile":
        """The part that holds all of a picture's `mask` within this tile, cut at a `multiple` from its corner."""

        def span(whole: slice, across: int) -> slice:
            first, last = np.flatnonzero(mask[self].any(across))[[0, -1]] // multiple
            return slice(whole.start + first * multiple, min(whole.start + (last + 1) * multiple, whole.stop))

        return Tile(span(self.rows, 1), span(self.columns, 0))

    def on_proxy(self, factor: int) -> "Tile":
        """The proxy's pixels that enlarge to this tile, with one more on every side."""
        return Tile(*(slice(max(s.start // factor - 1, 0), -(-s.stop // factor) + 1) for s in self))


def covering(shape: tuple[int, ...], side: int, multiple: int) -> list[Tile]:
    """Tiles of about equal size, up to about `side`, that start on a `multiple`."""

    def spans(length: int) -> list[slice]:
        step = math.ceil(length / math.ceil(length / side) / multiple) * multiple
        return [slice(start, min(start + step, length)) for start in range(0, length, step)]

    return [Tile(rows, columns) for rows in spans(shape[0]) for columns in spans(shape[1])]


def run_one(network: Network, stage: str, *arrays: np.ndarray) -> list[np.ndarray]:
    """A stage's results for arrays that have no batch axis."""
    return [x[0] for x in network.run(stage, *(x[None] for x in arrays))]
