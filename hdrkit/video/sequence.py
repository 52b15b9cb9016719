"""A folder of EXR or HDR pictures as a source of frames."""

import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from itertools import groupby, pairwise
from pathlib import Path

import cv2
import numpy as np

from hdrkit.errors import HdrkitError, notices
from hdrkit.io import read
from hdrkit.io.folders import files_in
from hdrkit.io.suffixes import HDR_SUFFIXES
from hdrkit.runtime.threads import CORES
from hdrkit.tonemapping.repair import repaired
from hdrkit.video.frames import TIME_TOLERANCE, LinearFrame, Reading
from hdrkit.video.geometry import Size, bounded
from hdrkit.video.numbering import numbered

_USUAL_RATE = Fraction(24)
_SLOWEST, _FASTEST = 0.01, 1000
_NTSC_SLOWING = Fraction(1000, 1001)
_NTSC_RATES, _NTSC_TOLERANCE = (24, 30, 48, 60, 120), 0.005
_READERS = min(CORES, 8)


def frame_rate(fps: float | Fraction | str) -> Fraction:
    """A rate from a number or a fraction. 23.976, 29.97 and their like mean the exact NTSC rates."""
    try:
        rate = Fraction(fps).limit_denominator(_NTSC_SLOWING.denominator)
    except (ValueError, ArithmeticError):
        rate = Fraction(0)
    if not _SLOWEST <= rate <= _FASTEST:
        raise HdrkitError(f"--fps must be a number from {_SLOWEST} to {_FASTEST}, not {fps}")
    ntsc = round(rate) * _NTSC_SLOWING
    return ntsc if round(rate) in _NTSC_RATES and abs(rate - ntsc) < _NTSC_TOLERANCE else rate


def _stated_rate(path: Path) -> Fraction | None:
    rate = read.frame_rate(path)
    return frame_rate(rate) if rate and _SLOWEST <= rate <= _FASTEST else None


def _with_gaps_held(frames: list[tuple[int, Path]], longest: int) -> list[Path]:
    """A file for each frame of the clip. One that is missing is stood in for by the one before it."""
    shown, missing, first_gap = [], 0, None
    for (number, path), (next_number, _) in pairwise(frames):
        gap = next_number - number - 1
        shown += [path] * (1 + min(gap, longest))
        missing, first_gap = missing + gap, first_gap or (path if gap else None)
    if first_gap:
        notices.warning(
            "%s: %d missing from the frame numbers, the first after %s; a gap holds the frame before it for up to 1 s",
            first_gap.parent,
            missing,
            first_gap.name,
        )
    return [*shown, frames[-1][1]]


class Sequence:
    """The frames of a folder. `files` has one for each frame of the whole clip, and `part` tells which are wanted."""

    hdr = True
    aspect = Fraction(1)

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self._reading = path, reading
        frames = numbered(files_in(path, HDR_SUFFIXES, "EXR or HDR frames"))
        known_rate = _stated_rate(frames[0][1]) if reading.fps is None else frame_rate(reading.fps)
        self.rate_is_known, self.rate = known_rate is not None, known_rate or _USUAL_RATE
        self.time_base = 1 / self.rate
        self.files = _with_gaps_held(frames, round(self.rate))

        first = math.floor((reading.start + TIME_TOLERANCE) * self.rate) if reading.start else 0
        length = max(math.ceil((reading.duration - TIME_TOLERANCE) * self.rate), 1) if reading.duration else None
        self.part = range(len(self.files))[first:][:length]
        if not self.part:
            raise HdrkitError(f"{path}: ends before the start at {reading.start:g} s")
        self.count: int | None = len(self.part)

        # What there is to say of the files, such as which layer is taken, is said of the first one only.
        first_picture = read.read_radiance(self.files[0], reading.layer, reading.color_space)
        height, width = first_picture.pixels.shape[:2]
        self._file_size = width, height
        self._reduced_size = width, height = bounded(self._file_size, reading.max_size)
        self.size: Size = width + width % 2, height + height % 2

    def close(self) -> None:
        """No file stays open."""

    def read(self, index: int) -> LinearFrame:
        """Any one frame."""
        picture = read.read_radiance(self.files[index], self._reading.layer, self._reading.color_space, notes=False)
        height, width = picture.pixels.shape[:2]
        if (width, height) != self._file_size:
            expected = "x".join(map(str, self._file_size))
            raise HdrkitError(f"{self.files[index]}: its size is {width}x{height}, but {self.files[0]} is {expected}")
        pixels = repaired(picture.pixels)
        if self._reduced_size != self._file_size:
            pixels = cv2.resize(pixels, self._reduced_size, interpolation=cv2.INTER_AREA)
        if self.size != self._reduced_size:
            pixels = np.pad(pixels, [(0, pixels.shape[0] % 2), (0, pixels.shape[1] % 2), (0, 0)], "edge")
        return LinearFrame(pixels, picture.scale, index, lead_in=index < self.part.start)

    def read_many(self, indices: Iterable[int]) -> Generator[LinearFrame, None, None]:
        """Frames in the order given, of which several are decoded at a time."""
        pool = ThreadPoolExecutor(_READERS)
        coming: deque[tuple[list[int], Future[LinearFrame]]] = deque()

        def oldest() -> Iterator[LinearFrame]:
            run, future = coming.popleft()
            frame = future.result()
            return (LinearFrame(frame.pixels, frame.scale, index, lead_in=index < self.part.start) for index in run)

        try:
            for _, held in groupby(indices, self.files.__getitem__):
                run = list(held)
                coming.append((run, pool.submit(self.read, run[0])))
                if len(coming) >= _READERS:
                    yield from oldest()
            while coming:
                yield from oldest()
        finally:
            pool.shutdown(cancel_futures=True)

    def frames(self) -> Generator[LinearFrame, None, None]:
        first = max(self.part.start - math.ceil(self._reading.lead_in * self.rate), 0)
        return self.read_many(range(first, self.part.stop))
