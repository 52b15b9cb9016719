"""Giving many results the exposure and the white balance that one of them gets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from hdrkit.errors import blaming, notices

if TYPE_CHECKING:
    from hdrkit.io.pictures import Capture, Photo, Radiance, Scale, Sensor
    from hdrkit.tonemapping.metering import Metering


@dataclass(frozen=True)
class Standard:
    """What the matched file gets. Only pictures have a `metering`, and a `sensor` whose white balance they share."""

    scale: "Scale"
    white_luminance: float | None
    capture: "Capture"
    metering: "Metering | None"
    sensor: "Sensor | None"

    @classmethod
    def of(cls, picture: "Radiance", metering: "Metering | None", sensor: "Sensor | None" = None) -> "Standard":
        return cls(picture.scale, picture.white_luminance, picture.capture, metering, sensor if metering else None)

    def balanced(self, photo: "Photo") -> "Photo":
        """A RAW frame under the matched file's white balance, in place of what the camera chose for it."""
        if not (self.sensor and photo.sensor):
            return photo
        return replace(photo, sensor=replace(photo.sensor, white_balance=self.sensor.white_balance))

    def bring(self, picture: "Radiance", name: object) -> "Radiance":
        """The picture on the standard's scale, where equal values are equal light in the scene. It works in place."""
        own, capture = picture.capture, self.capture
        if picture.white_luminance and self.white_luminance:
            factor = picture.white_luminance / self.white_luminance
        elif own.exposure and capture.exposure:
            # With a manual lens, these tags are all that records the scale, so they must follow it.
            factor = capture.exposure / own.exposure
            own = replace(own, seconds=capture.seconds, iso=capture.iso, aperture=capture.aperture)
        else:
            if own.exposure or capture.exposure or picture.scale == "bracket":  # Renders share a scale as they are.
                notices.warning("%s: no tags relate its exposure to that of --match, so they are taken as equal", name)
            return picture
        pixels = picture.pixels if picture.pixels.flags.writeable else picture.pixels.copy()
        pixels *= factor
        return replace(picture, pixels=pixels, capture=own, scale=self.scale, white_luminance=self.white_luminance)


def once(match: Path | None, measure: Callable[[Path], Standard]) -> Callable[[], Standard | None]:
    """Measures when a job first asks, so that a rerun with nothing left to do decodes nothing."""
    if match is None:
        return lambda: None
    with blaming(match):
        match.stat()
    lock, remembered = Lock(), cache(measure)

    def standard() -> Standard:
        with lock, blaming(match):
            return remembered(match)

    return standard
