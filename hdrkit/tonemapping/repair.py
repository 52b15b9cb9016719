"""Samples that cannot be light: NaN, infinite and negative ones."""

from collections import Counter

import cv2
import numpy as np

from hdrkit.color.primaries import into_gamut
from hdrkit.errors import notices
from hdrkit.runtime.threads import parallel_map, strips

_BRIGHTEST = 1e33  # Leaves room to add up a proxy's pixel in 32 bits.
OUT_OF_GAMUT = "negative or out-of-gamut"


def _is_sound(strip: np.ndarray) -> bool:
    return bool(strip.min() >= 0 and strip.max() <= _BRIGHTEST)


def faults(strip: np.ndarray) -> Counter[str]:
    """How many samples of each bad kind there are."""
    if _is_sound(strip):
        return Counter()
    kinds = {"NaN": np.isnan(strip), "infinite": np.isinf(strip), OUT_OF_GAMUT: (strip < 0) & (strip > -np.inf)}
    return +Counter({kind: int(np.count_nonzero(found)) for kind, found in kinds.items()})


def announce(name: str, found: Counter[str]) -> None:
    if found:
        notices.warning("%s: mended %s samples", name, ", ".join(f"{count} {kind}" for kind, count in found.items()))


def mended(strip: np.ndarray) -> np.ndarray:
    """The strip itself if it is sound. In a copy, NaN takes its neighbours' median and colours move into gamut."""
    if _is_sound(strip):
        return strip
    strip = strip.copy()
    if not np.abs(strip).max() <= _BRIGHTEST:
        unknown = np.isnan(strip)
        np.nan_to_num(strip, copy=False, nan=0, neginf=0)
        strip.clip(-_BRIGHTEST, _BRIGHTEST, out=strip)
        strip[unknown] = cv2.medianBlur(strip, 3)[unknown]
    outside = (strip[..., 0] < 0) | (strip[..., 1] < 0) | (strip[..., 2] < 0)
    if outside.any():
        strip[outside] = into_gamut(strip[outside][None])[0]
    return strip


def repaired(pixels: np.ndarray) -> np.ndarray:
    """A whole picture, `mended`."""
    bands = [pixels[rows] for rows in strips(*pixels.shape[:2])]
    if all(parallel_map(_is_sound, bands)):
        return pixels
    return np.concatenate(parallel_map(mended, bands))
