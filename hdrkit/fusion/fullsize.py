"""The merge at full size, tile by tile, by the recipe that was found on the proxy."""

import math

import cv2
import numpy as np

from hdrkit.fusion.proxy import Layer, Recipe
from hdrkit.fusion.tiling import Tile, covering, run_one
from hdrkit.runtime.network import Network
from hdrkit.runtime.threads import parallel_map

_MULTIPLE = 8  # Of the refiner's sides.
_MARGIN = 8  # Pixels beyond which the refiner has next to no effect.
_STRIPS_A_TILE = 2  # A tile is larger than a strip, so that its margin costs little.
_LARGEST_TILE = 2_000_000  # Pixels.
_NEGLIGIBLE = 0.01  # A frame with a smaller share of all of a tile is left out of it.


def _enlarged(picture: np.ndarray, tile: Tile, factor: int) -> np.ndarray:
    """One tile, at full size, of a (height, width) map."""
    source = tile.on_proxy(factor)
    # The border covers the rows and columns that the proxy left over.
    part = cv2.copyMakeBorder(picture[source], 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    origin = Tile(*(slice(s.start * factor, s.stop * factor) for s in source))
    return cv2.resize(part, None, fx=factor, fy=factor)[tile.within(origin)]


def enlarged(planes: np.ndarray, tile: Tile, factor: int) -> np.ndarray:
    """One tile, at full size, of a (channels, height, width) map."""
    return np.stack([_enlarged(plane, tile, factor) for plane in planes])


def positions_of(flow: np.ndarray, tile: Tile, factor: int) -> tuple[np.ndarray, np.ndarray]:
    """The x and the y in a frame of each pixel of a tile."""
    rows, columns = (np.arange(span.start, span.stop, dtype=np.float32) for span in tile)
    return _enlarged(flow[..., 0], tile, factor) + columns, _enlarged(flow[..., 1], tile, factor) + rows[:, None]


def _peak(light: np.ndarray) -> np.ndarray:
    return cv2.max(cv2.max(light[0], light[1]), light[2])[None]


def _counts(layer: Layer, tile: Tile, factor: int) -> bool:
    return layer.influence[0][tile.on_proxy(factor)].max() > _NEGLIGIBLE


def _merged(recipe: Recipe, tile: Tile, network: Network) -> np.ndarray:
    factor = recipe.factor
    light = recipe.reference.planes(recipe.reference.codes[tile])
    merge, usable = run_one(network, "begin", light, _peak(light), enlarged(recipe.highlight, tile, factor))
    for layer in recipe.layers:
        if _counts(layer, tile, factor):
            light = layer.frame.warped(*positions_of(layer.flow, tile, factor))
            maps = (enlarged(x, tile, factor) for x in (layer.gain, layer.odds, layer.tolerance))
            merge, usable, _ = run_one(network, "add", merge, usable, light, _peak(light), *maps, layer.place)
    return merge


def _padded(planes: np.ndarray) -> np.ndarray:
    rows, columns = (-side % _MULTIPLE for side in planes.shape[1:])
    return np.pad(planes, ((0, 0), (0, rows), (0, columns)), "edge") if rows or columns else planes


def at_full_size(recipe: Recipe, network: Network) -> np.ndarray:
    """(height, width, 3) radiance."""
    shape = recipe.reference.codes.shape
    result = np.empty(shape, np.float32)

    def fill(inner: Tile) -> None:
        tile = inner.grown(_MARGIN, shape)
        maps = (enlarged(x, tile, recipe.factor) for x in (recipe.correction, recipe.deviation, recipe.grain))
        [radiance] = run_one(network, "refine", *map(_padded, (_merged(recipe, tile, network), *maps)), recipe.facts)
        cv2.merge([plane[inner.within(tile)] for plane in radiance], result[inner])

    side = math.isqrt(min(_STRIPS_A_TILE * network.tile_pixels, _LARGEST_TILE))
    parallel_map(fill, covering(shape, side, _MULTIPLE))
    return result
