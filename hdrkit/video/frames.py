"""The frames of a source, and what a user can say about how to read one."""

import math
from dataclasses import dataclass
from fractions import Fraction

import av
import cv2
import numpy as np

from hdrkit.color.primaries import luminance
from hdrkit.color.spaces import ColorSpace
from hdrkit.errors import HdrkitError
from hdrkit.io.pictures import Scale
from hdrkit.video.geometry import Size
from hdrkit.video.libav import plane_views
from hdrkit.video.signal import TRANSFERS, Signal

TIME_TOLERANCE = 0.001  # Matroska rounds times to milliseconds.


@dataclass(frozen=True)
class Reading:
    """`start` and `duration` choose a part, in seconds. `lead_in` asks for the frames of so long before it as well.

    With `tracks`, a clip hands on the packets of its other tracks.
    """

    transfer: str | None = None
    fps: float | Fraction | str | None = None
    layer: str | None = None
    color_space: str | None = None
    max_size: int | None = None
    start: float = 0
    duration: float | None = None
    lead_in: float = 0
    subsampling: int = 420
    tracks: bool = False

    def __post_init__(self) -> None:
        if self.transfer not in (None, *TRANSFERS):
            raise HdrkitError(f"the transfer is one of {', '.join(TRANSFERS)}, not {self.transfer}")
        if self.color_space not in (None, *ColorSpace):
            raise HdrkitError(f"the colour space is one of {', '.join(ColorSpace)}, not {self.color_space}")
        if not 0 <= self.start < math.inf:
            raise HdrkitError(f"the start must be 0 seconds or later, not {self.start}")
        if self.duration is not None and not 0 < self.duration < math.inf:
            raise HdrkitError(f"the duration must be more than 0 seconds, not {self.duration}")
        if self.max_size is not None and self.max_size < 2:
            raise HdrkitError(f"a video's size must be at least 2, not {self.max_size}")


@dataclass
class CodedFrame:
    """Planar Y'CbCr, as a decoder gives it. Times count the source's `time_base`."""

    picture: av.VideoFrame
    signal: Signal
    pts: int
    duration: int
    lead_in: bool = False

    def codes(self, size: Size | None = None) -> np.ndarray:
        """Y', Cb and Cr on the last axis, at the frame's own size or reduced to `size`."""
        planes = plane_views(self.picture)
        method = cv2.INTER_LINEAR if size is None else cv2.INTER_AREA
        size = size or (self.picture.width, self.picture.height)
        return cv2.merge([cv2.resize(plane.astype(np.float32), size, interpolation=method) for plane in planes])

    def light(self) -> np.ndarray:
        """Linear BT.709: nits for HDR, and 0..1 for SDR."""
        return self.signal.light(self.codes())

    def luma(self) -> np.ndarray:
        """The signal's own luma, in 0..1."""
        return self.signal.normalised(self.codes())[..., 0].clip(0, 1)


@dataclass
class LinearFrame:
    """Linear BT.709 from a picture file, in that file's own scale."""

    pixels: np.ndarray
    scale: Scale
    pts: int
    duration: int = 1
    lead_in: bool = False

    def light(self) -> np.ndarray:
        return self.pixels

    def luma(self) -> np.ndarray:
        return luminance(self.pixels).clip(0, 1)


Frame = CodedFrame | LinearFrame
