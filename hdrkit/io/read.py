"""Reading any picture, as one exposure or as linear light."""

from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from hdrkit.color.spaces import Chromaticities, ColorSpace
from hdrkit.errors import HdrkitError, notices
from hdrkit.io.formats.base import PictureFile
from hdrkit.io.formats.light import LightFile
from hdrkit.io.gain_maps import GainMap, brightening
from hdrkit.io.meaning import ColourTags, Meaning, meaning_of
from hdrkit.io.opening import opened
from hdrkit.io.pictures import Photo, Radiance, colour_and_alpha, upright
from hdrkit.io.strips import in_strips

_NO_EXPOSURE = "is already an HDR picture, not one exposure from a camera"


def _report(path: Path, file: PictureFile) -> None:
    if file.passed_over:
        notices.warning("%s: passed over what could not be read: its %s", path, ", its ".join(sorted(file.passed_over)))
    if file.remark:
        notices.warning("%s: %s", path, file.remark)


def _meaning(file: PictureFile, primaries: Chromaticities | None = None) -> Meaning:
    return meaning_of(file.colours, file.floats, file.passed_over, primaries)


def read_photo(path: Path) -> Photo:
    """One exposure from a camera. Of a gain-map photograph, that is its ordinary picture."""
    with opened(path) as file:
        if file.floats:
            raise HdrkitError(_NO_EXPOSURE)
        if isinstance(file, LightFile):
            photo = file.photo()
        else:
            photo, meaning = Photo.of(upright(file.samples(), file.orientation)), _meaning(file)
            if photo.pixels.dtype.kind == "f":
                raise HdrkitError(_NO_EXPOSURE)
            photo.curve = None if meaning.is_ordinary else meaning.table(photo.pixels.dtype)
            photo.to_bt709, photo.capture = meaning.to_bt709, file.capture()
    _report(path, file)
    return replace(photo, name=str(path))


def _holds_light(file: PictureFile) -> bool:
    return isinstance(file, LightFile) or file.floats or not _meaning(file).is_ordinary or file.gain_map() is not None


def is_linear(path: Path) -> bool:
    """Whether a file holds HDR light, as RAW and a gain-map photograph do too, by its header alone."""
    with opened(path) as file:
        return _holds_light(file)


def frame_rate(path: Path) -> Fraction | None:
    """The rate that a frame of a sequence states in its header."""
    with opened(path) as file:
        return file.frame_rate()


def _around_gain_map(meaning: Meaning, gain_map: GainMap | None, file: PictureFile) -> tuple[np.ndarray | None, ...]:
    """The matrices into the space that the gains apply in, and from there to BT.709."""
    if gain_map is None or gain_map.gains.in_base_colours or gain_map.colours == ColourTags():
        return None, meaning.to_bt709
    own = meaning_of(gain_map.colours, False, file.passed_over).to_bt709
    base, other = (np.eye(3) if matrix is None else matrix for matrix in (meaning.to_bt709, own))
    return np.linalg.solve(other, base), own


def _straight(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Samples as they were before they were multiplied by alpha, which is when their curve was applied."""
    straight = colour / np.where(alpha > 0, alpha, 1)[..., None]
    return (
        straight
        if colour.dtype.kind == "f"
        else straight.round().clip(0, np.iinfo(colour.dtype).max).astype(colour.dtype)
    )


def _light(file: PictureFile, primaries: Chromaticities | None) -> Radiance:
    """Of a file whose numbers mean whatever its tags say."""
    meaning = _meaning(file, primaries)
    gain_map = file.gain_map()
    colour, alpha = colour_and_alpha(upright(file.samples(), file.orientation))
    if alpha is not None:
        alpha = alpha.astype(np.float32) / (1 if alpha.dtype.kind == "f" else np.iinfo(alpha.dtype).max)
    decode, light = meaning.decoder(colour.dtype), np.empty(colour.shape, np.float32)
    brighten = gain_map and brightening(gain_map, file.orientation, colour.shape)
    before, after = _around_gain_map(meaning, gain_map, file)

    def convert(rows: slice) -> None:
        cover = None if alpha is None else alpha[rows]
        strip = decode(_straight(colour[rows], cover) if cover is not None and file.premultiplied else colour[rows])
        if brighten:
            strip = brighten(strip if before is None else cv2.transform(strip, before), rows)
        if cover is not None:
            # Premultiplied light with no alpha, such as a flame's, stays.
            strip *= (np.where(cover > 0, cover, 1) if file.premultiplied else cover)[..., None]
        light[rows] = strip if after is None else cv2.transform(strip, after)

    in_strips(light.shape, convert)
    if meaning.is_ordinary and colour.dtype.kind != "f" and not gain_map:
        file.remark = "is an ordinary photograph, not HDR"
    picture = Radiance(light, alpha, file.capture(), scale=meaning.scale)
    # An editor passes the tags of a merge on to the finished pictures that it makes of it.
    return file.tags.with_stored_scale(picture) if file.floats else picture


def _primaries(color_space: ColorSpace | str | None) -> Chromaticities | None:
    if color_space is not None and color_space not in set(ColorSpace):
        raise HdrkitError(f"the colour space must be one of {', '.join(ColorSpace)}, not {color_space}")
    return None if color_space is None else ColorSpace(color_space).chromaticities


def read_radiance(
    path: Path, layer: str | None = None, color_space: ColorSpace | str | None = None, *, notes: bool = True
) -> Radiance:
    """Any picture as linear BT.709. `layer` picks one of an EXR's, and `color_space` replaces the file's primaries.

    `notes` can be turned off for the later frames of a sequence, of which the same would be said.
    """
    primaries = _primaries(color_space)
    with opened(path) as file:
        if layer is not None:
            file.choose_layer(layer)
        picture = file.radiance(primaries) if isinstance(file, LightFile) else _light(file, primaries)
    if notes:
        _report(path, file)
    return replace(picture, name=str(path))
