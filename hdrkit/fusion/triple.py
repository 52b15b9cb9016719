"""What the network weighs: the merge so far, between a shorter and a longer exposure."""

from typing import NamedTuple

import cv2
import numpy as np

from hdrkit.fusion.frame import CLIPPED
from hdrkit.fusion.neighbours import AlignedFrame, Middle, shows_highlight
from hdrkit.fusion.preference import preference, widening
from hdrkit.fusion.smoothing import bridged
from hdrkit.runtime.threads import parallel_map

_DIMMEST_HIGHLIGHT = 0.05  # Bounds the logarithm of a channel in a strongly coloured highlight.
_UNSEEN_HIGHLIGHT = 0.4  # How far up the short frame's stops a highlight is taken to lie if none shows.


class Triple(NamedTuple):
    """The arguments of `GuidedFusion.weigh`, without their batch axis. Light is 1 at the middle's white."""

    planes: np.ndarray  # (3 frames, 6, height, width): radiance, the frame's own peak, variance, seen.
    # (6, height, width): the logarithm of what may lie behind the middle's blown parts, and the short frame's `alike`.
    highlights: np.ndarray
    preferences: np.ndarray  # (2 sides, 4, height, width): the fields of each `Preference`.
    exposures: np.ndarray  # (3,)
    widenings: np.ndarray  # (2,)
    factor: np.ndarray  # (1,): how many times smaller than the frames the planes are.


def _highlight(middle: Middle, short: AlignedFrame | None) -> np.ndarray:
    """Highlights carried across whatever hides them in the short frame, from around it."""
    if short is None or middle.proxy[..., 3].max() < CLIPPED:
        return np.zeros_like(middle.proxy[..., :3])
    logs = cv2.log(np.maximum(short.levelled(short.proxy), _DIMMEST_HIGHLIGHT))
    guess = np.float32(-_UNSEEN_HIGHLIGHT * np.log(short.exposure))
    return bridged(logs - guess, shows_highlight(middle, short)) + guess


def pack(
    short: AlignedFrame | None, middle: Middle, long: AlignedFrame | None, factor: int, outer: bool = False
) -> Triple:
    """A missing frame is the middle again, unseen. Frames are `outer` if they are not next to the reference."""
    shape = middle.variance.shape
    planes, preferences = np.empty((3, 6, *shape), np.float32), np.zeros((2, 4, *shape), np.float32)
    planes[:, :4], planes[:, 4], planes[:, 5] = middle.proxy.transpose(2, 0, 1), middle.variance, 0
    planes[1, 5] = 1
    exposures, widenings = np.ones(3, np.float32), np.ones(2, np.float32)

    def fill(slot: int) -> None:
        if side := (short, long)[slot]:
            planes[2 * slot, :3] = side.levelled(side.proxy).transpose(2, 0, 1)
            planes[2 * slot, 3:] = side.proxy[..., 3], side.variance, side.seen
            exposures[2 * slot], widenings[slot] = side.exposure, widening(side, outer)
            preferences[slot] = preference(middle, side, outer)

    parallel_map(fill, range(2))
    alike = short.levelled(short.alike) if short else middle.proxy[..., :3]
    highlights = np.concatenate([x.transpose(2, 0, 1) for x in (_highlight(middle, short), alike)])
    return Triple(planes, highlights, preferences, exposures, widenings, np.array([factor], np.float32))
