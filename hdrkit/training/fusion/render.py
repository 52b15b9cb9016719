"""Renders handheld brackets of a scene in which things move, with the true radiance of the reference frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from hdrkit.color.primaries import brightest_channel, luminance
from hdrkit.fusion.flow import pixel_grid, sample
from hdrkit.fusion.frame import Frame, shrunk
from hdrkit.fusion.noise import measured_shots
from hdrkit.training.chance import Among, Between, Normal, happens
from hdrkit.training.fusion.camera import Camera, random_camera
from hdrkit.training.fusion.motion import Figure, moved, rigid, rippled, smeared
from hdrkit.training.fusion.views import Material
from hdrkit.training.scenes import smooth_noise

SHORT, REFERENCE, LONG = range(3)
_MARGIN = 8  # Lengths are in pixels of the proxy.
_BRIGHTEST = 200.0

# A view is one part of a picture, so it may be far darker or brighter than the whole.
_LOG_KEY = Among({Normal(-2.1, 0.6): 0.6, Normal(-4.1, 0.9): 0.3, Normal(-0.7, 0.6): 0.1})
_BLOWN_SHARE, _BLOWN_QUANTILE = 0.3, Between(0.6, 0.97)
_CROSSTALK = 0.04  # No real colour leaves a channel empty.
_CAST, _GREY_SHARE = 0.08, 0.03
_FIGURES = Among({0: 0.25, 1: 0.55, 2: 0.2})
_STOPS = Among({Between(0.2, 1.2): 0.15, Between(1.2, 1.9): 0.07, Between(1.9, 3.1): 0.62, Between(3.1, 8): 0.16})
_STOP_JITTER, _FITTED_EXPOSURE = Normal(0, 0.08), Normal(1, 0.004)
_MISSING = Among({-1: 0.8, SHORT: 0.11, LONG: 0.09})
_OUTER_SHARE = 0.6  # Of the brackets that miss a frame. They stand for one step through a deep stack.

_SHAKE = Among({0: 0.12, Between(0.3, 1): 0.88})
_TURN, _SHIFT, _ZOOM, _PARALLAX, _HOMOGRAPHY_ERROR = 0.6, 3.0, 0.003, Between(0, 0.8), 0.3
_TIME = Between(0.5, 1.3)
_RIPPLE_SHARE = 0.08
_LINEAR_BELOW = Between(-1.5, 0.5)  # log10. Above this light, resampling works on logarithms, which do not ring.

_UNSTEADY_SHARE = 0.2
_LIGHT_DRIFT, _COLOUR_DRIFT, _LOCAL_TONE, _LOCAL_TONE_WINDOW = 0.06, 0.03, Normal(-0.03, 0.05), (31, 31)
_FLARE = Among({0: 0.6, Between(0, 0.02): 0.4})  # Of the mean light.
_BLUR_SHARE, _BLUR = 0.3, 2.0  # A shaken frame, and its path in its own pixels.
_SOFT_SHARE, _SOFTNESS = 0.06, Between(0.6, 1.6)  # A reference that is out of focus.


@dataclass
class Bracket:
    """The short, reference and long frames, with what calibration would find out about them.

    `truth` is BT.709 radiance, which `to_bt709` takes the frames' light to. `homographies` lead between proxies.
    """

    frames: list[Frame | None]
    homographies: list[np.ndarray]
    factor: int
    truth: np.ndarray
    to_bt709: np.ndarray
    mosaic: bool = False
    outer: bool = False


def _exposed(light: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    level = np.exp(_LOG_KEY(rng))
    if happens(_BLOWN_SHARE, rng):
        level = 1 / np.quantile(brightest_channel(light[::8, ::8]), _BLOWN_QUANTILE(rng))
    colours = np.full((3, 3), 1 / 3) if happens(_GREY_SHARE, rng) else np.diag(np.exp(rng.normal(0, _CAST, 3)))
    return cv2.transform(light, level * colours @ ((1 - _CROSSTALK) * np.eye(3) + _CROSSTALK / 3)).clip(0, _BRIGHTEST)


def _drifted(light: np.ndarray, factor: int, rng: np.random.Generator) -> np.ndarray:
    """Light, white balance, flare and a phone's own tone mapping all change from frame to frame."""
    small = shrunk(luminance(light), factor)
    surroundings = cv2.blur(small, _LOCAL_TONE_WINDOW) / (small.mean() + 1e-9)
    gain = np.exp(_LIGHT_DRIFT * smooth_noise(rng, small.shape, 3)) * surroundings.clip(0.2, 20) ** _LOCAL_TONE(rng)
    gains = gain[..., None] * np.exp(rng.normal(0, _COLOUR_DRIFT, 3)).astype(np.float32)
    return light * cv2.resize(gains, light.shape[1::-1]) + np.float32(_FLARE(rng) * np.median(small))


class _Scene:
    """A background with figures in front of it, and a hand that holds the camera."""

    def __init__(self, material: Material, shape: tuple[int, int], factor: int, rng: np.random.Generator) -> None:
        self.factor, self.rng, self.margin = factor, rng, _MARGIN * factor
        canvas = shape[0] + 2 * self.margin, shape[1] + 2 * self.margin
        self.background = _exposed(material.view(canvas, factor, rng), rng)
        self.figures = [
            Figure.random(self.background, material.view(canvas, factor, rng), factor, rng)
            for _ in range(int(_FIGURES(rng)))
        ]
        self.lift = np.float32(10 ** _LINEAR_BELOW(rng))
        self.logs = cv2.log(self.background + self.lift)
        self.grid = pixel_grid(*shape, self.margin, self.margin)
        self.shake, self.unsteady = _SHAKE(rng), happens(_UNSTEADY_SHARE, rng)
        self.stirring = (smooth_noise(rng, shape, 3) * 3).clip(0, 1) if happens(_RIPPLE_SHARE, rng) else None

    def _with_figures(self, light: np.ndarray, view: np.ndarray, time: float, slow: bool) -> np.ndarray:
        for figure in self.figures:
            light = figure.over(light, view, time, slow, self.rng)
        return light

    def at_reference(self) -> np.ndarray:
        inner = self.background[self.margin : -self.margin, self.margin : -self.margin]
        return self._with_figures(np.ascontiguousarray(inner), self.grid, 0, False)

    def at_another_time(self, slow: bool) -> tuple[np.ndarray, np.ndarray]:
        """The light, and roughly the homography that leads to its proxy from the reference's."""
        rng, factor, size = self.rng, self.factor, np.array(self.grid.shape[1::-1])
        turn, zoom = self.shake * rng.normal(0, _TURN), 1 + self.shake * rng.normal(0, _ZOOM)
        shift = self.shake * rng.normal(0, _SHIFT, 2)
        pose = rigid(size / 2 + self.margin, turn, shift * factor, zoom)
        view = moved(self.grid, pose, self.shake * _PARALLAX(rng) * factor, rng)
        stirred = view if self.stirring is None else rippled(view, self.stirring, factor, rng)
        # Detail is finest where the frames are as small as the proxy, and a cubic would soften it.
        method = cv2.INTER_LANCZOS4 if factor == 1 else cv2.INTER_CUBIC
        light = (cv2.exp(sample(self.logs, stirred, method)) - self.lift).clip(0)
        light = self._with_figures(light, view, _TIME(rng) * rng.choice([-1, 1]), slow and self.unsteady)
        found = rigid(size / 2 / factor, turn, shift + rng.normal(0, _HOMOGRAPHY_ERROR, 2), zoom)
        return _drifted(light, factor, rng) if self.unsteady else light, np.linalg.inv(np.vstack([found, [0, 0, 1]]))


def _shot(light: np.ndarray, exposure: float, shaken: bool, camera: Camera, rng: np.random.Generator) -> Frame:
    light = smeared(light, rng.normal(0, _BLUR, 2)) if shaken else light
    return Frame(camera.shoot(light * np.float32(exposure), rng), camera.table, exposure ** _FITTED_EXPOSURE(rng))


def render_bracket(
    material: Material,
    shape: tuple[int, int],
    factor: int,
    rng: np.random.Generator,
    camera: Camera | None = None,
    whole: bool = False,
) -> Bracket:
    """Frames of `shape`, which move as if their proxy were `factor` times smaller. Unless `whole`, one may be None."""
    scene, camera = _Scene(material, shape, factor, rng), camera or random_camera(rng)
    stops, missing = _STOPS(rng), -1 if whole else _MISSING(rng)
    shaken = rng.choice([REFERENCE, LONG, LONG]) if scene.unsteady and happens(_BLUR_SHARE, rng) else None
    truth = scene.at_reference()
    soft = not whole and factor > 1 and happens(_SOFT_SHARE, rng)
    focused = cv2.GaussianBlur(truth, (0, 0), _SOFTNESS(rng)) if soft else truth
    frames: list[Frame | None] = [None, _shot(focused, 1, shaken == REFERENCE, camera, rng), None]
    homographies = [np.eye(3)] * 3
    for index in (SHORT, LONG):
        if index != missing:
            light, homographies[index] = scene.at_another_time(slow=index == LONG)
            exposure = 2 ** ((index - REFERENCE) * abs(stops + _STOP_JITTER(rng)))
            frames[index] = _shot(light, exposure, shaken == index, camera, rng)
    taken = [frame for frame in frames if frame]
    for frame, shot in zip(taken, measured_shots(taken, [1] * len(taken)), strict=True):
        frame.shot = shot
    outer = len(taken) < len(frames) and happens(_OUTER_SHARE, rng)
    return Bracket(frames, homographies, factor, camera.ideal(truth), camera.to_bt709, camera.mosaic, outer)
