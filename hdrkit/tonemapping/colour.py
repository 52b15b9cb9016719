"""Colour reproduction (section III-A3 of the IVTMNet paper), kept inside the display's gamut."""

import cv2
import numpy as np

from hdrkit.color.primaries import LUMA


def reproduce(
    planes: list[np.ndarray], luminance: np.ndarray, display: np.ndarray, saturation: float = 1, whitening: float = 1
) -> list[np.ndarray]:
    """Display R, G and B planes in 0..1: (C / Y)^0.5 times the display luminance, from linear planes.

    What overflows is scaled back and mixed with white, which keeps its hue and luma. So is all near the top of
    the range, so that lamps reach white, unless its colour is pure. Less `whitening` keeps colour at luma's cost.
    """
    inverse = 1 / np.maximum(luminance, np.float32(1e-30))
    tints = [
        cv2.sqrt(plane * inverse) if saturation == 1 else (plane * inverse) ** np.float32(saturation / 2)
        for plane in planes
    ]
    strongest = np.maximum(np.maximum(tints[0], tints[1]), tints[2])
    weakest = np.minimum(np.minimum(tints[0], tints[1]), tints[2])
    strongest += 1e-12
    scale = np.minimum(display, 1 / strongest)

    purity = np.square(1 - weakest / strongest)
    glow = np.square(np.square(np.maximum(4 * display - 3, 0)))
    luma = tints[0] * LUMA[0] + tints[1] * LUMA[1] + tints[2] * LUMA[2]
    # A pure red or blue has little luma; unless lifted, such a lamp would be darker than the wall behind it.
    wanted = display * (luma + 0.5 * (1 - luma) * display * display)
    luma *= scale
    white = np.maximum(
        glow - glow * purity, np.minimum(whitening * (wanted - luma) / (1.0001 - luma), 1 - 0.55 * purity)
    )
    scale -= scale * white
    for tint in tints:
        tint *= scale
        tint += white
    return tints
