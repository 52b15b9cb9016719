"""From each kind of file to frames whose light clips at 1 in every channel, and from their merge to BT.709."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hdrkit.color.primaries import brightest_channel
from hdrkit.errors import HdrkitError
from hdrkit.fusion.frame import CLIPPED, FADING
from hdrkit.io.pictures import Photo
from hdrkit.io.sensor import developed, shared_saturation
from hdrkit.io.strips import in_strips

_COLOURLESS = 24  # The 8-bit code below which colour is not to be believed.
_PALING, _CLIPPING = 0.25, 0.8  # Shares of a channel's white.


def _kind(photo: Photo) -> str:
    matrix = None if photo.to_bt709 is None or photo.sensor else (photo.to_bt709.round(2) + 0).tolist()
    return f"{photo.sensor is None} {photo.curve is None} {matrix}"


def check_alike(photos: Sequence[Photo]) -> None:
    """Refuse a frame whose size or colour space is not that of most."""
    sizes = [f"{photo.pixels.shape[1]}x{photo.pixels.shape[0]}" for photo in photos]
    kinds = [_kind(photo) for photo in photos]
    size, kind = max(sizes, key=sizes.count), max(kinds, key=kinds.count)
    for photo, own_size, own_kind in zip(photos, sizes, kinds, strict=True):
        if own_size != size:
            raise HdrkitError(f"{photo.name}: its size is {own_size}, but {photos[sizes.index(size)].name} is {size}")
        if own_kind != kind:
            raise HdrkitError(f"{photo.name}: its colour space is not that of {photos[kinds.index(kind)].name}")


def without_shadow_colour(codes: np.ndarray) -> np.ndarray:
    """8-bit codes without the colour of the lowest of them, which is mostly rounding."""
    kept = cv2.LUT(brightest_channel(codes), np.square((np.arange(256, dtype=np.float32) / _COLOURLESS).clip(0, 1)))
    grey = cv2.cvtColor(cv2.cvtColor(codes, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return cv2.blendLinear(codes, grey, kept, 1 - kept)


def _ramp(share: np.ndarray, start: float) -> np.ndarray:
    return ((share - start) / (CLIPPED - start)).clip(0, 1)


def _neutral_where_blown(light: np.ndarray, whites: np.ndarray) -> None:
    """Takes a sensor's colours smoothly to green's white, given the level at which each channel clips."""
    places = light[..., 1] > _PALING * whites[1]
    colours = light[places]
    green, others = colours[:, 1:2], colours[:, ::2]
    # Once blue has clipped, more green would turn a blue lamp cyan, unless red keeps up. So too the other way round.
    opposite_clipped = _ramp(others / whites[::2], _CLIPPING)[:, ::-1]
    others += opposite_clipped * _ramp(green / whites[1], _PALING) * (green - others).clip(0)
    # Red and blue clip higher than green, which would leave magenta.
    light[places] = colours - _ramp(green / whites[1], FADING) * (colours - whites[1]).clip(0)


@dataclass
class Adapter:
    """Frames that state their curve are scaled by `gains` into the merge, and their merge is scaled back."""

    reference: Photo
    gains: np.ndarray
    saturation: np.ndarray | None = None

    @classmethod
    def of(cls, photos: Sequence[Photo], reference: int) -> "Adapter":
        chosen = photos[reference]
        if chosen.sensor:
            # All frames take one white balance. 1 is where the first channel clips.
            saturations, balance = shared_saturation(photos), chosen.sensor.white_balance
            return cls(chosen, balance / (np.array(saturations) * balance).min(), saturations[reference])
        # A camera that writes PQ or HLG clips far below the top of the curve.
        tops = [photo.curve[photo.pixels.max()].min() for photo in photos if photo.curve is not None]
        return cls(chosen, np.full(3, 1 / (max(tops, default=1) or 1)))

    def table(self, photo: Photo, darkest: bool) -> np.ndarray | None:
        """The `Frame.table` of a photo, or None where it must be fitted.

        Under white balance a sensor's red and blue reach above 1. The `darkest` frame keeps that, as no other has it.
        """
        if photo.curve is None:
            return None
        return np.minimum(photo.curve * self.gains, np.inf if darkest and photo.sensor else 1).astype(np.float32)

    def to_bt709(self, merge: np.ndarray, white: float) -> np.ndarray:
        """In place. `white` is that of the darkest frame."""
        matrix = np.diag(1 / self.gains)
        if self.saturation is not None:
            whites = (white * self.saturation * self.gains).astype(np.float32)
            in_strips(merge.shape, lambda rows: _neutral_where_blown(merge[rows], whites))
            return developed(cv2.transform(merge, matrix, merge), self.reference, self.saturation)
        if self.reference.to_bt709 is not None:
            matrix = self.reference.to_bt709 @ matrix
        return merge if np.array_equal(matrix, np.eye(3)) else cv2.transform(merge, matrix, merge)
