"""RGB spaces by name. It imports no array library, so a command line can list them."""

from enum import StrEnum

# Chromaticities are x and y of red, green, blue and white, as in an OpenEXR header.
Chromaticities = tuple[float, ...]

D65 = (0.3127, 0.3290)
_ACES_WHITE = (0.32168, 0.33767)

BT709 = (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, *D65)
BT2020 = (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, *D65)
DISPLAY_P3 = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060, *D65)
ADOBE_RGB = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06, *D65)
ACES_AP0 = (0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, *_ACES_WHITE)
ACES_AP1 = (0.713, 0.293, 0.165, 0.830, 0.128, 0.044, *_ACES_WHITE)
XYZ = (1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1 / 3, 1 / 3)


class ColorSpace(StrEnum):
    """The primaries that a user can put in place of a file's own."""

    bt709 = "bt709"
    p3 = "p3"
    bt2020 = "bt2020"
    acescg = "acescg"
    aces = "aces"

    @property
    def chromaticities(self) -> Chromaticities:
        return {"bt709": BT709, "p3": DISPLAY_P3, "bt2020": BT2020, "acescg": ACES_AP1, "aces": ACES_AP0}[self]
