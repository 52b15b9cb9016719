"""The video tone mapper: it is fed frames, and knows nothing of files."""

import os
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from hdrkit.color.primaries import luminance
from hdrkit.errors import HdrkitError
from hdrkit.io.pictures import Radiance
from hdrkit.runtime.threads import parallel_map, strips
from hdrkit.tonemapping.curve import anchored_curve
from hdrkit.tonemapping.proxy import cell_statistics, proxy_size
from hdrkit.tonemapping.repair import repaired
from hdrkit.tonemapping.slicing import LocalCurves
from hdrkit.video.buffer import Motion, calm_grain, motion_between, steadied_curves, thumbnail
from hdrkit.video.planes import Graded
from hdrkit.video.signal import graded

if TYPE_CHECKING:
    from hdrkit.nets.ivtmnet import TFR
    from hdrkit.tonemapping.inference import ToneNetwork

_LONGEST = 640
_MIDDLE_NITS = 30
_ADAPTATION = 0.01  # Of the way to a frame's own exposure, each frame.


def _proxy(guide: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    small = cv2.resize(guide, proxy_size(len(guide), guide.shape[1], _LONGEST))
    return cell_statistics(small), thumbnail(small)


def _sliced(guide: np.ndarray, curves: np.ndarray) -> np.ndarray:
    local = LocalCurves(curves, *guide.shape)
    return np.concatenate([local(guide[rows], rows) for rows in strips(*guide.shape)])


class VideoToneMapper:
    """Tone maps the frames of one clip, in order. A cut clears the buffer, and so does `reset`.

    Frames are linear BT.709 floats in nits, or of any scale if `scene_linear`; the exposure then adapts slowly.
    Without `buffer`, every frame is treated alone.
    """

    def __init__(
        self,
        *,
        buffer: bool = True,
        scene_linear: bool = False,
        device: str = "auto",
        weights: str | os.PathLike[str] | None = None,
    ) -> None:
        self._scene_linear, self._device, self._weights = scene_linear, device, Path(weights) if weights else None
        # The buffer's three parts, apart so that the benchmark can measure each.
        self.uses_tfr = self.steadies_curves = self.calms_grain = self._buffered = buffer
        self.reset()

    def reset(self) -> None:
        """Forget all earlier frames."""
        self._tfr: TFR | None = None
        self._thumbnail: np.ndarray | None = None
        self._curves = self._luma = np.empty(0)
        self._exposed: np.ndarray | None = None
        self._gain = 1.0

    @cached_property
    def _network(self) -> "ToneNetwork":
        from hdrkit.tonemapping.inference import ToneNetwork  # Late, so that frames decode while torch loads.

        return ToneNetwork(self._weights, self._device)

    def _adapted_gain(self, pixels: np.ndarray) -> float:
        level = thumbnail(luminance(pixels))
        if (lit := level[level > 0]).size:
            own = _MIDDLE_NITS / float(np.exp(np.log(np.quantile(lit, [0.2, 0.35, 0.5, 0.65, 0.8])).mean()))
            same_shot = self._buffered and motion_between(self._exposed, anchored_curve(level * self._gain))
            self._gain = self._gain * (own / self._gain) ** _ADAPTATION if same_shot else own
            self._exposed = anchored_curve(level * self._gain)
        return self._gain

    def grade(self, frame: np.ndarray) -> np.ndarray:
        """The next frame through the global curve alone, as R'G'B' in 0..1."""
        if frame.dtype.kind != "f" or frame.ndim != 3 or frame.shape[2] != 3 or not frame.size:
            raise HdrkitError(f"expected linear floats of (height, width, 3), not {frame.dtype} of {frame.shape}")
        pixels = repaired(Radiance.of(frame.clip(0)).pixels)
        gain = self._adapted_gain(pixels) if self._scene_linear else 1
        bands = strips(*pixels.shape[:2])
        return np.concatenate(parallel_map(lambda rows: graded(np.minimum(pixels[rows], 1e9 / gain) * gain), bands))

    def _shot(
        self, frames: Sequence[Graded], cells: Sequence[np.ndarray], motions: list[Motion | None]
    ) -> list[np.ndarray]:
        """The network's answer for consecutive frames with no cut after the first."""
        network = self._network
        if motions[0] is None:
            self._tfr = network.new_buffer() if self.uses_tfr else None
        if not network.takes_proxy:
            return [network.draw(frame.guide, self._tfr) for frame in frames]
        answers = []
        for curves, motion in zip(network.curves(np.stack(cells), 0, self._tfr), motions, strict=True):
            self._curves = steadied_curves(self._curves, curves, motion) if motion and self.steadies_curves else curves
            answers.append(self._curves)
        return answers

    def lumas(self, frames: Sequence[Graded]) -> list[np.ndarray]:
        """8-bit limited-range luma of the next frames. Several at a time is faster, and gives the same result."""
        cells, thumbnails = zip(*parallel_map(lambda frame: _proxy(frame.guide), frames), strict=True)
        motions: list[Motion | None] = [None] * len(frames)
        if self._buffered:
            motions = parallel_map(lambda pair: motion_between(*pair), pairwise([self._thumbnail, *thumbnails]))  # type: ignore[arg-type]
        self._thumbnail = thumbnails[-1]
        starts = [index for index, motion in enumerate(motions) if index == 0 or (motion is None and self._buffered)]
        shots = [slice(*bounds) for bounds in pairwise([*starts, len(frames)])]
        answers = [answer for shot in shots for answer in self._shot(frames[shot], cells[shot], motions[shot])]

        def finish(index: int) -> np.ndarray:
            frame, answer = frames[index], answers[index]
            return frame.luma(_sliced(frame.guide, answer) if self._network.takes_proxy else answer)

        lumas = parallel_map(finish, range(len(frames)))
        for luma, motion in zip(lumas, motions, strict=True):
            if motion and self.calms_grain and luma.shape == self._luma.shape:
                calm_grain(self._luma, luma, motion)
            self._luma = luma
        return lumas

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        """The next frame, (height, width, 3), as 8-bit BT.709 RGB."""
        display = self.grade(frame)
        guide = luminance(display)
        change = (self.lumas([Graded(guide)])[0] - np.float32(16)) / 219 - guide
        return cv2.convertScaleAbs((display + change[..., None]).clip(0), alpha=255)
