"""How noisy a bracket's frames are, measured on their smoothest blocks."""

import math
from collections.abc import Sequence

import numpy as np

from hdrkit.fusion.frame import READ_LEVEL, Frame

_BLOCK = 16
_BLOCKS = 3000  # To look at, in the whole bracket.
_USABLE_LIGHT = (0.002, 0.8)  # Blacks are crushed below, and noise is clipped above.
_SMOOTHEST = 0.2  # The quantile of blocks that is taken to hold only noise.
_QUANTILE_BIAS = 0.75  # Where that quantile lies, for pure noise, against its mean.
LEAST_SHOT = 1e-5  # That of a sensor which holds 100,000 electrons.
_MOST_SHOT = 0.02
_FEWEST_BLOCKS = 8
_RESAMPLING_LOSS = 1.2  # Aligning a frame smooths its noise a little.


def _sampled_blocks(picture: np.ndarray, count: int) -> np.ndarray:
    """(blocks, side, side, channels) from an even grid over the picture."""
    rows, columns = (side // _BLOCK for side in picture.shape[:2])
    step = max(math.isqrt(rows * columns // count), 1)
    grid = np.atleast_3d(picture)[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK, -1)
    return np.ascontiguousarray(grid[::step, :, ::step].swapaxes(1, 2).reshape(-1, _BLOCK, _BLOCK, grid.shape[-1]))


def _variance_of(blocks: np.ndarray) -> np.ndarray:
    """Demosaicing and compression remove the finest noise, so it is measured on the diagonals of 2x2 means."""
    signs = np.tile(np.array([1, 1, -1, -1], np.float32), _BLOCK // 4)
    summing = np.eye(_BLOCK // 4, dtype=np.float32).repeat(4, 1) * signs / 2
    return np.square(summing @ blocks @ summing.T).mean((0, 2, 3))


def _block_shots(frame: Frame, count: int) -> np.ndarray:
    """The `Frame.shot` that each usable block would give if it held nothing but noise."""
    if min(frame.codes.shape[:2]) < _BLOCK:
        return np.empty(0)
    blocks = frame.planes(_sampled_blocks(frame.codes, count).reshape(-1, _BLOCK, 3)).reshape(3, -1, _BLOCK, _BLOCK)
    variance = _variance_of(blocks)
    level = blocks.mean((0, 2, 3))
    usable = (level > _USABLE_LIGHT[0]) & (blocks.max((0, 2, 3)) < _USABLE_LIGHT[1])
    return (variance / (level + READ_LEVEL))[usable] if usable.any() else np.empty(0)


def measured_shots(frames: Sequence[Frame], sensitivities: Sequence[float]) -> list[float]:
    """Each frame's `Frame.shot`. All share one sensor, whose noise grows with its sensitivity (ISO)."""
    count = _BLOCKS // len(frames)
    shots = np.concatenate([_block_shots(frame, count) / iso for frame, iso in zip(frames, sensitivities, strict=True)])
    shared = float(np.quantile(shots, _SMOOTHEST)) / _QUANTILE_BIAS if shots.size else 0
    return [min(max(shared * iso, LEAST_SHOT), _MOST_SHOT) for iso in sensitivities]


def unshared(difference: np.ndarray, expected: np.ndarray, usable: np.ndarray) -> float:
    """How much of its `expected` variance the difference of two aligned pictures has, up to 1.

    Texture that fills a whole picture passes for noise in one frame, but cancels between two.
    """
    if min(usable.shape) < _BLOCK:
        return 1
    whole = _sampled_blocks(usable, _BLOCKS).all((1, 2, 3))
    if whole.sum() < _FEWEST_BLOCKS:
        return 1
    found = _variance_of(np.moveaxis(_sampled_blocks(difference, _BLOCKS)[whole], 3, 0))
    shares = found / _sampled_blocks(expected, _BLOCKS)[whole].mean((1, 2, 3))
    return min(float(np.quantile(shares, _SMOOTHEST)) / _QUANTILE_BIAS * _RESAMPLING_LOSS, 1)
