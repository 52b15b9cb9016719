"""Measures of a finished picture against the light that it shows."""

import cv2
import numpy as np

from hdrkit.color.primaries import brightest_channel, luminance
from hdrkit.color.transfer import srgb_to_linear
from hdrkit.evaluation.score import picture_scores

_LIGHT_OF_CODE = srgb_to_linear(np.linspace(0, 1, 256)).astype(np.float32)
_SCREEN_VEIL = 1 / 200  # Of white: the room's light on a screen, which hides the differences between its blacks.
_SCENE_VEIL = 1 / 32  # Of the median. The same for a scene, whose blacks hold little but noise.
_BLOCK = 32
_TEXTURE_BAND = (1, 4)  # The deviations of two Gaussians, in pixels.
_TEXTURED = 0.05  # Stops.
_WASHED_OUT, _EXAGGERATED = 0.5, 1.5
_BURNT = 254
_HALO_SIDE, _HALO_WINDOW = 256, np.ones((5, 5), np.uint8)
_HALO_RATIO, _HALO_STOPS = 2, 0.05


def reduced(picture, side):
    """At most `side` pixels long."""
    scale = side / max(picture.shape)
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) if scale < 1 else picture


def shown_stops(picture):
    return np.log2(luminance(cv2.LUT(picture, _LIGHT_OF_CODE)) + np.float32(_SCREEN_VEIL))


def scene_stops(light):
    level = np.nan_to_num(luminance(light), posinf=0).clip(0)
    sample = level[::4, ::4]
    return np.log2(level + np.float32(_SCENE_VEIL * np.median(sample[sample > 0])))


def band(plane, fine, coarse):
    """What lies between two blurs. A `fine` of 0 is none."""
    return (cv2.GaussianBlur(plane, (0, 0), fine) if fine else plane) - cv2.GaussianBlur(plane, (0, 0), coarse)


def percent(name, flags):
    """A score, or none where there was nothing to count."""
    return {f"{name} %": 100 * flags.mean()} if flags.size else {}


def texture_faults(got, wanted):
    """Of two arrays of the texture in each block, in stops."""
    ratio = got[wanted > _TEXTURED] / wanted[wanted > _TEXTURED]
    return percent("Washed out", ratio < _WASHED_OUT) | percent("Exaggerated", ratio > _EXAGGERATED)


def brightness(picture):
    luma = luminance(picture[::2, ::2].astype(np.float32))
    return percent("Burnt", brightest_channel(picture) >= _BURNT) | {"Median luma": np.median(luma)}


def _texture(stops):
    rows, columns = (side // _BLOCK for side in stops.shape)
    detail = np.abs(band(stops, *_TEXTURE_BAND))[: rows * _BLOCK, : columns * _BLOCK]
    return detail.reshape(rows, _BLOCK, columns, _BLOCK).mean((1, 3))


def _halos(shown, scene):
    got, there = (cv2.morphologyEx(reduced(x, _HALO_SIDE), cv2.MORPH_GRADIENT, _HALO_WINDOW) for x in (shown, scene))
    return percent("Halos", got > _HALO_RATIO * there + _HALO_STOPS)


def faults(light, picture):
    """`picture` is 8-bit sRGB of the same size."""
    scene, shown = scene_stops(light), shown_stops(picture)
    return texture_faults(_texture(shown), _texture(scene)) | _halos(shown, scene) | brightness(picture)


def quality_index(light, picture):
    scores = picture_scores(luminance(light).clip(0), luminance(picture.astype(np.float32)) / 255)
    return {"TMQI": scores["tmqi"], "Fidelity": scores["fidelity"]}
