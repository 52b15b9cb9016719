"""The exposure and white balance of a shot: following it slowly, or one for all of it where it can be seen ahead."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from statistics import median

import numpy as np

from hdrkit.tonemapping.exposure import level_of
from hdrkit.tonemapping.metering import Metering
from hdrkit.video.motion import motion_between
from hdrkit.video.sequence import Sequence
from hdrkit.video.views import View, view_of_light

Meter = Callable[[View], Metering]

# In seconds:
_FLASH = 0.6  # Light that lasts for less than half of this is not followed at all.
_DARKENING, _BRIGHTENING = 1.0, 2.0  # Time constants. To stay too bright does more harm than to stay too dark.
MEMORY = 3 * _BRIGHTENING + _FLASH  # After this long, hardly anything of the past is left.
_MOST_OVEREXPOSURE = 2.5  # Stops.

_SAMPLES_WANTED, _WIDEST_STRIDE = 24, 6
_LIT_SHARE = 0.75  # A shot is exposed for a frame that is brighter than this share of it: not its fade, nor a flash.


class FollowingExposure:
    """Starts at its shot's first frame, and eases towards what the later ones ask for."""

    def __init__(self, first: Metering) -> None:
        self._now = self._wanted = first
        self._clock = 0.0
        self._recent = deque([(self._clock, first.stops)])

    def aim_at(self, metering: Metering) -> None:
        self._recent.append((self._clock, metering.stops))
        while len(self._recent) > 1 and self._recent[0][0] < self._clock - _FLASH:
            self._recent.popleft()
        self._wanted = Metering(median(stops for _, stops in self._recent), metering.balance)

    def after(self, seconds: float) -> Metering:
        now, wanted = self._now, self._wanted
        self._clock += seconds
        share = -math.expm1(-seconds / (_DARKENING if wanted.stops < now.stops else _BRIGHTENING))
        stops = min(now.stops + share * (wanted.stops - now.stops), wanted.stops + _MOST_OVEREXPOSURE)
        self._now = Metering(stops, now.balance + np.float32(share) * (wanted.balance - now.balance))
        return self._now


class ShotExposures:
    """One exposure for each shot of a folder of frames, which is found by reading some of them ahead."""

    def __init__(self, sequence: Sequence, meter: Meter) -> None:
        self._sequence, self._meter = sequence, meter
        self._stride = min(max(len(sequence.files) // _SAMPLES_WANTED, 1), _WIDEST_STRIDE)
        self._shot, self._metering = range(0), Metering()

    def _view(self, index: int) -> View:
        frame = self._sequence.read(index)
        return view_of_light(frame.pixels, frame.scale)

    def _samples(self, start: int, view: View, direction: int) -> Iterator[tuple[int, View]]:
        """Every few frames from `start` to one end of its shot, and the frame at that end."""
        end = len(self._sequence.files) - 1 if direction > 0 else 0
        beyond = range(start + direction, end + direction, direction)
        with closing(self._sequence.read_many(i for i in beyond if i % self._stride == 0 or i == end)) as frames:
            for frame in frames:
                later = view_of_light(frame.pixels, frame.scale)
                if motion_between(view, later) is None:  # A cut, or only a fast movement. The frames between tell.
                    for index in range(start + direction, frame.pts + direction, direction):
                        before, view = view, later if index == frame.pts else self._view(index)
                        if motion_between(before, view) is None:
                            yield index - direction, before
                            return
                start, view = frame.pts, later
                yield start, view

    def _survey(self, index: int) -> None:
        view = self._view(index)
        follows_last_shot = bool(self._shot) and index == self._shot.stop
        found = (
            [(index, view)],
            () if follows_last_shot else self._samples(index, view, -1),
            self._samples(index, view, 1),
        )
        levels = {at: _level(sample) for samples in found for at, sample in samples}
        self._shot = range(min(levels), max(levels) + 1)
        # Evenly spaced ones only, so that the choice does not depend on where a part starts.
        ranked = sorted(
            [at for at in levels if at % self._stride == 0] or [self._shot[0]], key=lambda at: (levels[at], at)
        )
        ranked = [at for at in ranked if levels[at] > -math.inf] or ranked
        self._metering = self._meter(self._view(ranked[round(_LIT_SHARE * (len(ranked) - 1))]))

    def at(self, index: int) -> Metering:
        if index not in self._shot:
            self._survey(index)
        return self._metering


def _level(view: View) -> float:
    return level_of(view.proxy()) if view.proxy().any() else -math.inf
