"""What a camera's settings say about the light in front of it."""

# ISO 12232's saturation speed is 78 lux-seconds over the exposure that clips, and a lens passes 0.65 L t / N^2.
_CLIPPING_EXPOSURE = 78 / 0.65


def white_luminance(seconds: float | None, iso: float | None, aperture: float | None) -> float | None:
    """The scene's luminance, in nits, that comes out as white at these settings; None unless all are known."""
    if not (seconds and iso and aperture):
        return None
    return _CLIPPING_EXPOSURE * aperture**2 / (seconds * iso)
