"""The choices that a user can make about a picture's look, for stills and video alike."""

from dataclasses import dataclass

from hdrkit.errors import HdrkitError

RANGES = {
    "exposure": (-10, 10),
    "contrast": (-1, 1),
    "highlights": (-1, 1),
    "shadows": (-1, 1),
    "strength": (0, 1),
    "saturation": (0, 2),
}
KELVIN = (2000, 15000)
METERINGS = ("auto", "file", "scene")


@dataclass(frozen=True)
class Look:
    """`exposure` is in stops, and `strength` scales the local gain. `white_balance` is "auto" or the light's kelvin."""

    exposure: float = 0
    contrast: float = 0
    highlights: float = 0
    shadows: float = 0
    strength: float = 1
    saturation: float = 1
    white_balance: str | float | None = None
    metering: str = "auto"

    def __post_init__(self) -> None:
        for name, (low, high) in RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise HdrkitError(f"the {name} must be {low} to {high}, not {getattr(self, name)}")
        if self.metering not in METERINGS:
            raise HdrkitError(f"the metering is one of {', '.join(METERINGS)}, not {self.metering}")
        if self.white_balance not in (None, "auto") and not KELVIN[0] <= (self.kelvin or 0) <= KELVIN[1]:
            raise HdrkitError(
                f"the white balance is auto, or {KELVIN[0]} to {KELVIN[1]} kelvin, not {self.white_balance}"
            )

    @property
    def kelvin(self) -> float | None:
        """The light's temperature, if one was given."""
        try:
            return float(str(self.white_balance).lower().removesuffix("k"))
        except ValueError:
            return None
