"""The small copies of a frame from which its grade is decided."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from hdrkit.color.primaries import luminance
from hdrkit.io.pictures import Scale
from hdrkit.tonemapping.proxy import proxy_size, resized
from hdrkit.video import loops, tables
from hdrkit.video.frames import CodedFrame
from hdrkit.video.libav import padded_planes

_PROXY_PIXELS = 320 * 192
_THUMBNAIL_PIXELS, _SMALLEST_THUMBNAIL = 160 * 90, 16
_FLARE = 0.1  # Of a thumbnail's typical light, which no lamp changes. It hides the noise of the deepest shadows.
_TYPICAL, _LEAST_TYPICAL = 0.7, 0.02  # A quantile, or in a mostly black picture this share of the mean.
_SAMPLING = 4
_BLACK = 1e-30


@dataclass(frozen=True)
class View:
    """`thumbnail` is luminance in stops, so that stronger light only adds to it.

    It covers `coverage` of the frame's width and height. `proxy` makes the tone mapper's input when asked.
    """

    thumbnail: np.ndarray
    coverage: np.ndarray
    proxy: Callable[[], np.ndarray]
    scale: Scale


def _thumbnail(light: np.ndarray) -> np.ndarray:
    """From luminance of about twice the size."""
    size = [max(side // 2, _SMALLEST_THUMBNAIL) for side in light.shape[::-1]]
    light = resized(light, (size[0], size[1]))
    samples = np.sort(light[::_SAMPLING, ::_SAMPLING], None)
    typical = max(samples[int(_TYPICAL * len(samples))], _LEAST_TYPICAL * cv2.mean(light)[0])
    return np.log2(light + np.float32(_FLARE * typical + _BLACK))


def _factor(height: int, width: int) -> int:
    """Whole, since averaging whole squares is several times faster."""
    return int(min(max(round((height * width / (4 * _THUMBNAIL_PIXELS)) ** 0.5), 1), max(min(height, width) // 4, 1)))


def _even_part(picture: np.ndarray) -> np.ndarray:
    return picture[: max(len(picture) // 2 * 2, 1), : max(picture.shape[1] // 2 * 2, 1)]


def view_of_light(pixels: np.ndarray, scale: Scale, unit: float = 1) -> View:
    """`unit` is the value that the tone mapper is to see as 1."""
    height, width = pixels.shape[:2]
    factor = _factor(height, width)
    rows, columns = height // factor, width // factor
    small = resized(pixels[: rows * factor, : columns * factor], (columns, rows)) / np.float32(unit)
    light = _even_part(luminance(small))
    coverage = factor * np.array(light.shape[::-1]) / (width, height)
    proxy = cache(lambda: resized(small, proxy_size(height, width, _PROXY_PIXELS)))
    return View(_thumbnail(light), coverage, proxy, scale)


def view_of_codes(frame: CodedFrame) -> View:
    """Of a frame of more than 8 bits. Its light has 1 as reference white."""
    width, height, (luma, *chroma) = frame.picture.width, frame.picture.height, padded_planes(frame.picture)
    factor = _factor(height, width)
    small = loops.shrink(luma, width, factor)
    light = tables.greys(frame.signal).take((_even_part(small) + np.float32(0.5)).astype(np.intp), mode="clip")

    @cache
    def proxy() -> np.ndarray:
        size = proxy_size(height, width, _PROXY_PIXELS)
        planes = small, *(loops.shrink(plane, width // 2, max(factor // 2, 1)) for plane in chroma)
        light = loops.decode(*(cv2.resize(plane, size) for plane in planes), tables.decoding(frame.signal))
        cv2.transform(light, tables.primaries_matrix(frame.signal), light)
        return np.maximum(light, 0, out=light)

    coverage = factor * np.array(light.shape[::-1]) / (width, height)
    return View(_thumbnail(light), coverage, proxy, Scale.display if frame.signal.rendered else Scale.plausible)
