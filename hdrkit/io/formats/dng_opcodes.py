"""The corrections that a DNG asks for (DNG 1.7, chapter 7): lens shading, and the curve of lossy files."""

import struct
from collections.abc import Iterator

import numpy as np

_RADIAL_VIGNETTE, _MAP_POLYNOMIAL, _GAIN_MAP = 3, 8, 9
_AREA = struct.Struct(">4i4I")  # Top, left, bottom, right, first plane, planes, and the steps down and across.
_GRID = struct.Struct(">2I4dI")  # Points, spacing and origin, each down and across, and planes.
_SHADING_SIDE = 256


def _opcodes(block: bytes, wanted: int) -> Iterator[bytes]:
    position = 4
    for _ in range(int.from_bytes(block[:4])):
        kind, _, _, length = struct.unpack_from(">4I", block, position)
        if kind == wanted:
            yield block[position + 16 :][:length]
        position += 16 + length


def polynomials(block: bytes) -> dict[int, np.ndarray]:
    """For each plane that has one, the coefficients from its stored values to its light, lowest power first."""
    found: dict[int, np.ndarray] = {}
    for body in _opcodes(block, _MAP_POLYNOMIAL):
        first, planes = _AREA.unpack_from(body)[4:6]
        found |= dict.fromkeys(range(first, min(first + planes, 3)), np.frombuffer(body, ">f8", offset=_AREA.size + 4))
    return found


def _gain_map(body: bytes, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    rows, columns, row_step, column_step, top, left, planes = _GRID.unpack_from(body, _AREA.size)
    points = np.frombuffer(body, ">f4", rows * columns * planes, _AREA.size + _GRID.size).reshape(rows, columns, planes)

    def weights(places: np.ndarray, origin: float, step: float, count: int) -> np.ndarray:
        index = ((places - origin) / (step or 1)).clip(0, count - 1)
        return (1 - np.abs(index[:, None] - np.arange(count))).clip(0)

    planes_first = (
        weights(down, top, row_step, rows) @ points.transpose(2, 0, 1) @ weights(across, left, column_step, columns).T
    )
    return planes_first.transpose(1, 2, 0)


def _radial(body: bytes, down: np.ndarray, across: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    *powers, x, y = struct.unpack(">7d", body)
    farthest = (max(x, 1 - x) * shape[1]) ** 2 + (max(y, 1 - y) * shape[0]) ** 2
    squared = (((down[:, None] - y) * shape[0]) ** 2 + ((across - x) * shape[1]) ** 2) / farthest
    return np.polynomial.polynomial.polyval(squared, [1, *powers])


def shading(
    on_sites: bytes, on_rgb: bytes, pattern: np.ndarray | None, shape: tuple[int, ...], crop: tuple[slice, slice]
) -> np.ndarray | None:
    """One small picture of all the gains, over the crop. The lists are those before and after demosaicing."""
    centres = (np.arange(_SHADING_SIDE) + 0.5) / _SHADING_SIDE
    down, across = (
        (part.start + centres * (part.stop - part.start)) / whole for part, whole in zip(crop, shape, strict=False)
    )
    gains = np.ones((_SHADING_SIDE, _SHADING_SIDE, 3))
    for block, mosaic in ((on_sites, pattern), (on_rgb, None)):
        for body in _opcodes(block, _RADIAL_VIGNETTE):
            gains *= _radial(body, down, across, shape)[..., None]
        for body in _opcodes(block, _GAIN_MAP):
            top, left, _, _, first, planes, row_step, column_step = _AREA.unpack_from(body)
            grid = _gain_map(body, down, across)
            if mosaic is None:
                for plane in range(first, min(first + planes, 3)):
                    gains[..., plane] *= grid[..., min(plane - first, grid.shape[2] - 1)]
            else:
                # Each of the two greens may have a map of its own, and then has half the say.
                sites = np.roll(mosaic, (-top, -left), (0, 1))[::row_step, ::column_step]
                gains *= grid[..., :1] ** (np.bincount(sites.ravel(), minlength=3) / np.bincount(mosaic.ravel()))
    if not (np.isfinite(gains).all() and gains.min() > 0):
        raise ValueError("the gains are absurd")
    return None if (gains == 1).all() else gains.astype(np.float32)
