"""`hdrkit.fuse`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from hdrkit.errors import HdrkitError, notices
from hdrkit.fusion.bracket import Bracket, calibrated
from hdrkit.fusion.frame import CLIPPED
from hdrkit.fusion.fullsize import at_full_size
from hdrkit.fusion.neutral import adopted_neutral
from hdrkit.fusion.order import MOST_FRAMES
from hdrkit.fusion.paper import drawn
from hdrkit.fusion.proxy import recipe_for
from hdrkit.io.pictures import Photo, Radiance, Scale, check_size
from hdrkit.io.read import read_photo
from hdrkit.runtime.network import Network, open_network
from hdrkit.runtime.threads import parallel_map

Source = Photo | np.ndarray | str | os.PathLike[str]
_MOST_STOPS = 40
_NOTED_CLIPPING = 1e-4  # The share of the picture from which a note is given.
_CLIPPING_STEP = 4  # It is counted on every fourth row.


def _photo(source: Source, index: int) -> Photo:
    if isinstance(source, Photo):
        return source
    if not isinstance(source, np.ndarray):
        return read_photo(Path(source))
    if source.dtype not in (np.uint8, np.uint16) or source.shape[2:] not in ((), (3,), (4,)) or source.ndim < 2:
        raise HdrkitError(
            f"frame {index}: expected uint8 or uint16 of (height, width, 3), not {source.dtype} of {source.shape}"
        )
    check_size(*source.shape[1::-1])
    return replace(Photo.of(source), name=f"frame {index}")


def read_bracket(frames: Sequence[Source]) -> list[Photo]:
    """The decoded frames, which `fuse_picture` takes as they are."""
    return parallel_map(lambda item: _photo(item[1], item[0]), enumerate(frames))


def _check_arguments(frames: Sequence[Source], ev: Sequence[float] | None, reference: int | None) -> None:
    if not 2 <= len(frames) <= MOST_FRAMES:
        named = len(frames) and not isinstance(frames[0], np.ndarray)
        first = f"{frames[0].name if isinstance(frames[0], Photo) else frames[0]}: " if named else ""
        raise HdrkitError(f"{first}a bracket has 2 to {MOST_FRAMES} frames, not {len(frames)}")
    if ev is not None and (len(ev) != len(frames) or not all(abs(stop) < _MOST_STOPS for stop in ev)):
        raise HdrkitError(f"--ev needs one number of stops for each of the {len(frames)} frames")
    if reference is not None and reference not in range(len(frames)):
        raise HdrkitError(f"the reference must be 0 to {len(frames) - 1}, not {reference}")


def _note_clipping(bracket: Bracket) -> None:
    darkest = bracket.frames[0]
    sampled, lowest = darkest.codes[::_CLIPPING_STEP], (darkest.table <= CLIPPED).sum(0).astype(float)
    share = cv2.countNonZero(cv2.inRange(sampled, lowest, np.full(3, float(len(darkest.table))))) / sampled[..., 0].size
    if share >= _NOTED_CLIPPING:
        notices.warning(
            "%s: %.2f %% of the picture is clipped in every frame", bracket.adapter.reference.name, 100 * share
        )


def _merged(bracket: Bracket, network: Network) -> tuple[np.ndarray, tuple[float, float] | None]:
    """The radiance, and its `Radiance.neutral`."""
    if not network.config["guided"]:
        return drawn(bracket, network), None
    recipe = recipe_for(bracket, network)
    return at_full_size(recipe, network), adopted_neutral(bracket, recipe.layers)


def fuse_picture(
    frames: Sequence[Source],
    *,
    ev: Sequence[float] | None = None,
    reference: int | None = None,
    device: str = "auto",
    weights: str | os.PathLike[str] | None = None,
) -> tuple[Radiance, int]:
    """`fuse`, with the reference frame's metadata and its place among `frames`."""
    _check_arguments(frames, ev, reference)
    network = open_network("fuse", weights, device)
    photos = read_bracket(frames)
    bracket = calibrated(photos, ev, reference)
    _note_clipping(bracket)
    chosen, (merge, neutral) = bracket.adapter.reference, _merged(bracket, network)
    picture = Radiance(
        bracket.adapter.to_bt709(merge, 1 / bracket.frames[0].exposure),
        capture=chosen.capture,
        name=None,
        scale=Scale.bracket,
        white_luminance=chosen.white_luminance,
        neutral=neutral,
    )
    return picture, next(index for index, photo in enumerate(photos) if photo is chosen)


def fuse(
    frames: Sequence[Source],
    *,
    ev: Sequence[float] | None = None,
    reference: int | None = None,
    device: str = "auto",
    weights: str | os.PathLike[str] | None = None,
) -> np.ndarray:
    """Merge 2 to 32 exposures, in any order, into linear BT.709 radiance in which 1 is the reference's white.

    `frames` are files, or uint8 or uint16 RGB arrays. `ev` gives their exposures in stops, and `reference` the
    index of the frame whose geometry the result has. Returns float32 of (height, width, 3).
    """
    return fuse_picture(frames, ev=ev, reference=reference, device=device, weights=weights)[0].pixels
