"""A real bracket has no truth. But each block is well exposed in some frame, and a result should be as good as that."""

from dataclasses import dataclass

import cv2
import look
import numpy as np
import registration

from hdrkit.color.primaries import LUMA, luminance

_MOST_BLOCKS = 1500
_SLACK = 8  # Pixels by which a block may lie off its homography.
_WELL_EXPOSED, _BEST_LUMA = (50, 220), 150
_CLIPPED, _MOST_CLIPPED = 250, 0.01
_FEWEST_BLOCKS = 8  # Of one frame, to find its curve from.
_GRAIN_BAND, _DETAIL_BAND, _TEXTURE_BAND = (0, 1), (0.8, 2), (1, 4)
_PLAIN = 1.5  # Codes of texture. A block with more is textured.
_NOISY, _VISIBLE_GRAIN, _SOFT = 1.5, 0.25, 0.7
_STAINED, _MISCOLOURED = 6, 10  # Distances in CIELAB's a* and b*.


def _cut(picture, matrix, middles, side):
    """Squares about `middles`, moved by whole pixels as resampling would smooth them, and which of them fit."""
    corners = cv2.perspectiveTransform(middles[None], matrix)[0].round().astype(int) - side // 2
    inside = corners.clip(0, np.array(picture.shape[1::-1]) - side)
    return np.stack([picture[y : y + side, x : x + side] for x, y in inside]), (inside == corners).all(1)


def _middles(shape, side):
    step = max(side, int(np.sqrt(shape[0] * shape[1] / _MOST_BLOCKS)))
    across, down = (np.arange(side, length - side, step, dtype=np.float32) for length in shape[1::-1])
    return np.stack(np.meshgrid(across, down), 2).reshape(-1, 2)


def _luma(codes):
    return luminance(codes.astype(np.float32, copy=False))


def _unfitness(blocks, fit):
    sample = blocks[:, ::2, ::2]
    luma, clipped = sample.mean((1, 2)) @ LUMA, sample.max(3) >= _CLIPPED
    usable = fit & (luma > _WELL_EXPOSED[0]) & (luma < _WELL_EXPOSED[1]) & (clipped.mean((1, 2)) <= _MOST_CLIPPED)
    return np.where(usable, np.abs(luma - _BEST_LUMA), np.inf)


def _strength(planes, band):
    return np.array([np.abs(look.band(plane, *band)).mean() for plane in planes])


def _mean_lab(blocks):
    return cv2.cvtColor((blocks.mean((1, 2))[None] / 255).astype(np.float32), cv2.COLOR_RGB2Lab)[0]


@dataclass
class BestBlocks:
    """Blocks of 8-bit `codes`, each from its best frame, and their `middles` in the frame that has this `pattern`."""

    codes: np.ndarray
    frames: np.ndarray
    middles: np.ndarray
    pattern: np.ndarray

    @classmethod
    def of(cls, frames, side):
        """`frames` go from dark to bright."""
        patterns, middles = [registration.pattern(frame) for frame in frames], _middles(frames[0].shape, side)
        matrices = registration.from_middle(patterns, frames[0].shape[1])
        cuts = [_cut(frame, matrix, middles, side) for frame, matrix in zip(frames, matrices, strict=True)]
        unfitness = np.array([_unfitness(*cut) for cut in cuts])
        best, usable = unfitness.argmin(0), np.isfinite(unfitness.min(0))
        usable &= np.bincount(best[usable], minlength=len(frames))[best] >= _FEWEST_BLOCKS
        codes = np.stack([cuts[frame][0][block] for block, frame in enumerate(best)])
        return cls(codes[usable], best[usable], middles[usable], patterns[len(frames) // 2])

    def _found_in(self, result):
        side, blocks = self.codes.shape[1], []
        matrix = registration.homography(self.pattern, registration.pattern(result), result.shape[1])
        for wide, wanted in zip(_cut(result, matrix, self.middles, side + 2 * _SLACK)[0], self.codes, strict=True):
            grey = _luma(wide).clip(0)
            grey = grey if result.dtype == np.uint8 else np.sqrt(grey / (grey.mean() + 1e-30))
            likeness = cv2.matchTemplate(grey - grey.mean(), _luma(wanted), cv2.TM_CCOEFF_NORMED)
            left, top = cv2.minMaxLoc(likeness)[3]
            blocks.append(wide[top : top + side, left : left + side])
        return np.stack(blocks)

    def _as_shot(self, blocks):
        """Light through each best frame's own curve, which is found by matching the histograms of each channel."""
        codes, ranks = np.empty(blocks.shape, np.float32), np.linspace(0.001, 0.999, 40)
        for frame in np.unique(self.frames):
            own = self.frames == frame
            for channel in range(3):
                light, wanted = blocks[own, ..., channel], self.codes[own, ..., channel]
                knots = (np.quantile(x[:, ::2, ::2], ranks) for x in (light, wanted))
                codes[own, ..., channel] = np.interp(light, *knots)
        return codes

    def merge_faults(self, light):
        codes = self._as_shot(self._found_in(light))
        got, wanted = ([_luma(block) for block in blocks] for blocks in (codes, self.codes))
        plain = _strength(wanted, _TEXTURE_BAND) < _PLAIN
        noisy = _strength(got, _GRAIN_BAND) > _NOISY * _strength(wanted, _GRAIN_BAND) + _VISIBLE_GRAIN
        soft = _strength(got, _DETAIL_BAND) < _SOFT * _strength(wanted, _DETAIL_BAND)
        stained = np.hypot(*(_mean_lab(codes) - _mean_lab(self.codes))[:, 1:].T) > _STAINED
        return (
            look.percent("Noisy", noisy[plain]) | look.percent("Soft", soft[~plain]) | look.percent("Stained", stained)
        )

    def picture_faults(self, picture):
        both = self._found_in(picture), self.codes
        scores = look.texture_faults(*(_strength(map(look.shown_stops, blocks), _TEXTURE_BAND) for blocks in both))
        got, wanted = map(_mean_lab, both)
        # A change of exposure scales a* and b* as it does L* + 16.
        off = got[:, 1:] * (wanted[:, :1] + 16) / (got[:, :1] + 16) - wanted[:, 1:]
        return scores | look.percent("Miscoloured", np.hypot(*off.T) > _MISCOLOURED) | look.brightness(picture)
