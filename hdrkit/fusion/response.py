"""The camera's response and the exposure ratios, fitted together from aligned frames. Codes are in 0..1."""

from typing import NamedTuple

import cv2
import numpy as np

GAMMA = 2.2
CLIPPED_CODE, _BLACK_CODE = 0.985, 0.004
_MOVED = 0.02  # Where the dark frame is brighter than the bright one by this, something has moved.
_BINS, _FEWEST_IN_BIN, _MOST_IN_BIN = 64, 12, 2000

# The response is the integral of a local gamma, which is linear between these codes.
_KNOTS = np.linspace(0, 1, 21) ** 1.3
_GRID = np.geomspace(1e-5, 1, 1500)
_HATS = np.stack([np.interp(_GRID, _KNOTS, row) for row in np.eye(len(_KNOTS))], 1)
_BASIS = np.cumsum(_HATS, 0) - _HATS / 2
_BASIS = (_BASIS - _BASIS[-1]) * np.log(_GRID[1] / _GRID[0])
# A camera's curve is linear at its toe and flat at its shoulder. Its local gamma passes 2.2 in the light tones, where
# sRGB's does too. The usual curve lies between the two.
_LIGHT_TONES = (_KNOTS > 0.5) & (_KNOTS < 0.76)
_USUAL_GAMMAS = np.interp(_KNOTS, (0, 0.12, 0.3, 0.63, 1), (1, 1.35, 1.65, GAMMA, 3.4))
_LOCAL_GAMMAS = (0.6, 12)

# How far each belief may be off. A curve bends most at its toe and its shoulder.
_BEND = 0.03 * (1 + 3 * _KNOTS[1:-1] ** 4 + 2 * (1 - _KNOTS[1:-1]) ** 8)
_SLOPE, _GAMMA_SPREAD, _LOOSE, _EXACT = 0.5, 0.5, 10.0, 1e-5
_USUAL_LOG_STEP = 2.0
_ODD_ROW = 0.15  # In the logarithm of the codes' ratio.
_LEAST_ERROR, _ROUNDING, _SAMPLING, _SHOULDER, _SHOULDER_ERROR = 0.006, 0.002, 0.1, 0.9, 0.2
_ROUNDS = 8


class Belief(NamedTuple):
    """That `rows` times the unknowns is `value`, within `tolerance`."""

    rows: np.ndarray
    value: float | np.ndarray
    tolerance: float | np.ndarray


class Fit(NamedTuple):
    gammas: np.ndarray
    steps: np.ndarray  # In stops, from each frame to the next.

    def table(self, codes: int) -> np.ndarray:
        """(codes, 3) light, with white at 1."""
        light = np.interp(np.linspace(0, 1, codes), _GRID, np.exp(_BASIS @ self.gammas), left=0)
        return light.astype(np.float32)[:, None].repeat(3, 1)


def matching_codes(dark: np.ndarray, bright: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Rows of (dark code, bright code, pixels) that show the same light, from the smooth parts of aligned frames."""
    window = np.ones((3, 3), np.uint8)
    top, bottom = (x[::2, ::2] for x in (cv2.dilate(bright, window), cv2.erode(bright, window)))
    usable = (top < CLIPPED_CODE) & (dark[::2, ::2] < top + _MOVED) & valid[::2, ::2, None]
    rough = (top - bottom)[usable]
    low, high = (cv2.blur(frame, (3, 3))[::2, ::2][usable] for frame in (dark, bright))
    bins = (high * _BINS).astype(np.uint8)
    order = np.argsort(bins, kind="stable")
    rows = []
    for members in np.split(order, np.flatnonzero(np.diff(bins[order])) + 1):
        if len(members) >= _FEWEST_IN_BIN:
            members = members[:: len(members) // _MOST_IN_BIN + 1]
            members = members[rough[members] <= np.median(rough[members])]
            # Motion spoils a minority of pixels. The mean of the middle half also sees between 8-bit codes.
            ratios = np.sort(low[members] / (high[members] + 1e-6))
            level = np.median(high[members])
            rows.append((level * ratios[len(ratios) // 4 : -(len(ratios) // 4)].mean(), level, len(members)))
    found = np.array(rows).reshape(-1, 3)
    return found[found[:, 0] > _BLACK_CODE]


def _log_basis(codes: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(codes, _GRID, column) for column in _BASIS.T], 1)


def _row_errors(matches: list[np.ndarray]) -> np.ndarray:
    """In log light: a floor, the rounding of low codes, the sampling of few pixels, and the bend near white."""
    dark, bright, count = np.concatenate(matches).T
    return _LEAST_ERROR + _ROUNDING / dark + _SAMPLING / np.sqrt(count) + _SHOULDER_ERROR * (bright - _SHOULDER).clip(0)


def _solved(data: np.ndarray, matches: list[np.ndarray], beliefs: list[Belief]) -> np.ndarray:
    """The unknowns that bring `data` nearest to zero, by reweighted least squares."""
    tolerances = np.concatenate([np.broadcast_to(belief.tolerance, len(belief.rows)) for belief in beliefs])
    rows = np.concatenate([belief.rows for belief in beliefs]) / tolerances[:, None]
    wanted = np.concatenate([np.broadcast_to(belief.value, len(belief.rows)) for belief in beliefs]) / tolerances
    errors = _row_errors(matches)
    # Start by doubting rows far from their pair's median under a plain gamma: a moving thing can own a whole row.
    spreads = [np.log(match[:, 1] / match[:, 0]) for match in matches if len(match)]
    trust = 1 / (1 + np.square(np.concatenate([x - np.median(x) for x in spreads] or [[]]) / _ODD_ROW))
    for _ in range(_ROUNDS):
        system = np.concatenate([data * (trust / errors)[:, None], rows])
        solution = np.linalg.lstsq(system, np.concatenate([np.zeros(len(data)), wanted]))[0]
        trust = 1 / np.sqrt(1 + (data @ solution / errors / 2) ** 2)
    return solution


def fit_response(
    matches: list[np.ndarray], known_gamma: bool, steps: np.ndarray | None = None, slack: float = _EXACT
) -> Fit:
    """The response and the steps, from each neighbouring pair's `matching_codes`.

    Given `steps` may each move by about `slack` stops, as nominal shutter speeds are rounded. Without them or a
    `known_gamma` the overall exponent is ambiguous, and the light tones' is taken as 2.2.
    """
    knots, pairs = len(_KNOTS), len(matches)
    gammas, ratios = np.eye(knots, knots + pairs), np.eye(pairs, knots + pairs, knots)
    data = [
        (_log_basis(m[:, 1]) - _log_basis(m[:, 0])) @ gammas - ratio for m, ratio in zip(matches, ratios, strict=True)
    ]
    spread = _GAMMA_SPREAD if steps is None else _LOOSE
    beliefs = [
        Belief(np.diff(gammas, 2, axis=0), 0, _BEND),
        Belief(np.diff(gammas, axis=0), 0, _SLOPE),
        Belief(gammas, GAMMA, _EXACT) if known_gamma else Belief(gammas, _USUAL_GAMMAS, spread),
    ]
    if steps is None:
        beliefs += [Belief(gammas[_LIGHT_TONES].mean(0)[None], GAMMA, _EXACT), Belief(ratios, _USUAL_LOG_STEP, _LOOSE)]
    else:
        logs = np.log(2) * steps
        beliefs.append(Belief(ratios, logs, np.log(2) * slack))
        if not known_gamma:  # The steps that the pixels show keep their sum, which fixes the exponent.
            shown = np.array([len(match) > 0 for match in matches])
            beliefs.append(Belief(ratios[shown].sum(0)[None], logs[shown].sum(), _EXACT))
    solution = _solved(np.concatenate(data), matches, beliefs)
    return Fit(solution[:knots].clip(*_LOCAL_GAMMAS), solution[knots:] / np.log(2))
