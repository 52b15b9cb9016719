"""From a source's frames to SDR pictures for the encoder."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from hdrkit.color.spaces import BT709
from hdrkit.color.transfer import REFERENCE_WHITE
from hdrkit.errors import notices
from hdrkit.runtime.threads import CORES, ahead, parallel_map
from hdrkit.video import loops, tables
from hdrkit.video.exposure import ShotExposures
from hdrkit.video.frames import CodedFrame, Frame, LinearFrame
from hdrkit.video.grading import Grade, Grader, PaperPainter
from hdrkit.video.grain import GrainCalmer
from hdrkit.video.libav import padded_planes, plane_views
from hdrkit.video.sequence import Sequence
from hdrkit.video.signal import BT709_CODE, DISPLAY_GAMMA, LIMITED_RANGE
from hdrkit.video.source import Source
from hdrkit.video.views import view_of_codes, view_of_light

if TYPE_CHECKING:
    from hdrkit.video.gpu import DevicePainter

_BANDS = max(CORES // 4, 1)  # The decoder and the encoder need most of the cores.
_IN_FLIGHT = 3  # Pictures: one being painted, the one before it, and one spare for when a GPU fails.
_BLACK = 16
_EXACT = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


@dataclass(frozen=True)
class Picture:
    """Limited-range BT.709 planes, with their frame's time in the source."""

    planes: av.VideoFrame
    pts: int
    duration: int


def _with_ten_bits(frame: CodedFrame) -> CodedFrame:
    if frame.signal.bits > 8:
        return frame
    picture = frame.picture.reformat(format=f"{frame.picture.format.name}10le")
    return replace(frame, picture=picture, signal=replace(frame.signal, bits=10))


def _with_grades(source: Source, grader: Grader) -> Iterator[tuple[Frame, Grade | None]]:
    """Each frame with its grade, or with None if it is SDR. The frames of the lead-in only fill the buffer."""
    shots = ShotExposures(source, grader.meter) if isinstance(source, Sequence) and grader.buffered else None
    last_pts, announced = None, False
    frames: Generator[Frame, None, None] = source.frames()
    with closing(frames):
        for frame in frames:
            seconds = float((frame.duration if last_pts is None else frame.pts - last_pts) * source.time_base)
            last_pts, grade = frame.pts, None
            if isinstance(frame, LinearFrame):
                grade = grader(
                    view_of_light(frame.pixels, frame.scale), seconds, shots.metering_at(frame.pts) if shots else None
                )
            elif frame.signal.hdr:
                frame = _with_ten_bits(frame)
                grade = grader(view_of_codes(frame), seconds)
            else:
                grader.reset()
                if not announced:
                    which = "partly already SDR; converting that part" if source.hdr else "already SDR; converting"
                    notices.warning("%s: %s without tone mapping", source.path, which)
                    announced = True
            if not frame.lead_in:
                yield frame, grade


def _in_bands(shade: Callable[[tuple[int, int]], None], rows: int) -> None:
    bands = [(band * rows // _BANDS, (band + 1) * rows // _BANDS) for band in range(_BANDS)]
    parallel_map(shade, bands) if _BANDS > 1 else shade(bands[0])


class Painter:
    """Applies each frame's grade: through tables, or on a GPU if `open_gpu` gives one and for as long as it works."""

    def __init__(
        self, size: tuple[int, int], pixel_format: str, open_gpu: "Callable[[], DevicePainter] | None" = None
    ) -> None:
        self._gpu = cache(open_gpu) if open_gpu else None
        self._size, self._format = size, pixel_format
        self._bits = av.VideoFormat(pixel_format).components[0].bits
        self._tables: dict[bool, tables.Tables] = {}
        self._paper, self._calm = PaperPainter(), GrainCalmer(_BLACK, self._bits)
        self._ring: deque[av.VideoFrame] = deque()
        self._reformatter = VideoReformatter()

    def _blank(self) -> av.VideoFrame:
        """A picture to fill. To touch new memory for each would take longer than the tone mapping."""
        picture = self._ring.popleft() if len(self._ring) == _IN_FLIGHT else av.VideoFrame(*self._size, self._format)
        picture.make_writable()  # An encoder may still hold on to it.
        self._ring.append(picture)
        return picture

    def from_rgb(self, shown: np.ndarray) -> av.VideoFrame:
        picture = self._blank()
        for plane, codes in zip(plane_views(picture), cv2.split(tables.sdr_codes(shown, self._bits)), strict=True):
            plane[:] = cv2.resize(codes, plane.shape[::-1], interpolation=cv2.INTER_AREA).round()
        return picture

    def _as_it_is(self, frame: CodedFrame) -> av.VideoFrame:
        signal = frame.signal
        if signal.primaries != BT709:
            return self.from_rgb(cv2.pow(frame.light().clip(0, 1), 1 / DISPLAY_GAMMA))
        frame.picture.pict_type = av.video.frame.PictureType.NONE  # Or the encoder would keep the source's choice.
        return self._reformatter.reformat(
            frame.picture,
            format=self._format,
            dst_colorspace=BT709_CODE,
            dst_color_range=LIMITED_RANGE,
            interpolation=_EXACT,
        )

    def _through_tables(self, frame: Frame, grade: Grade, grid: np.ndarray) -> av.VideoFrame:
        if grade.mapper.rendered not in self._tables:
            self._tables[grade.mapper.rendered] = tables.Tables(grade.mapper)
        baked, bits = self._tables[grade.mapper.rendered], self._bits
        picture = self._blank()
        out = tuple(padded_planes(picture))
        if isinstance(frame, LinearFrame):
            pixels, shading = np.ascontiguousarray(frame.pixels), baked.shading(grade.metering.matrix, grid)
            _in_bands(lambda rows: loops.shade_light(pixels, shading, out, bits, rows), len(out[1]))
        else:
            signal, planes = frame.signal, tuple(padded_planes(frame.picture))
            shading = baked.shading(grade.metering.matrix @ tables.primaries_matrix(signal), grid)
            inputs = planes, self._size, 2**signal.bits, tables.decoding(signal), shading
            curves = baked.grey_curves(signal, shading)
            _in_bands(lambda rows: loops.shade_planes(*inputs, curves, out, bits, rows), len(out[1]))
        return picture

    def _on_gpu(self, frame: Frame, grade: Grade, grid: np.ndarray) -> av.VideoFrame | None:
        if self._gpu is None:
            return None
        picture = self._blank()
        try:
            self._gpu()(frame, grade, grid, plane_views(picture), self._bits)
        except (RuntimeError, MemoryError) as error:
            notices.warning("the GPU failed, so the CPU takes the frames: %s", str(error).partition("\n")[0])
            self._gpu = None
            return None
        return picture

    def __call__(self, frame: Frame, grade: Grade | None) -> Picture:
        if grade is None:
            assert isinstance(frame, CodedFrame)
            return Picture(self._as_it_is(frame), frame.pts, frame.duration)
        if grade.grid is None:
            unit = np.float32(REFERENCE_WHITE if isinstance(frame, CodedFrame) else 1)
            picture = self.from_rgb(self._paper(frame.light() / unit, grade))
        else:
            picture = self._on_gpu(frame, grade, grade.grid) or self._through_tables(frame, grade, grade.grid)
        self._calm(padded_planes(picture)[0], self._size[0], grade.motion)
        return Picture(picture, frame.pts, frame.duration)


def sdr_pictures(source: Source, grader: Grader, paint: Painter) -> Generator[Picture, None, None]:
    """One thread decodes and grades the next frame while this one is painted."""
    with closing(ahead(_with_grades(source, grader))) as graded:
        for frame, grade in graded:
            yield paint(frame, grade)
