"""Generated scenes in linear light. Places are in heights of the picture, and colours are red, green and blue."""

import cv2
import numpy as np

_OCTAVES = {2: 1, 5: 1.3, 12: 1.6, 30: 2, 80: 2.4}  # The weight of noise in cells of so many pixels.
_TO_UNIT_DEVIATION = 2.5

_BALLOON_HEIGHT, _BALLOON_RADIUS, _BALLOON_ROUNDNESS = 0.3, 0.11, 0.85
_RED_STRIPE, _YELLOW_STRIPE = np.array([[0.3, 0.03, 0.02], [0.32, 0.22, 0.04]])
_STRIPE_FREQUENCY, _BALLOON_SHADING = 70, 5

_ZENITH, _TOWARDS_GROUND = np.array([[0.2, 0.4, 0.9], [2, 0.7, -0.8]])
_DARKEST_SKY, _CLOUDS = 0.05, 0.22
_SUN_PLACE, _SUN_HEIGHT, _SUN = 0.62, 0.33, np.array([400, 360, 280])  # Its place is a share of the width.
_GLOW, _GLOW_CORE, _GLOW_AT_RIM = np.array([0.05, 0.035, 0.015]), 0.004, 215
# From far to near: each hill's height, colour and contrast of texture.
_HILLS = ((0.48, [0.16, 0.17, 0.26], 0.12), (0.63, [0.05, 0.08, 0.06], 0.32), (0.78, [0.012, 0.026, 0.008], 0.52))
_RIDGE_ROWS, _RIDGE_ROUGHNESS, _RIDGE_SWELL = 8, 0.021, 0.04

_WALL, _FLOOR, _ROOM_GRAIN = np.array([0.62, 0.58, 0.52]), np.array([0.25, 0.14, 0.07]), 0.06
_SKIRTING, _BOARD_FREQUENCY, _BOARD_CONTRAST = 0.74, 60, 0.2
_PIECES, _FEET = 7, 0.84  # Of furniture, and the ranges that it is drawn from.
_PIECE_HEIGHT, _PIECE_WIDTH, _PIECE_COLOUR = (0.12, 0.4), (0.1, 0.3), (0.05, 0.4)
_WINDOW_PLACES = ([0.1, 0.55], [0.25, 0.75])  # The least and the most of two, as shares of the width.
_PANE_TOP, _PANE_WIDTH, _PANE_HEIGHT, _SECOND_PANE = 0.1, 0.19, 0.36, 0.21
_AMBIENT, _DAYLIGHT, _DAYLIGHT_FALL, _DAYLIGHT_CENTRE = 0.12, 0.35, 3, (0.2, 0.4)


def _texture(height: int, width: int, seed: int) -> np.ndarray:
    """Noise of about unit deviation, with detail at every scale."""
    rng = np.random.default_rng(seed)
    octaves = (rng.standard_normal((max(height // cell, 2), max(width // cell, 2)), np.float32) for cell in _OCTAVES)
    layers = [cv2.resize(octave, (width, height), interpolation=cv2.INTER_CUBIC) for octave in octaves]
    return np.average(layers, 0, list(_OCTAVES.values())).astype(np.float32) * _TO_UNIT_DEVIATION


def _places(height: int, width: int) -> np.ndarray:
    return np.mgrid[: 1 : height * 1j, : width / height : width * 1j].astype(np.float32)[..., None]


def with_balloon(scene: np.ndarray, place: float) -> np.ndarray:
    """The scene with a striped balloon at `place` of its width."""
    height, width = scene.shape[:2]
    y, x = _places(height, width)
    across = x - place * width / height
    cover = ((_BALLOON_RADIUS - np.hypot(across, (y - _BALLOON_HEIGHT) * _BALLOON_ROUNDNESS)) * height).clip(0, 1)
    stripes = np.where(np.sin(_STRIPE_FREQUENCY * across) > 0, _RED_STRIPE, _YELLOW_STRIPE)
    return (scene + cover * (stripes * np.exp(_BALLOON_SHADING * across) - scene)).astype(np.float32)


def _sky(height: int, width: int, seed: int) -> np.ndarray:
    y, x = _places(height, width)
    clouds = cv2.resize(_texture(height, max(width // 4, 2), seed), (width, height))[..., None]
    glow = 1 / (_GLOW_CORE + (x - _SUN_PLACE * width / height) ** 2 + (y - _SUN_HEIGHT) ** 2)
    sky = (_ZENITH + y * _TOWARDS_GROUND + glow * _GLOW).clip(_DARKEST_SKY) * np.exp(_CLOUDS * clouds)
    return np.where(glow > _GLOW_AT_RIM, _SUN, sky)


def sunset(height: int = 480, width: int = 720, balloon: float = 0.3, seed: int = 0) -> np.ndarray:
    """Hills under a low sun and clouds, in linear light. A balloon floats at `balloon` of the width."""
    y, x = _places(height, width)
    scene, grain = _sky(height, width, seed + 1), _texture(height, width, seed)[..., None]
    for index, (top, colour, contrast) in enumerate(_HILLS):
        rough = _RIDGE_ROUGHNESS * _texture(_RIDGE_ROWS, width, seed + 2 + index)[:1, :, None].clip(-2, 2)
        cover = ((y - top - rough - _RIDGE_SWELL * np.sin(4 * x + 2 * index)) * height).clip(0, 1)
        scene += cover * (colour * np.exp(contrast * grain) - scene)
    return with_balloon(scene, balloon)


def _box(places: np.ndarray, left: float, top: float, across: float, down: float) -> np.ndarray:
    y, x = places
    return (left < x) & (x < left + across) & (top < y) & (y < top + down)


def _furnished(places: np.ndarray, aspect: float, rng: np.random.Generator) -> np.ndarray:
    """What share of the light the wall, the floor and the furniture reflect."""
    y, x = places
    boards = 1 + _BOARD_CONTRAST * np.sin(_BOARD_FREQUENCY * x / y.clip(0.5))
    surfaces = np.where(y > _SKIRTING, _FLOOR * boards, _WALL)
    for left in rng.uniform(0, aspect, _PIECES):
        tall, wide = rng.uniform(*_PIECE_HEIGHT), rng.uniform(*_PIECE_WIDTH)
        surfaces = np.where(_box(places, left, _FEET - tall, wide, tall), rng.uniform(*_PIECE_COLOUR, 3), surfaces)
    return surfaces


def room(height: int, width: int, seed: int) -> np.ndarray:
    """A dim room with furniture and two windows on the sunset. Each seed furnishes it anew."""
    rng, places = np.random.default_rng(seed), _places(height, width)
    surfaces = _furnished(places, width / height, rng) * np.exp(_ROOM_GRAIN * _texture(height, width, seed))[..., None]
    windows, (y, x) = rng.uniform(*_WINDOW_PLACES) * width / height, places
    distances = (np.hypot(x - left - _DAYLIGHT_CENTRE[0], y - _DAYLIGHT_CENTRE[1]) for left in windows)
    light = _AMBIENT + sum(_DAYLIGHT * np.exp(-_DAYLIGHT_FALL * distance) for distance in distances)
    panes = sum(
        _box(places, left, _PANE_TOP, _PANE_WIDTH, _PANE_HEIGHT) for left in (*windows, *windows + _SECOND_PANE)
    )
    return np.where(panes, 2 * sunset(height, width, seed=seed), surfaces * light).astype(np.float32)
