"""Scenes made from finished photographs: undo the curve, then light them as harshly as the world does.

Ranges are in tones unless they say otherwise.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import torch

from hdrkit.color.primaries import luminance
from hdrkit.color.transfer import linear_to_srgb, srgb_to_linear
from hdrkit.tonemapping.film import film_curve
from hdrkit.tonemapping.units import MIDDLE_GREY, SCENE_CONTRAST
from hdrkit.training.chance import Between, happens
from hdrkit.training.scenes import smooth_noise

_TONES = np.linspace(-8.5, 6.5, 256, dtype=np.float32)
_SHOWN = film_curve(torch.from_numpy(_TONES)).numpy()
_LINEAR = srgb_to_linear(np.linspace(0, 1, 256, dtype=np.float32))
_UNDONE = (MIDDLE_GREY * 2 ** (np.interp(_LINEAR, _SHOWN, _TONES) / SCENE_CONTRAST)).astype(np.float32)

_BRIGHT_REGIONS, _DARK_REGIONS = 6.0, 2.6  # The most that a photographer is taken to have burnt in, and dodged.
_WINDOW, _WINDOW_SHOWN = (3, 9), 0.9
_SUN_PATCH, _LIGHT_POOLS, _LIGHT_KEPT = (1.5, 4.5), 0.6, 0.5
_FLATNESS = (0.7, 1.0)  # The scene's contrast, over that of the photograph's with the film's undone.
_MOST_FLARE = 0.04  # Of the light around.
_PHONE_HEADROOM = 3.0  # Stops.
_PHONE_KNEE, _PHONE_SOFTNESS = Between(-2, -0.5), Between(0.5, 1.2)
_PATCH_SHARE, _WINDOW_SHARE, _LAMP_SHARE, _SHADE = 0.25, 0.25, 0.3, -0.6

_REGION_WINDOW, _REGION_EDGE = Between(7, 25), Between(1.5, 4)
_WINDOW_SIZE, _BARS = (0.12, 0.6), (2, 6)  # Sizes are shares of the picture, or pixels.
_PATCH_SIZE, _PATCH_BLUR = 0.25, Between(1, 12)
_LAMPS, _LAMP_STOPS, _GLOWING, _GLOW = (
    (1, 7),
    Between(3, 11),
    20,
    0.1,
)  # A lamp glows with a share of at most that light.
# The quantiles below which a picture was dodged, of its middle, and above which it was burnt in.
_DODGED, _MIDDLE, _BURNT = Between(0.1, 0.5), 0.4, Between(0.55, 0.97)
_DODGE_SOFTNESS, _BURN_SOFTNESS, _LEAST_BURNT = Between(0.7, 2), Between(0.4, 1.5), 0.8
_SPARSE = np.s_[::8, ::8]


@dataclass
class Pair:
    """Linear RGB, and the sRGB luma that it is to be shown at."""

    light: np.ndarray
    wanted: np.ndarray


def _gain(tones: np.ndarray | float) -> np.ndarray:
    return np.exp2(tones / np.float32(SCENE_CONTRAST), dtype=np.float32)


def _step(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(x)


def _regions(tones: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The tones without their texture but with their edges, by two rounds of a guided filter."""
    window, edge = (int(_REGION_WINDOW(rng)),) * 2, _REGION_EDGE(rng)
    for _ in range(2):
        mean = cv2.blur(tones, window)
        variance = cv2.blur(tones * tones, window) - mean * mean
        slope = variance / (variance + edge)
        tones = cv2.blur(slope, window) * tones + cv2.blur(mean - slope * mean, window)
    return tones


def _window(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """The coverage of a window with glazing bars."""
    mask = np.zeros(shape[:2], np.float32)
    height, width = (rng.uniform(*_WINDOW_SIZE, 2) * shape[:2]).astype(int)
    top, left = rng.integers((shape[0] - height) // 2 + 1), rng.integers(shape[1] - width)
    pane = mask[top : top + height, left : left + width]
    pane[:] = 1
    for view in (pane, pane.T):
        for bar in np.linspace(0, len(view), rng.integers(*_BARS))[1:-1].astype(int):
            view[bar : bar + rng.integers(1, 4)] = 0
    return mask


def _patch(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """The coverage of a patch of sun or shade."""
    corners = ((rng.random(2) + rng.normal(0, _PATCH_SIZE, (4, 2))) * shape[1::-1]).astype(np.int32)
    mask = cv2.fillConvexPoly(np.zeros(shape[:2], np.float32), cv2.convexHull(corners), 1)
    return cv2.blur(mask, (int(_PATCH_BLUR(rng)),) * 2)


def _lamps(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Small lights with a glow, which add to the light."""
    light = np.zeros(shape[:2], np.float32)
    for _ in range(rng.integers(*_LAMPS)):
        centre = rng.integers(shape[1::-1]).tolist()
        cv2.circle(light, centre, int(rng.integers(0, 4)), 2 ** _LAMP_STOPS(rng), -1)
    return light + _GLOW * cv2.GaussianBlur(np.minimum(light, _GLOWING), (0, 0), 4)


def _dodged_and_burnt(tones: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What a photographer may have taken out of the scene's tones."""
    regions = _regions(tones, rng)
    low, middle, high = np.quantile(regions[_SPARSE], [_DODGED(rng), _MIDDLE, _BURNT(rng)]).tolist()
    burnt = _step((regions - max(high, middle + 1, _LEAST_BURNT)) / _BURN_SOFTNESS(rng))
    dodged = _step((min(low + 1, 0) - regions) / _DODGE_SOFTNESS(rng))
    # Most pictures have had little of either.
    return _BRIGHT_REGIONS * rng.random() ** 2 * burnt - _DARK_REGIONS * rng.random() ** (3 / 2) * dodged


def relit(photograph: np.ndarray, view: np.ndarray, off: float, kept: float, rng: np.random.Generator) -> Pair:
    """A scene for an 8-bit photograph, perhaps with `view` in a window. Of the exposure's error `off`, `kept` stays."""
    light = cv2.LUT(photograph, _UNDONE)
    wanted = SCENE_CONTRAST * np.log2(luminance(light) / MIDDLE_GREY)
    change = _dodged_and_burnt(wanted, rng) + (rng.uniform(*_FLATNESS) - 1) * (wanted - wanted.mean())
    lighting = rng.uniform(0, _LIGHT_POOLS) * smooth_noise(rng, light.shape, int(rng.integers(2, 5)))
    if happens(_PATCH_SHARE, rng):
        lighting += rng.choice([_SHADE, 1]) * rng.uniform(*_SUN_PATCH) * _patch(light.shape, rng)
    light *= _gain(change + lighting + off)[..., None]
    wanted += _LIGHT_KEPT * lighting + kept * off
    if happens(_WINDOW_SHARE, rng):
        mask, outside = _window(light.shape, rng) > 0, cv2.LUT(view, _UNDONE)
        outside *= MIDDLE_GREY / np.exp(np.log(luminance(outside)[mask]).mean())
        np.copyto(light, outside * _gain(rng.uniform(*_WINDOW)), where=mask[..., None])
        np.copyto(wanted, SCENE_CONTRAST * np.log2(luminance(outside) / MIDDLE_GREY) + _WINDOW_SHOWN, where=mask)
    if rng.random() < 0.5:
        glare = cv2.blur(np.minimum(light, 4), (light.shape[0] // 2,) * 2)
        light = light + np.float32(_MOST_FLARE * rng.random()) * glare
    if happens(_LAMP_SHARE, rng):
        lamps = _lamps(light.shape, rng)
        light = light + lamps[..., None]
        wanted = SCENE_CONTRAST * np.log2(_gain(wanted) + lamps / MIDDLE_GREY)
    return Pair(light, linear_to_srgb(film_curve(torch.from_numpy(wanted)).numpy()))


def as_from_a_phone(photograph: np.ndarray, off: float, kept: float, rng: np.random.Generator) -> Pair:
    """The HDR rendition that a phone would store with a photograph: the same, with brighter highlights."""
    light = cv2.LUT(photograph, _LINEAR) + np.float32(1e-4)
    level = luminance(light)
    bright = _step((_regions(np.log2(level), rng) - _PHONE_KNEE(rng)) / _PHONE_SOFTNESS(rng))
    light *= np.exp2(rng.uniform(0, _PHONE_HEADROOM) * bright + off / SCENE_CONTRAST)[..., None]
    gain = 2 ** (kept * off)
    return Pair(light, linear_to_srgb(gain * level / (1 + (gain - 1) * level)))
