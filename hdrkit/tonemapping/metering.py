"""The first step of tone mapping: one exposure and one white balance for the whole picture."""

from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np

from hdrkit.color.primaries import colour_at
from hdrkit.io.pictures import Radiance, Scale
from hdrkit.tonemapping.exposure import adapted, bracket_mood, level_of, plausibility
from hdrkit.tonemapping.look import Look
from hdrkit.tonemapping.units import BRIGHTEST
from hdrkit.tonemapping.white_balance import light_at, light_in, neutralising

_SENSOR_HEADROOM = 1.0  # Stops by which a camera shows its RAW file brighter than the sensor's scale.
_RENDERED_LIFT = 0.15  # Stops that make up for the film's shoulder, under which a rendered picture would dim.
_MOST_STOPS = 120  # Keeps the gain within 32-bit floats.


@dataclass(frozen=True)
class Metering:
    """An exposure in stops, and a white balance as a matrix on linear BT.709."""

    stops: float = 0
    balance: np.ndarray = field(default_factory=lambda: np.eye(3, dtype=np.float32))

    @property
    def matrix(self) -> np.ndarray:
        return (self.balance * 2.0 ** np.clip(self.stops, -_MOST_STOPS, _MOST_STOPS)).astype(np.float32)

    def exposed(self, light: np.ndarray) -> np.ndarray:
        return cv2.transform(light, self.matrix).clip(0, BRIGHTEST)


def white_balance(proxy: np.ndarray, look: Look, neutral: tuple[float, float] | None = None) -> np.ndarray:
    if look.white_balance is None:
        return neutralising(colour_at(*neutral)) if neutral else np.eye(3, dtype=np.float32)
    return neutralising(light_at(look.kelvin) if look.kelvin else light_in(proxy))


def _known_level(picture: Radiance, level: float) -> float:
    """The level that the picture is shown at if its exposure is believed."""
    if picture.scale == Scale.bracket:
        return bracket_mood(level, picture.white_luminance)
    if picture.scale == Scale.sensor:
        return adapted(level + _SENSOR_HEADROOM)
    if picture.scale == Scale.display:
        return min(level + _RENDERED_LIFT, max(adapted(level), 0) + _RENDERED_LIFT)
    return adapted(level)


def _belief(scale: Scale, level: float, metering: str) -> float:
    if metering != "auto":
        return metering == "file"
    return plausibility(level) if scale == Scale.plausible else scale != Scale.unknown


def metered(picture: Radiance, proxy: np.ndarray, look: Look, key: Callable[[np.ndarray], float]) -> Metering:
    """`key` gives the level that suits a proxy's content, where the picture's exposure is not known."""
    level, balance = level_of(proxy), white_balance(proxy, look, picture.neutral)
    belief = _belief(picture.scale, level, look.metering)
    shown = belief * _known_level(picture, level)
    if belief < 1:
        shown += (1 - belief) * key(Metering(-level, balance).exposed(proxy))
    return Metering(shown - level, balance)
