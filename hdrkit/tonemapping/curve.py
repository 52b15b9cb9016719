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
_BINS = (np.arange(len(_GOOD_QUANTILES)) + 0.5) / len(_GOOD_QUANTILES)
_BRIGHT_SHARE, _SUN = 0.99, 24  # What is this many times that quantile is a sun or a hot pixel, and has no say.
_ENDS, _END_MARGINS = (0.001, 0.9995), (0.7, 1.05)  # The quantiles that become black and white, times these.
# These keep a scene of little contrast from being stretched into one of much. They are multiples of its median, and of
# its shadows for the lowest white.
_HIGHEST_BLACK, _LOWEST_WHITE, _HIGHEST_WHITE = 1 / 16, 5, 1e5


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
        lit = lit[lit <= _SUN * lit[int(_BRIGHT_SHARE * lit.size)]]
        darkest, brightest, median, *bins = lit[(np.array([*_ENDS, 0.5, *_BINS]) * lit.size).astype(int)]
        black = min(_END_MARGINS[0] * darkest, _HIGHEST_BLACK * median)
        white = np.clip(_END_MARGINS[1] * brightest, _LOWEST_WHITE * bins[2], _HIGHEST_WHITE * median)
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
