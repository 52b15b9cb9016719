"""The merge on the proxy, outward from the reference. It decides how the full-size merge will use each frame."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from hdrkit.fusion.bracket import Bracket
from hdrkit.fusion.flow import pixel_grid
from hdrkit.fusion.frame import CLIPPED, FADING, READ_LEVEL, Frame
from hdrkit.fusion.neighbours import AlignedFrame, Middle, aligned_frame, aligned_neighbours
from hdrkit.fusion.preference import Preference, following, widening
from hdrkit.fusion.tiling import Tile, covering, run_one
from hdrkit.fusion.triple import Triple, pack
from hdrkit.runtime.network import Network
from hdrkit.runtime.threads import parallel_map

_MARGIN = 32  # Also keeps the attention windows of all tiles on one grid.
_UNWEIGHED = ((2, 0), (2, 1), (3, 1), (3, 1))  # The channels of each field of a `Weighing`, and a neutral value.
_PEDESTAL_DEVIATIONS = 4  # Of the reference's noise in black, so that RAW samples below black keep a square root.
# A camera has already traded noise against texture in a JPEG. Where the merge is as clean as the best frame, this
# much of its grain is left in; taking all of it out looks waxy.
_GRAIN = 0.7


@dataclass
class Layer:
    """One frame's part in the merge. The maps are (channels, height, width), of the proxy's size."""

    frame: Frame
    flow: np.ndarray  # (height, width, 2), in full-size pixels.
    gain: np.ndarray
    odds: np.ndarray
    tolerance: np.ndarray
    place: np.ndarray
    influence: np.ndarray  # The greatest share that the frame can take of a full-size pixel.


@dataclass
class Recipe:
    """All that the full-size merge needs. The maps are the arguments of the model's stages of the same names."""

    reference: Frame
    factor: int
    layers: list[Layer]
    highlight: np.ndarray
    correction: np.ndarray
    deviation: np.ndarray
    grain: np.ndarray
    facts: np.ndarray


def _weighed(triple: Triple, network: Network, wanted: np.ndarray | None = None) -> list[np.ndarray]:
    """The fields of a `Weighing`. In one piece, the network would take more memory than the frames.

    Away from the `wanted` pixels, it is not asked, and the frames beside the middle get no weight.
    """
    shape = triple.planes.shape[2:]
    maps = [np.full((channels, *shape), value, np.float32) for channels, value in _UNWEIGHED]

    def fill(inner: Tile) -> None:
        tile = inner.grown(_MARGIN, shape)
        parts = run_one(network, "weigh", *(x[..., *tile] if x.ndim > 1 else x for x in triple))
        for whole, part in zip(maps, parts, strict=True):
            whole[..., *inner] = part[..., *inner.within(tile)]

    tiles = covering(shape, math.isqrt(network.tile_pixels), _MARGIN)
    if wanted is not None:
        tiles = [tile.narrowed(wanted, _MARGIN) for tile in tiles if wanted[tile].any()]
    parallel_map(fill, tiles)
    return maps


def _can_count(triple: Triple, darker: bool) -> np.ndarray:
    """Where an outer frame can have a share: a darker one in the highlights, a brighter one short of its white."""
    if darker:
        return Preference(*triple.preferences[0]).scale > 0
    light = triple.planes[2, :3].max(0) * triple.exposures[2]
    return (triple.planes[2, 3] < CLIPPED) | (light < FADING)


def refiner_facts(reference: Frame, mosaic: bool, factor: int) -> np.ndarray:
    """The `facts` of `GuidedFusion.refine`."""
    pedestal = READ_LEVEL + _PEDESTAL_DEVIATIONS * (reference.shot * READ_LEVEL) ** 0.5
    return np.array([pedestal, mosaic, factor], np.float32)


def _planes(picture: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(picture.transpose(2, 0, 1))


class _Merging:
    """The merge so far, in the reference's scale, with the variance that its full-size pixels will have."""

    correction: np.ndarray
    merge: np.ndarray
    usable: np.ndarray
    variance: np.ndarray
    peak: np.ndarray  # The light of the highest sample in each pixel of the proxy.
    cleanest: np.ndarray  # The variance of the best single frame.

    def __init__(self, bracket: Bracket, network: Network) -> None:
        self.frames, self.homographies, self.factor = bracket.frames, bracket.homographies, bracket.factor
        self.reference, self.network = bracket.reference, network
        self.layers: list[Layer] = []
        self.white = 1.0

    def _add(
        self, index: int, middle: Middle, side: AlignedFrame, odds: np.ndarray, tolerance: np.ndarray
    ) -> np.ndarray:
        """Take a frame in, and return its share."""
        frame, darker = self.frames[index], index < self.reference
        inner = np.float32(frame.exposure / side.exposure)
        step = min(side.exposure, 1) / widening(side, abs(index - self.reference) > 1)
        shading = following(middle, side, odds) if index > self.reference + 1 else 1
        own, gain = _planes(side.proxy), _planes(side.gain * shading) / np.float32(frame.exposure)
        place = np.array([darker, self.white, step], np.float32)
        maps = gain, odds[None], tolerance[None] / inner, place
        influence = np.where(darker & (self.usable < 1) & (odds > 0), 1, odds[None] / (1 + odds[None]))
        self.merge, self.usable, share = run_one(self.network, "add", self.merge, self.usable, own[:3], own[3:], *maps)
        self.variance = np.square(1 - share[0]) * self.variance + np.square(share[0] / inner) * side.variance
        self.cleanest = np.where(own[3] < CLIPPED, np.minimum(self.cleanest, side.variance / inner**2), self.cleanest)
        flow = (side.positions - pixel_grid(*odds.shape)) * self.factor
        self.layers.append(Layer(frame, flow, *maps, influence))
        if darker:
            self.white = 1 / frame.exposure
            self.peak += share[0] * (own[3] * gain[1] - self.peak)
        return share

    def begin(self) -> None:
        """Merge the reference with the frames on either side of it."""
        reference = self.reference
        middle, sides = aligned_neighbours(dict(enumerate(self.frames)), reference, self.homographies, self.factor)
        short, long = sides.get(reference - 1), sides.get(reference + 1)
        odds, tolerance, self.highlight, self.correction = _weighed(
            pack(short, middle, long, self.factor), self.network
        )
        own = _planes(middle.proxy)
        self.merge, self.usable = run_one(self.network, "begin", own[:3], own[3:], self.highlight)
        self.variance, self.peak = middle.variance, own[3]
        self.cleanest = np.where(own[3] < CLIPPED, middle.variance, np.inf)
        for index, side in sides.items():
            slot = int(index > reference)
            self._add(index, middle, side, odds[slot], tolerance[slot])

    def extend(self, index: int) -> None:
        """Add an outer frame. The merge so far, exposed like that frame's inner neighbour, is the middle."""
        darker = index < self.reference
        exposure = np.float32(self.frames[index + 1 if darker else index - 1].exposure)
        proxy = np.minimum(cv2.merge([*self.merge, self.peak]) * exposure, 1)
        middle = Middle(proxy, self.variance * exposure**2)
        frame = self.frames[index]
        side = aligned_frame(middle, frame, self.factor, frame.exposure / float(exposure), self.homographies[index])
        short, long = (side, None) if darker else (None, side)
        triple = pack(short, middle, long, self.factor, outer=True)
        odds, tolerance, _, _ = _weighed(triple, self.network, _can_count(triple, darker))
        slot = int(not darker)
        # What the network corrected belongs to the frames that this one replaces.
        self.correction = self.correction ** (1 - self._add(index, middle, side, odds[slot], tolerance[slot]))


def recipe_for(bracket: Bracket, network: Network) -> Recipe:
    merging, middle = _Merging(bracket, network), bracket.reference
    merging.begin()
    for index in (*range(middle - 2, -1, -1), *range(middle + 2, len(bracket.frames))):
        merging.extend(index)
    reference, mosaic = bracket.frames[middle], bracket.adapter.reference.sensor is not None
    facts = refiner_facts(reference, mosaic, bracket.factor)
    correction, deviation = run_one(
        network, "prepare", merging.merge, merging.correction, merging.variance[None], facts
    )
    grain = (0 if mosaic else _GRAIN) * cv2.blur(np.minimum(merging.cleanest / merging.variance, 1), (5, 5))
    maps = merging.highlight, correction, deviation, grain[None]
    return Recipe(reference, bracket.factor, merging.layers, *maps, facts)
