"""Aligned brackets for TransU-Fusion to learn from: rendered ones, and real ones in Kalantari's layout."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from hdrkit.errors import HdrkitError
from hdrkit.fusion.flow import pixel_grid
from hdrkit.fusion.homography import find_homography
from hdrkit.fusion.response import Response
from hdrkit.fusion.triple import Side, aligned_side, pack
from hdrkit.io.read import read_radiance
from hdrkit.training.fusion.render import Bracket
from hdrkit.training.scenes import load_photo

_BLOCK = 16


@dataclass
class Example:
    """The planes of `triple.pack` and the truth, in half floats. `trouble` is each block's chance to be drawn."""

    planes: np.ndarray
    exposures: np.ndarray
    truth: np.ndarray
    trouble: np.ndarray

    @classmethod
    def of(cls, bracket: Bracket, align: bool) -> "Example":
        codes, response = bracket.frames[1], bracket.response
        assert codes is not None
        linear = response.decode(codes)

        def side(index: int) -> Side | None:
            frame, exposure = bracket.frames[index], bracket.exposures[index]
            if frame is None:
                return None
            if not align:
                return Side(frame, exposure, pixel_grid(*frame.shape[:2]))
            return aligned_side(linear, frame, exposure, bracket.homographies[index], response)

        planes, exposures = pack(side(0), codes, linear, side(2), response)
        truth = np.minimum(bracket.truth, 1 / exposures[0]).transpose(2, 0, 1)
        # Blocks where the best single frame is still wrong have the most to teach.
        errors = np.square(np.log((planes[:, 4] + 2e-3) / (truth[1] + 2e-3)))
        size = max(codes.shape[1] // _BLOCK, 1), max(codes.shape[0] // _BLOCK, 1)
        least = np.min([cv2.resize(error, size, interpolation=cv2.INTER_AREA) for error in errors], 0)
        trouble = np.sqrt(least).astype(np.float64) + 0.02
        return cls(planes.astype(np.float16), exposures, truth.astype(np.float16), trouble / trouble.sum())

    def crop(self, side: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Planes and truth of a random square, flipped at random."""
        centre = (
            np.unravel_index(rng.choice(self.trouble.size, p=self.trouble.ravel()), self.trouble.shape)
            + rng.uniform(-1, 2, 2)
        ) * _BLOCK
        top, left = (centre - side / 2).clip(0, np.array(self.truth.shape[1:]) - side).astype(int)
        down, across = rng.choice([-1, 1], 2)
        planes, truth = (
            x[..., top : top + side, left : left + side][..., ::down, ::across] for x in (self.planes, self.truth)
        )
        return planes, truth


def read_kalantari(folder: Path) -> Bracket:
    """Three TIFFs from dark to bright, their stops in `exposure.txt`, and the truth in `HDRImg.hdr`."""
    frames = [load_photo(path) for path in sorted(folder.iterdir()) if path.suffix.lower() in (".tif", ".tiff")]
    try:
        stops = np.loadtxt(folder / "exposure.txt", encoding="utf-8-sig").ravel()
    except ValueError as error:
        raise HdrkitError(f"{folder / 'exposure.txt'}: expected three numbers, one a line") from error
    truth = read_radiance(folder / "HDRImg.hdr").pixels
    if len(frames) != 3 or len(stops) != 3 or any(frame.shape != truth.shape for frame in frames):
        raise HdrkitError(f"{folder}: expected three TIFFs of the size of HDRImg.hdr, and three exposures")
    to_short, to_long = (
        np.linalg.inv(find_homography(frames[0], frames[1])[0]),
        find_homography(frames[1], frames[2])[0],
    )
    exposures = (2 ** (stops - stops[1])).tolist()
    # The data set's radiance is 1 where an exposure of 0 stops clips.
    return Bracket(
        [*frames], exposures, [to_short, np.eye(3), to_long], Response.gamma(), truth * np.float32(2 ** stops[1])
    )
