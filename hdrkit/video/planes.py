"""The global grade in the planes: luma through a table at full size, colour through a table at chroma size."""

from dataclasses import dataclass

import cv2
import numpy as np

from hdrkit.video.signal import MATRIX_709, Signal, to_ycbcr

LUMA_ONE = 219 * 64  # White in the 16-bit luma planes, which hold 8-bit video codes above black in 64ths.
_LEVELS, _KNOTS = 128, 65
_FULL_DETAIL = 1280 * 720  # Above this, the local correction is worked out at chroma size.


@dataclass
class Graded:
    """A frame after the global curve. `guide` is its luma in 0..1, at full size or at half.

    With a half-size guide, `detail` is the full-size luma without the effect of colour on it, and `coarse` is
    the same at half size; both run to `LUMA_ONE`.
    """

    guide: np.ndarray
    chroma: tuple[np.ndarray, ...] = ()
    detail: np.ndarray | None = None
    coarse: np.ndarray | None = None

    @classmethod
    def of_codes(cls, planes: list[np.ndarray], bits: int) -> "Graded":
        """From planes that are limited-range BT.709 already."""
        step = 2 ** (bits - 8)
        guide = cv2.addWeighted(planes[0], 1 / (219 * step), planes[0], 0, -16 / 219, dtype=cv2.CV_32F)
        return cls(guide, tuple(cv2.convertScaleAbs(plane, alpha=1 / step) for plane in planes[1:]))

    def luma(self, corrected: np.ndarray) -> np.ndarray:
        """8-bit limited-range luma at full size, from the guide after its local correction."""
        if self.detail is None or self.coarse is None:
            return cv2.convertScaleAbs(corrected, alpha=219, beta=16)
        change = cv2.addWeighted(corrected, LUMA_ONE, self.coarse, -1, 0, dtype=cv2.CV_16S)
        luma = cv2.addWeighted(
            self.detail, 1 / 64, cv2.resize(change, self.detail.shape[::-1]), 1 / 64, 16, dtype=cv2.CV_8U
        )
        return luma.clip(16, 235, out=luma)


def from_rgb(display: np.ndarray) -> Graded:
    """From R'G'B' in 0..1, of even size."""
    luma, *chroma = cv2.split(cv2.transform(display, to_ycbcr(MATRIX_709)))
    halves = (cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for plane in chroma)
    return Graded(luma, tuple(cv2.convertScaleAbs(plane, alpha=224, beta=128) for plane in halves))


class PlaneGrader:
    """`Signal.display` of 4:2:0 planes of even size, by tables."""

    def __init__(self, signal: Signal) -> None:
        count = 2**signal.bits
        self._chroma_scale = (_KNOTS - 1) / count

        def exact(luma: np.ndarray, cb: np.ndarray, cr: np.ndarray) -> np.ndarray:
            codes = np.stack(np.broadcast_arrays(luma, cb, cr), -1).astype(np.float32)
            display = signal.display(codes.reshape(-1, codes.shape[-2], 3))
            return cv2.transform(display, to_ycbcr(MATRIX_709)).reshape(codes.shape)

        neutral = np.array(count / 2)
        greys = exact(np.arange(count), neutral, neutral)[:, 0]
        codes = np.arange(65536).clip(0, count - 1)
        self._grey = (greys[codes] * LUMA_ONE).round().astype(np.int16)
        self._row = (codes * _LEVELS // count * _KNOTS).astype(np.float32)

        levels, knots = (np.arange(_LEVELS) * 2 + 1) * count // (2 * _LEVELS), np.linspace(0, count, _KNOTS)
        table = exact(levels[:, None, None], knots, knots[:, None])
        table[..., 0] -= greys[levels, None, None]
        # Offset so that all fits 16 unsigned bits. A fourth channel makes OpenCV's look-up three times faster.
        table = (table * [LUMA_ONE, 224 * 64, 224 * 64] + [LUMA_ONE, 128 * 64, 128 * 64]).round()
        self._table = cv2.cvtColor(table.astype(np.uint16).reshape(-1, _KNOTS, 3), cv2.COLOR_RGB2RGBA)

    def __call__(self, luma: np.ndarray, cb: np.ndarray, cr: np.ndarray) -> Graded:
        half = cv2.resize(luma, cb.shape[::-1], interpolation=cv2.INTER_AREA)
        across = cv2.addWeighted(cb, self._chroma_scale, cb, 0, 0, dtype=cv2.CV_32F)
        down = cv2.addWeighted(cr, self._chroma_scale, cv2.LUT(half, self._row), 1, 0, dtype=cv2.CV_32F)
        lift, *colour, _ = cv2.split(
            cv2.remap(self._table, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        )
        chroma, detail = tuple(cv2.convertScaleAbs(plane, alpha=1 / 64) for plane in colour), cv2.LUT(luma, self._grey)

        small = luma.size <= _FULL_DETAIL
        plain, lift = (detail, cv2.resize(lift, luma.shape[::-1])) if small else (cv2.LUT(half, self._grey), lift)
        guide = cv2.addWeighted(plain, 1 / LUMA_ONE, lift, 1 / LUMA_ONE, -1, dtype=cv2.CV_32F)
        guide.clip(0, 1, out=guide)
        return Graded(guide, chroma) if small else Graded(guide, chroma, detail, plain)
