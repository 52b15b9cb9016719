"""One timeline for all the tracks of a clip, whatever its clock did."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import av

# In seconds:
_LONGEST_DELAY = 1  # A file that starts later than this is on a clock that ran before it.
_LONGEST_PAUSE = 10  # In a broadcast stream, a longer gap is a jump of the clock.
INTERLEAVING = 2  # How far apart in the file the tracks may hold one moment.
_REORDERED_FRAMES = 17  # H.264 and HEVC hold back up to 16 frames.


class Restart:
    """Stands between the video packets of two recordings, or two pieces of one, that were joined."""


@dataclass
class _Track:
    recording: int = 0
    offset: float = 0
    latest: float | None = None
    held: list[av.Packet] = field(default_factory=list)
    held_since: float = 0


def _seconds(packet: av.Packet) -> float | None:
    stamp = packet.dts if packet.pts is None else packet.pts
    return None if stamp is None else stamp * float(packet.time_base)


def _moved(packet: av.Packet, seconds: float) -> av.Packet:
    ticks = round(seconds / float(packet.time_base))
    packet.pts, packet.dts = (None if stamp is None else stamp + ticks for stamp in (packet.pts, packet.dts))
    return packet


class Timeline:
    """Takes a clock's offset off, and lays joined recordings end to end. Each starts at its first key frame.

    The video decides each recording's offset, and the other tracks take the same one, which keeps them in sync.
    """

    def __init__(self, video_index: int, frame_seconds: float, start: float, broadcast: bool) -> None:
        self._video_index, self._frame_seconds, self._broadcast = video_index, frame_seconds, broadcast
        self._video = _Track(offset=-start if broadcast or abs(start) > _LONGEST_DELAY else 0)
        self._others: dict[int, _Track] = defaultdict(_Track)
        self._needs_key, self._lost_frames = True, False
        self._end = 0.0

    @property
    def offset(self) -> float:
        """The seconds that are now being added to the file's own times."""
        return self._video.offset

    def sought(self) -> None:
        """Packets now come from a later key frame of the same recording."""
        self._video.latest = None

    def retimed(self, packets: Iterable[av.Packet]) -> Iterator[av.Packet | Restart]:
        for packet in packets:
            if packet.stream_index == self._video_index:
                yield from self._video_packet(packet)
                for track in self._others.values():
                    yield from self._released(track)
            else:
                yield from self._other_packet(packet, self._others[packet.stream_index])
        self._end = math.inf
        for track in self._others.values():
            yield from self._released(track)

    def _jumped(self, track: _Track, time: float, reordering: float) -> bool:
        if track.latest is None:
            return False
        return time < track.latest - reordering or (self._broadcast and time > track.latest + _LONGEST_PAUSE)

    def _video_packet(self, packet: av.Packet) -> Iterator[av.Packet | Restart]:
        # What an edit list hides is decoded but not shown, and its times overlap those of what is.
        video, time = self._video, None if packet.is_discard else _seconds(packet)
        if packet.is_discard and packet.is_keyframe and self._jumped(video, _seconds(packet) or 0, 0):
            yield Restart()
        reordering = 0 if packet.is_keyframe else _REORDERED_FRAMES * self._frame_seconds + _LONGEST_DELAY
        if time is not None and self._jumped(video, time, reordering):
            self._needs_key, video.latest = True, None
            yield Restart()
        if self._needs_key:
            if not packet.is_keyframe:
                self._lost_frames = True
                return
            if time is not None and (video.recording or self._lost_frames):
                video.offset = self._end - time
            self._needs_key = False
            video.recording += 1
        if time is not None:
            video.latest = time if video.latest is None else max(video.latest, time)
            self._end = max(self._end, time + video.offset + self._frame_seconds)
        yield _moved(packet, video.offset)

    def _other_packet(self, packet: av.Packet, track: _Track) -> Iterator[av.Packet]:
        if (time := _seconds(packet)) is None:
            return
        if track.held or not track.recording or self._jumped(track, time, 0):
            if not track.held:
                track.held_since = self._end
            track.held.append(packet)
            yield from self._released(track)
        else:
            yield _moved(packet, track.offset)
        track.latest = time

    def _released(self, track: _Track) -> Iterator[av.Packet]:
        """What a track held back when its clock jumped, once the video has followed or clearly will not."""
        followed = self._video.recording > track.recording
        if track.held and (followed or self._end > track.held_since + INTERLEAVING):
            track.recording, track.offset = self._video.recording, self._video.offset
            held, track.held = track.held, []
            yield from (_moved(packet, track.offset) for packet in held)
