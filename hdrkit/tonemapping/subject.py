"""A picture as the tone mapper reads it: strip by strip, mended and without alpha in its colour."""

import math
from collections import Counter
from functools import cached_property

import cv2
import numpy as np

from hdrkit.color.primaries import luminance
from hdrkit.io.pictures import Radiance, Scale
from hdrkit.runtime.threads import parallel_map, strips
from hdrkit.tonemapping.proxy import proxy_size, resized
from hdrkit.tonemapping.repair import OUT_OF_GAMUT, announce, faults, mended

_SAMPLES = 100_000
_SEAM = 2.0  # A panorama's ends differ by at most this many times what neighbouring columns do,
_SEAM_FLOOR = 0.01  # plus this, in natural logarithms.


class Subject:
    """Nothing of full size is copied, so a picture needs little more memory than its own."""

    def __init__(self, picture: Radiance) -> None:
        self.picture, self.alpha = picture, picture.alpha
        self.height, self.width = picture.pixels.shape[:2]
        if self.alpha is None or not (np.fmin.reduce(self.alpha, None) < 1 and np.fmax.reduce(self.alpha, None) > 0):
            self.alpha = None  # It would say nothing.
        else:
            step = math.isqrt(self.alpha.size // _SAMPLES) | 1
            step = step if (self.alpha[::step, ::step] > 0).any() else 1
            cover = np.nan_to_num(self.alpha[::step, ::step]).clip(0, 1)
            level = luminance(mended(picture.pixels[::step, ::step]))[cover >= cover.max() / 2]
            self._middle, self._bright = np.quantile(level, [0.5, 0.95]).astype(np.float32)

    def strip(self, rows: slice) -> tuple[np.ndarray, np.ndarray | None]:
        """Straight colour, and the alpha to show it with."""
        pixels = mended(self.picture.pixels[rows])
        if self.alpha is None:
            return pixels, None
        # Light without coverage, such as a flame, is given the coverage that it needs to be seen.
        level = luminance(pixels)
        glow = np.minimum(level, self._bright) / self._bright if self._bright else level > 0
        alpha = np.maximum(np.nan_to_num(self.alpha[rows]).clip(0, 1), glow)[..., None]
        # What is wholly transparent takes a middle tone, so that the network sees no edge there.
        return mended(np.where(alpha > 0, pixels / np.maximum(alpha, 1e-4), self._middle)), alpha[..., 0]

    @cached_property
    def proxy(self) -> np.ndarray:
        size = proxy_size(self.height, self.width)
        # Strips shrink by whole factors, which is quick, to at least twice the proxy's size.
        factor = max(min(self.height // (2 * size[1]), self.width // (2 * size[0])), 1)

        def band(rows: slice) -> np.ndarray:
            pixels = self.strip(rows)[0][:, : self.width // factor * factor]
            return resized(pixels, (self.width // factor, len(pixels) // factor))

        bands = strips(self.height // factor * factor, self.width, factor)
        return resized(np.concatenate(parallel_map(band, bands)), size)

    def announce_faults(self) -> None:
        picture = self.picture
        if picture.name:
            found = sum(
                parallel_map(lambda rows: faults(picture.pixels[rows]), strips(self.height, self.width)), Counter()
            )
            if picture.scale not in (Scale.plausible, Scale.unknown):
                del found[OUT_OF_GAMUT]  # A camera's colours are often outside BT.709, and that is no fault.
            announce(picture.name, found)

    @property
    def wraps(self) -> bool:
        """Whether it is a panorama: 2:1 or wider, with ends that meet about as well as neighbouring columns do."""
        if self.width < max(2 * self.height, 4):
            return False
        light = luminance(mended(self.picture.pixels[:, [-2, -1, 0, 1]])).astype(np.float64)
        logs = cv2.log(light + 0.01 * np.median(light) + 1e-30)
        before, seam, after = np.abs(np.diff(logs)).mean(0)
        return bool(seam <= _SEAM * max(before, after) + _SEAM_FLOOR)
