"""The colour that a merge should show as grey.

The merge has the reference's white balance. A camera on automatic guesses that badly from a frame that is mostly
black or white, so the picture is better finished under the balance of the frames that expose the scene well.
"""

import numpy as np

from hdrkit.color.primaries import chromaticity
from hdrkit.fusion.bracket import Bracket
from hdrkit.fusion.proxy import Layer

_STRIDE = 8
# By how much the best frame's exposedness exceeds the reference's, for others to begin to count, and to count fully.
_BETTER = (0.03, 0.08)
_SELECTIVITY = 8  # Frames count by this power of their exposedness.
_UNNOTICED = 0.02  # In the logarithm of a channel.


def _drift(layer: Layer) -> np.ndarray:
    """The logarithms of the gains that took a frame's colours to the reference's, with green's at 0."""
    logs = np.log(layer.gain[:, ::_STRIDE, ::_STRIDE])
    return np.median(logs - logs[1], (1, 2))


def adopted_neutral(bracket: Bracket, layers: list[Layer]) -> tuple[float, float] | None:
    """CIE x and y, or None if the reference's white balance is as good as any."""
    if bracket.adapter.reference.sensor:  # RAW frames were all balanced alike, so they show no drift.
        return None
    weights = np.array(bracket.exposedness) ** _SELECTIVITY
    by_frame = {id(frame): weight for frame, weight in zip(bracket.frames, weights / weights.sum(), strict=True)}
    say = np.interp(max(bracket.exposedness) - bracket.exposedness[bracket.reference], _BETTER, (0, 1))
    drift = say * np.sum([by_frame[id(layer.frame)] * _drift(layer) for layer in layers], 0)
    if np.abs(drift).max() < _UNNOTICED:
        return None
    to_bt709 = bracket.adapter.reference.to_bt709
    return chromaticity(np.exp(drift) if to_bt709 is None else to_bt709 @ np.exp(drift))
