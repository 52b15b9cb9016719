"""A grid of gains that stays with what it was made for, and gives way to new ones as the picture changes."""

import math

import cv2
import numpy as np

from hdrkit.tonemapping.units import TONE_STEP
from hdrkit.video.motion import Motion

_AT_REST = 10.0  # The time constant, in seconds, with which a picture that does not change takes on a new grid.
_SETTLING, _UNSETTLED = 0.5, 2.0  # The same after the light has changed by a tone, and for how long that counts.
_NEW_VIEW = 1.0  # The constant as a distance: the widths of the frame that the camera pans.
_NEW_CONTENT = 0.5  # Stops by which a cell and its neighbours must change to start anew.
_REACH, _RENEWING = (7, 7), 0.3  # The cells around it that do too, and for how many seconds, or it would leave a trail.
_NOISE = 0.1  # Stops of change in a frame that come from noise and imperfect tracking.
_FADING = 0.4  # Tones a second from which the light counts as changing.
_NEW_LIGHT = 0.7  # Tones by which the whole picture must change to be shown to the network at once.
_UNDONE = 0.4  # The most of a change of light that new gains may take back, so that a fade never turns round.
_UNDONE_ON_RETURN = 0.6  # More when the light turns round, so that all that a flash did to them is undone.


def _resampling(count: int, offset: float) -> np.ndarray:
    """The matrix that moves samples by `offset`. It is cubic, as a linear one would blur the grid each time."""
    move = np.array([[1, 0, 0], [0, 1, offset]])
    return cv2.warpAffine(
        np.eye(count, dtype=np.float32), move, (count, count), None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
    )


def _carried(grid: np.ndarray, shift: np.ndarray, tones: float) -> np.ndarray:
    """A (row, level, column) grid moved by shares of its width and height, and up by `tones`."""
    rows, levels, columns = grid.shape
    grid = (grid.reshape(-1, columns) @ _resampling(columns, shift[0] * columns).T).reshape(rows, -1)
    grid = (_resampling(rows, shift[1] * rows) @ grid).reshape(rows, levels, columns)
    return _resampling(levels, tones / TONE_STEP) @ grid


class SteadyGrid:
    """It is kept where the network last saw the picture, and carried from there, as each resampling blurs it."""

    def __init__(self, first: np.ndarray) -> None:
        self._grid, self._wanted = first.copy(), first
        self._shift, self._tones = np.zeros(2), 0.0
        self._change, self._renewal = np.zeros((2, *first.shape[::2]), np.float32)
        self._recent_light = self._last_light = self._share = self._allowance = 0.0

    @property
    def is_stale(self) -> bool:
        """Whether the network should see this frame: the light, or some place, is not what it last saw."""
        return abs(self._tones) > _NEW_LIGHT or bool(self._change.max() > _NEW_CONTENT)

    def follow(self, motion: Motion, light: float, exposure: float, seconds: float) -> None:
        """On to the next frame, which is brighter by so many tones of `light` and of `exposure`."""
        tones = light + exposure
        self._recent_light *= math.exp(-seconds / _UNSETTLED)
        self._shift, self._tones = self._shift + motion.shift, self._tones + tones
        change = cv2.resize(motion.change, self._change.shape[::-1], interpolation=cv2.INTER_LINEAR)
        self._change += np.maximum(cv2.blur(change, (3, 3)) - np.float32(_NOISE), 0)
        self._renewal *= math.exp(-seconds / _RENEWING)
        pace = 1 / _AT_REST + min(self._recent_light**2, 1) / _SETTLING
        if abs(light) > _FADING * seconds:
            self._recent_light += abs(light)
            undone = _UNDONE_ON_RETURN if light * self._last_light < 0 else _UNDONE
            self._share, self._allowance, self._last_light = 0, undone * abs(tones), light
        else:
            self._share = -math.expm1(-seconds * pace - math.hypot(*motion.shift) / _NEW_VIEW)
            self._allowance = abs(exposure)

    def aim_at(self, grid: np.ndarray) -> None:
        """Takes the network's grid for this frame."""
        self._grid, self._wanted = _carried(self._grid, self._shift, self._tones), grid
        renewal = np.minimum(self._change / _NEW_CONTENT, 1) ** 4
        self._renewal = np.maximum(self._renewal, cv2.blur(cv2.dilate(renewal, np.ones(_REACH)), _REACH))
        self._shift, self._tones, self._change[:] = np.zeros(2), 0, 0

    def eased(self) -> np.ndarray:
        """The grid for this frame."""
        lag = self._wanted - self._grid
        # The network's verdict on the whole picture changes with any lamp in it, and must not show around the lamp.
        # It is taken on only as more than half of the picture starts anew.
        overall = lag.mean((0, 2), keepdims=True)
        step = self._renewal[:, None] * (lag - overall) + max(2 * self._renewal.mean() - 1, 0) * overall
        step += self._share * (lag - step)
        self._grid += step + (lag - step).clip(-self._allowance, self._allowance)
        return _carried(self._grid, self._shift, self._tones)
