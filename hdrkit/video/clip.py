"""A video file as a source of frames."""

import math
import stat
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from hdrkit.errors import HdrkitError, notices
from hdrkit.io.pictures import MAX_PIXELS, check_size
from hdrkit.video.frames import TIME_TOLERANCE, CodedFrame, Reading
from hdrkit.video.geometry import Geometry
from hdrkit.video.integrity import DAMAGED, Integrity
from hdrkit.video.libav import file_url, fraction
from hdrkit.video.signal import guessed_transfer, is_untagged, signal_of, stated_transfer, tag_matrix
from hdrkit.video.timeline import INTERLEAVING, Restart, Timeline

# Playlists are left out, as they would make FFmpeg open other files and addresses.
_SAFE_INPUT = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,mpegts,mpeg,mxf,avi,flv,nut,ivf,ogg,hevc,h264,yuv4mpegpipe,wav,mp3,flac,aac",
}
_BROADCAST_FORMATS = ("mpegts", "mpeg")
_INDEXED_FORMATS = ("mov", "matroska", "mxf")
_STILL_PICTURES = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
_USUAL_RATE = 25
_LONGEST_GROUP = (
    600  # The packets that are put aside undecoded, in the hope that a later key frame makes them needless.
)
# Of Dolby Vision's configuration record:
_PROFILE, _COMPATIBILITY = 2, 7
_WITHOUT_BASE_LAYER = {5: "5", 10: "10.0", 20: "20"}
_BASE_LAYER_TRANSFERS = {1: "pq", 4: "hlg", 6: "pq"}


def _main_track(container: InputContainer) -> av.VideoStream:
    """The default video track, or the largest. A thumbnail of one frame is passed over even if it is the default."""
    tracks = [track for track in container.streams.video if not track.disposition & Disposition.attached_pic]
    if not tracks:
        raise HdrkitError("has no video stream")

    def rank(track: av.VideoStream) -> tuple[bool, bool, int]:
        codec = track.codec_context
        still = track.disposition & _STILL_PICTURES or track.frames == 1 or (codec and codec.name == "png")
        return not still, bool(track.disposition & Disposition.default), codec.width * codec.height if codec else 0

    return max(tracks, key=rank)


class Clip:
    """An open video file. With `Reading.tracks`, reading its frames fills `packets` with those of its other tracks."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self._reading = path, reading
        self.packets: deque[av.Packet] = deque()
        self._end = math.inf
        with self._blaming_the_file(), ExitStack() as stack:
            if not stat.S_ISREG(path.stat().st_mode):
                raise HdrkitError("is a device or a pipe, and hdrkit reads only files")
            file = stack.enter_context(path.open("rb"))
            if not file.peek(1):
                raise HdrkitError("the file is empty")
            try:
                self.container = stack.enter_context(av.open(file_url(path), options=_SAFE_INPUT))
            except av.FFmpegError as error:
                raise HdrkitError("not a video that hdrkit reads, or cut short") from error
            self.stream = _main_track(self.container)
            self._prepare_decoder()
            self._integrity = Integrity(self.container, self.stream.index, file)
            self._start_reading()
            self.close = stack.pop_all().close

    @contextmanager
    def _blaming_the_file(self) -> Iterator[None]:
        try:
            yield
        except HdrkitError as error:
            raise HdrkitError(f"{self.path}: {error}") from error
        except MemoryError:
            raise
        except av.FFmpegError as error:
            raise HdrkitError(f"{self.path}: {DAMAGED}") from error
        except OSError as error:
            raise HdrkitError(f"{self.path}: {error.strerror}") from error

    def _prepare_decoder(self) -> None:
        if (codec := self.stream.codec_context) is None:
            raise HdrkitError("there is no decoder for its video")
        self._base_layer_transfer = None
        if dolby := codec.coded_side_data.get("dovi_conf"):
            if not dolby[_COMPATIBILITY] and (profile := _WITHOUT_BASE_LAYER.get(dolby[_PROFILE])):
                raise HdrkitError(f"Dolby Vision profile {profile} has no HDR10 or HLG base layer to convert")
            self._base_layer_transfer = _BASE_LAYER_TRANSFERS.get(dolby[_COMPATIBILITY])
        if codec.width * codec.height:
            check_size(codec.width, codec.height)
        codec.thread_type = "AUTO"
        codec.options = {"max_pixels": str(MAX_PIXELS)}
        # H.264 marks a damaged frame by itself, and when strict refuses a sound start in an open group of pictures.
        if codec.name != "h264":
            codec.options["err_detect"] = "explode"

    def _start_reading(self) -> None:
        reading = self._reading
        self.rate = fraction(self.stream.guessed_rate or self.stream.average_rate or _USUAL_RATE)
        self.time_base = fraction(self.stream.time_base or 1 / self.rate)
        self._frame_ticks = max(round(1 / self.rate / self.time_base), 1)
        whole = self.stream.frames or (self.container.duration or 0) / av.time_base * self.rate
        wanted = min(whole - reading.start * self.rate, (reading.duration or math.inf) * self.rate)
        self.count = round(wanted) if wanted >= 1 else None

        self._guessed: str | None = None
        clock_start = (self.container.start_time or 0) / av.time_base
        broadcast = self.container.format.name in _BROADCAST_FORMATS
        timeline = Timeline(self.stream.index, float(1 / self.rate), clock_start, broadcast)
        self.clock_offset = timeline.offset
        pictures = self._in_order(self._decoded(self._video_packets(timeline)))
        if (first := next(pictures, None)) is None:
            raise HdrkitError(self._no_frames())
        self.has_captions = any(kind.name == "A53_CC" for kind in first.side_data)
        self.hdr = self._transfer(first) != "sdr"
        geometry = Geometry(self.stream, first, reading.max_size, reading.subsampling)
        self.size, self.aspect = geometry.size, geometry.aspect
        self._pictures = geometry.conformed(chain([first], pictures))

    def _no_frames(self) -> str:
        start = self._reading.start
        return f"ends before the start at {start:g} s" if start else "its video has no frame that can be decoded"

    def _transfer(self, picture: av.VideoFrame) -> str:
        transfer = self._reading.transfer or stated_transfer(picture) or self._base_layer_transfer
        if transfer := transfer or (self._guessed if is_untagged(picture) else None):
            return transfer
        if (guess := guessed_transfer(picture)) != "sdr":
            self._guessed = guess
        return guess

    def _seconds(self, ticks: int | None) -> float:
        return (ticks or 0) * float(self.time_base)

    def _demuxed(self, timeline: Timeline) -> Iterator[av.Packet]:
        """The file's packets. It seeks once the first key frame has fixed the timeline."""
        others = [stream for stream in self.container.streams if stream.type in ("audio", "subtitle")]
        streams = [self.stream, *(others if self._reading.tracks else [])]
        target = self._reading.start - self._reading.lead_in - INTERLEAVING
        if target > 0 and self.container.format.name.startswith(_INDEXED_FORMATS):
            for packet in self.container.demux(self.stream):
                yield packet
                if packet.is_keyframe:
                    break
            self.container.seek(int((target - timeline.offset) / self.time_base), stream=self.stream)
            timeline.sought()
            self._integrity.sought()
        yield from self.container.demux(*streams)

    def _video_packets(self, timeline: Timeline) -> Iterator[av.Packet | Restart]:
        """Those that the part needs. The other tracks' go to `packets`."""
        first_wanted = self._reading.start - self._reading.lead_in
        put_aside: list[av.Packet] = []
        for packet in timeline.retimed(self._integrity.checked(p for p in self._demuxed(timeline) if p.size)):
            if isinstance(packet, av.Packet) and packet.stream_index != self.stream.index:
                if ((packet.pts or 0) + (packet.duration or 0)) * packet.time_base > self._reading.start - INTERLEAVING:
                    self.packets.append(packet)
                continue
            time = self._seconds(packet.pts) if isinstance(packet, av.Packet) and packet.pts is not None else None
            if time is not None and time > self._end + INTERLEAVING:
                return
            if isinstance(packet, av.Packet) and time is not None and first_wanted > 0 and time <= first_wanted:
                put_aside = [] if packet.is_keyframe else put_aside
                if len(put_aside) < _LONGEST_GROUP and (put_aside or packet.is_keyframe):
                    put_aside.append(packet)
                    continue
            yield from put_aside
            put_aside = []
            yield packet
        yield from put_aside

    def _decoded(self, packets: Iterator[av.Packet | Restart]) -> Iterator[av.VideoFrame]:
        self._unread = packets
        codec = self.stream.codec_context
        entry: int | None = None  # Frames that are shown before the key frame at which decoding began may lack a past.
        for packet in chain(packets, [Restart()]):
            if entry is None and isinstance(packet, av.Packet):
                entry = packet.pts
            for picture in codec.decode(packet if isinstance(packet, av.Packet) else None):
                if not (picture.is_corrupt or picture.decode_error_flags):
                    yield picture
                elif entry is None or picture.pts is None or picture.pts >= entry:
                    raise HdrkitError(DAMAGED)
            if isinstance(packet, Restart):
                codec.flush_buffers()
                entry = None

    def _in_order(self, pictures: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        """Gives every picture a time that is later than the last one's, and a matrix."""
        last = None
        for picture in pictures:
            pts = picture.best_effort_timestamp
            if pts is None:
                pts = 0 if last is None else last + self._frame_ticks
            picture.pts = last = pts if last is None else max(pts, last + 1)
            picture.time_base = self.time_base
            tag_matrix(picture, self._transfer(picture))
            yield picture

    def frames(self) -> Generator[CodedFrame, None, None]:
        """The frames of the part, which starts with the one that is on screen at its start."""
        reading, begun, announced = self._reading, False, False
        with self._blaming_the_file():
            for picture in self._pictures:
                pts, duration = picture.pts or 0, picture.duration or self._frame_ticks
                if not begun and (not reading.start or self._seconds(pts + duration) > reading.start + TIME_TOLERANCE):
                    begun = True
                    self._end = self._seconds(pts) + (reading.duration or math.inf)
                elif self._seconds(pts) > self._end - TIME_TOLERANCE:
                    break
                if self._guessed and not announced:
                    notices.warning("%s: the transfer is untagged; guessing PQ (--transfer overrides)", self.path)
                    announced = True
                if begun or self._seconds(pts) >= reading.start - reading.lead_in:
                    signal = signal_of(picture, self._transfer(picture), reading.color_space)
                    yield CodedFrame(picture, signal, pts, duration, lead_in=not begun)
            if not begun:
                raise HdrkitError(self._no_frames())
            if reading.tracks:  # The part's sound may lie later in the file than its pictures.
                deque(self._unread, maxlen=0)
