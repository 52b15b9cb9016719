"""Writing the new pictures, and all that carries over from their source, in one pass."""

import math
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av

from hdrkit.errors import HdrkitError, notices
from hdrkit.io.suffixes import DISPLAY_FORMATS
from hdrkit.video import tags
from hdrkit.video.clip import Clip
from hdrkit.video.encoding import Encoding
from hdrkit.video.libav import file_url
from hdrkit.video.projection import carry_projection
from hdrkit.video.signal import BT709_CODE, LIMITED_RANGE
from hdrkit.video.source import Source
from hdrkit.video.tracks import Track, add_tracks

CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
OUTPUT_FORMATS = (*CONTAINERS, *DISPLAY_FORMATS)
_FINEST_MOVIE_SCALE = 1_000_000


class Writer:
    """One output file. `origin` is the source's time that becomes zero, in its ticks, and `length` is in seconds."""

    def __init__(
        self,
        path: Path,
        container: str,
        source: Source,
        encoding: Encoding,
        origin: int = 0,
        length: float | None = None,
        keep_location: bool = False,
    ) -> None:
        self._path, self._container, self._source = path, container, source
        self._origin, self._length = origin, length or math.inf
        self._clip = source if isinstance(source, Clip) else None
        self._tags = self._chosen_tags(keep_location)
        self._keyed = tags.needs_keys(self._tags, container)
        self._durations: dict[int | None, int] = {}
        self._tracks: dict[int, Track] = {}
        self._file = av.open(file_url(path), "w", container, container_options=self._muxer_options())
        try:
            self._add_streams(encoding)
        except BaseException:
            self.close()
            raise

    def _chosen_tags(self, keep_location: bool) -> dict[str, str]:
        if not self._clip:
            return {}
        chosen = tags.descriptive_tags(self._clip.container.metadata)
        if place := tags.location(self._clip.container.metadata):
            if keep_location:
                return chosen | {"location": place}
            notices.warning("%s: left out the location (--keep-location keeps it)", self._clip.path)
        return chosen

    def _muxer_options(self) -> dict[str, str]:
        options = {"fflags": "+bitexact"}
        if self._container != "matroska":
            scale = self._source.time_base.denominator
            options |= {"video_track_timescale": str(scale), "movie_timescale": str(min(scale, _FINEST_MOVIE_SCALE))}
            options["movflags"] = "+faststart" + "+use_metadata_tags" * self._keyed
            options["strict"] = "unofficial"  # Which is what FFmpeg calls the boxes for 360 and stereo.
        return options

    def _add_streams(self, encoding: Encoding) -> None:
        source = self._source
        stream = self._file.add_stream(encoding.name, source.rate)
        assert isinstance(stream, av.VideoStream)
        self._video = stream
        if self._clip:
            for name in carry_projection(self._clip.stream, stream, self._container):
                notices.warning("%s: left out its %s tag, which this container cannot hold", source.path, name)
            self._carry_over(self._clip)
        if encoding.family == "hevc" and self._container != "matroska":
            stream.codec_context.codec_tag = "hvc1"  # Apple's players refuse the other one.
        encoding.start(stream, source.size, source.aspect, source.rate, source.time_base)
        self._file.start_encoding()

    def _carry_over(self, clip: Clip) -> None:
        self._file.metadata.update(tags.as_keys(self._tags) if self._keyed else self._tags)
        self._video.metadata.update(tags.track_tags(clip.stream.metadata))
        self._video.disposition = av.stream.Disposition.default
        skipped = self._origin * clip.time_base
        places = [clip.stream.metadata, clip.container.metadata, *(s.metadata for s in clip.container.streams.data)]
        stated = (x for place in places for name, x in place.items() if name.lower() == "timecode")
        if timecode := tags.later_timecode(next(stated, ""), round(skipped * clip.rate), clip.rate):
            self._video.metadata["timecode"] = timecode
        start = float(skipped) - clip.clock_offset
        self._file.set_chapters(tags.chapters_within(clip.container.chapters(), start, start + self._length))
        self._tracks = add_tracks(clip, self._file, self._container)

    def _write_other_tracks(self) -> None:
        origin: Fraction = self._origin * self._source.time_base
        while self._clip and self._clip.packets:
            packet = self._clip.packets.popleft()
            if track := self._tracks.get(packet.stream_index):
                try:
                    packets = list(track.packets(packet, origin, self._length))
                except av.FFmpegError as error:
                    raise HdrkitError(f"{self._clip.path}: its {track.stream.type} track is damaged") from error
                self._file.mux(packets)

    def _encode(self, picture: av.VideoFrame | None) -> None:
        for packet in self._video.encode(picture):
            packet.duration = self._durations.pop(packet.pts, 0)
            self._file.mux(packet)

    def write(self, picture: av.VideoFrame, pts: int, duration: int) -> None:
        """The next picture, in limited-range BT.709, with its time in the source."""
        picture.pts, picture.time_base = pts - self._origin, self._source.time_base
        picture.color_primaries = picture.color_trc = picture.colorspace = BT709_CODE
        picture.color_range = LIMITED_RANGE
        self._durations[picture.pts] = duration
        self._encode(picture)
        self._write_other_tracks()

    def finish(self) -> None:
        self._encode(None)
        self._write_other_tracks()
        for track in self._tracks.values():
            self._file.mux(track.last_packets())
        self._file.close()
        if self._keyed and "creation_time" in self._tags:
            tags.stamp_time(self._path, self._tags["creation_time"])

    def close(self) -> None:
        """Lets go of the file, finished or not."""
        with suppress(av.FFmpegError):
            self._file.close()
