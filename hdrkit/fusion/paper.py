"""`fuse` with weights of the paper's preset, which draw the radiance from three frames that are not aligned."""

import numpy as np

from hdrkit.errors import HdrkitError
from hdrkit.fusion.bracket import Bracket
from hdrkit.fusion.tiling import covering, run_one
from hdrkit.runtime.network import Network

_SIDE = 512  # The paper's crops.
_MARGIN = 96  # Tiles overlap by twice this, and fade into each other: attention sees farther than any margin.
_MULTIPLE = 32  # Keeps the attention windows of all tiles on one grid.


def _three(bracket: Bracket) -> list[int]:
    """The reference and its neighbours. It stands in for one that it lacks."""
    last = len(bracket.frames) - 1
    chosen = [max(bracket.reference - 1, 0), bracket.reference, min(bracket.reference + 1, last)]
    if len(set(chosen)) <= last:
        raise HdrkitError("weights of the paper's preset merge only a reference and one frame on either side of it")
    return chosen


def _fade(length: int) -> np.ndarray:
    """A weight that rises from each end of a tile."""
    from_end = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    return np.square(np.minimum(from_end / (2 * _MARGIN), 1), dtype=np.float32)


def drawn(bracket: Bracket, network: Network) -> np.ndarray:
    """(height, width, 3) radiance."""
    frames = [bracket.frames[index] for index in _three(bracket)]
    exposures, shape = np.array([frame.exposure for frame in frames], np.float32), frames[0].codes.shape
    radiance, total = np.zeros(shape, np.float32), np.zeros((*shape[:2], 1), np.float32)
    for inner in covering(shape, _SIDE, _MULTIPLE):
        tile = inner.grown(_MARGIN, shape)
        light = np.stack([frame.planes(frame.codes[tile]) for frame in frames])
        [planes] = run_one(network, "draw", light, exposures)
        weight = np.outer(*map(_fade, tile.shape))[..., None]
        radiance[tile] += weight * planes.transpose(1, 2, 0)
        total[tile] += weight
    return np.divide(radiance, total, out=radiance)
