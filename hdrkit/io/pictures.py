"""Pictures in memory. Arrays are (height, width, 3), RGB, upright."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

import numpy as np

from hdrkit.errors import HdrkitError

MAX_PIXELS = 400_000_000


def check_size(width: int, height: int) -> None:
    """Readers call this with the header's figures, before they allocate anything."""
    if width * height > MAX_PIXELS:
        raise HdrkitError(f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    if width < 1 or height < 1:
        raise HdrkitError("the picture has no pixels")


def _colour_and_alpha(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """From grey or RGB samples, either of which may be followed by alpha."""
    samples = np.atleast_3d(samples)
    colour = np.ascontiguousarray(samples[..., :3]) if samples.shape[2] > 2 else samples[..., :1].repeat(3, 2)
    return colour, samples[..., -1].copy() if samples.shape[2] in (2, 4) else None


@dataclass(frozen=True)
class Capture:
    """The metadata that carries over to outputs. Location is never read."""

    time: datetime | None = None
    make: str = ""
    model: str = ""


@dataclass
class Photo:
    """One exposure, in 8 or 16-bit codes of any response. `exposure` is time x ISO / aperture squared."""

    pixels: np.ndarray
    name: str = "frame"
    exposure: float | None = None
    seconds: float | None = None
    alpha: np.ndarray | None = None
    to_bt709: np.ndarray | None = None  # For linear light, if the primaries are not BT.709's.
    developed: bool = False  # From camera RAW, and so coded with a gamma of exactly 2.2.
    capture: Capture = field(default_factory=Capture)
    orientation: int = 1  # The EXIF turn that has been applied.

    @classmethod
    def of(cls, samples: np.ndarray) -> "Photo":
        colour, alpha = _colour_and_alpha(samples)
        return cls(colour, alpha=alpha)


class Scale(StrEnum):
    """What is known of the exposure of linear light."""

    unknown = "unknown"  # Any factor may have been applied, as in a Radiance file.
    plausible = "plausible"  # An EXR or an array: 0.18 is middle grey, if the picture's level makes that believable.
    sensor = "sensor"  # 1 is where a RAW file's sensor clips, which is about a stop above its JPEG's white.
    bracket = "bracket"  # 1 is the white of a merge's reference frame, whose exposure may be far off.
    display = "display"  # Already rendered for a screen, with 1 as diffuse white: PQ, HLG, gain maps, photographs.


@dataclass
class Radiance:
    """Linear BT.709 light as float32, premultiplied by `alpha` if there is one."""

    pixels: np.ndarray
    alpha: np.ndarray | None = None
    capture: Capture = field(default_factory=Capture)
    name: str | None = "the picture"  # For notices about bad samples; None if there are to be none.
    scale: Scale = Scale.plausible
    white_luminance: float | None = None  # The scene's own nits at 1, where a camera's settings tell.

    @classmethod
    def of(cls, samples: np.ndarray) -> "Radiance":
        return cls(*_colour_and_alpha(samples.astype(np.float32, copy=False)))
