"""`hdrkit.convert_video`: decoding, tone mapping and encoding, overlapped."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import av
import cv2
import numpy as np

from hdrkit.errors import HdrkitError
from hdrkit.io.output import atomic, check_target
from hdrkit.io.pictures import Capture
from hdrkit.io.suffixes import check_format
from hdrkit.runtime.cuda import pick_device
from hdrkit.runtime.network import open_network
from hdrkit.runtime.threads import ahead
from hdrkit.tonemapping.look import Look
from hdrkit.video.encoding import DEFAULT_CRF, Encoding
from hdrkit.video.exposure import MEMORY
from hdrkit.video.frames import TIME_TOLERANCE, CodedFrame
from hdrkit.video.grading import Grader
from hdrkit.video.pictures import Painter, Picture, sdr_pictures
from hdrkit.video.sequence import Sequence
from hdrkit.video.signal import MATRIX_709, to_ycbcr
from hdrkit.video.source import Source, open_source
from hdrkit.video.tables import sdr_signal
from hdrkit.video.writer import CONTAINERS, OUTPUT_FORMATS, Writer

if TYPE_CHECKING:
    from hdrkit.video.gpu import DevicePainter

Progress = Callable[[int, int | None], None]
_STILL_BITS = 10  # Of the planes from which a single frame is written.


def _gpu_painter(weights: str | os.PathLike[str] | None) -> "DevicePainter":
    from hdrkit.video.gpu import DevicePainter

    return DevicePainter(Path(weights) if weights else None, "cuda")


def _write_still(picture: Picture, source: Source, output: Path, deep: bool, overwrite: bool) -> None:
    from hdrkit.io.write import write_display

    frame = CodedFrame(picture.planes, sdr_signal(_STILL_BITS), picture.pts, picture.duration)
    shown = cv2.transform(frame.signal.normalised(frame.codes()), np.linalg.inv(to_ycbcr(MATRIX_709)))
    if source.aspect != 1:  # A picture's pixels are square.
        shown = cv2.resize(shown, None, fx=min(float(source.aspect), 1), fy=min(float(1 / source.aspect), 1))
    codes = np.uint16 if deep else np.uint8
    write_display(
        output, (shown.clip(0, 1) * np.iinfo(codes).max).round().astype(codes), Capture(), overwrite=overwrite
    )


def _write_clip(pictures: Iterator[Picture], writer: Writer, count: int | None, progress: Progress | None) -> int:
    done = 0
    with closing(writer):
        for done, picture in enumerate(pictures, 1):
            writer.write(picture.planes, picture.pts, picture.duration)
            if progress:
                progress(done, count and max(count, done))
        writer.finish()
    return done


def convert_video(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    buffer: bool = True,
    transfer: str | None = None,
    fps: float | Fraction | str | None = None,
    layer: str | None = None,
    color_space: str | None = None,
    start: float = 0,
    duration: float | None = None,
    max_size: int | None = None,
    codec: str | None = None,
    encoder: str | None = None,
    bits: int | None = None,
    crf: float = DEFAULT_CRF,
    preset: str = "veryfast",
    keep_location: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    weights: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **look: Any,
) -> int:
    """Convert a clip, or a folder of EXR or HDR frames, to SDR. Returns the number of frames.

    An `output` that names a picture gets the one frame at `start`. `look` takes `tonemap`'s options. `progress` is
    called with the frames done and their expected number.
    """
    path, output, encoding = Path(source), Path(output), Encoding(codec, encoder, bits, crf, preset)
    container = CONTAINERS.get(check_format(output, OUTPUT_FORMATS))
    if container == "mp4" and encoding.family == "prores":
        raise HdrkitError(f"{output}: MP4 does not hold ProRes; write .mov or .mkv")
    if container == "mov" and encoding.family == "av1":
        raise HdrkitError(f"{output}: QuickTime does not hold AV1; write .mp4 or .mkv")
    check_target(output, [path, Path(weights)] if weights else [path], overwrite)
    grader = Grader(open_network("tonemap", weights, device), Look(**look), buffer)
    open_gpu = functools.partial(_gpu_painter, weights) if pick_device(device) == "cuda" else None
    reading = {"transfer": transfer, "fps": fps, "layer": layer, "color_space": color_space, "max_size": max_size}
    part = {"start": start, "duration": duration if container else 2 * TIME_TOLERANCE, "lead_in": MEMORY * buffer}
    pixel_format = encoding.pixel_format if container else f"yuv{encoding.subsampling}p{_STILL_BITS}le"

    with (
        open_source(path, **reading, **part, subsampling=encoding.subsampling, tracks=bool(container)) as clip,
        closing(ahead(sdr_pictures(clip, grader, Painter(clip.size, pixel_format, open_gpu)))) as pictures,
    ):
        if isinstance(clip, Sequence) and not clip.rate_is_known and (container or start):
            raise HdrkitError(f"{path}: a folder of frames needs --fps, as its files state no rate")
        first = next(pictures)
        if container is None:
            _write_still(first, clip, output, (bits or 8) > 8, overwrite)
            return 1
        with atomic(output, overwrite=overwrite) as partial:
            try:
                writer = Writer(partial, container, clip, encoding, first.pts if start else 0, duration, keep_location)
                return _write_clip(chain([first], pictures), writer, clip.count, progress)
            except av.FFmpegError as error:
                raise HdrkitError(f"{output}: cannot write: {error.strerror}") from error
