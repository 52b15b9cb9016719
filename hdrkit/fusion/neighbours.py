"""The merge so far, and the frames on either side of it in exposure, aligned to it on the proxy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hdrkit.color.primaries import brightest_channel
from hdrkit.fusion.flow import align, inside, sample
from hdrkit.fusion.frame import CLIPPED, FADING, LEAST_BLOWN, READ_LEVEL, Frame, shrunk
from hdrkit.fusion.levelling import levelling_gain
from hdrkit.fusion.noise import LEAST_SHOT, unshared
from hdrkit.runtime.threads import parallel_map

_OPAQUE = 0.99
_MOST_BLEACHED = 3  # Up to this light, a highlight's weak channels show ever whiter than they are.
_FAINT = 0.02  # A difference in a highlight's weak channel that noise can make.


@dataclass
class Middle:
    """The merge so far, as a proxy (see `Frame.proxy`) with the variance of its full-size pixels."""

    proxy: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, frame: Frame, proxy: np.ndarray) -> "Middle":
        return cls(proxy, _variance(frame, proxy))


@dataclass
class AlignedFrame:
    """A frame's proxy, aligned to the middle. `exposure` is relative to that, and `gain` levels the frame with it."""

    proxy: np.ndarray
    alike: np.ndarray  # The proxy of the frame as the middle would show it, with each pixel clipped at that white.
    variance: np.ndarray
    exposure: float
    positions: np.ndarray  # Where in the frame's own proxy each pixel was found.
    seen: np.ndarray  # 1 where the frame shows the scene.
    gain: np.ndarray

    def levelled(self, proxy: np.ndarray) -> np.ndarray:
        return proxy[..., :3] * self.gain / np.float32(self.exposure)


def _variance(frame: Frame, proxy: np.ndarray) -> np.ndarray:
    level = cv2.transform(proxy, np.array([[1, 1, 1, 0]], np.float32) / 3)
    return frame.variance(cv2.blur(level, (3, 3)))


def aligned_frame(middle: Middle, frame: Frame, factor: int, exposure: float, homography: np.ndarray) -> AlignedFrame:
    """`homography` leads from the middle's pixels to those of the frame's proxy."""
    proxy = frame.proxy(factor)
    # A lamp smaller than a pixel of the proxy gives the same mean in two frames only if it clips alike in both.
    alike = frame.clipped_at(exposure).proxy(factor) if exposure < 1 else proxy
    positions = align(middle.proxy, alike, exposure, homography)
    warped, seen = sample(proxy, positions), inside(positions)
    alike = sample(alike, positions) if exposure < 1 else warped
    if frame.alpha is not None:
        coverage = shrunk(frame.alpha, factor) / np.float32(np.iinfo(frame.alpha.dtype).max)
        seen *= sample(coverage, positions, cv2.INTER_LINEAR) > _OPAQUE
    gain = levelling_gain(middle.proxy, warped, exposure, seen)
    return AlignedFrame(
        warped, alike, _variance(frame, warped) / np.float32(exposure**2), exposure, positions, seen, gain
    )


def _noise_confirmed(middle: Middle, side: AlignedFrame, factor: int) -> float:
    own, wanted = side.proxy[..., 3], middle.proxy[..., 3]
    usable = (np.maximum(own, wanted) < CLIPPED) & (np.minimum(own, wanted) > READ_LEVEL) & (side.seen > 0)
    difference = side.levelled(side.proxy) - middle.proxy[..., :3]
    return unshared(difference, (middle.variance + side.variance) / factor**2, usable)


def aligned_neighbours(
    frames: Mapping[int, Frame], reference: int, homographies: Sequence[np.ndarray], factor: int
) -> tuple[Middle, dict[int, AlignedFrame]]:
    """The reference and, by their numbers, the frames beside it. Lowers all frames' noise to what these confirm."""
    middle = Middle.of(frames[reference], frames[reference].proxy(factor))
    beside = [index for index in (reference - 1, reference + 1) if index in frames]
    aligned = parallel_map(
        lambda i: aligned_frame(middle, frames[i], factor, frames[i].exposure, homographies[i]), beside
    )
    confirmed = min(_noise_confirmed(middle, side, factor) for side in aligned)
    for frame in frames.values():
        frame.shot = max(frame.shot * confirmed, LEAST_SHOT)
    for index, side in zip(beside, aligned, strict=True):
        side.variance = _variance(frames[index], side.proxy) / np.float32(side.exposure**2)
    return Middle.of(frames[reference], middle.proxy), dict(zip(beside, aligned, strict=True))


def shows_highlight(middle: Middle, short: AlignedFrame) -> np.ndarray:
    """1 where the middle is blown and the short frame shows something that could be what blew it."""
    own, radiance = middle.proxy[..., :3], short.levelled(short.proxy)
    bright = np.minimum(brightest_channel(own), brightest_channel(radiance)) > CLIPPED
    bleaching = np.sqrt(brightest_channel(radiance).clip(1, _MOST_BLEACHED))[..., None]
    too_dark = brightest_channel(LEAST_BLOWN * own / bleaching - radiance) > _FAINT
    too_light = brightest_channel((own < FADING) * (LEAST_BLOWN * radiance - own)) > _FAINT
    shown = bright & ~too_dark & ~too_light & (short.seen > 0)
    return cv2.erode(shown.astype(np.uint8), np.ones((3, 3), np.uint8)).astype(np.float32)
