"""From light in memory to a finished file."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hdrkit.errors import HdrkitError
from hdrkit.io.suffixes import DISPLAY_FORMATS, JPEG, TIFF
from hdrkit.shoot.batch import Facts
from hdrkit.shoot.matching import Standard
from hdrkit.tonemapping.look import Look

if TYPE_CHECKING:
    import numpy as np

    from hdrkit.io.pictures import Radiance
    from hdrkit.tonemapping.metering import Metering


@dataclass(frozen=True)
class Delivery:
    """How results are finished. `weights` are the tone mapper's. `bits` makes a TIFF a picture, not linear light."""

    look: Look = field(default_factory=Look)
    bits: int | None = None
    max_size: int | None = None
    quality: int | None = None
    gain_map: bool = False
    keep_location: bool = False
    device: str = "auto"
    weights: Path | None = None

    @classmethod
    def of(cls, **options: Any) -> "Delivery":
        """From keywords in which the look's stand beside the others."""
        look = Look(**{own.name: options.pop(own.name) for own in fields(Look) if own.name in options})
        return cls(look, **options)

    def __post_init__(self) -> None:
        if self.bits not in (None, 8, 16):
            raise HdrkitError(f"the depth must be 8 or 16 bits, not {self.bits}")
        if self.max_size is not None and self.max_size < 1:
            raise HdrkitError(f"the largest size must be 1 or more, not {self.max_size}")
        if self.quality is not None and not 1 <= self.quality <= 100:
            raise HdrkitError(f"the quality must be 1 to 100, not {self.quality}")

    @property
    def wants_jpeg(self) -> bool:
        return self.gain_map or self.quality is not None

    def is_picture(self, suffix: str) -> bool:
        """Whether a file of this kind is tone mapped."""
        return suffix in DISPLAY_FORMATS and (suffix not in TIFF or self.bits is not None)

    def check(self, suffix: str, name: object) -> None:
        """Refuses options that a file of this kind cannot follow."""
        if suffix in JPEG and self.bits == 16:
            raise HdrkitError(f"{name}: a JPEG holds only 8 bits; write a PNG or a TIFF")
        if suffix not in JPEG and self.wants_jpeg:
            raise HdrkitError(f"{name}: {'--gain-map' if self.gain_map else '--quality'} is for a JPEG")
        asked = [own.name for own in fields(Look) if getattr(self.look, own.name) != own.default]
        asked += ["bits"] if self.bits else []
        if asked and not self.is_picture(suffix):
            raise HdrkitError(
                f"{name}: holds linear light, and --{asked[0].replace('_', '-')} is for a picture: "
                "a JPEG, a PNG, or a TIFF with --bits"
            )

    def load_network(self) -> None:
        from hdrkit.runtime.network import open_network

        open_network("tonemap", self.weights, self.device)

    def meter(self, picture: "Radiance", suffix: str) -> "Metering | None":
        """What a picture gets, if it is tone mapped on its way to a file of this kind."""
        if not self.is_picture(suffix):
            return None
        from hdrkit.tonemapping.still import meter

        return meter(picture, self.look, device=self.device, weights=self.weights)

    def _shown(
        self, picture: "Radiance", metering: "Metering | None", keep_alpha: bool
    ) -> "tuple[np.ndarray, np.ndarray | None]":
        """The picture, and its HDR rendition if there is to be a gain map.

        They are reduced after tone mapping: in linear light, a bright window would swallow its own bars.
        """
        from hdrkit.shoot.resizing import fitted_picture
        from hdrkit.tonemapping.still import renditions, tonemap_picture

        options: dict[str, Any] = {"metering": metering, "device": self.device, "weights": self.weights}
        if self.gain_map:
            codes, hdr = renditions(picture, self.look, **options)
            return fitted_picture(codes, self.max_size), fitted_picture(hdr, self.max_size)
        codes = tonemap_picture(picture, self.look, bits=self.bits or 8, keep_alpha=keep_alpha, **options)
        return fitted_picture(codes, self.max_size), None

    def write(self, path: Path, picture: "Radiance", overwrite: bool, standard: Standard | None = None) -> Facts:
        from hdrkit.io.write import DEFAULT_QUALITY, write_display, write_radiance
        from hdrkit.shoot.resizing import fitted

        suffix = path.suffix.lower()
        options: dict[str, Any] = {"overwrite": overwrite, "keep_location": self.keep_location}
        picture = standard.bring(picture, path) if standard else picture
        if self.is_picture(suffix):
            pixels, hdr = self._shown(picture, standard.metering if standard else None, suffix not in JPEG)
            write_display(path, pixels, picture.capture, quality=self.quality or DEFAULT_QUALITY, hdr=hdr, **options)
        else:
            pixels = fitted(picture.pixels, self.max_size)
            write_radiance(path, replace(picture, pixels=pixels), **options)
        return {"width": pixels.shape[1], "height": pixels.shape[0]}
