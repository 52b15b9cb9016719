"""The IVTMNet paper's input curve, which makes a plain picture in 0..1 of any luminance."""

from dataclasses import dataclass

import cv2
import numpy as np

# The middles of the 20 equal bins of luma in an average well-exposed photograph of the training set.
_GOOD_QUANTILES = np.array(
    [106, 165, 208, 244, 278, 311, 345, 379, 412, 445, 477, 509, 541, 573, 605, 638, 675, 719, 772, 849]
) / 1000  # fmt: skip
_GAINS = np.exp(np.arange(1, 14, 0.02))[:, None]
_SAMPLES = 100_000


@dataclass(frozen=True)
class LogCurve:
    """log(1 + f y) / log(1 + f), where y runs from `black` to `white` and f is `gain`."""

    black: float
    white: float
    gain: float

    @classmethod
    def fit(cls, luminance: np.ndarray) -> "LogCurve":
        """The curve that gives these samples the histogram of a good photograph. Pure black is left out."""
        lit = luminance[luminance > 0]
        if not lit.size:
            return cls(0, 1, 1)
        lit = np.sort(lit[:: lit.size // _SAMPLES + 1]).astype(np.float64)
        lit = lit[lit <= 24 * lit[int(0.99 * lit.size)]]  # A sun or a hot pixel has no say.
        shares = np.array([0.001, 0.5, 0.9995, *(np.arange(20) + 0.5) / 20])
        darkest, median, brightest, *bins = lit[(shares * lit.size).astype(int)]
        # The bounds keep a scene of little contrast from being stretched into one of much.
        black, white = min(0.7 * darkest, median / 16), np.clip(1.05 * brightest, 5 * bins[2], 1e5 * median)
        curves = np.log1p(_GAINS * ((np.array(bins) - black) / (white - black)).clip(0, 1)) / np.log1p(_GAINS)
        return cls(float(black), float(white), float(_GAINS[np.square(curves - _GOOD_QUANTILES).sum(1).argmin(), 0]))

    @property
    def span(self) -> float:
        """How much range the curve compresses, in natural-log units."""
        return float(np.log1p(self.gain))

    def __call__(self, luminance: np.ndarray) -> np.ndarray:
        scaled = luminance.clip(self.black, self.white)
        scaled -= self.black
        scaled /= (self.white - self.black) / self.gain
        scaled += 1
        return cv2.log(scaled) / np.float32(self.span)
