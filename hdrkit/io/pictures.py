"""Pictures in memory. Arrays are (height, width, 3), RGB, upright."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

import cv2
import numpy as np

from hdrkit.color.photometry import white_luminance
from hdrkit.errors import HdrkitError

MAX_PIXELS = 400_000_000
_BASE_ISO = 100


def check_size(width: int, height: int) -> None:
    """Readers call this with the header's figures, before they allocate anything."""
    if width * height > MAX_PIXELS:
        raise HdrkitError(f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    if width < 1 or height < 1:
        raise HdrkitError("the picture has no pixels")


def colour_and_alpha(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """From grey or RGB samples, either of which may be followed by alpha."""
    samples = np.atleast_3d(samples)
    colour = np.ascontiguousarray(samples[..., :3]) if samples.shape[2] > 2 else samples[..., :1].repeat(3, 2)
    return colour, samples[..., -1].copy() if samples.shape[2] in (2, 4) else None


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """The picture as EXIF orientation 1 to 8 says to show it."""
    if orientation in (5, 6, 7, 8):
        pixels = cv2.transpose(pixels)
    about_axis = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return pixels if about_axis is None else cv2.flip(pixels, about_axis)


@dataclass(frozen=True)
class Location:
    latitude: float  # Degrees north.
    longitude: float  # Degrees east.
    altitude: float | None = None  # Metres above the sea.


@dataclass(frozen=True)
class Capture:
    """How a picture was taken, and whose it is. It carries over to outputs; `location` only on request."""

    time: datetime | None = None  # By the camera's clock.
    make: str = ""
    model: str = ""
    serial: str = ""  # Tells two cameras of one model apart, and is never written.
    utc_offset: str = ""  # As in "+02:00".
    lens: str = ""
    focal_length: float | None = None
    seconds: float | None = None
    iso: float | None = None
    aperture: float | None = None
    bias: float | None = None  # The exposure compensation, in stops.
    artist: str = ""
    copyright: str = ""
    caption: str = ""
    keywords: tuple[str, ...] = ()
    sphere: Mapping[str, str] = field(default_factory=dict, hash=False)  # The GPano tags of a 360 picture.
    location: Location | None = None

    @property
    def exposure(self) -> float | None:
        """Time x ISO / aperture squared. A manual lens reports no aperture, so only a time is required."""
        return self.seconds and self.seconds * (self.iso or _BASE_ISO) / (self.aperture or 1) ** 2

    @property
    def white_luminance(self) -> float | None:
        """The scene's nits at this exposure's white."""
        return white_luminance(self.seconds, self.iso, self.aperture)


@dataclass(frozen=True, eq=False)
class Sensor:
    """What it takes to develop a RAW frame's light: camera colours above black, with 1 at the stated white."""

    saturation: np.ndarray  # The light at which each channel clips: as seen in this frame, or else as stated.
    white_balance: np.ndarray  # Each channel's gain as shot; green's is 1.
    baseline_exposure: float = 0  # The stops by which the camera means its pictures to be brightened.
    shading: np.ndarray | None = None  # A small picture of the gains that undo the lens's fall-off.
    highest: float = 0  # The most light that the frame shows the sensor to hold, hot pixels aside.


class CameraSettings:
    """The settings of a `capture`, for whatever has one."""

    capture: Capture

    @property
    def seconds(self) -> float | None:
        return self.capture.seconds

    @property
    def iso(self) -> float | None:
        return self.capture.iso

    @property
    def aperture(self) -> float | None:
        return self.capture.aperture

    @property
    def bias(self) -> float | None:
        return self.capture.bias

    @property
    def exposure(self) -> float | None:
        return self.capture.exposure

    @property
    def white_luminance(self) -> float | None:
        return self.capture.white_luminance


@dataclass
class Photo(CameraSettings):
    """One exposure, in 8 or 16-bit codes."""

    pixels: np.ndarray
    name: str = "frame"
    alpha: np.ndarray | None = None
    curve: np.ndarray | None = None  # The light of each code, (256 or 65536, 3), if the file states the scene's.
    to_bt709: np.ndarray | None = None  # For linear light, if it is not BT.709. RAW is white-balanced first.
    sensor: Sensor | None = None  # For camera RAW alone.
    capture: Capture = field(default_factory=Capture)

    @classmethod
    def of(cls, samples: np.ndarray) -> "Photo":
        colour, alpha = colour_and_alpha(samples)
        return cls(colour, alpha=alpha)

    def linear(self, codes: np.ndarray) -> np.ndarray:
        """The float32 light of any part of `pixels`, by `curve`."""
        assert self.curve is not None
        return cv2.LUT(codes, self.curve[:, None])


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
    neutral: tuple[float, float] | None = None  # The CIE x and y that a merge is to show as grey, if not D65's.

    @classmethod
    def of(cls, samples: np.ndarray) -> "Radiance":
        return cls(*colour_and_alpha(samples.astype(np.float32, copy=False)))
