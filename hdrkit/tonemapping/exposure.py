"""How bright a picture is shown. Levels are in stops from an average picture's, and come from a proxy."""

import math

import numpy as np

from hdrkit.color.primaries import luminance

AVERAGE = 0.16  # The log-average of a well-exposed picture.
_PLAUSIBLE = (0.001, 4)  # Log-averages that a file with middle grey at 0.18 can have.
_QUANTILES = np.array([0.02, 0.85, 0.98])  # The deepest shadows, the lighter parts, and lamps.
_FLARE = 0.015  # Of the picture's lighter parts. What is under this is black to the eye, and has no say.
_KEPT = 0.8  # The share of a known exposure's distance from average that is shown,
_DARKEST_KEY, _BRIGHTEST_KEY = 8.0, 4.5  # and the limits that the rest approaches.
# A place's average luminance in nits, and the level that shows its mood: from a moonlit field to daylight.
_NITS, _MOODS = (0.005, 0.15, 1, 10), (-1.9, -1.1, -0.1, 0.5)
# The trust in a reference frame that is brighter than that, which at night is the meter's mistake, or darker.
_BRIGHT_REFERENCE, _DARK_REFERENCE, _UNTAGGED_REFERENCE = (0.2, 0.2, 0.4, 0.7), 0.1, 0.6


def level_of(proxy: np.ndarray) -> float:
    """The log-average, without pure black, the deepest shadows, lamps and the sun."""
    light = luminance(proxy)[::2, ::2].astype(np.float64)
    lit = np.sort(light[light > 0])
    if not lit.size:
        return 0
    low, lighter, high = lit[(_QUANTILES * lit.size).astype(int)]
    return float(np.log2((lit.clip(low, high) + _FLARE * lighter) / AVERAGE).mean())


def plausibility(level: float) -> float:
    """1 if a picture's own scale can be its exposure, and 0 from a stop beyond that."""
    low, high = (math.log2(bound / AVERAGE) for bound in _PLAUSIBLE)
    return min(max(1 - max(low - level, level - high), 0), 1)


def adapted(level: float) -> float:
    """The level at which a known exposure is shown. The eye adapts only partly, so night stays night."""
    limit = _BRIGHTEST_KEY if level > 0 else _DARKEST_KEY
    return limit * math.tanh(_KEPT * level / limit)


def bracket_mood(level: float, white_luminance: float | None) -> float:
    """The level at which a merge is shown. Its reference frame can be far off, so the real luminance counts more."""
    shot = adapted(level)
    if not white_luminance:
        return shot * _UNTAGGED_REFERENCE
    nits = math.log2(AVERAGE * white_luminance) + level
    mood, bright_trust = (float(np.interp(nits, np.log2(_NITS), values)) for values in (_MOODS, _BRIGHT_REFERENCE))
    return mood + (_DARK_REFERENCE if shot < mood else bright_trust) * (shot - mood)
