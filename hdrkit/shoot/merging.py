"""Reading one bracket's files and merging them, as two steps that a batch can overlap."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hdrkit.color.spaces import ColorSpace
from hdrkit.errors import HdrkitError, is_lack_of_memory
from hdrkit.runtime.threads import beside, parallel_map
from hdrkit.shoot.matching import Standard

if TYPE_CHECKING:
    from hdrkit.io.pictures import Photo, Radiance


@dataclass(frozen=True)
class Merging:
    """How brackets are merged. `color_space` stands in for the frames' own primaries."""

    ev: list[float] | None = None
    color_space: str | None = None
    device: str = "auto"
    weights: Path | None = None

    def __post_init__(self) -> None:
        if self.color_space not in (None, *ColorSpace):
            raise HdrkitError(f"the colour space is one of {', '.join(ColorSpace)}, not {self.color_space}")

    def _photo(self, path: Path) -> "Photo | HdrkitError":
        from hdrkit.color.primaries import to_bt709
        from hdrkit.io.read import read_photo

        try:
            photo = read_photo(path)
        except HdrkitError as error:
            if is_lack_of_memory(error):  # No fault of this frame's, and no reason to merge without it.
                raise
            return error
        if self.color_space is None:
            return photo
        return replace(photo, to_bt709=to_bt709(ColorSpace(self.color_space).chromaticities))

    def read(self, frames: list[Path], left_out: dict[Path, str] | None) -> "dict[Path, Photo]":
        """Given `left_out`, frames that cannot be read are entered there, as long as two remain."""
        from hdrkit.runtime.network import open_network

        load_network = partial(open_network, "fuse", self.weights, self.device)
        read = dict(zip(frames, beside(load_network, partial(parallel_map, self._photo, frames)), strict=True))
        errors = {path: error for path, error in read.items() if isinstance(error, HdrkitError)}
        if errors and (left_out is None or len(read) - len(errors) < 2):
            raise next(iter(errors.values()))
        if left_out is not None:
            left_out |= {path: f"{error}; its bracket is merged without it" for path, error in errors.items()}
        return {path: photo for path, photo in read.items() if not isinstance(photo, HdrkitError)}

    def merge(
        self, photos: "dict[Path, Photo]", reference: Path | None, standard: Standard | None
    ) -> "tuple[Radiance, Path]":
        """The merge and its reference. `photos` is emptied, to make room for what follows."""
        from hdrkit.fusion.api import fuse_picture

        paths = list(photos)
        frames = [standard.balanced(photos.pop(path)) if standard else photos.pop(path) for path in paths]
        place = paths.index(reference) if reference in paths else None
        picture, place = fuse_picture(frames, ev=self.ev, reference=place, device=self.device, weights=self.weights)
        return picture, paths[place]
