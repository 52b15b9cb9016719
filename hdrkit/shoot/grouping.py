"""Finding the brackets among many shots.

No one sign is enough: a stack made by hand has pauses longer than those between a camera's bursts, a frame may be
repeated or missing, and the darkest frames show nothing. So every run of shots gets a cost for what speaks against
its being one group, and the cheapest way to cut a camera's shots into runs wins.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from statistics import median_low

from hdrkit.fusion.order import MOST_FRAMES
from hdrkit.shoot.likeness import Glimpse, difference
from hdrkit.shoot.shots import Shot, by_camera

# Costs. A run is cut in two where that saves more than another group costs.
_GROUP = 1
_OTHER_VIEW = 3
_ECHO = -0.6  # The run beside it has the same steps, as two bursts do even if the light changed between them.
_EXPOSURE_AGAIN = 0.7  # One may be a frame taken again; two are another bracket.
_EXPOSURE_TWICE = 0.2  # Straight after itself, as at the end of the shutter's range.
_REVERSAL = 0.2  # For each turn between darker and brighter, in an order that no camera uses.
_CENTRE_FIRST = 0.05  # A camera's other orders, against a plain sweep.
_PAIR = 0.1  # Brackets of two are rare.
_PAUSE, _PAUSE_IN_A_SWEEP = 0.7, 0.3  # For each doubling of the run's usual pause.
_SLOW, _SLOW_AND_UNSEEN = 0.06, 0.3  # For each doubling of the longest pause; the second if no frames look alike.
_UNTOLD = 0.25  # For two frames that expose too little in common to be compared.
_HOLE, _MOST_FOR_A_HOLE = 0.1, 0.6  # For each stop by which the widest gap between exposures exceeds the usual one.
_PARTLY_TAGGED = 0.5
_HOPELESS = 7  # No longer run is tried.

_LONGEST_PAUSE = 300  # Seconds.
_BURST_PAUSE = 2
_CLOCK_TICK = 1
_BY_HAND = 2  # Longer pauses are a person's, and may well be this many times the usual.
_LEAST_SPAN = 0.5  # Stops. A camera's narrowest bracket spans two thirds.
_LEAST_SEEN_STEP = 0.25  # Stops by the thumbnails.
_LEAST_SEEN_SHARE = 1 / 8  # Of the span that the tags state. Thumbnails that are nearly black or white show less.
_SAME_EXPOSURE = 0.1  # Stops, or more where the run's steps are wide:
_SAME_SHARE_OF_A_STEP = 0.4
_SAME_STEP = 0.3
_LEAST_PATTERN = 3  # Frames.
_OPEN_VIEWS = 3  # That shots may go back to.

Difference = Callable[[Glimpse, Glimpse], float | None]


def _steps(levels: Sequence[float]) -> list[float]:
    return [after - before for before, after in pairwise(levels)]


def _span(levels: Sequence[float]) -> float:
    return max(levels) - min(levels)


def _pause(before: Shot, after: Shot) -> float | None:
    """The seconds in which the camera was idle. After a long exposure it takes a dark frame of the same length."""
    if not (before.time and after.time):
        return None
    busy = 2 * max(before.preview.seconds or 0, after.preview.seconds or 0)
    return max(abs((after.time - before.time).total_seconds()) - busy, 0)


def _levels(run: Sequence[Shot]) -> list[float] | None:
    """Each frame's exposure in stops, or None if the run is no bracket but one shot, or several of one exposure."""
    seen = [shot.glimpse.stops for shot in run]
    tagged = [math.log2(shot.preview.exposure) for shot in run if shot.preview.exposure]
    if len(tagged) == len(run) and _span(tagged) >= _LEAST_SPAN:
        # Outside a burst, the tags may only show that the camera followed the light.
        burst = all((_pause(*pair) or 0) <= _BURST_PAUSE for pair in pairwise(run))
        return tagged if burst or _span(seen) >= max(_LEAST_SEEN_STEP, _LEAST_SEEN_SHARE * _span(tagged)) else None
    return seen if _span(seen) >= _LEAST_SPAN and max(map(abs, _steps(seen))) >= _LEAST_SEEN_STEP else None


def _reversals(levels: Sequence[float]) -> int:
    return sum(first * second < 0 for first, second in pairwise(_steps(levels)))


def _order_cost(levels: Sequence[float]) -> float:
    """For distinct exposures. A camera sweeps, or starts in the centre and then sweeps or works outwards."""
    if not _reversals(levels):
        return _PAIR if len(levels) == 2 else 0
    centre, *rest = levels
    outwards = all(not min(rest[:index]) < level < max(rest[:index]) for index, level in enumerate(rest) if index)
    if outwards and abs(sum(1 if level > centre else -1 for level in rest)) <= 1:
        return _CENTRE_FIRST
    return _REVERSAL * _reversals(levels)


def _exposure_cost(levels: Sequence[float]) -> tuple[float, list[bool]]:
    """The cost of the exposures and their order, and for each step whether it carries a sweep on."""
    sizes = [abs(step) for step in _steps(levels)]
    same = max(_SAME_EXPOSURE, _SAME_SHARE_OF_A_STEP * min((x for x in sizes if x >= _SAME_EXPOSURE), default=0))
    distinct, cost = [levels[0]], 0.0
    for level, size in zip(levels[1:], sizes, strict=True):
        if size < same:
            cost += _EXPOSURE_TWICE
        elif any(abs(level - other) < same for other in distinct):
            cost += _EXPOSURE_AGAIN
        else:
            distinct.append(level)
    sweep = not _reversals([levels[0], *(level for level, size in zip(levels[1:], sizes, strict=True) if size >= same)])
    gaps = _steps(sorted(distinct)) or [0]
    cost += min(_HOLE * (max(gaps) - median_low(gaps)), _MOST_FOR_A_HOLE)
    return cost + _order_cost(distinct), [sweep and size >= same for size in sizes]


def _pause_cost(pauses: list[float | None], sweeping: list[bool]) -> float:
    known = [(pause, sweeps) for pause, sweeps in zip(pauses, sweeping, strict=True) if pause is not None]
    if not known:
        return 0
    if max(known)[0] > _LONGEST_PAUSE:
        return math.inf
    ordered = sorted(pause for pause, _ in known)
    quick = ordered[(len(ordered) - 1) // 3]  # Below the median, as between bursts of two half the pauses are long.
    expected = _CLOCK_TICK + (quick if quick <= _BURST_PAUSE else _BY_HAND * median_low(ordered))
    return sum((_PAUSE_IN_A_SWEEP if sweeps else _PAUSE) * math.log2(max(x / expected, 1)) for x, sweeps in known)


def _view_cost(run: Sequence[Shot], pauses: list[float | None], differ: Difference) -> float:
    """Frames are compared with those nearest in brightness, with which they have most in common."""
    glimpses = sorted((shot.glimpse for shot in run), key=lambda glimpse: glimpse.stops)
    told = [found for pair in pairwise(glimpses) if (found := differ(*pair)) is not None]
    slowness = math.log2(_CLOCK_TICK + max((pause or 0 for pause in pauses), default=0))
    untold = len(run) - 1 - len(told)
    return _OTHER_VIEW * sum(told) + _UNTOLD * untold + (_SLOW if told else _SLOW_AND_UNSEEN) * slowness


def _costs(run: Sequence[Shot], differ: Difference) -> tuple[float, float]:
    """The cost of what the run holds, and that of its pauses, which a longer run may show to be its usual ones."""
    pauses = [_pause(*pair) for pair in pairwise(run)]
    cost, sweeping = _exposure_cost(levels) if (levels := _levels(run)) else (0, [False] * len(pauses))
    cost += _PARTLY_TAGGED * (len({shot.time is None for shot in run}) - 1)
    return _GROUP + cost + _view_cost(run, pauses, differ), _pause_cost(pauses, sweeping)


def _echoes(run: Sequence[Shot], other: Sequence[Shot]) -> bool:
    """Whether two runs have the same distinct steps over much the same exposures, unlike the halves of one sweep."""
    if len(run) != len(other) or len(run) < _LEAST_PATTERN:
        return False
    own, others = _levels(run), _levels(other)
    if not (own and others) or min(_steps(sorted(own))) < _SAME_EXPOSURE:
        return False
    if _span(own) <= 2 * abs(own[0] - others[0]) - _SAME_STEP:
        return False
    return math.dist(_steps(own), _steps(others)) < _SAME_STEP


def _cheapest_cut(shots: list[Shot], differ: Difference) -> list[list[Shot]]:
    best: list[tuple[float, int]] = [(0, 0)]  # For the shots before each index: the cost, and the last run's start.
    for end in range(1, len(shots) + 1):
        choices = []
        for start in reversed(range(max(end - MOST_FRAMES, 0), end)):
            cost, for_pauses = _costs(run := shots[start:end], differ)
            if cost > _HOPELESS or for_pauses == math.inf:
                break
            echo = _echoes(run, shots[max(start - len(run), 0) : start]) or _echoes(run, shots[end : end + len(run)])
            choices.append((best[start][0] + cost + for_pauses + _ECHO * echo, start))
        best.append(min(choices))
    runs, end = [], len(shots)
    while end:
        runs.append(shots[best[end][1] : end])
        end = best[end][1]
    return runs[::-1]


def _same_view(view: list[Shot], run: list[Shot], differ: Difference) -> bool:
    pairs = [(old.glimpse, new.glimpse) for old in view[-MOST_FRAMES:] for new in run]
    nearest = sorted(pairs, key=lambda pair: abs(pair[0].stops - pair[1].stops))[:MOST_FRAMES]
    return next((found for pair in nearest if (found := differ(*pair)) is not None), 1) == 0


def _views(runs: list[list[Shot]], differ: Difference) -> list[list[Shot]]:
    """Rejoins what a stray shot, or a second camera with the same tags, has parted."""
    views: list[list[Shot]] = []
    for run in runs:
        recent = reversed(range(max(len(views) - _OPEN_VIEWS, 0), len(views)))
        found = next((index for index in recent if _same_view(views[index], run, differ)), None)
        views.append([*([] if found is None else views.pop(found)), *run])
    return views


def group_shots(shots: list[Shot]) -> tuple[list[list[Shot]], list[Shot]]:
    """The brackets, each in the order of shooting, and the shots that belong to none."""
    differ = cache(difference)
    runs = [
        run
        for camera in by_camera(shots)
        for view in _views(_cheapest_cut(camera, differ), differ)
        for run in _cheapest_cut(view, differ)
    ]
    places = {shot: index for index, shot in enumerate(shots)}
    runs.sort(key=lambda run: min(map(places.__getitem__, run)))
    return [run for run in runs if _levels(run)], [shot for run in runs if not _levels(run) for shot in run]
