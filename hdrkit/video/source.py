"""Reading a clip: what its stream says about itself, its frames, and whether it is whole."""

import struct
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from hdrkit.color.primaries import BT709, BT2020, DISPLAY_P3
from hdrkit.errors import HdrkitError, notices
from hdrkit.io.pictures import check_size
from hdrkit.video import clip
from hdrkit.video.frames import Reading
from hdrkit.video.sequence import Sequence
from hdrkit.video.signal import MATRIX_601, MATRIX_709, MATRIX_2020, Signal

CLIP_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm", ".ts", ".m2ts", ".mts", ".mxf", ".avi"})
# Playlists are left out, as they would make ffmpeg open other files and addresses.
SAFE_INPUT = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,mpegts,mpeg,mxf,avi,flv,nut,ivf,ogg,hevc,h264,yuv4mpegpipe,wav,mp3,flac,aac",
}
# Codes of ITU-T H.273.
_UNTAGGED = (0, 2)
_TRANSFERS = {16: "pq", 18: "hlg"}
_PRIMARIES = {9: BT2020, 11: DISPLAY_P3, 12: DISPLAY_P3}
_MATRICES = {1: MATRIX_709, 5: MATRIX_601, 6: MATRIX_601, 9: MATRIX_2020, 10: MATRIX_2020}
_ICTCP, _FULL_RANGE = 14, 2


def file_url(path: Path) -> str:
    """A name that ffmpeg cannot take for an option or another protocol."""
    return f"file:{path.absolute()}"


def _fraction(ratio: Any) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)


def _stated_length(path: Path) -> int:
    """The size in bytes that a Matroska file gives itself; 0 if it gives none."""
    with path.open("rb") as file:
        start = file.read(256)
    at = start.find(b"\x18\x53\x80\x67") + 4
    if not start.startswith(b"\x1a\x45\xdf\xa3") or not 4 <= at < len(start):
        return 0
    width = 9 - start[at].bit_length()
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(start[at : at + width]) & unknown
    return 0 if size == unknown else at + width + size


class Clip:
    """An open video file. `transfer` overrides what it says of itself."""

    def __init__(self, path: Path, transfer: str | None = None) -> None:
        self.path = path
        try:
            if not path.stat().st_size:
                raise HdrkitError(f"{path}: the file is empty")
            self.container = av.open(file_url(path), options=SAFE_INPUT)
        except av.FFmpegError as error:
            raise HdrkitError(f"{path}: not a video that hdrkit reads, or cut short") from error
        except OSError as error:
            raise HdrkitError(f"{path}: {error.strerror}") from error
        try:
            self._inspect(transfer)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.container.close()

    def _inspect(self, transfer: str | None) -> None:
        streams = [s for s in self.container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
        if not streams:
            raise HdrkitError(f"{self.path}: has no video stream")
        self.stream = streams[0]
        codec = self.stream.codec_context
        if codec is None:
            raise HdrkitError(f"{self.path}: there is no decoder for its video")
        side_data = codec.coded_side_data
        if (dolby := side_data.get("dovi_conf")) and dolby[7] == 0 and dolby[2] in (5, 10, 20):
            profile = "10.0" if dolby[2] == 10 else dolby[2]
            raise HdrkitError(f"{self.path}: Dolby Vision profile {profile} has no HDR10 or HLG base layer to convert")
        if codec.width * codec.height:
            try:
                check_size(codec.width, codec.height)
            except HdrkitError as error:
                raise HdrkitError(f"{self.path}: {error}") from None
        ends = [
            s.index_entries[-1].pos + s.index_entries[-1].size for s in self.container.streams if len(s.index_entries)
        ]
        size = self.path.stat().st_size
        half_a_packet = self.container.format.name == "mpegts" and all(size % packet for packet in (188, 192, 204))
        if half_a_packet or max([_stated_length(self.path), *ends]) > size:
            raise HdrkitError(f"{self.path}: the clip is cut short")

        codec.thread_type, codec.options = "AUTO", {"err_detect": "explode"}
        self.rate = _fraction(self.stream.guessed_rate or self.stream.average_rate or 25)
        self.time_base = _fraction(self.stream.time_base or 1 / self.rate)
        self.count = self.stream.frames or round((self.container.duration or 0) / av.time_base * self.rate) or None
        self.aspect = _fraction(self.stream.sample_aspect_ratio or 1)
        self.turn = (
            np.reshape(struct.unpack("9i", side_data["display_matrix"]), (3, 3))[:2, :2]
            if "display_matrix" in side_data
            else np.eye(2)
        )
        self._decoded = self._decode()
        if (first := next(self._decoded, None)) is None:
            raise HdrkitError(f"{self.path}: its video stream has no frames")
        self.first = first
        self.signal = self._signal(transfer, dolby[7] if dolby else 0)

    def _signal(self, transfer: str | None, dolby_base: int) -> Signal:
        frame = self.first
        bits = frame.format.components[0].bits
        if frame.colorspace == _ICTCP:
            raise HdrkitError(f"{self.path}: is coded as ICtCp, which hdrkit does not read")
        wide = frame.color_primaries == 9 or frame.colorspace in (9, 10)
        if transfer is None:
            transfer = _TRANSFERS.get(frame.color_trc) or {1: "pq", 4: "hlg", 6: "pq"}.get(dolby_base, "sdr")
            mastered = any("MASTERING" in kind.name for kind in frame.side_data)
            if transfer == "sdr" and frame.color_trc in _UNTAGGED and bits > 8 and (wide or mastered):
                transfer = "pq"
                notices.warning("%s: the transfer is untagged; guessing PQ (--transfer overrides)", self.path)
        wide = wide or transfer != "sdr"
        primaries = _PRIMARIES.get(
            frame.color_primaries, BT2020 if wide and frame.color_primaries in _UNTAGGED else BT709
        )
        # Players take untagged SDR for BT.601 at standard definition, and for BT.709 above it.
        usual = MATRIX_2020 if wide else MATRIX_709 if frame.height > 576 or frame.width > 1024 else MATRIX_601
        signal = Signal(
            transfer,
            primaries,
            _MATRICES.get(frame.colorspace, usual),
            12 if bits > 10 else 10,
            frame.color_range == _FULL_RANGE,
        )
        return replace(signal, matrix=MATRIX_709, full_range=False) if frame.format.is_rgb else signal

    def _decode(self) -> Iterator[av.VideoFrame]:
        damaged, end = HdrkitError(f"{self.path}: the clip is cut short or damaged"), 0.0
        try:
            for packet in self.container.demux():
                if packet.pts is not None and packet.time_base:
                    end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                if packet.is_corrupt:
                    raise damaged
                for frame in self.stream.decode(packet) if packet.stream_index == self.stream.index else ():
                    if frame.is_corrupt or frame.decode_error_flags:
                        raise damaged
                    yield frame
        except av.FFmpegError as error:
            raise damaged from error
        if "matroska" in self.container.format.name and end < (self.container.duration or 0) / av.time_base - 1:
            raise damaged

    def frames(self) -> Iterator[av.VideoFrame]:
        """Every frame, with a timestamp that is later than the last one's."""
        frame: av.VideoFrame | None = self.first
        last, step = None, max(round(1 / self.rate / self.time_base), 1)
        while frame is not None:
            if frame.pts is None:
                frame.pts = 0 if last is None else last + step
            frame.pts = last = frame.pts if last is None else max(frame.pts, last + 1)
            yield frame
            frame = next(self._decoded, None)

    def planes(self, frame: av.VideoFrame) -> list[np.ndarray]:
        """Y', Cb and Cr as 4:2:0 in the codes that `signal` describes, at the first frame's size padded to even."""
        rgb = {"dst_colorspace": "ITU709", "dst_color_range": "MPEG"} if frame.format.is_rgb else {}
        frame = frame.reformat(self.first.width, self.first.height, f"yuv420p{self.signal.bits}le", **rgb)  # type: ignore[arg-type]
        luma, cb, cr = plane_views(frame)
        return [even(luma), cb, cr]


def plane_views(frame: av.VideoFrame) -> list[np.ndarray]:
    """The planes of a frame of 9 to 16 bits, without a copy."""
    rows = (np.frombuffer(p, "<u2", p.height * p.line_size // 2).reshape(p.height, -1) for p in frame.planes)  # type: ignore[call-overload]
    return [padded[:, : plane.width] for padded, plane in zip(rows, frame.planes, strict=True)]


def even(picture: np.ndarray) -> np.ndarray:
    """The picture with its last row or column repeated where their number is odd."""
    padding = [(0, picture.shape[0] % 2), (0, picture.shape[1] % 2), (0, 0)][: picture.ndim]
    return np.pad(picture, padding, "edge") if np.any(padding) else picture


Source = clip.Clip | Sequence


def open_source(path: Path, **reading: Any) -> "closing[Source]":
    """A clip or a folder of frames, for a `with` block. The keywords are those of `Reading`.

    Either has `size`, `aspect` of a pixel, `rate`, `time_base`, an expected `count`, `hdr`, and `frames()`, which
    can be read once. Frames are upright, progressive, and of one even size.
    """
    return closing((Sequence if path.is_dir() else clip.Clip)(path, Reading(**reading)))
