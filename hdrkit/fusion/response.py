"""The camera's response and the exposure ratios, fitted together from aligned frames."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

GAMMA = 2.2
CLIPPED = 0.985  # Codes above this are taken for clipped.
LEAST_BLOWN = 0.65  # The least light that a camera shows as white; near white, no response is exact.
CODES = np.linspace(0, 1, 65536, dtype=np.float32)
# The response is the integral of a local gamma, which is linear between these codes.
_KNOTS = np.linspace(0, 1, 21) ** 1.3
_GRID = np.geomspace(1e-5, 1, 1500)
_HATS = np.stack([np.interp(_GRID, _KNOTS, row) for row in np.eye(len(_KNOTS))], 1)
_BASIS = np.cumsum(_HATS, 0) - _HATS / 2
_BASIS = (_BASIS - _BASIS[-1]) * np.log(_GRID[1] / _GRID[0])


def look_up(table: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Values in 0..1, as floats or as 8 or 16-bit integers, through a table of 65536 entries."""
    if values.dtype == np.uint8:
        return cv2.LUT(values, np.ascontiguousarray(table[::257]))
    if values.dtype != np.uint16:
        values = cv2.addWeighted(values, 65535, values, 0, 0, dtype=cv2.CV_16U)
    return cv2.LUT(values, table)


@dataclass(frozen=True)
class Response:
    """The linear light of each of 65536 codes, with white at 1."""

    table: np.ndarray

    @classmethod
    def gamma(cls, exponent: float = GAMMA) -> "Response":
        return cls(CODES**exponent)

    @cached_property
    def _inverse(self) -> np.ndarray:
        return np.interp(CODES**2, self.table, CODES).astype(np.float32)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return look_up(self.table, codes)

    def encode(self, linear: np.ndarray) -> np.ndarray:
        return look_up(self._inverse, np.sqrt(linear.clip(0, 1)))


def matching_codes(dark: np.ndarray, bright: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Rows of (dark code, bright code, pixels) that show the same light, from the smooth parts of aligned frames."""
    window = np.ones((3, 3), np.uint8)
    top, bottom = cv2.dilate(bright, window), cv2.erode(bright, window)
    # Where the dark frame is the brighter, something has moved.
    usable = ((top < CLIPPED) & (dark < top + 0.02) & (valid[..., None] > 0))[::2, ::2]
    rough = (top - bottom)[::2, ::2][usable]
    low, high = (cv2.blur(frame, (3, 3))[::2, ::2][usable] for frame in (dark, bright))
    bins = (high * 64).astype(np.uint8)
    order = np.argsort(bins, kind="stable")
    rows = []
    for members in np.split(order, np.flatnonzero(np.diff(bins[order])) + 1):
        if len(members) >= 12:
            members = members[:: len(members) // 2000 + 1]
            members = members[rough[members] <= np.median(rough[members])]
            # Motion spoils a minority of pixels. The mean of the middle half also sees between 8-bit codes.
            ratios = np.sort(low[members] / (high[members] + 1e-6))
            level = np.median(high[members])
            rows.append((level * ratios[len(ratios) // 4 : -(len(ratios) // 4)].mean(), level, len(members)))
    found = np.array(rows).reshape(-1, 3)
    return found[found[:, 0] > 0.004]


def _log_basis(codes: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(codes, _GRID, column) for column in _BASIS.T], 1)


def fit_response(
    matches: list[np.ndarray], steps: np.ndarray | None = None, slack: float = 0.01, known_gamma: bool = False
) -> tuple[Response, np.ndarray]:
    """The response, and the stops from each frame to the next, from each neighbouring pair's `matching_codes`.

    Given `steps` keep their sum, and each may move by about `slack` stops, as nominal shutter speeds are rounded.
    Without them the overall exponent is ambiguous, and the mid-tones' is taken as 2.2.
    """
    knots, pairs = len(_KNOTS), len(matches)
    gammas, ratios = np.eye(knots, knots + pairs), np.eye(pairs, knots + pairs, knots)
    data = np.concatenate(
        [(_log_basis(m[:, 1]) - _log_basis(m[:, 0])) @ gammas - ratio for m, ratio in zip(matches, ratios, strict=True)]
    )
    dark, bright, count = np.concatenate(matches).T
    error = 0.006 + 0.002 / dark + 0.1 / np.sqrt(count) + 0.2 * (bright - 0.9).clip(0)

    # Each prior is (rows, wanted values, tolerance).
    ends = 1 + 3 * _KNOTS[1:-1, None] ** 4 + 2 * (1 - _KNOTS[1:-1, None]) ** 8
    priors: list[tuple[np.ndarray, float | np.ndarray, float]] = [
        (np.diff(gammas, 2, axis=0) / ends, 0, 0.03),
        (np.diff(gammas, axis=0), 0, 0.5),
        (gammas, GAMMA, 1e-5 if known_gamma else 0.5 if steps is None else 10),
    ]
    if steps is None:
        priors += [(gammas[(_KNOTS > 0.3) & (_KNOTS < 0.65)].mean(0)[None], GAMMA, 1e-4), (ratios, 2, 10)]
    else:
        logs = np.log(2) * steps
        priors += [(ratios, logs, np.log(2) * slack), (ratios.sum(0)[None], logs.sum(), 1e-5)]
    prior_rows = np.concatenate([rows / tolerance for rows, _, tolerance in priors])
    wanted = np.concatenate([np.broadcast_to(value, len(rows)) / tolerance for rows, value, tolerance in priors])

    # Start by doubting rows far from their pair's median under a plain gamma: a moving thing can own a whole row.
    spreads = [np.log(m[:, 1] / m[:, 0]) for m in matches if len(m)]
    trust = 1 / (1 + np.square(np.concatenate([x - np.median(x) for x in spreads] or [[]]) / 0.15))
    for _ in range(8):
        system = np.concatenate([data * (trust / error)[:, None], prior_rows])
        solution = np.linalg.lstsq(system, np.concatenate([np.zeros(len(data)), wanted]))[0]
        trust = 1 / np.sqrt(1 + (data @ solution / error / 2) ** 2)
    table = np.interp(CODES, _GRID, np.exp(_BASIS @ solution[:knots].clip(0.6, 12)), left=0)
    return Response(table.astype(np.float32)), solution[knots:] / np.log(2)
