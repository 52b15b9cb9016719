"""Tone mapping as the IVTMNet paper does it, for weights of its preset: its input curve, tiles, and its colour rule."""

import cv2
import numpy as np

from hdrkit.color.primaries import luminance
from hdrkit.runtime.network import Network
from hdrkit.tonemapping.curve import LogCurve
from hdrkit.tonemapping.look import Look
from hdrkit.tonemapping.mapper import Held, no_features

TILE = 256  # The size that the network is trained on.
_OVERLAP = 96
_COLOUR_EXPONENT = 0.5
_GAMMA = 2.2


def is_paper(network: Network) -> bool:
    return not network.config["knots"]


def _starts(length: int) -> np.ndarray:
    count = -(-(length - _OVERLAP) // (TILE - _OVERLAP))
    return np.linspace(0, length - TILE, count).round().astype(int)


def drawn(network: Network, curved: np.ndarray, held: list[Held] | None = None) -> tuple[np.ndarray, list[Held]]:
    """The display luminance for a `LogCurve`'s output, and each tile's features for the next frame.

    Tiles overlap, and each fades out towards its border, so there is no seam.
    """
    height, width = curved.shape
    padded = np.pad(curved, ((0, max(TILE - height, 0)), (0, max(TILE - width, 0))), "symmetric")
    fade = np.sin(np.pi * (np.arange(TILE, dtype=np.float32) + 0.5) / TILE) ** 2
    window, (total, weight) = fade[:, None] * fade, np.zeros((2, *padded.shape), np.float32)
    tiles = [np.s_[y : y + TILE, x : x + TILE] for y in _starts(padded.shape[0]) for x in _starts(padded.shape[1])]
    carry, kept = np.array(held is not None, np.float32), []
    for tile, before in zip(tiles, held or [no_features(network.config, TILE, TILE)] * len(tiles), strict=True):
        shown, *features = network.run("draw", padded[tile], carry, *before)
        total[tile] += window * shown
        weight[tile] += window
        kept.append(features)
    return (total / weight)[:height, :width], kept


def coloured(light: np.ndarray, shown: np.ndarray, curve: LogCurve, look: Look) -> np.ndarray:
    """(C / Y)^0.5 times the display luminance (section III-A3), as sRGB in 0..1, with the look's options."""
    level = luminance(light)
    shown = cv2.addWeighted(shown, look.strength, curve(level), 1 - look.strength, 0).clip(0, 1)
    shown += shown * (1 - shown) * (look.highlights * shown + look.shadows * (1 - shown)) / 2
    shown += look.contrast * shown * (1 - shown) * (shown - 0.5)
    gain, linear = 2**look.exposure, shown**_GAMMA
    shown = (gain * linear / (1 + (gain - 1) * linear)) ** (1 / _GAMMA)
    tint = (light / np.maximum(level, np.float32(1e-30))[..., None]) ** np.float32(_COLOUR_EXPONENT * look.saturation)
    return (tint * shown[..., None]).clip(0, 1)
