"""Encoding 8-bit BT.709 planes to a video-only file."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np

from hdrkit.errors import HdrkitError
from hdrkit.video.source import file_url

CODECS = {"h264": "libx264", "hevc": "libx265"}
PRESETS = ("ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow")
_BT709 = _LIMITED = 1


@dataclass(frozen=True)
class Encoding:
    codec: str = "h264"
    crf: float = 18
    preset: str = "veryfast"

    def __post_init__(self) -> None:
        for name, value, known in (("codec", self.codec, CODECS), ("preset", self.preset, PRESETS)):
            if value not in known:
                raise HdrkitError(f"the {name} is one of {', '.join(known)}, not {value}")
        if not 0 <= self.crf <= 51:
            raise HdrkitError(f"the CRF must be 0 to 51, not {self.crf}")


def turned(plane: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """A display matrix sends (x, y), as a row vector, to where it is shown."""
    if abs(turn[0, 1]) > abs(turn[0, 0]):
        plane, turn = cv2.transpose(plane), turn[::-1]
    for axis, sign in ((1, turn[0, 0]), (0, turn[1, 1])):
        plane = cv2.flip(plane, axis) if sign < 0 else plane
    return plane


def video_frame(planes: Iterable[np.ndarray], turn: np.ndarray, pts: int, duration: int) -> av.VideoFrame:
    """An upright frame from Y', Cb and Cr."""
    luma, cb, cr = (turned(plane, turn) for plane in planes)
    frame = av.VideoFrame.from_numpy_buffer(
        np.concatenate([luma, cb, cr], axis=None).reshape(-1, luma.shape[1]), "yuv420p"
    )
    frame.pts, frame.duration = pts, duration
    return frame


def encode(
    frames: Iterable[av.VideoFrame],
    path: Path,
    time_base: Fraction,
    rate: Fraction,
    aspect: Fraction,
    encoding: Encoding,
) -> int:
    """Write an MP4 that keeps every timestamp, and return the number of frames."""
    frames, count, durations = iter(frames), 0, {}
    first = next(frames)
    scale = str(time_base.denominator)
    with av.open(
        file_url(path), "w", format="mp4", options={"video_track_timescale": scale, "movie_timescale": scale}
    ) as file:
        options = {"crf": str(encoding.crf), "preset": encoding.preset}
        options |= {"x265-params": "log-level=none"} if encoding.codec == "hevc" else {}
        stream = file.add_stream(CODECS[encoding.codec], rate, options)
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt, codec.thread_type = first.width, first.height, "yuv420p", "FRAME"
        codec.time_base, codec.sample_aspect_ratio = time_base, aspect
        codec.color_primaries = codec.color_trc = codec.colorspace = _BT709
        codec.color_range = _LIMITED
        for frame in chain([first], frames, [None]):
            if frame is not None:
                frame.time_base, durations[frame.pts] = time_base, frame.duration
                count += 1
            for packet in stream.encode(frame):
                packet.duration = durations.pop(packet.pts, 0)
                file.mux(packet)
    return count
