"""The steps between a bracket's exposures: from the user, from the tags, or from the pixels."""

from collections.abc import Sequence

import numpy as np

from hdrkit.errors import HdrkitError, notices
from hdrkit.fusion.response import Fit, fit_response
from hdrkit.io.pictures import Photo

_LEAST_RANGE = 0.2  # Stops.
_TAG_SLACK = 0.05  # Stops by which a nominal shutter speed is rounded.
_CLEAR_CODE, _CLEAR_PIXELS = 0.06, 150  # What a pair must share for its pixels to speak against its tags.
# The tags' range over the measured one. Where frames state no curve, measuring assumes a usual one.
_STATED_SCALES, _FITTED_SCALES = (0.85, 1.15), (0.35, 1.45)
_STEP_MARGIN, _STEP_SHARE = 0.5, 0.3  # By which one step may differ from its tags: stops, and a share of itself.


def _agree(tagged: np.ndarray, measured: np.ndarray, matches: list[np.ndarray], stated: bool) -> bool:
    clear = np.array([match[match[:, 0] > _CLEAR_CODE, 2].sum() > _CLEAR_PIXELS for match in matches])
    if tagged.sum() < _LEAST_RANGE or tagged.min() < -_STEP_MARGIN:
        return False
    if max(tagged[clear].sum(), measured[clear].sum()) < _LEAST_RANGE:
        return True
    scale = tagged[clear].sum() / max(measured[clear].sum(), 1e-3)
    low, high = _STATED_SCALES if stated else _FITTED_SCALES
    return low < scale < high and (np.abs(tagged - scale * measured) < _STEP_MARGIN + _STEP_SHARE * tagged)[clear].all()


def _estimated(photos: Sequence[Photo], measured: Fit, matches: list[np.ndarray], reason: str) -> Fit:
    shown = np.array([len(match) > 0 for match in matches])
    if not shown.any():
        dark, bright = photos[0].name, photos[1].name
        raise HdrkitError(f"{dark}: shares no well-exposed area with {bright}; give the exposures with --ev")
    # A frame that is all black or all white most likely went on in the steps of the others.
    steps = np.where(shown, measured.steps, np.median(measured.steps[shown]))
    if steps.sum() < _LEAST_RANGE:
        dark, bright = photos[0].name, photos[-1].name
        raise HdrkitError(f"{bright}: has the same exposure as {dark}; a bracket needs different ones")
    listed = ", ".join(f"{step:.1f}" for step in steps.clip(0))
    notices.warning("%s: %s; exposure steps estimated from the pixels: %s EV", photos[0].name, reason, listed)
    return Fit(measured.gammas, steps)


def fit_exposures(photos: Sequence[Photo], matches: list[np.ndarray], stops: Sequence[float] | None) -> Fit:
    """`photos` run from dark to bright, `matches` are those of each pair, and `stops` are the user's."""
    stated = photos[0].curve is not None
    if stops is not None:
        if np.diff(stops).min() < 0 or stops[0] == stops[-1]:
            order = ", ".join(photo.name for photo in photos)
            raise HdrkitError(f"the --ev values must rise as the frames get brighter, which is in the order {order}")
        return fit_response(matches, stated, np.diff(stops))
    measured = fit_response(matches, stated)
    tags = [photo.exposure for photo in photos if photo.exposure]
    if len(tags) < len(photos):
        return _estimated(photos, measured, matches, "the frames have no exposure tags")
    tagged = np.diff(np.log2(tags))
    if not _agree(tagged, measured.steps, matches, stated):
        return _estimated(photos, measured, matches, "the pixels contradict the exposure tags")
    return fit_response(matches, stated, tagged, _TAG_SLACK)
