"""`hdrkit.convert_video`: decoding, tone mapping and encoding, overlapped."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from hdrkit.color.primaries import BT709
from hdrkit.errors import HdrkitError, notices
from hdrkit.io.folders import files_in
from hdrkit.io.output import atomic, check_target, scratch
from hdrkit.io.read import HDR_SUFFIXES, read_radiance
from hdrkit.io.write import check_format
from hdrkit.runtime.threads import ahead, batched, parallel_map
from hdrkit.video.encoder import Encoding, encode, video_frame
from hdrkit.video.mapper import VideoToneMapper
from hdrkit.video.mux import CONTAINERS, mux
from hdrkit.video.planes import Graded, PlaneGrader, from_rgb
from hdrkit.video.signal import MATRIX_709, TRANSFERS
from hdrkit.video.source import Clip, even

_BATCH_PIXELS = 12_500_000
Progress = Callable[[int, int | None], None]


def _batch_size(width: int, height: int) -> int:
    return int(np.clip(_BATCH_PIXELS // (width * height), 2, 8))


def _from_clip(clip: Clip, mapper: VideoToneMapper) -> Iterator[list[av.VideoFrame]]:
    signal, size = clip.signal, _batch_size(clip.first.width, clip.first.height)
    if signal.transfer == "sdr":
        notices.warning("%s: already SDR; converting without tone mapping", clip.path)
    unchanged = (signal.transfer, signal.primaries, signal.matrix, signal.full_range) == (
        "sdr",
        BT709,
        MATRIX_709,
        False,
    )
    grade = None if unchanged else PlaneGrader(signal)

    def prepare(frame: av.VideoFrame) -> Graded:
        planes = clip.planes(frame)
        return grade(*planes) if grade else Graded.of_codes(planes, signal.bits)

    with closing(ahead(batched(clip.frames(), size))) as batches:
        for batch in batches:
            graded = parallel_map(prepare, batch)
            lumas = [frame.luma(frame.guide) for frame in graded] if signal.transfer == "sdr" else mapper.lumas(graded)
            yield [
                video_frame((luma, *frame.chroma), clip.turn, source.pts or 0, source.duration)
                for source, frame, luma in zip(batch, graded, lumas, strict=True)
            ]


def _from_files(paths: list[Path], mapper: VideoToneMapper) -> Iterator[list[av.VideoFrame]]:
    shape = None
    with closing(ahead(read_radiance(path).pixels for path in paths)) as pictures:
        for index, (path, pixels) in enumerate(zip(paths, pictures, strict=True)):
            if pixels.shape != (shape := shape or pixels.shape):
                raise HdrkitError(
                    f"{path}: its size is {pixels.shape[1]}x{pixels.shape[0]}, but {paths[0]} is {shape[1]}x{shape[0]}"
                )
            frame = from_rgb(even(mapper.grade(pixels)))
            yield [video_frame((mapper.lumas([frame])[0], *frame.chroma), np.eye(2), index, 1)]


def frame_rate(fps: float | Fraction | str) -> Fraction:
    """A rate from a number or a fraction. 23.976, 29.97 and their like mean the exact NTSC rates."""
    try:
        rate = Fraction(fps).limit_denominator(1001)
    except (ValueError, ArithmeticError):
        rate = Fraction(0)
    if not 0.01 <= rate <= 1000:
        raise HdrkitError(f"--fps must be a number from 0.01 to 1000, not {fps}")
    ntsc = Fraction(round(rate) * 1000, 1001)
    return ntsc if round(rate) in (24, 30, 48, 60, 120) and abs(rate - ntsc) < 0.005 else rate


def convert_video(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    buffer: bool = True,
    transfer: str | None = None,
    fps: float | Fraction | str | None = None,
    codec: str = "h264",
    crf: float = 18,
    preset: str = "veryfast",
    overwrite: bool = False,
    device: str = "auto",
    weights: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> int:
    """Convert a clip, or a folder of EXR or HDR frames at `fps`, to SDR. Returns the number of frames.

    `progress` is called with the frames done and their expected number.
    """
    source, output, encoding = Path(source), Path(output), Encoding(codec, crf, preset)
    if transfer not in (None, *TRANSFERS):
        raise HdrkitError(f"the transfer is one of {', '.join(TRANSFERS)}, not {transfer}")
    container = CONTAINERS[check_format(output, tuple(CONTAINERS))]
    check_target(output, [source], overwrite)
    mapper = VideoToneMapper(buffer=buffer, scene_linear=source.is_dir(), device=device, weights=weights)
    with ExitStack() as stack:
        if source.is_dir():
            paths = files_in(source, HDR_SUFFIXES, "EXR or HDR frames")
            if fps is None:
                raise HdrkitError(f"{source}: a folder of frames needs --fps")
            clip, rate, aspect, count = None, frame_rate(fps), Fraction(1), len(paths) or None
            time_base, batches = 1 / rate, _from_files(paths, mapper)
        else:
            clip = stack.enter_context(closing(Clip(source, transfer)))
            time_base, rate, count, batches = clip.time_base, clip.rate, clip.count, _from_clip(clip, mapper)
            aspect = clip.aspect if clip.turn[0, 0] else 1 / clip.aspect
        partial, picture = stack.enter_context(atomic(output)), stack.enter_context(scratch(output))
        ready = stack.enter_context(closing(ahead(batches)))

        def counted() -> Iterator[av.VideoFrame]:
            for done, frame in enumerate((frame for batch in ready for frame in batch), 1):
                yield frame
                if progress:
                    progress(done, count)

        try:
            written = encode(counted(), picture, time_base, rate, aspect, encoding)
        except av.FFmpegError as error:
            raise HdrkitError(f"{output}: cannot write: {error.strerror}") from error
        mux(picture, clip, partial, container, codec == "hevc")
    return written
