"""What the network merges: a reference between a shorter and a longer exposure, aligned to it."""

from dataclasses import dataclass

import cv2
import numpy as np

from hdrkit.fusion.flow import align, inside, sample
from hdrkit.fusion.response import Response


@dataclass
class Side:
    """A frame beside the reference. `exposure` is relative to it, and `at` is where each of its pixels was found."""

    codes: np.ndarray
    exposure: float
    at: np.ndarray


def aligned_side(
    reference: np.ndarray, codes: np.ndarray, exposure: float, homography: np.ndarray, response: Response
) -> Side:
    """A frame brought onto the linear `reference`, whose white is 1."""
    at = align(reference, response.decode(codes) / exposure, homography, min(1, 1 / exposure), max(1, 1 / exposure))
    # OpenCV resamples four channels much faster than three.
    warped = sample(cv2.cvtColor(codes, cv2.COLOR_RGB2RGBA), at)
    return Side(cv2.cvtColor(warped, cv2.COLOR_RGBA2RGB).clip(0, 1), exposure, at)


def pack(
    short: Side | None, codes: np.ndarray, linear: np.ndarray, long: Side | None, response: Response
) -> tuple[np.ndarray, np.ndarray]:
    """(frame, 7, height, width) planes, and the three exposures.

    The planes are the paper's six channels, codes and radiance, and a mask of where the frame shows the scene.
    A missing frame is the reference again, masked out.
    """
    planes = np.zeros((3, 7, *codes.shape[:2]), np.float32)
    planes[:, :3], planes[:, 3:6], planes[1, 6] = codes.transpose(2, 0, 1), linear.transpose(2, 0, 1), 1
    for index, side in ((0, short), (2, long)):
        if side:
            planes[index, :3] = side.codes.transpose(2, 0, 1)
            planes[index, 3:6] = response.decode(side.codes).transpose(2, 0, 1) / side.exposure
            planes[index, 6] = inside(side.at)
    return planes, np.array([short.exposure if short else 1, 1, long.exposure if long else 1], np.float32)
