"""The exposure and white balance of a shot: following it slowly, or one for all of it where it can be seen ahead."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from statistics import median

import numpy as np

from hdrkit.color.primaries import brightest_channel
from hdrkit.tonemapping.exposure import level_of
from hdrkit.tonemapping.metering import Metering
from hdrkit.tonemapping.units import DARKEST
from hdrkit.video.motion import motion_between
from hdrkit.video.sequence import Sequence
from hdrkit.video.views import View, view_of_light

Meter = Callable[[View], Metering]

_READINGS = 3  # The median of so many is followed, so a flash is not followed at all.
# In seconds:
_DARKENING, _BRIGHTENING = 1.0, 2.0  # Time constants. To stay too bright does more harm than to stay too dark.
MEMORY = 3 * _BRIGHTENING  # After this long, hardly anything of the past is left.
_NEGLIGIBLE, _URGENT = 0.15, 3.0  # Stops: a difference that is hardly followed, and one that is followed faster.

# Of `graded_stops`. Levels are stops from an average picture's, and highlights stops from reference white.
_PLAIN_STOPS = 0.4  # Makes up for the film's shoulder.
_BRIGHT_LEVEL, _LEVEL_SHARE = 0.5, 0.3  # Above this level, this share of the excess is taken out,
_BRIGHT_HIGHLIGHTS, _HIGHLIGHT_SHARE = -0.5, 0.25  # and likewise for the highlights,
_UNDER_HIGHLIGHTS = 0.9  # which are brighter than this share of the picture, and so more than a lamp.
_AMPLE_ROOM, _EXCESS_SHARE = 1.2, 0.5  # Beyond so many stops, this share is forgone, so that snow stays bright.
_LOW_KEY = -1.0  # Below this level the plain stops are withheld, as they would bleach a lit face or a fire.
_NEAR_BLACK, _NEAR_BLACK_LIFT = -4.5, 1.0  # Below this one an SDR screen shows too little, and gets up to this lift.

_SAMPLES_WANTED, _WIDEST_STRIDE = 10, 6
_LIT_SHARE = 0.75  # A shot is exposed for a frame that is brighter than this share of it: not its fade, nor a flash.


def _beyond(stops: float) -> float:
    """Nothing below zero and the stops themselves above it, with a rounded corner."""
    return float(np.logaddexp2(0, 2 * stops)) / 2


def graded_stops(proxy: np.ndarray) -> float:
    """The exposure of a frame that was graded for an HDR screen, in which 1 is reference white.

    Phones put skin and skies far above that white, and room is made for them. Less than all of any change of light is
    taken out, so the grade survives.
    """
    level = level_of(proxy)
    brightest = brightest_channel(proxy[::2, ::2]).ravel()
    rank = int(_UNDER_HIGHLIGHTS * brightest.size)
    highlights = math.log2(max(float(np.partition(brightest, rank)[rank]), DARKEST))
    room = _LEVEL_SHARE * _beyond(level - _BRIGHT_LEVEL) + _HIGHLIGHT_SHARE * _beyond(highlights - _BRIGHT_HIGHLIGHTS)
    room -= _EXCESS_SHARE * max(room - _AMPLE_ROOM, 0)
    low_key, near_black = (math.tanh(_beyond(bound - level) / 2) for bound in (_LOW_KEY, _NEAR_BLACK))
    return _PLAIN_STOPS * (1 - low_key) + _NEAR_BLACK_LIFT * near_black - room


class FollowingExposure:
    """Starts at its shot's first frame, and eases towards what the later ones ask for."""

    def __init__(self, first: Metering) -> None:
        self._now = self._wanted = first
        self._recent = deque([first.stops] * _READINGS, _READINGS)

    def aim_at(self, metering: Metering) -> None:
        self._recent.append(metering.stops)
        self._wanted = Metering(median(self._recent), metering.balance)

    def after(self, seconds: float) -> Metering:
        now, wanted = self._now, self._wanted
        lag = wanted.stops - now.stops
        pace = (1 + (lag / _URGENT) ** 2) / _DARKENING if lag < 0 else 1 / _BRIGHTENING
        share = -math.expm1(-seconds * pace)
        stops = now.stops + share * lag * lag**2 / (lag**2 + _NEGLIGIBLE**2)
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

    def metering_at(self, index: int) -> Metering:
        if index not in self._shot:
            self._survey(index)
        return self._metering


def _level(view: View) -> float:
    return level_of(view.proxy()) if view.proxy().any() else -math.inf
