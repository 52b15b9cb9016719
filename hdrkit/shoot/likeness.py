"""Telling from two thumbnails whether they show one view, however differently they are exposed."""

import cv2
import numpy as np

_SIDE = 96  # Pixels. At this size a handheld turn of a few degrees, or a passer-by, changes little.
_BLACK, _WHITE = 3, 250  # Codes that hold no detail.
_GAMMA = 2.2
_FAINTEST = 1e-5  # Linear light that stands in for black.
_MOST_SHIFT = 0.15  # Of the longer side.
_FINE, _COARSE, _NEIGHBOURHOOD = 0.8, 2.5, 5  # Deviations of the blurs, in pixels.
_FAINT_DETAIL = 0.01  # In ranks. Weaker detail is not raised to the strength of the rest.
_LEAST_SHARED = 0.002  # Of the picture, that both frames must expose for there to be something to compare.
_LEAST_CODES = 6  # That the shared part must span in each frame.
_TELLING_SHARE = 0.1  # Less of the picture can show that two frames are alike, but not that they differ.
# Generated brackets with shake and steps of up to 4 stops correlate above the first, and 99 % of other views below
# the second.
_ALIKE, _UNLIKE = 0.38, 0.27


class Glimpse:
    """A thumbnail in grey, with its histogram."""

    def __init__(self, thumbnail: np.ndarray) -> None:
        height, width = thumbnail.shape[:2]
        size = [max(round(side * _SIDE / max(height, width)), 1) for side in (width, height)]
        self.grey = cv2.resize(cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
        shares = np.bincount(self.grey.ravel(), minlength=256) / self.grey.size
        self.up_to = np.cumsum(shares)  # The share of the picture at or below each code.
        self.ranks = self.up_to - shares / 2
        # The mean of the light follows a frame that is nearly black, and the mean of its logarithm a bright one.
        light = np.linspace(0, 1, 256) ** _GAMMA + _FAINTEST
        self.stops = float(np.log2(shares @ light) + shares @ np.log2(light)) / 2


def _blurred(picture: np.ndarray, deviation: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), deviation)


def _detail(glimpse: Glimpse, lowest: float, highest: float) -> np.ndarray:
    """The edges among the pixels between two ranks, all about equally strong, so that no horizon decides alone."""
    ranks = cv2.LUT(glimpse.grey, ((glimpse.ranks - lowest) / (highest - lowest)).clip(0, 1).astype(np.float32))
    edges = _blurred(ranks, _FINE) - _blurred(ranks, _COARSE)
    return edges / (np.sqrt(_blurred(edges * edges, _NEIGHBOURHOOD)) + _FAINT_DETAIL)


def _best_correlation(first: np.ndarray, second: np.ndarray) -> float:
    reach = round(_MOST_SHIFT * _SIDE)
    padded = cv2.copyMakeBorder(second, reach, reach, reach, reach, cv2.BORDER_CONSTANT, value=0)
    return float(cv2.matchTemplate(padded, first, cv2.TM_CCORR).max() / (cv2.norm(first) * cv2.norm(second) + 1e-9))


def difference(one: Glimpse, other: Glimpse) -> float | None:
    """From 0 for one view to 1 for two. None if the frames expose too little in common to tell."""
    if one.grey.shape != other.grey.shape:
        return None
    lowest = max(one.up_to[_BLACK], other.up_to[_BLACK])
    highest = min(one.up_to[_WHITE], other.up_to[_WHITE])
    spans = [np.ptp(np.searchsorted(frame.up_to, [lowest, highest - 1e-9])) for frame in (one, other)]
    if highest - lowest < _LEAST_SHARED or min(spans) < _LEAST_CODES:
        return None
    correlation = _best_correlation(_detail(one, lowest, highest), _detail(other, lowest, highest))
    if correlation >= _ALIKE:
        return 0
    return min((_ALIKE - correlation) / (_ALIKE - _UNLIKE), 1) if highest - lowest >= _TELLING_SHARE else None
