"""The units and sizes that the tone mapper's stages share with their callers.

A tone is light in stops from middle grey, times the film's contrast, so that one tone looks the same from any source.
A grid holds gains in tones as (row, level, column). Its entries stand at the middles of equal parts of the picture,
and at `LEVELS` tones of the guide.
"""

import numpy as np

from hdrkit.color.primaries import LUMA

MIDDLE_GREY = 0.18
DARKEST, BRIGHTEST = 1e-9, 1e9  # Exposed light is held to these, so that its logarithm is finite.

SCENE_CONTRAST = 1.35  # About that of a camera's own pictures.
RENDERED_CONTRAST = 1.15  # Light that was made for a screen has most of that already.

LEVELS, LOWEST_TONE, TONE_STEP = 32, -10.5, 0.75
HIGHEST_TONE = LOWEST_TONE + TONE_STEP * (LEVELS - 1)
CELL = 4  # The network sees one value for a square of this many proxy pixels a side,
GRID_CELL = 2 * CELL  # and the grid has one curve for this many.
PROXY_UNIT = 16 * CELL  # A proxy's sides are multiples of this, as the network halves its cells four times,
SMALLEST_PROXY = 3 * PROXY_UNIT  # and at least this, as SFE links nine places.

# The film works in primaries that are mixed with grey, so that even a pure colour runs to white in the end.
PURITY = 0.85
GREY_WEIGHTS = ((LUMA + 1 / 3) / 2).astype(np.float32)
INSET = (PURITY * np.eye(3) + (1 - PURITY) * GREY_WEIGHTS).astype(np.float32)
