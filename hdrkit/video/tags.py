"""Which of a clip's tags and chapters carry over, and under what names."""

import re
import struct
from collections.abc import Mapping
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path
from typing import Any

# Only tags that are known to be harmless are kept, since cameras hide the location under many names.
_DESCRIPTIVE = (
    *("title", "subtitle", "description", "synopsis", "summary", "comment", "keywords", "genre", "grouping", "rating"),
    *("artist", "author", "album", "album_artist", "composer", "performer", "director", "producer", "publisher"),
    *("copyright", "license", "show", "season_number", "episode_id", "episode_sort", "network", "track", "disc"),
    *("creation_time", "date", "date_released", "make", "model", "lens_model", "reel_name", "scene", "shot", "take"),
)
_NAMES = {name: name for name in _DESCRIPTIVE} | {"manufacturer": "make", "creationdate": "date"}
# What MP4 and QuickTime have an atom for. Any other tag needs QuickTime's table of keys.
_ATOMS = {
    "mp4": {"title", "description", "synopsis", "comment", "keywords", "genre", "grouping", "artist", "album"}
    | {"album_artist", "composer", "copyright", "show", "season_number", "episode_id", "episode_sort", "network"}
    | {"track", "disc", "creation_time", "date", "location"},
    "mov": {"title", "description", "comment", "keywords", "genre", "artist", "author", "album", "copyright"}
    | {"creation_time", "date", "make", "model", "location"},
}
_LOCATION_KEY = "com.apple.quicktime.location.ISO6709"
_LOCATION_NAMES = ("location", "location-eng", _LOCATION_KEY.lower())
_TRACK_TAGS = ("language", "title", "name", "handler_name")
_TIMECODE = re.compile(r"([0-9]{2}):([0-9]{2}):([0-9]{2})([:;.])([0-9]{2,3})")
_QUICKTIME_EPOCH = datetime(1904, 1, 1, tzinfo=UTC)
_HEADER_BYTES = 4096


def descriptive_tags(tags: Mapping[str, str]) -> dict[str, str]:
    kept = {_NAMES[short]: value for name, value in tags.items() if (short := name.lower().split(".")[-1]) in _NAMES}
    if "creation_time" in kept:  # FFmpeg joins the two that some files have.
        kept["creation_time"] = kept["creation_time"].partition(";")[0]
    return kept


def location(tags: Mapping[str, str]) -> str | None:
    return next((value for name, value in tags.items() if name.lower() in _LOCATION_NAMES), None)


def track_tags(tags: Mapping[str, str]) -> dict[str, str]:
    return {"title" if name.lower() == "name" else name: x for name, x in tags.items() if name.lower() in _TRACK_TAGS}


def needs_keys(tags: Mapping[str, str], container: str) -> bool:
    return container in _ATOMS and not set(tags) <= _ATOMS[container]


def as_keys(tags: Mapping[str, str]) -> dict[str, str]:
    """For the table of keys. FFmpeg would write the time both there and in the header, so `stamp_time` does that."""
    return {_LOCATION_KEY if name == "location" else name: x for name, x in tags.items() if name != "creation_time"}


def stamp_time(path: Path, time: str) -> None:
    """Writes the time of creation into the movie header of a finished file whose index comes first."""
    try:
        moment = datetime.fromisoformat(time)
    except ValueError:
        return
    seconds = int((moment.replace(tzinfo=moment.tzinfo or UTC) - _QUICKTIME_EPOCH).total_seconds())
    with path.open("r+b") as file:
        version_at = file.read(_HEADER_BYTES).index(b"mvhd") + 4
        file.seek(version_at)
        layout = struct.Struct(">2Q" if file.read(4)[0] else ">2I")
        if 0 <= seconds < 2 ** (4 * layout.size):
            file.write(layout.pack(seconds, seconds))


def later_timecode(timecode: str, frames: int, rate: Fraction) -> str | None:
    """The timecode so many frames on (SMPTE ST 12-1), or None if it is not one."""
    if not (match := _TIMECODE.fullmatch(timecode)) or not (nominal := round(rate)):
        return None
    hours, minutes, seconds, frame = (int(match[group]) for group in (1, 2, 3, 5))
    # Drop-frame counting skips two numbers for each 30 frames a second, in every minute but each tenth.
    skipped = 0 if match[4] == ":" else nominal // 15
    minutes += 60 * hours
    count = (60 * minutes + seconds) * nominal + frame - skipped * (minutes - minutes // 10) + frames
    tens, rest = divmod(count, 600 * nominal - 9 * skipped)
    count += skipped * (9 * tens + max(rest - skipped, 0) // (60 * nominal - skipped))
    seconds, frame = divmod(count, nominal)
    return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{match[4]}{frame:02}"


def chapters_within(chapters: list[Any], start: float, end: float) -> list[Any]:
    """The chapters that overlap a span of the file's own seconds, counted from its start."""
    kept = []
    for chapter in chapters:
        tick = float(chapter["time_base"])
        first, last = max(chapter["start"] * tick, start), min(chapter["end"] * tick, end)
        if first < last or start <= chapter["start"] * tick < end:
            times = {"start": round((first - start) / tick), "end": round((max(first, last) - start) / tick)}
            kept.append(chapter | times)
    return kept
