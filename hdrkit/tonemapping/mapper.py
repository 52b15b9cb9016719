"""The local gain and the film on arrays, for stills and video alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdrkit.io.pictures import Scale
from hdrkit.nets.config import ToneConfig
from hdrkit.runtime.network import Network
from hdrkit.tonemapping.look import Look
from hdrkit.tonemapping.units import CELL, LEVELS, LOWEST_TONE, PURITY, RENDERED_CONTRAST, SCENE_CONTRAST, TONE_STEP

Held = list[np.ndarray]  # TFR's features.

_TONES = (LOWEST_TONE + TONE_STEP * np.arange(LEVELS, dtype=np.float32))[:, None]
_KEYS = (-1.5, 1.0)  # A guess stays within these stops of an average picture, as plain grey can pass for snow.
_CONTRAST_STOPS = 0.4  # The contrast option, at 1, multiplies the film's by two to this power.
_OPTION_TONES, _OPTION_SOFTNESS = 1.8, 0.9  # The most that the highlights and shadows options move a tone.
_HIGHLIGHTS_FROM, _SHADOWS_FROM = 2.0, -2.5
# The film's contrast adds colour, and its primaries take some away. This much of the scene's is shown in the shadows.
_SCENE_COLOUR, _RENDERED_COLOUR = 1.15, 1.21
_VIVIDNESS, _BRACKET_VIVIDNESS = 0.1, 0.45  # A merge is compared with its camera's own pictures, which are vivid.


def no_features(config: dict[str, Any], height: int, width: int) -> Held:
    """What stands for TFR's features before a shot's first frame, for a network input of this size."""
    return [np.zeros(shape, np.float32) for shape in ToneConfig(**config).held_shapes(height, width)]


def places(length: int, cells: int, start: int = 0, stop: int | None = None) -> np.ndarray:
    """Where the pixels of one axis lie among its cells, with each cell's middle at a whole number."""
    return (np.arange(start, stop or length, dtype=np.float32) + 0.5) * (cells / length) - 0.5


def _step(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(x / (2 * _OPTION_SOFTNESS))


@dataclass(frozen=True)
class ToneMapper:
    """`scale` is that of the light's source."""

    network: Network
    look: Look
    scale: Scale = Scale.plausible

    @property
    def rendered(self) -> bool:
        """Light that was made for a screen gets less contrast than a scene's."""
        return self.scale == Scale.display

    @property
    def contrast(self) -> float:
        """Tones for each stop."""
        return RENDERED_CONTRAST if self.rendered else SCENE_CONTRAST

    @property
    def film_settings(self) -> np.ndarray:
        contrast = self.contrast * 2 ** (_CONTRAST_STOPS * self.look.contrast)
        colour = _RENDERED_COLOUR if self.rendered else _SCENE_COLOUR
        saturation = self.look.saturation * colour / (contrast * PURITY)
        vividness = _BRACKET_VIVIDNESS if self.scale == Scale.bracket else _VIVIDNESS
        return np.array([self.contrast, contrast, saturation, vividness], np.float32)

    def _predict(self, proxy: np.ndarray, known: bool, held: Held | None) -> list[np.ndarray]:
        settings = np.array([self.contrast, known, self.rendered, held is not None], np.float32)
        held = held or no_features(self.network.config, proxy.shape[0] // CELL, proxy.shape[1] // CELL)
        return self.network.run("gains", proxy, settings, *held)

    def key(self, proxy: np.ndarray) -> float:
        """The stops by which a proxy that is exposed to an average key should be brighter, by what it shows."""
        return float(np.clip(self._predict(proxy, False, None)[1][0] / self.contrast, *_KEYS))

    def grid(self, proxy: np.ndarray, held: Held | None = None) -> tuple[np.ndarray, Held]:
        """The gains for an exposed proxy, with the look's options in them, and the features for the next frame."""
        gains, _, *held = self._predict(proxy, True, held)
        look = self.look
        gains = look.strength * gains + look.exposure * self.contrast
        if look.highlights:
            gains += _OPTION_TONES * look.highlights * _step(_TONES + gains - _HIGHLIGHTS_FROM)
        if look.shadows:
            gains += _OPTION_TONES * look.shadows * _step(_SHADOWS_FROM - _TONES - gains)
        return gains, held

    def develop(self, light: np.ndarray) -> np.ndarray:
        """(height, width, 3) light that has had its exposure and its gain, as sRGB in 0..1."""
        return self.network.run("develop", light, self.film_settings)[0]

    def render(
        self, strip: np.ndarray, top: int, height: int, matrix: np.ndarray, grid: np.ndarray, wraps: bool = False
    ) -> np.ndarray:
        """The rows from `top` of a picture of `height`, through `matrix`, their gain and the film, as sRGB in 0..1."""
        rows, _, columns = grid.shape
        down = places(height, rows, top, top + len(strip)).clip(0, rows - 1)
        above = down.astype(int)
        # A column more on each side, so that every pixel lies between two.
        bordered = np.arange(-1, columns + 1) % columns if wraps else np.arange(-1, columns + 1).clip(0, columns - 1)
        at_rows = grid[above]
        at_rows += (grid[np.minimum(above + 1, rows - 1)] - at_rows) * (down % 1)[:, None, None]
        at_rows, across = at_rows[..., bordered], places(strip.shape[1], columns) + 1
        return self.network.run("render", strip, at_rows, across, matrix, self.film_settings)[0]
