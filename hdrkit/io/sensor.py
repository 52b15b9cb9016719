"""From a sensor's light to BT.709, and where a sensor saturates."""

from collections.abc import Sequence

import cv2
import numpy as np

from hdrkit.io.pictures import Photo, Sensor
from hdrkit.io.strips import in_strips

# Sensors saturate as low as two thirds of their stated white.
_LOWEST_SATURATION = 0.6
_BAND = 0.01  # The spread of the values that saturated sites have.
_BANDS_BELOW = 8
_HOT_PIXELS = 4  # So many of the highest values of a channel may be no light at all.
_PILE_UP = 3  # How many times as full as any band below it the top band is, if it holds the saturated sites.
_SAME_LEVEL = 0.03
_CLIPPING = (0.93, 0.99)  # The shares of the saturation between which a channel comes to count as clipped.


def highest(values: np.ndarray) -> float:
    """Of a channel's light, hot pixels aside; 0 if that is far from any saturation."""
    high, hot = values[values > _LOWEST_SATURATION], _HOT_PIXELS + values.size // 10**6
    return float(np.partition(high, -hot)[-hot]) if high.size >= 2 * hot else 0


def _pile(values: np.ndarray) -> tuple[float, bool] | None:
    """The level at which a channel's highest values pile up, if they do, and whether others lead up to it."""
    if not (top := highest(values)):
        return None
    high = values[values > top * (1 - _BAND * _BANDS_BELOW)]
    depths = (top - high) / (top * _BAND)
    piled, *below = np.bincount(depths.clip(0, _BANDS_BELOW - 1).astype(np.intp), minlength=_BANDS_BELOW)
    if piled == values.size or piled < max(_PILE_UP * max(below), 2 * _HOT_PIXELS):
        return None
    return float(np.quantile(high[depths < 1][:: piled // 1000 + 1], 0.1)), int(np.count_nonzero(below)) > len(
        below
    ) // 2


def saturation_seen(channels: Sequence[np.ndarray]) -> np.ndarray:
    """Where each channel clips, from a sample of its light; infinite if the frame does not show that.

    An even patch of a drawn chart piles up too, but nothing leads up to it, and each channel has another level.
    """
    piles = [_pile(values) for values in channels]
    levels = np.array([pile[0] if pile else np.inf for pile in piles])
    for index, pile in enumerate(piles):
        others = [other[0] for other in piles if other and other is not pile]
        if pile and not pile[1] and not any(abs(level / pile[0] - 1) < _SAME_LEVEL for level in others):
            levels[index] = np.inf
    # A channel that stays below the level at which another clips will clip there too.
    lowest = levels.min()
    return np.array(
        [
            min(level, lowest) if values.max() <= lowest else level
            for level, values in zip(levels, channels, strict=True)
        ]
    )


def _agreed(sensors: Sequence[Sensor]) -> np.ndarray:
    """The lowest saturation of any frame, unless another frame goes higher: then it was only an even lamp."""
    reached = max(sensor.highest for sensor in sensors)
    levels = [sensor.saturation for sensor in sensors if sensor.saturation.max() >= reached * (1 - _SAME_LEVEL)]
    return np.min(levels or [sensor.saturation for sensor in sensors], 0)


def shared_saturation(photos: Sequence[Photo]) -> list[np.ndarray]:
    """For each RAW frame of a bracket, the saturation seen at its ISO: a dark frame does not show its own."""
    return [_agreed([other.sensor for other in photos if other.sensor and other.iso == photo.iso]) for photo in photos]


def _neutral_where_clipped(balanced: np.ndarray, ceilings: np.ndarray) -> None:
    """Under white balance each channel clips at another level, which would turn what is too bright magenta."""
    start, end = _CLIPPING
    planes = cv2.split(balanced)
    places = np.flatnonzero(np.any([plane > start * top for plane, top in zip(planes, ceilings, strict=True)], 0))
    colours = np.stack([plane.take(places) for plane in planes])
    clipped = ((colours / ceilings[:, None] - start) / (end - start)).clip(0, 1)
    # A clipped channel is at least what the other two suggest.
    colours += clipped * ((colours.sum(0) - colours) / 2 - colours).clip(0)
    # With two clipped there is no hue to be known, unless the third is far below them.
    second = clipped.sum(0) - clipped.max(0) - clipped.min(0)
    unknown = second * (colours.min(0) / ceilings.min()).clip(0, 1) ** 2
    balanced.reshape(-1, 3)[places] = (colours + unknown * (colours.max(0) - colours)).T


def _shading_of(shading: np.ndarray, rows: slice, shape: tuple[int, ...]) -> np.ndarray:
    down, across = np.divide(shading.shape[:2], shape[:2])
    to_map = np.array([[across, 0, (across - 1) / 2], [0, down, (rows.start + 0.5) * down - 0.5]])
    size, flags = (shape[1], rows.stop - rows.start), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(shading, to_map, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def developed(
    light: np.ndarray, photo: Photo, saturation: np.ndarray | None = None, *, neutral_highlights: bool = False
) -> np.ndarray:
    """A RAW frame's light, or a merge in its scale, turned in place into BT.709. Colours outside that stay negative.

    1 is where green saturates, before the baseline exposure. `neutral_highlights` is for a single frame.
    """
    sensor = photo.sensor
    assert sensor is not None
    saturation = sensor.saturation if saturation is None else saturation
    gains = sensor.white_balance * 2**sensor.baseline_exposure / saturation[1]
    to_bt709 = np.eye(3) if photo.to_bt709 is None else photo.to_bt709

    def develop(rows: slice) -> None:
        strip = cv2.transform(light[rows], np.diag(gains))
        if neutral_highlights:
            _neutral_where_clipped(strip, (saturation * gains).astype(np.float32))
        if sensor.shading is not None:
            strip *= _shading_of(sensor.shading, rows, light.shape)
        light[rows] = cv2.transform(strip, to_bt709)

    in_strips(light.shape, develop)
    return light
