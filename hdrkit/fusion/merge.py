"""The merge at proxy size: the three-frame network, used outward from the reference."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from hdrkit.color.primaries import brightest_channel
from hdrkit.fusion.bracket import Bracket, shrunk
from hdrkit.fusion.flow import inside, sample
from hdrkit.fusion.triple import Side, aligned_side, pack
from hdrkit.runtime.threads import parallel_map

# From `pack`'s planes and exposures to radiance (height, width, 3) and shares (3, height, width).
Network = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass
class Merge:
    """Radiance, and by frame number each frame's share of it and its alignment."""

    radiance: np.ndarray
    shares: dict[int, np.ndarray]
    sides: dict[int, Side]


def _side(bracket: Bracket, index: int, linear: np.ndarray, exposure: float) -> Side:
    """Frame `index` aligned to `linear`, which is the scene as seen at `exposure`."""
    relative = bracket.exposures[index] / exposure
    side = aligned_side(linear, bracket.proxies[index], relative, bracket.homographies[index], bracket.response)
    if (alpha := bracket.photos[index].alpha) is not None:
        side.at[sample(shrunk(alpha, bracket.factor), side.at, cv2.INTER_LINEAR) < 0.99] = -1
    return side


def _below_the_reference(bracket: Bracket, side: Side, own: np.ndarray) -> np.ndarray:
    """1 in shadows that the reference barely records, and where a brighter frame would have given it those codes.

    Brightened, the reference's rounding looks like a different scene, and the network would reject that frame.
    """
    codes = bracket.proxies[bracket.reference]
    error = cv2.blur(brightest_channel(np.square(bracket.response.encode(own) - codes)), (5, 5))
    dark = ((0.12 - cv2.blur(brightest_channel(codes), (5, 5))) / 0.06).clip(0, 1)
    unclipped = ((0.95 - brightest_channel(side.codes)) / 0.15).clip(0, 1)
    return dark * unclipped * inside(side.at) / (1 + np.square(error / 0.035**2))


def _extend(merge: Merge, bracket: Bracket, index: int, network: Network) -> None:
    """Add an outer frame. The merge so far, exposed like that frame's inner neighbour, serves as the reference."""
    darker = index < bracket.reference
    exposure = bracket.exposures[index + 1 if darker else index - 1]
    linear = (merge.radiance * exposure).clip(0, 1)
    merge.sides[index] = side = _side(bracket, index, linear, exposure)
    short, long = (side, None) if darker else (None, side)
    radiance, shares = network(*pack(short, bracket.response.encode(linear), linear, long, bracket.response))

    # A darker frame has only highlights to add, and a brighter one only shadows.
    level = brightest_channel(linear)
    gate = ((level - 0.5) / 0.3 if darker else (0.5 - level) / 0.3).clip(0, 1)
    merge.radiance += gate[..., None] * (radiance / exposure - merge.radiance)
    share = gate * shares[0 if darker else 2]
    if not darker:
        own = bracket.response.decode(side.codes) / bracket.exposures[index]
        sure = _below_the_reference(bracket, side, own)
        merge.radiance += sure[..., None] * (own - merge.radiance)
        share += sure * (1 - share)
    merge.shares = {frame: old * (1 - share) for frame, old in merge.shares.items()} | {index: share}


def merged(bracket: Bracket, network: Network) -> Merge:
    middle, count = bracket.reference, len(bracket.proxies)
    codes = bracket.proxies[middle]
    linear = bracket.response.decode(codes)
    beside = [index for index in (middle - 1, middle + 1) if 0 <= index < count]
    sides = dict(zip(beside, parallel_map(lambda index: _side(bracket, index, linear, 1), beside), strict=True))
    radiance, shares = network(*pack(sides.get(middle - 1), codes, linear, sides.get(middle + 1), bracket.response))
    merge = Merge(radiance, {index: shares[index - middle + 1] for index in (middle, *beside)}, sides)
    for index in (*range(middle - 2, -1, -1), *range(middle + 2, count)):
        _extend(merge, bracket, index, network)
    return merge
