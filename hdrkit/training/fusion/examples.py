"""Brackets, aligned as `fuse` aligns them, and the crops of them that the small preset learns from."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from hdrkit.fusion.flow import pixel_grid
from hdrkit.fusion.frame import shrunk
from hdrkit.fusion.fullsize import positions_of
from hdrkit.fusion.neighbours import aligned_neighbours
from hdrkit.fusion.proxy import refiner_facts
from hdrkit.fusion.smoothing import pooled
from hdrkit.fusion.tiling import Tile
from hdrkit.fusion.triple import Triple, pack
from hdrkit.training.fusion.render import LONG, REFERENCE, SHORT, Bracket
from hdrkit.training.scenes import key

_BLOCK = 8  # Pixels of the proxy.
_TROUBLE_TOE, _LEAST_TROUBLE = 4e-3, 0.04
_TOE_BY_KEY, _TOES = 0.06, (4e-4, 1.2e-3)  # A dark view is looked at brighter.


class Crop(NamedTuple):
    """A square of the proxy, and a square of full-size pixels that lies within it."""

    planes: np.ndarray  # The fields of `Triple`.
    highlights: np.ndarray
    preferences: np.ndarray
    exposures: np.ndarray
    widenings: np.ndarray
    factor: np.ndarray
    gains: np.ndarray  # (3 frames, 3, side, side), from a frame's light to the reference's, on the proxy.
    proxy_truth: np.ndarray
    light: np.ndarray  # (3 frames, 3, side, side), aligned, at full size.
    truth: np.ndarray
    enlargers: np.ndarray  # (2, side, side): the matrices that interpolate the proxy's rows and columns.
    facts: np.ndarray  # As `GuidedFusion.refine` takes them.
    to_bt709: np.ndarray
    toe: np.ndarray  # Of the mu-law that the result is judged under.


def _enlarger(first: int, side: int, factor: int, proxy_first: int, proxy_side: int) -> np.ndarray:
    places = ((first + np.arange(side) + 0.5) / factor - 0.5 - proxy_first).clip(0, proxy_side - 1)
    return (1 - np.abs(places[:, None] - np.arange(proxy_side))).clip(0)


def _trouble(triple: Triple, truth: np.ndarray) -> np.ndarray:
    """Each block's chance to be drawn. Those where the best single frame is still wrong have the most to teach."""
    errors = np.square(np.log((triple.planes[:, 1].clip(0) + _TROUBLE_TOE) / (truth[..., 1].clip(0) + _TROUBLE_TOE)))
    trouble = np.sqrt(np.min([pooled(error, _BLOCK) for error in errors], 0), dtype=np.float64) + _LEAST_TROUBLE
    return trouble / trouble.sum()


@dataclass
class Example:
    """A whole bracket in the form of its crops, with the full-size pictures in half floats."""

    triple: Triple
    gains: np.ndarray
    proxy_truth: np.ndarray
    light: np.ndarray
    truth: np.ndarray
    facts: np.ndarray
    to_bt709: np.ndarray
    toe: float
    trouble: np.ndarray

    @classmethod
    def of(cls, bracket: Bracket) -> "Example":
        frames = {index: frame for index, frame in enumerate(bracket.frames) if frame}
        reference, factor = frames[REFERENCE], bracket.factor
        middle, sides = aligned_neighbours(frames, REFERENCE, bracket.homographies, factor)
        whole = Tile(*(slice(0, side) for side in bracket.truth.shape[:2]))
        light = np.stack([reference.planes(reference.codes).astype(np.float16)] * 3)
        gains = np.ones((3, 3, *middle.variance.shape), np.float32)
        for index, side in sides.items():
            flow = (side.positions - pixel_grid(*side.seen.shape)) * factor
            light[index] = frames[index].warped(*positions_of(flow, whole, factor))
            gains[index] = side.gain.transpose(2, 0, 1) / side.exposure
        triple = pack(sides.get(SHORT), middle, sides.get(LONG), factor, bracket.outer)
        truth = np.minimum(bracket.truth, 1 / triple.exposures[SHORT])
        small = shrunk(truth, factor)
        return cls(
            triple,
            gains,
            small.transpose(2, 0, 1),
            light,
            truth.astype(np.float16).transpose(2, 0, 1),
            refiner_facts(reference, bracket.mosaic, factor),
            bracket.to_bt709,
            float(np.clip(_TOE_BY_KEY * key(small[..., 1].clip(0)), *_TOES)),
            _trouble(triple, cv2.transform(small, np.linalg.inv(bracket.to_bt709))),
        )

    @property
    def proxy_side(self) -> int:
        return min(self.proxy_truth.shape[1:])

    def crop(self, proxy_side: int, side: int, rng: np.random.Generator) -> Crop:
        """Random squares, flipped at random. `side` is at most what `proxy_side` covers."""
        factor, trouble = int(self.triple.factor[0]), self.trouble
        block = np.unravel_index(rng.choice(trouble.size, p=trouble.ravel()), trouble.shape)
        centre = (block + rng.uniform(-1, 2, 2)) * _BLOCK
        corner = (centre - proxy_side / 2).clip(0, np.array(self.proxy_truth.shape[1:]) - proxy_side).astype(int)
        first = (centre * factor - side / 2).clip(corner * factor, (corner + proxy_side) * factor - side).astype(int)
        enlargers = np.stack([_enlarger(a, side, factor, b, proxy_side) for a, b in zip(first, corner, strict=True)])
        down, across = rng.choice([-1, 1], 2)
        enlargers = np.stack([enlargers[0, ::down, ::down], enlargers[1, ::across, ::across]])

        def cut(picture: np.ndarray, start: np.ndarray, length: int) -> np.ndarray:
            return picture[..., start[0] : start[0] + length, start[1] : start[1] + length][..., ::down, ::across]

        small = (x if x.ndim == 1 else cut(x, corner, proxy_side) for x in (*self.triple, self.gains, self.proxy_truth))
        full = cut(self.light, first, side), cut(self.truth, first, side)
        return Crop._make([*small, *full, enlargers, self.facts, self.to_bt709, np.array([self.toe])])
