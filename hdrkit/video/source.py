"""Clips and folders of frames, as one kind of source."""

from contextlib import closing
from pathlib import Path
from typing import Any

from hdrkit.io.folders import is_folder
from hdrkit.video.clip import Clip
from hdrkit.video.frames import Reading
from hdrkit.video.sequence import Sequence

CLIP_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm", ".ts", ".m2ts", ".mts", ".mxf", ".avi"})

Source = Clip | Sequence


def open_source(path: Path, **reading: Any) -> "closing[Source]":
    """A clip or a folder of frames, for a `with` block. The keywords are those of `Reading`.

    Either has a `size`, a pixel's `aspect`, a `rate`, a `time_base`, an expected `count`, `hdr`, and `frames()`, which
    can be read once. Frames are upright, progressive, and of one even size.
    """
    return closing((Sequence if is_folder(path) else Clip)(path, Reading(**reading)))
