"""Samples that cannot be light: NaN, infinite and negative ones."""

import cv2
import numpy as np

from hdrkit.color.primaries import into_gamut
from hdrkit.errors import notices
from hdrkit.runtime.threads import parallel_map, strips

_BRIGHTEST = 1e37  # Leaves room to add three channels in 32 bits.


def repaired(pixels: np.ndarray, name: str | None = None) -> np.ndarray:
    """The picture itself if it is sound, or else a copy with the bad pixels mended, and a notice if it has a `name`."""
    bands = strips(*pixels.shape[:2])
    sound = parallel_map(lambda rows: pixels[rows].min() >= 0 and pixels[rows].max() <= _BRIGHTEST, bands)
    if all(sound):
        return pixels
    pixels = pixels.copy()

    def mend(rows: slice) -> tuple[int, int, int]:
        band = pixels[rows]
        unknown, infinite, negative = np.isnan(band), np.isinf(band), (band < 0) & (band > -np.inf)
        if unknown.any() or band.max() > _BRIGHTEST or band.min() < -_BRIGHTEST:
            np.nan_to_num(band, copy=False, nan=0, neginf=0)
            band.clip(-_BRIGHTEST, _BRIGHTEST, out=band)
            band[unknown] = cv2.medianBlur(band, 3)[unknown]
        outside = (band[..., 0] < 0) | (band[..., 1] < 0) | (band[..., 2] < 0)
        if outside.any():
            band[outside] = into_gamut(band[outside][None])[0]
        return int(np.count_nonzero(unknown)), int(np.count_nonzero(infinite)), int(np.count_nonzero(negative))

    counts = np.sum(parallel_map(mend, [rows for rows, good in zip(bands, sound, strict=True) if not good]), 0)
    found = [
        f"{count} {kind}"
        for count, kind in zip(counts, ("NaN", "infinite", "negative or out-of-gamut"), strict=True)
        if count
    ]
    if found and name:
        notices.warning("%s: mended %s samples", name, ", ".join(found))
    return pixels
