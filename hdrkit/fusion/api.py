"""`hdrkit.fuse`."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from hdrkit.errors import HdrkitError
from hdrkit.fusion.bracket import MOST_FRAMES, arrangement, calibrated, glance
from hdrkit.fusion.fullsize import at_full_size
from hdrkit.fusion.merge import merged
from hdrkit.io.camera_files import RAW_SUFFIXES
from hdrkit.io.pictures import Photo, Radiance, check_size
from hdrkit.io.read import read_photo
from hdrkit.runtime.threads import parallel_map

if TYPE_CHECKING:
    from hdrkit.fusion.inference import FusionNetwork

PROXY_PIXELS = 720_000
Frame = np.ndarray | str | os.PathLike[str]


def _photo(frame: Frame, index: int) -> Photo:
    if not isinstance(frame, np.ndarray):
        return read_photo(Path(frame))
    if frame.dtype not in (np.uint8, np.uint16) or frame.shape[2:] not in ((), (3,), (4,)) or frame.ndim < 2:
        raise HdrkitError(
            f"frame {index}: expected uint8 or uint16 of (height, width, 3), not {frame.dtype} of {frame.shape}"
        )
    check_size(*frame.shape[1::-1])
    return replace(Photo.of(frame), name=f"frame {index}")


def _network(weights: str | os.PathLike[str] | None, device: str) -> "FusionNetwork":
    from hdrkit.fusion.inference import FusionNetwork  # Late, so that frames decode and align while torch loads.

    return FusionNetwork(Path(weights) if weights else None, device)


def find_reference(paths: Sequence[Path]) -> int:
    """The place of the frame that `fuse` would take as the reference; 0 if the frames cannot be fused."""
    try:
        # Developing a folder of RAW files twice would take minutes, and their tags are the camera's own.
        if len(paths) % 2 and all(path.suffix.lower() in RAW_SUFFIXES for path in paths):
            tags = [read_photo(path, pixels=False).exposure or 0 for path in paths]
            if all(tags) and len(set(tags)) == len(tags):
                return tags.index(sorted(tags)[len(tags) // 2])
        return arrangement(parallel_map(lambda path: glance(read_photo(path)), paths[:MOST_FRAMES]))[1]
    except HdrkitError:
        return 0


def fuse_picture(
    frames: Sequence[Frame],
    *,
    ev: Sequence[float] | None = None,
    reference: int | None = None,
    device: str = "auto",
    weights: str | os.PathLike[str] | None = None,
    use_network: bool = True,
) -> tuple[Radiance, int]:
    """`fuse`, with the reference frame's metadata and its place among `frames`."""
    if not 2 <= len(frames) <= MOST_FRAMES:
        first = f"{frames[0]}: " if len(frames) and not isinstance(frames[0], np.ndarray) else ""
        raise HdrkitError(f"{first}a bracket has 2 to {MOST_FRAMES} frames, not {len(frames)}")
    if ev is not None and (len(ev) != len(frames) or not all(abs(stop) < 40 for stop in ev)):
        raise HdrkitError(f"--ev needs one number of stops for each of the {len(frames)} frames")
    if reference is not None and reference not in range(len(frames)):
        raise HdrkitError(f"the reference must be 0 to {len(frames) - 1}, not {reference}")
    photos = parallel_map(lambda item: _photo(item[1], item[0]), enumerate(frames))
    height, width = photos[0].pixels.shape[:2]
    factor = min(math.ceil(math.sqrt(height * width / PROXY_PIXELS)), height, width)
    if weights and not _network(weights, device).takes_proxy:
        factor = 1
    bracket = calibrated(photos, factor, ev, reference)
    merge = merged(bracket, lambda planes, exposures: _network(weights, device)(planes, exposures, use_network))
    radiance = at_full_size(bracket, merge) if factor > 1 else merge.radiance
    chosen = bracket.photos[bracket.reference]
    if chosen.to_bt709 is not None:
        cv2.transform(radiance, chosen.to_bt709, radiance)
    return Radiance(radiance, capture=chosen.capture, name=None), next(
        i for i, photo in enumerate(photos) if photo is chosen
    )


def fuse(
    frames: Sequence[Frame],
    *,
    ev: Sequence[float] | None = None,
    reference: int | None = None,
    device: str = "auto",
    weights: str | os.PathLike[str] | None = None,
) -> np.ndarray:
    """Merge two to nine exposures, in any order, into linear BT.709 radiance in which 1 is the reference's white.

    `frames` are files, or uint8 or uint16 RGB arrays. `ev` gives their exposures in stops, and `reference` the
    index of the frame whose geometry the result has. Returns float32 of (height, width, 3).
    """
    return fuse_picture(frames, ev=ev, reference=reference, device=device, weights=weights)[0].pixels
