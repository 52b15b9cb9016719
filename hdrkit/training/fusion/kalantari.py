"""Real brackets with their truth, in the layout of Kalantari and Ramamoorthi's data set."""

from pathlib import Path

import numpy as np

from hdrkit.errors import HdrkitError
from hdrkit.fusion.frame import Frame
from hdrkit.fusion.homography import find_homography
from hdrkit.fusion.noise import measured_shots
from hdrkit.fusion.response import GAMMA
from hdrkit.io.read import read_photo, read_radiance
from hdrkit.training.fusion.render import Bracket


def _frame(path: Path, stops: float) -> Frame:
    codes = read_photo(path).pixels
    light = np.linspace(0, 1, np.iinfo(codes.dtype).max + 1, dtype=np.float32) ** GAMMA
    return Frame(codes, light[:, None].repeat(3, 1), 2**stops)


def read_kalantari(folder: Path) -> Bracket:
    """Three TIFFs from dark to bright, their stops in `exposure.txt`, and the truth in `HDRImg.hdr`."""
    paths = [path for path in sorted(folder.iterdir()) if path.suffix.lower() in (".tif", ".tiff")]
    try:
        stops = np.loadtxt(folder / "exposure.txt", encoding="utf-8-sig").ravel()
    except ValueError as error:
        raise HdrkitError(f"{folder / 'exposure.txt'}: expected three numbers, one a line") from error
    truth = read_radiance(folder / "HDRImg.hdr").pixels
    whole = len(paths) == len(stops) == 3
    frames = [_frame(path, float(stop - stops[1])) for path, stop in zip(paths, stops, strict=True)] if whole else []
    if not whole or any(frame.codes.shape != truth.shape for frame in frames):
        raise HdrkitError(f"{folder}: expected three TIFFs of the size of HDRImg.hdr, and three exposures")
    for frame, shot in zip(frames, measured_shots(frames, [1] * 3), strict=True):
        frame.shot = shot
    short, middle, long = (frame.codes / np.float32(len(frame.table) - 1) for frame in frames)
    homographies = [np.linalg.inv(find_homography(short, middle)[0]), np.eye(3), find_homography(middle, long)[0]]
    # The data set's radiance is 1 where an exposure of 0 stops clips.
    return Bracket([*frames], homographies, 1, truth * np.float32(2 ** stops[1]), np.eye(3, dtype=np.float32))
