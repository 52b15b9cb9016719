"""`hdrkit.VideoToneMapper`: it is fed frames, and knows nothing of files."""

import os
from typing import Any

import cv2
import numpy as np

from hdrkit.color.transfer import REFERENCE_WHITE
from hdrkit.errors import HdrkitError
from hdrkit.io.pictures import Scale
from hdrkit.runtime.network import open_network
from hdrkit.runtime.threads import parallel_map, strips
from hdrkit.tonemapping.look import Look
from hdrkit.tonemapping.repair import repaired
from hdrkit.video.grading import Grade, Grader, PaperPainter
from hdrkit.video.grain import GrainCalmer
from hdrkit.video.sequence import frame_rate
from hdrkit.video.views import view_of_light


def rendered(light: np.ndarray, grade: Grade, grid: np.ndarray) -> np.ndarray:
    """A frame through the tone mapper's own arithmetic, as R'G'B' in 0..1."""
    matrix = grade.metering.matrix

    def render(rows: slice) -> np.ndarray:
        return grade.mapper.render(light[rows], rows.start, len(light), matrix, grid)

    return np.concatenate(
        parallel_map(render, strips(len(light), light.shape[1], pixels=grade.mapper.network.tile_pixels))
    )


class VideoToneMapper:
    """Tone maps the frames of one clip, in order. A cut clears the buffer, and so does `reset`.

    Frames are linear BT.709 floats in nits, or of any scale if `scene_linear`. `fps` sets the pace at which the
    exposure follows them. Without `buffer`, every frame is treated alone. `look` takes `tonemap`'s options.
    """

    def __init__(
        self,
        *,
        buffer: bool = True,
        scene_linear: bool = False,
        fps: float = 30,
        device: str = "auto",
        weights: str | os.PathLike[str] | None = None,
        **look: Any,
    ) -> None:
        self._scale, self._unit = (Scale.plausible, 1.0) if scene_linear else (Scale.display, REFERENCE_WHITE)
        self._seconds = float(1 / frame_rate(fps))
        self._grader = Grader(open_network("tonemap", weights, device), Look(**look), buffer)
        self._paper, self._calm = PaperPainter(), GrainCalmer(black=0, channels=3)

    def reset(self) -> None:
        """Forget all earlier frames."""
        self._grader.reset()

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        """The next frame, (height, width, 3), as 8-bit BT.709 RGB."""
        if frame.dtype.kind != "f" or frame.ndim != 3 or frame.shape[2] != 3 or not frame.size:
            raise HdrkitError(f"expected linear floats of (height, width, 3), not {frame.dtype} of {frame.shape}")
        light = repaired(np.divide(frame, self._unit, dtype=np.float32, order="C"))
        grade = self._grader(view_of_light(light, self._scale), self._seconds)
        shown = self._paper(light, grade) if grade.grid is None else rendered(light, grade, grade.grid)
        codes = cv2.convertScaleAbs(shown, alpha=255)
        self._calm(codes.reshape(len(codes), -1), codes.shape[1], grade.motion)
        return codes.copy()
