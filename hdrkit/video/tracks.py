"""A clip's sound, subtitles and attachments on their way to the new file: copied if it can hold them, or converted."""

import math
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import OutputContainer
from av.stream import Stream

from hdrkit.errors import notices
from hdrkit.video.clip import Clip
from hdrkit.video.libav import FilterChain, fraction
from hdrkit.video.tags import track_tags

_COMMON_AUDIO = {"aac", "mp3", "ac3", "eac3", "alac"}
_PCM = {f"pcm_{kind}" for kind in ("s16le", "s16be", "s24le", "s24be", "s32le", "s32be", "f32le", "f64le")}
_HELD = {
    "mp4": _COMMON_AUDIO | {"flac", "opus", "mov_text"},
    "mov": _COMMON_AUDIO | _PCM | {"pcm_f32be", "pcm_f64be", "mov_text"},
    "matroska": _COMMON_AUDIO
    | _PCM
    | {"mp2", "flac", "opus", "vorbis", "truehd", "dts", "subrip", "ass", "webvtt"}
    | {"hdmv_pgs_subtitle", "dvd_subtitle", "dvb_subtitle"},
}
_TEXT = {"subrip", "ass", "ssa", "webvtt", "mov_text", "text"}
_AAC_LAYOUTS = ("mono", "stereo", "3.0", "4.0", "5.0", "5.1", "7.1", "7.1")  # For one channel and more.
_AAC_RATES = (8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000)
_USUAL_SAMPLE_RATE = 48000
_AAC_BITS_PER_CHANNEL = 96_000
_STEADY_CLOCK = "async=1:min_hard_comp=0.01"  # Ignores the rounding of timestamps, and fills real gaps with silence.
_PRIMING = 0.1  # Seconds of sound before the start that a decoder needs, and an MP4's edit list hides.


class Track:
    """Copies the packets that fall within the part, and that do not overlap at a join."""

    def __init__(self, stream: Any, lead: float) -> None:
        self.stream, self._lead = stream, lead
        self._written_to = -math.inf

    def _converted(self, packet: av.Packet) -> Iterator[av.Packet]:
        packet.stream = self.stream
        yield packet

    def packets(self, packet: av.Packet, origin: Fraction, length: float) -> Iterator[av.Packet]:
        """What to write for one packet of the clip. The part starts at `origin` and lasts `length`, in seconds."""
        tick = fraction(packet.time_base)
        pts, duration = (packet.pts or 0) - round(origin / tick), packet.duration or 0
        if self.stream.type == "subtitle" and pts < 0 < pts + duration:
            pts, duration = 0, pts + duration
        if self.stream.type == "subtitle" and (pts + duration) * tick > length:
            duration = round(length / tick) - pts
        if -self._lead <= pts * tick < length and pts >= self._written_to:
            self._written_to = pts + (duration // 2 if self.stream.type == "audio" else 0)
            packet.pts, packet.dts, packet.duration = pts, pts, duration
            yield from self._converted(packet)

    def last_packets(self) -> list[av.Packet]:
        return []


class _ConvertedSound(Track):
    def __init__(self, source: av.AudioStream, output: OutputContainer) -> None:
        self._decoder = decoder = source.codec_context
        self._time_base = fraction(source.time_base)
        self._rate = decoder.sample_rate if decoder.sample_rate in _AAC_RATES else _USUAL_SAMPLE_RATE
        self.layout = _AAC_LAYOUTS[min(decoder.channels, len(_AAC_LAYOUTS)) - 1]
        super().__init__(output.add_stream("aac", self._rate, layout=self.layout), lead=0)
        self.stream.codec_context.bit_rate = _AAC_BITS_PER_CHANNEL * self.stream.codec_context.channels
        self._filters: dict[tuple[Any, ...], FilterChain] = {}

    def _mixer(self, sound: av.AudioFrame) -> FilterChain:
        """Broadcasts change their layout from one programme to the next."""
        kind = sound.layout.name, sound.format.name, sound.sample_rate
        if kind not in self._filters:
            source = "channel_layout={}:sample_fmt={}:sample_rate={}".format(*kind)
            filters = [("abuffer", f"{source}:time_base={self._time_base}")]
            if sound.layout.name == f"{sound.layout.nb_channels} channels":  # With no places, there is no mixing.
                channels = range(min(sound.layout.nb_channels, len(_AAC_LAYOUTS)))
                filters += [("pan", "|".join([self.layout, *(f"c{index}=c{index}" for index in channels)]))]
            wanted = f"sample_fmts=fltp:sample_rates={self._rate}:channel_layouts={self.layout}"
            self._filters = {
                kind: FilterChain([*filters, ("aresample", _STEADY_CLOCK), ("aformat", wanted), ("abuffersink", "")])
            }
        return self._filters[kind]

    def _converted(self, packet: av.Packet) -> Iterator[av.Packet]:
        try:
            sounds = self._decoder.decode(packet)
        except av.InvalidDataError:
            if self._filters:
                raise
            return  # A recording may start in the middle of a frame.
        for sound in sounds:
            for mixed in self._mixer(sound)(sound):
                yield from self.stream.encode(mixed)

    def last_packets(self) -> list[av.Packet]:
        return self.stream.encode(None)


class _ConvertedText(Track):
    def __init__(self, source: Any, output: OutputContainer, codec: str, name: Path) -> None:
        super().__init__(output.add_stream(codec), lead=0)
        self._name, self._warned = name, False
        self._decoder = source.codec_context
        self._decoder.open(strict=False)
        self.stream.codec_context.subtitle_header = self._decoder.subtitle_header
        self.stream.codec_context.time_base = source.time_base

    def _converted(self, packet: av.Packet) -> Iterator[av.Packet]:
        try:
            cue = self._decoder.decode2(packet)
        except av.InvalidDataError:
            if not self._warned:
                notices.warning("%s: left out subtitles that are not UTF-8", self._name)
            cue, self._warned = None, True
        if cue:
            new = self.stream.codec_context.encode_subtitle(cue)
            new.stream, new.time_base = self.stream, packet.time_base
            new.pts, new.dts, new.duration = packet.pts, packet.pts, packet.duration
            yield new


def _codec_name(stream: Stream) -> str | None:
    return stream.codec_context.codec.canonical_name if stream.codec_context else None


def _lacks_its_header(clip: Clip, stream: Any) -> bool:
    """Only in a transport stream does each packet of AAC describe itself."""
    return (
        _codec_name(stream) == "aac" and not stream.codec_context.extradata and clip.container.format.name != "mpegts"
    )


def _track_for(clip: Clip, stream: Any, output: OutputContainer, container: str) -> Track | None:
    codec = _codec_name(stream)
    if stream.type == "audio" and not (codec and stream.codec_context.channels):
        reason = "it is empty" if codec else "no decoder, as for Apple's APAC spatial audio"
        notices.warning("%s: left out audio track %d (%s)", clip.path, stream.index, reason)
    elif (codec in _HELD[container] and not _lacks_its_header(clip, stream)) or (
        stream.type == "attachment" and container == "matroska"
    ):
        lead = _PRIMING if stream.type == "audio" else 0
        if stream.type == "audio" and container == "matroska":  # It hides only the priming that the codec states.
            lead = stream.codec_context.initial_padding / stream.codec_context.sample_rate + float(stream.time_base)
        return Track(output.add_stream_from_template(stream, opaque=True), lead)
    elif stream.type == "audio":
        track = _ConvertedSound(stream, output)
        reduced = f" {track.layout}" if stream.codec_context.channels > len(_AAC_LAYOUTS) else ""
        notices.warning("%s: converted the %s audio track to AAC%s", clip.path, codec, reduced)
        return track
    elif codec in _TEXT:
        target = "srt" if container == "matroska" else "mov_text"
        notices.warning("%s: converted the %s subtitle track to %s", clip.path, codec, target.upper())
        return _ConvertedText(stream, output, target, clip.path)
    else:
        notices.warning("%s: left out %s track %d%s", clip.path, stream.type, stream.index, f" ({codec})" * bool(codec))
    return None


def add_tracks(clip: Clip, output: OutputContainer, container: str) -> dict[int, Track]:
    """A track for each of the clip's that can carry over, by its index in the clip, and a notice for the rest."""
    tracks = {}
    for stream in clip.container.streams:
        if stream.index == clip.stream.index or stream.type == "data":
            continue
        if track := _track_for(clip, stream, output, container):
            track.stream.metadata.update(track_tags(stream.metadata))
            track.stream.disposition = stream.disposition
            tracks[stream.index] = track
    # Timecode and chapters are data tracks too, and are written anew.
    data = [stream for stream in clip.container.streams.data if "timecode" not in stream.metadata]
    chapter_tracks = [stream for stream in data if stream.name == "bin_data"][: bool(clip.container.chapters())]
    if count := len(data) - len(chapter_tracks):
        notices.warning("%s: left out %d data track%s", clip.path, count, "s" * (count > 1))
    if clip.has_captions:
        notices.warning("%s: left out the closed captions inside the video", clip.path)
    return tracks
