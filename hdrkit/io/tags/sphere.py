"""The tags of a 360 picture (Google's Photo Sphere XMP)."""

from collections.abc import Mapping

from hdrkit.io.tags.text import number_of, positive

_ACROSS = ("CroppedAreaImageWidthPixels", "FullPanoWidthPixels", "CroppedAreaLeftPixels")
_DOWN = ("CroppedAreaImageHeightPixels", "FullPanoHeightPixels", "CroppedAreaTopPixels")


def fitted_sphere(sphere: Mapping[str, str], shape: tuple[int, ...]) -> dict[str, str]:
    """For the picture at another size. Viewers ignore tags whose pixels are not the picture's."""
    fitted = dict(sphere)
    for names, length in ((_DOWN, shape[0]), (_ACROSS, shape[1])):
        if old := positive(sphere.get(names[0])) or positive(sphere.get(names[1])):
            numbers = {name: number_of(sphere.get(name)) for name in names}
            fitted |= {name: str(round(value * length / old)) for name, value in numbers.items() if value is not None}
    return fitted
