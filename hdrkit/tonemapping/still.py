"""`hdrkit.tonemap`."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from hdrkit.color.primaries import luminance
from hdrkit.errors import HdrkitError
from hdrkit.io.codes import as_codes
from hdrkit.io.pictures import Radiance, check_size
from hdrkit.io.read import read_radiance
from hdrkit.runtime.network import Network, open_network
from hdrkit.runtime.threads import parallel_map, strips
from hdrkit.tonemapping import paper
from hdrkit.tonemapping.curve import LogCurve
from hdrkit.tonemapping.headroom import with_headroom
from hdrkit.tonemapping.look import Look
from hdrkit.tonemapping.mapper import ToneMapper
from hdrkit.tonemapping.metering import Metering, metered
from hdrkit.tonemapping.subject import Subject
from hdrkit.tonemapping.units import GRID_CELL, PROXY_UNIT

Weights = str | os.PathLike[str] | None
Renderer = Callable[[np.ndarray, slice], np.ndarray]  # From a strip's light and rows to its sRGB in 0..1.

_PLAIN = Look()
_GAMMA = 2.2


def _mapper(subject: Subject, look: Look, network: Network) -> ToneMapper:
    return ToneMapper(network, look, subject.picture.scale)


def _metering(subject: Subject, look: Look, network: Network) -> Metering:
    key = (lambda proxy: 0.0) if paper.is_paper(network) else _mapper(subject, look, network).key
    return metered(subject.picture, subject.proxy, look, key)


def _wrapped_grid(mapper: ToneMapper, proxy: np.ndarray) -> np.ndarray:
    """A panorama's. The network sees some of the other end beside each edge, and the two overlaps fade into one."""
    grid = mapper.grid(np.pad(proxy, ((0, 0), (PROXY_UNIT, PROXY_UNIT), (0, 0)), "wrap"))[0]
    overlap = 2 * PROXY_UNIT // GRID_CELL
    grid[..., -overlap:] += np.linspace(0, 1, overlap, dtype=np.float32) * (grid[..., :overlap] - grid[..., -overlap:])
    return np.roll(grid[..., overlap:], overlap // 2, 2)


def _gain_renderer(subject: Subject, look: Look, metering: Metering, network: Network) -> Renderer:
    mapper, proxy, wraps = _mapper(subject, look, network), metering.exposed(subject.proxy), subject.wraps
    grid, matrix = _wrapped_grid(mapper, proxy) if wraps else mapper.grid(proxy)[0], metering.matrix
    return lambda light, rows: mapper.render(light, rows.start, subject.height, matrix, grid, wraps)


def _paper_renderer(subject: Subject, look: Look, metering: Metering, network: Network) -> Renderer:
    def exposed_luminance(rows: slice) -> np.ndarray:
        return luminance(metering.exposed(subject.strip(rows)[0]))

    level = np.concatenate(parallel_map(exposed_luminance, strips(subject.height, subject.width)))
    curve = LogCurve.fit(level)
    shown = paper.drawn(network, curve(level))[0]
    return lambda light, rows: paper.coloured(metering.exposed(light), shown[rows], curve, look)


def _shown(
    subject: Subject, look: Look, metering: Metering, network: Network, bits: int, keep_alpha: bool
) -> np.ndarray:
    subject.announce_faults()
    render = (_paper_renderer if paper.is_paper(network) else _gain_renderer)(subject, look, metering, network)
    channels = 4 if keep_alpha and subject.alpha is not None else 3
    result = np.empty((subject.height, subject.width, channels), f"uint{bits}")

    def fill(rows: slice) -> None:
        light, alpha = subject.strip(rows)
        shown = render(light, rows)
        if alpha is not None:
            shown = np.dstack([shown, alpha]) if keep_alpha else shown * alpha[..., None] ** (1 / _GAMMA)
        as_codes(shown, result.dtype, 2**bits - 1, out=result[rows])

    parallel_map(fill, strips(subject.height, subject.width, pixels=network.tile_pixels))
    return result


def meter(picture: Radiance, look: Look = _PLAIN, *, device: str = "auto", weights: Weights = None) -> Metering:
    """The exposure and white balance that a picture would get, to give to others of the same scale."""
    return _metering(Subject(picture), look, open_network("tonemap", weights, device))


def tonemap_picture(
    picture: Radiance,
    look: Look = _PLAIN,
    *,
    metering: Metering | None = None,
    bits: int = 8,
    keep_alpha: bool = True,
    device: str = "auto",
    weights: Weights = None,
) -> np.ndarray:
    """`tonemap` of a picture in memory. Without `keep_alpha` it is shown over black."""
    if bits not in (8, 16):
        raise HdrkitError(f"the depth must be 8 or 16 bits, not {bits}")
    subject, network = Subject(picture), open_network("tonemap", weights, device)
    return _shown(subject, look, metering or _metering(subject, look, network), network, bits, keep_alpha)


def renditions(
    picture: Radiance,
    look: Look = _PLAIN,
    *,
    metering: Metering | None = None,
    device: str = "auto",
    weights: Weights = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The 8-bit sRGB picture, and the same as linear light for an HDR screen, in which 1 is its white."""
    subject, network = Subject(picture), open_network("tonemap", weights, device)
    metering = metering or _metering(subject, look, network)
    sdr, hdr = _shown(subject, look, metering, network, 8, False), np.empty(picture.pixels.shape, np.float32)
    exposure = replace(metering, stops=metering.stops + look.exposure)

    def fill(rows: slice) -> None:
        hdr[rows] = with_headroom(sdr[rows], exposure.exposed(subject.strip(rows)[0]))

    parallel_map(fill, strips(subject.height, subject.width))
    return sdr, hdr


def tonemap(
    source: np.ndarray | str | os.PathLike[str],
    *,
    exposure: float = 0,
    contrast: float = 0,
    highlights: float = 0,
    shadows: float = 0,
    strength: float = 1,
    saturation: float = 1,
    white_balance: str | float | None = None,
    metering: str = "auto",
    bits: int = 8,
    layer: str | None = None,
    color_space: str | None = None,
    device: str = "auto",
    weights: Weights = None,
) -> np.ndarray:
    """Tone map an HDR file, or linear BT.709 floats, to an sRGB array of 8 or 16 `bits`.

    An array is grey, RGB or premultiplied RGBA. The result is (height, width, 3), or has straight alpha as a
    fourth channel if the source is partly transparent. The look's options are those of `hdrkit tonemap`.
    """
    look = Look(exposure, contrast, highlights, shadows, strength, saturation, white_balance, metering)
    if isinstance(source, np.ndarray):
        if source.dtype.kind != "f" or source.ndim < 2 or source.shape[2:] not in ((), (3,), (4,)):
            raise HdrkitError(f"expected linear floats of (height, width, 3), not {source.dtype} of {source.shape}")
        check_size(*source.shape[1::-1])
        if layer or color_space:
            raise HdrkitError("an array is BT.709 and has no layers; layer and color_space are for files")
        picture = Radiance.of(source)
    else:
        picture = read_radiance(Path(source), layer, color_space)
    return tonemap_picture(picture, look, bits=bits, device=device, weights=weights)
