"""Joining the new picture to everything else that the clip had."""

import subprocess
from pathlib import Path

import av
import imageio_ffmpeg

from hdrkit.errors import notices
from hdrkit.video.source import SAFE_INPUT, Clip, file_url

CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
_AUDIO = {
    "mp4": ("aac", "mp3", "ac3", "eac3", "alac", "flac", "opus"),
    "mov": ("aac", "mp3", "ac3", "eac3", "alac", "pcm_s", "pcm_f"),
    "matroska": (
        "aac",
        "mp2",
        "mp3",
        "ac3",
        "eac3",
        "alac",
        "flac",
        "opus",
        "vorbis",
        "truehd",
        "dts",
        "pcm_s",
        "pcm_f",
    ),
}
_TEXT = ("subrip", "ass", "ssa", "webvtt", "mov_text", "text")
_BITMAPS = ("hdmv_pgs_subtitle", "dvd_subtitle", "dvb_subtitle")
# Everything else, and so the location, is left behind.
_KEPT_TAGS = {name: name for name in ("creation_time", "title", "make", "model")} | {
    "manufacturer": "make",
    "creationdate": "date",
}


def _treatment(kind: str, codec: str | None, container: str) -> str | None:
    """The encoder for a track, `copy`, or None to leave it out."""
    if kind == "audio" and codec:
        return "copy" if codec.startswith(_AUDIO[container]) else "aac"
    if kind == "subtitle" and codec in _TEXT:
        if container == "matroska":
            return "srt" if codec == "mov_text" else "copy"
        return "copy" if codec == "mov_text" else "mov_text"
    return "copy" if container == "matroska" and (kind == "attachment" or codec in _BITMAPS) else None


def _carried_over(clip: Clip, container: str) -> list[str]:
    """ffmpeg's options for the clip, as its second input."""
    words = [word for name, value in SAFE_INPUT.items() for word in (f"-{name}", value)]
    words += ["-i", file_url(clip.path), "-map_chapters", "1", "-map_metadata:g", "-1", "-map", "0:v"]
    kept, data = 1, 0
    for stream in clip.container.streams:
        codec = stream.codec_context.codec.canonical_name if stream.codec_context else None
        if stream.index == clip.stream.index:
            continue
        if treatment := _treatment(stream.type, codec, container):
            words += ["-map", f"1:{stream.index}", f"-c:{kept}", treatment]
            if treatment == "aac" and isinstance(stream, av.AudioStream):
                words += [f"-b:{kept}", f"{96 * stream.codec_context.channels}k"]
            kept += 1
            if treatment != "copy":
                notices.warning("%s: converted the %s %s track to %s", clip.path, codec, stream.type, treatment.upper())
        elif stream.type == "data":
            data += 1
        else:
            name = "no decoder, as for Apple's APAC spatial audio" if stream.type == "audio" and not codec else codec
            notices.warning("%s: left out %s track %d (%s)", clip.path, stream.type, stream.index, name)
    if data:
        notices.warning("%s: left out %d data track%s", clip.path, data, "s" * (data > 1))
    for name, value in clip.container.metadata.items():
        if kept_as := _KEPT_TAGS.get(name.lower().rpartition(".")[2]):
            words += ["-metadata", f"{kept_as}={value.partition(';')[0] if kept_as == 'creation_time' else value}"]
    return words


def mux(picture: Path, clip: Clip | None, target: Path, container: str, hevc: bool) -> None:
    """Raises OSError, with ffmpeg's own reason, if the file cannot be written."""
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-nostdin", "-v", "error", "-y", "-copyts", "-i", file_url(picture)]
    command += _carried_over(clip, container) if clip else []
    command += ["-c:0", "copy", "-fflags", "+bitexact", "-f", container]
    if container != "matroska":
        camera = any(word.startswith(("make=", "model=")) for word in command)  # MP4 has no standard place for it.
        command += ["-movflags", "+faststart" + "+use_metadata_tags" * camera, *(["-tag:0", "hvc1"] if hevc else [])]
    done = subprocess.run([*command, file_url(target)], capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise OSError(done.stderr.strip().partition("\n")[0].rpartition("] ")[2] or "ffmpeg was stopped")
