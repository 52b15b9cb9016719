"""`hdrkit.tonemap`."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from hdrkit.color.primaries import luminance
from hdrkit.errors import HdrkitError
from hdrkit.io.pictures import Radiance, check_size
from hdrkit.io.read import read_radiance
from hdrkit.io.write import JPEG, write_display
from hdrkit.runtime.threads import parallel_map, strips
from hdrkit.tonemapping.colour import reproduce
from hdrkit.tonemapping.curve import LogCurve
from hdrkit.tonemapping.proxy import cell_statistics, proxy_size
from hdrkit.tonemapping.repair import repaired
from hdrkit.tonemapping.slicing import LocalCurves

_LONGEST = 1024
_WRAP = 16  # Cells of a panorama's other end that the network sees beside each edge.
Correction = Callable[[np.ndarray, slice], np.ndarray]


def _wraps(guide: np.ndarray, height: int, width: int) -> bool:
    """Whether this is a panorama: 2:1 or wider, with ends that meet about as well as neighbouring columns do."""
    apart = np.abs(guide[:, 0] - guide[:, -1]).mean()
    return width == 2 * height or (width > 2 * height and bool(apart < 2 * np.abs(guide[:, 0] - guide[:, 2]).mean()))


def _correction(pixels: np.ndarray, curve: LogCurve, weights: Path | None, device: str) -> Correction:
    """The network's correction, as a function of a strip's guide and rows."""
    height, width = pixels.shape[:2]
    size = proxy_size(height, width, _LONGEST)
    step = max(width // (2 * size[0]), 1)
    bands = parallel_map(
        lambda rows: curve(luminance(pixels[rows][::step, ::step])), strips(height, width // step**2 + 1, step)
    )
    small = cv2.resize(
        np.concatenate(bands), size, interpolation=cv2.INTER_AREA if width > 1.2 * size[0] else cv2.INTER_NEAREST_EXACT
    )
    cells, wraps = cell_statistics(small), _wraps(small, height, width) and size[0] >= 32 * _WRAP

    from hdrkit.tonemapping.inference import ToneNetwork  # Late, so that the picture decodes while torch loads.

    network = ToneNetwork(weights, device)
    if not network.takes_proxy:
        drawn = network.draw(curve(luminance(pixels)))
        return lambda guide, rows: drawn[rows]
    curves = network.curves(np.pad(cells, ((0, 0), (0, 0), (_WRAP * wraps,) * 2), "wrap")[None], curve.span)[0]
    if wraps:
        # The two ends now overlap; fade one into the other.
        fade = np.linspace(0, 1, _WRAP, dtype=np.float32)
        curves[..., -_WRAP:] += fade * (curves[..., :_WRAP] - curves[..., -_WRAP:])
        curves = np.roll(curves[..., _WRAP:], _WRAP // 2, 2)
    return LocalCurves(curves, height, width, wraps=wraps)


def _straightened(picture: Radiance) -> tuple[np.ndarray, np.ndarray | None]:
    """Colour that is not multiplied by alpha, and the alpha, or None where it would say nothing."""
    pixels, alpha = repaired(picture.pixels, picture.name), picture.alpha
    if alpha is None or (alpha := np.nan_to_num(alpha).clip(0, 1)).min() == 1 or alpha.max() == 0:
        return pixels, None
    # Light without coverage, such as a flame, is given the coverage that it needs to be seen.
    level = luminance(pixels)
    dim, bright = np.quantile(level[alpha >= alpha.max() / 2], [0.5, 0.95]).astype(np.float32)
    alpha = np.maximum(alpha, np.minimum(level, bright) / bright if bright else level > 0)
    # What is wholly transparent takes a middle tone, so that the network sees no edge there.
    with np.errstate(over="ignore"):
        return repaired(np.where(alpha[..., None] > 0, pixels / np.maximum(alpha, 1e-6)[..., None], dim)), alpha


def tonemap_picture(
    picture: Radiance,
    *,
    exposure: float = 0,
    strength: float = 1,
    saturation: float = 1,
    bits: int = 8,
    keep_alpha: bool = True,
    device: str = "auto",
    weights: str | os.PathLike[str] | None = None,
) -> np.ndarray:
    """`tonemap` of a picture in memory. Without `keep_alpha` it is shown over black."""
    for name, value, low, high in (
        ("exposure", exposure, -10, 10),
        ("strength", strength, 0, 1),
        ("saturation", saturation, 0, 2),
    ):
        if not low <= value <= high:
            raise HdrkitError(f"the {name} must be {low} to {high}, not {value}")
    if bits not in (8, 16):
        raise HdrkitError(f"the depth must be 8 or 16 bits, not {bits}")
    pixels, alpha = _straightened(picture)
    height, width = pixels.shape[:2]
    step = math.isqrt(height * width // 100_000) | 1
    samples = luminance(pixels[::step, ::step])
    curve = LogCurve.fit(samples if alpha is None else samples[alpha[::step, ::step] >= alpha.max() / 2])
    correct = _correction(pixels, curve, Path(weights) if weights else None, device) if strength else None
    result = np.empty((height, width, 3 + (alpha is not None and keep_alpha)), f"uint{bits}")

    def render(rows: slice) -> None:
        level = luminance(pixels[rows])
        display = guide = curve(level)
        if correct:
            display = correct(guide, rows)
            display = display if strength == 1 else cv2.addWeighted(display, strength, guide, 1 - strength, 0)
        if exposure:  # A gain on the displayed light, with a shoulder that keeps white at white.
            light = display.clip(0) ** 2.2
            display = (2**exposure * light / (1 + (2**exposure - 1) * light)) ** (1 / 2.2)
        planes = reproduce([pixels[rows, :, c].copy() for c in range(3)], level, display, saturation)
        if alpha is not None:
            planes = [*planes, alpha[rows]] if keep_alpha else [plane * alpha[rows] ** (1 / 2.2) for plane in planes]
        depth = cv2.CV_8U if bits == 8 else cv2.CV_16U
        cv2.merge([cv2.addWeighted(plane, 2**bits - 1, plane, 0, 0, dtype=depth) for plane in planes], result[rows])

    parallel_map(render, strips(height, width))
    return result


def write_tonemapped(path: Path, picture: Radiance, *, bits: int = 8, **options: Any) -> None:
    """Tone map a picture into a file, with its capture time and camera. `options` are `tonemap_picture`'s."""
    jpeg = path.suffix.lower() in JPEG
    if jpeg and bits != 8:
        raise HdrkitError(f"{path}: a JPEG holds only 8 bits; write a PNG or a TIFF")
    write_display(path, tonemap_picture(picture, bits=bits, keep_alpha=not jpeg, **options), picture.capture)


def tonemap(
    source: np.ndarray | str | os.PathLike[str],
    *,
    exposure: float = 0,
    strength: float = 1,
    saturation: float = 1,
    bits: int = 8,
    layer: str | None = None,
    device: str = "auto",
    weights: str | os.PathLike[str] | None = None,
) -> np.ndarray:
    """Tone map an HDR file, or linear BT.709 floats of any scale, to an sRGB array of 8 or 16 `bits`.

    An array is grey, RGB or premultiplied RGBA. The result is (height, width, 3), or has straight alpha as a
    fourth channel if the source is partly transparent. `exposure` is in stops; `strength` runs from a plain
    global curve at 0 to the full local effect at 1; `saturation` is 0 to 2.
    """
    if isinstance(source, np.ndarray):
        if source.dtype.kind != "f" or source.ndim < 2 or source.shape[2:] not in ((), (3,), (4,)):
            raise HdrkitError(f"expected linear floats of (height, width, 3), not {source.dtype} of {source.shape}")
        check_size(*source.shape[1::-1])
        picture = Radiance.of(source)
    else:
        picture = read_radiance(Path(source), layer)
    return tonemap_picture(
        picture, exposure=exposure, strength=strength, saturation=saturation, bits=bits, device=device, weights=weights
    )
