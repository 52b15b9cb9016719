"""Whether a clip's file is whole. FFmpeg reads on past most damage, and ends a truncated file without an error."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO

import av
from av.container import InputContainer

from hdrkit.errors import HdrkitError
from hdrkit.video.matroska import BrokenStructure, Structure

CUT_SHORT, DAMAGED = "the clip is cut short", "the clip is damaged or cut short"
_TS_SYNC, _TS_PACKET = 0x47, 188
# The distance between a transport stream's packets, and the bytes that follow each.
_TS_FRAMINGS = ((188, 0), (192, 0), (204, 16))
_PARSER_DELAY = 3  # The video packets from a join's mark to the join.
_LOST_FRAME, _LONGEST_LOSS = 1.5, 25  # A step of between so many frames is a loss, and a longer one a pause.
_SHORTFALL = 1  # Seconds by which a Matroska file may end before its stated duration.


def _ends_on_a_packet(file: BinaryIO, size: int) -> bool:
    def starts_packet(position: int) -> bool:
        return file.seek(max(position, 0)) >= 0 and file.read(1) == bytes([_TS_SYNC])

    return any(
        all(starts_packet(size - trailer - _TS_PACKET - back * spacing) for back in range(2))
        for spacing, trailer in _TS_FRAMINGS
    )


def _ends_inside_a_box(file: BinaryIO, size: int) -> bool:
    """Of an MP4. An index that is cut short still opens, with fewer frames or none."""
    position = 0
    while position + 16 <= size:
        file.seek(position)
        short, kind, long = struct.unpack(">I4sQ", file.read(16))
        if (length := long if short == 1 else short) < 8:
            return False
        if (position := position + length) > size:
            return kind in (b"moov", b"moof")  # Anything else may be a phone's own trailer.
    return False


class Integrity:
    """Refuses a truncated file at once, and a damaged one as its packets pass."""

    def __init__(self, container: InputContainer, video_index: int, file: BinaryIO) -> None:
        self._container, self._video_index = container, video_index
        self._size = file.seek(0, 2)
        self._transport_stream = container.format.name == "mpegts"
        self._structure: Structure | None = None
        if "matroska" in container.format.name:
            with suppress(BrokenStructure):  # The demuxer has accepted whatever stands before the segment.
                self._structure = Structure(file, self._size)
        last_entries = [stream.index_entries[-1] for stream in container.streams if len(stream.index_entries)]
        ends = [entry.pos + entry.size for entry in last_entries]
        ends += [self._structure.stated_size] if self._structure else []
        if max(ends, default=0) > self._size or (self._transport_stream and not _ends_on_a_packet(file, self._size)):
            raise HdrkitError(CUT_SHORT)
        if "mp4" in container.format.name and _ends_inside_a_box(file, self._size):
            raise HdrkitError(CUT_SHORT)
        self._sought = False

    def sought(self) -> None:
        """What was skipped need not be sound."""
        self._sought = True

    def checked(self, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
        if self._transport_stream:
            packets = self._without_losses(packets)
        elif self._structure:
            packets = self._well_formed(packets, self._structure)
        for packet in packets:
            if packet.is_corrupt and not self._transport_stream:
                raise HdrkitError(DAMAGED)
            yield packet

    def _well_formed(self, packets: Iterable[av.Packet], structure: Structure) -> Iterator[av.Packet]:
        end = 0.0
        try:
            for packet in packets:
                if self._sought:
                    structure.skip_to(packet.pos or 0)
                    self._sought = False
                structure.check_to(packet.pos or 0)
                end = max(end, ((packet.pts or 0) + (packet.duration or 0)) * float(packet.time_base))
                yield packet
            structure.check_to(self._size)
        except BrokenStructure:
            raise HdrkitError(DAMAGED) from None
        if end < (self._container.duration or 0) / av.time_base - _SHORTFALL:
            raise HdrkitError(CUT_SHORT)

    def _without_losses(self, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
        """A transport stream's packet counter breaks where data was lost, but also where two files were joined.

        After a join comes a key frame with no frame missing, or a clock that has started again.
        """
        patience, last_dts = None, None
        for packet in packets:
            if packet.stream_index == self._video_index:
                if packet.is_corrupt and patience is None:
                    patience = _PARSER_DELAY
                elif patience is not None:
                    frames_on = _frames_between(last_dts, packet)
                    if frames_on < 0 or (packet.is_keyframe and not _LOST_FRAME < frames_on < _LONGEST_LOSS):
                        patience = None
                    elif not (patience := patience - 1):
                        raise HdrkitError(DAMAGED)
                last_dts = packet.dts
            yield packet
        if patience is not None:
            raise HdrkitError(DAMAGED)


def _frames_between(last_dts: int | None, packet: av.Packet) -> float:
    return (
        1
        if last_dts is None or packet.dts is None or not packet.duration
        else (packet.dts - last_dts) / packet.duration
    )
