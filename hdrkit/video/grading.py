"""Deciding each frame's exposure and local gain, with the buffer of what its shot has shown so far."""

from dataclasses import dataclass

import numpy as np

from hdrkit.color.primaries import luminance
from hdrkit.io.pictures import Radiance, Scale
from hdrkit.runtime.network import Network
from hdrkit.tonemapping import paper
from hdrkit.tonemapping.curve import LogCurve
from hdrkit.tonemapping.look import Look
from hdrkit.tonemapping.mapper import Held, ToneMapper
from hdrkit.tonemapping.metering import Metering, metered, white_balance
from hdrkit.video.exposure import FollowingExposure, graded_stops
from hdrkit.video.motion import Motion, motion_between
from hdrkit.video.steadying import SteadyGrid
from hdrkit.video.views import View

_NETWORK_INTERVAL = 0.32  # Seconds. A grid fits edges wherever they move, so the network need not see every frame.


@dataclass(frozen=True)
class Grade:
    """What to do to one frame. `motion` is None at a shot's first, and `grid` with weights of the paper's preset."""

    mapper: ToneMapper
    metering: Metering
    grid: np.ndarray | None
    motion: Motion | None


@dataclass
class _Shot:
    view: View
    metering: Metering
    exposure: FollowingExposure
    motion: Motion | None = None
    grid: SteadyGrid | None = None
    features: Held | None = None  # TFR's.
    unseen: float = 0  # Seconds since the last frame that was metered.


class Grader:
    """Takes the views of a clip's frames, in order. Without `buffer`, each is a shot of its own."""

    def __init__(self, network: Network, look: Look, buffer: bool) -> None:
        self._network, self._look, self.buffered = network, look, buffer
        self._shot: _Shot | None = None

    def reset(self) -> None:
        self._shot = None

    def _mapper(self, view: View) -> ToneMapper:
        return ToneMapper(self._network, self._look, view.scale)

    def meter(self, view: View) -> Metering:
        """The exposure and white balance of a frame on its own."""
        if view.scale == Scale.display and self._look.metering != "scene":
            return Metering(graded_stops(view.proxy()), white_balance(view.proxy(), self._look))
        key = (lambda proxy: 0.0) if paper.is_paper(self._network) else self._mapper(view).key
        return metered(Radiance(view.proxy(), scale=view.scale), view.proxy(), self._look, key)

    def __call__(self, view: View, seconds: float, fixed: Metering | None = None) -> Grade:
        """The grade of the next frame, which comes `seconds` after the last. `fixed` replaces the exposure."""
        shot, mapper = self._shot, self._mapper(view)
        motion = motion_between(shot.view, view, shot.motion) if shot and shot.view.scale == view.scale else None
        if shot is None or motion is None:
            metering = fixed or self.meter(view)
            shot, grid = _Shot(view, metering, FollowingExposure(metering)), None
            if not paper.is_paper(self._network):
                grid, shot.features = mapper.grid(metering.exposed(view.proxy()))
                shot.grid = SteadyGrid(grid)
        else:
            shot.view, shot.motion = view, motion
            grid = self._follow(shot, motion, seconds, fixed)
        self._shot = shot if self.buffered else None
        return Grade(mapper, shot.metering, grid, motion)

    def _follow(self, shot: _Shot, motion: Motion, seconds: float, fixed: Metering | None) -> np.ndarray | None:
        """Brings a shot's exposure and grid up to its newest view."""
        mapper, last_stops = self._mapper(shot.view), shot.metering.stops
        shot.unseen += seconds
        if due := shot.unseen >= _NETWORK_INTERVAL:
            shot.unseen = 0
            shot.exposure.aim_at(fixed or self.meter(shot.view))
        shot.metering = fixed or shot.exposure.after(seconds)
        if shot.grid is None:
            return None
        light, exposure = mapper.contrast * motion.light, mapper.contrast * (shot.metering.stops - last_stops)
        shot.grid.follow(motion, light, exposure, seconds)
        if due or shot.grid.is_stale:
            features = None if shot.grid.is_stale else shot.features  # Those of what has gone would leave a trail.
            grid, shot.features = mapper.grid(shot.metering.exposed(shot.view.proxy()), features)
            shot.grid.aim_at(grid)
        return shot.grid.eased()


class PaperPainter:
    """Has weights of the paper's preset draw every pixel. A shot keeps its first frame's input curve."""

    def __init__(self) -> None:
        self._curve: LogCurve | None = None
        self._features: list[Held] | None = None

    def __call__(self, light: np.ndarray, grade: Grade) -> np.ndarray:
        """R'G'B' in 0..1."""
        light = grade.metering.exposed(light)
        level = luminance(light)
        if grade.motion is None or self._curve is None:
            self._curve, self._features = LogCurve.fit(level), None
        shown, self._features = paper.drawn(grade.mapper.network, self._curve(level), self._features)
        return paper.coloured(light, shown, self._curve, grade.mapper.look)
