"""Random views of HDR light, with detail down to the pixel, from panoramas and from ordinary photographs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from hdrkit.color.primaries import LUMA, luminance
from hdrkit.color.transfer import srgb_to_linear
from hdrkit.io.read import read_photo
from hdrkit.training.chance import Among, Between, happens
from hdrkit.training.scenes import key, random_view

_LONGEST_PHOTO = 1400  # Pixels. Reducing a photograph also removes its own noise.
_PHOTO_SHARE = 0.55
_PHOTO_ZOOM = Among({Between(0.5, 1): 0.3, Between(1, 1.6): 0.4, Between(1.6, 3): 0.3})
_SCENE_ZOOM = Among({Between(0.7, 1): 0.15, 1: 0.65, Between(1, 2): 0.2})
_ZOOM_BY_FACTOR = Between(0, 1)  # A panorama is enlarged by this power of the proxy's factor.
_FLARE = Between(-3.3, -2)  # log10 of the light that is added to a photograph's blacks.
_CONTRAST, _SHOULDER = Between(1, 1.35), Between(0.3, 0.97)
_SATURATION = Between(0.4, 1)
_RELIT_SHARE, _RELIGHTING, _LIGHT_BLUR = 0.6, Between(0.3, 1), Between(0.5, 3)
_LIGHT_SHRINK = 4
_SPARKLE_SHARE, _SPARKLE_RADIUS, _SPARKLE_RARITY, _SPARKLE_GAIN = 0.12, Between(1.5, 6), Between(1, 2.5), Between(4, 30)
_COLOURED_SHARE, _COLOURED_LIGHT = 0.12, 1.0  # The deviation of a coloured lamp's log gains.


def load_photograph(path: Path) -> np.ndarray:
    """8-bit RGB."""
    pixels = read_photo(path).pixels
    scale = min(_LONGEST_PHOTO / max(pixels.shape), 1)
    reduced = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.convertScaleAbs(reduced, alpha=255 / np.iinfo(pixels.dtype).max)


def _photo_view(photo: np.ndarray, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """A crop with its tone curve undone."""
    zoom = max(_PHOTO_ZOOM(rng), shape[0] / photo.shape[0], shape[1] / photo.shape[1])
    height, width = (max(int(side / zoom), 1) for side in shape)
    top, left = rng.integers(photo.shape[0] - height + 1), rng.integers(photo.shape[1] - width + 1)
    linear = srgb_to_linear(np.linspace(0, 1, 256)) + 10 ** _FLARE(rng)
    linear = linear ** _CONTRAST(rng) / (1 - _SHOULDER(rng) * linear.clip(0, 1))
    light = cv2.LUT(photo[top : top + height, left : left + width], linear.astype(np.float32))
    saturation = _SATURATION(rng)
    light = cv2.transform(light, saturation * np.eye(3) + (1 - saturation) * LUMA)
    return random_view(light, shape, zoom, rng)


def _sparkling(light: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The view with its bright specks raised into small lamps, as of a city at night or the sky through leaves."""
    logs = cv2.log(luminance(light) + 1e-6)
    detail = logs - cv2.GaussianBlur(logs, (0, 0), _SPARKLE_RADIUS(rng))
    specks = (detail / (detail.std() + 1e-3) - _SPARKLE_RARITY(rng)).clip(0, 1)
    return light * (1 + _SPARKLE_GAIN(rng) * cv2.GaussianBlur(specks, (5, 5), 0.7))[..., None]


@dataclass
class Material:
    """`scenes` are linear with a log-average of 1, and `photos` 8-bit."""

    scenes: Sequence[np.ndarray]
    photos: Sequence[np.ndarray] = ()

    def _scene(self, rng: np.random.Generator) -> np.ndarray:
        return self.scenes[int(rng.integers(len(self.scenes)))]

    def _lighting(self, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
        """A panorama's windows, lamps and shadows, out of focus."""
        small = max(shape[0] // _LIGHT_SHRINK, 1), max(shape[1] // _LIGHT_SHRINK, 1)
        logs = cv2.log(luminance(random_view(self._scene(rng), small, 1, rng)) + 1e-3)
        logs = cv2.GaussianBlur(logs, (0, 0), _LIGHT_BLUR(rng)) * _RELIGHTING(rng)
        return cv2.exp(cv2.resize(logs, shape[::-1], interpolation=cv2.INTER_CUBIC))[..., None]

    def view(self, shape: tuple[int, int], factor: int, rng: np.random.Generator) -> np.ndarray:
        """Linear light with a log-average of 1, for frames that are `factor` times the size of their proxy."""
        if self.photos and happens(_PHOTO_SHARE * min(factor / 2, 1), rng):
            light = _photo_view(self.photos[int(rng.integers(len(self.photos)))], shape, rng)
            light = light * self._lighting(shape, rng) if happens(_RELIT_SHARE, rng) else light
        else:
            zoom = _SCENE_ZOOM(rng) * factor ** _ZOOM_BY_FACTOR(rng)
            light = random_view(self._scene(rng), shape, zoom, rng)
        light = _sparkling(light, rng) if happens(_SPARKLE_SHARE, rng) else light
        if happens(_COLOURED_SHARE, rng):
            light = cv2.transform(light, np.diag(np.exp(rng.normal(0, _COLOURED_LIGHT, 3))))
        return light / np.float32(key(luminance(np.ascontiguousarray(light[::4, ::4]))))
