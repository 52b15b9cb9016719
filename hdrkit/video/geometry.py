"""Making decoded pictures progressive, cropped, upright, and all of one size."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, groupby
from typing import Any

import av

from hdrkit.errors import HdrkitError
from hdrkit.video.libav import Filter, FilterChain, fraction

Size = tuple[int, int]  # Width and height.


def even(length: float) -> int:
    return max(2 * round(length / 2), 2)


def bounded(size: Size, max_size: int | None) -> Size:
    """The size reduced to an even one whose longer side is at most `max_size`, if it would be larger."""
    if max_size is None or max(size) + max(size) % 2 <= max_size:
        return size
    scale = max_size // 2 * 2 / max(size)
    return even(size[0] * scale), even(size[1] * scale)


@dataclass(frozen=True)
class View:
    """How a container asks for its pictures to be shown. `crop` is top, bottom, left and right."""

    crop: tuple[int, ...]
    transposed: bool
    mirrored: bool
    flipped: bool

    @classmethod
    def of(cls, side_data: Mapping[Any, bytes]) -> "View":
        crop = struct.unpack("<4I", side_data["frame_cropping"]) if "frame_cropping" in side_data else (0, 0, 0, 0)
        # A display matrix sends (x, y), as a row vector, to where it is shown.
        matrix = side_data.get("display_matrix")
        xx, xy, _, yx, yy = struct.unpack_from("5i", matrix) if matrix else (1, 0, 0, 0, 1)
        transposed = abs(xy) > abs(xx)
        return cls(crop, transposed, (yx if transposed else xx) < 0, (xy if transposed else yy) < 0)

    def cropped(self, picture: av.VideoFrame) -> Size:
        top, bottom, left, right = self.crop
        width, height = picture.width - left - right, picture.height - top - bottom
        if min(width, height) < 1:
            raise HdrkitError(f"its crop leaves nothing of a {picture.width}x{picture.height} picture")
        return width, height

    def turning(self) -> list[Filter]:
        if self.transposed:
            directions = (("cclock_flip", "cclock"), ("clock", "clock_flip"))
            return [("transpose", directions[self.mirrored][self.flipped])]
        # vflip only makes the step between rows negative, and the copy puts them in order again.
        return [("hflip", "")] * self.mirrored + [("vflip", ""), ("copy", "")] * self.flipped


def _layout(picture: av.VideoFrame) -> tuple[int | str, ...]:
    return picture.width, picture.height, picture.format.name, picture.colorspace, picture.color_range


class Geometry:
    """Every picture is given the first one's size. One of another shape is fitted between bars.

    `subsampling` is that of the planes that come out, 420 or 422.
    """

    def __init__(self, stream: av.VideoStream, first: av.VideoFrame, max_size: int | None, subsampling: int) -> None:
        self._stream, self._subsampling = stream, subsampling
        self._view = View.of(stream.codec_context.coded_side_data)
        self._first_size = self._view.cropped(first)
        self._first_aspect = fraction(stream.sample_aspect_ratio or 1)
        self._size = bounded(self._first_size, max_size)
        width, height = (length + length % 2 for length in self._size)
        self.size: Size = (height, width) if self._view.transposed else (width, height)
        self.aspect = 1 / self._first_aspect if self._view.transposed else self._first_aspect

    def conformed(self, pictures: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        for _, run in groupby(pictures, _layout):
            first = next(run)
            filters: FilterChain | None = None
            deinterlacing = False
            for picture in chain([first], run):
                # The deinterlacer passes progressive frames on untouched, so it stays once it is there.
                if filters is None or (picture.interlaced_frame and not deinterlacing):
                    filters, deinterlacing = FilterChain(self._filters(picture)), picture.interlaced_frame
                yield from filters(picture)
            yield from filters(None) if filters else ()

    def _fitted(self, size: Size) -> Size:
        if size == self._first_size:
            return self._size
        aspect = fraction(self._stream.codec_context.sample_aspect_ratio or self._first_aspect) / self._first_aspect
        shape = Fraction(*size) * aspect
        width, height = self._size
        return min(even(float(height * shape)), width), min(even(float(width / shape)), height)

    def _filters(self, picture: av.VideoFrame) -> list[Filter]:
        time_base = fraction(picture.time_base)
        source = f"video_size={picture.width}x{picture.height}:pix_fmt={picture.format.name}:time_base={time_base}"
        filters = [("buffer", f"{source}:colorspace={picture.colorspace}:range={picture.color_range}")]
        if picture.interlaced_frame:
            filters += [("bwdif", "mode=send_frame:deint=interlaced"), ("settb", str(time_base))]
        size = self._view.cropped(picture)
        if any(self._view.crop):
            top, _, left, _ = self._view.crop
            filters += [("crop", f"{size[0]}:{size[1]}:{left}:{top}:exact=1")]

        bits = picture.format.components[0].bits
        depth = "" if bits <= 8 else "10le" if bits <= 10 else "12le"
        fitted, canvas = self._fitted(size), self.size[:: -1 if self._view.transposed else 1]
        scale = f"{fitted[0]}:{fitted[1]}" + (":out_color_matrix=bt709:out_range=tv" if picture.format.is_rgb else "")
        filters += [("scale", scale)]
        if fitted != canvas or (self._view.transposed and self._subsampling == 422):
            filters += [("format", f"yuv444p{depth}")]  # Subsampled planes pad only by pairs, and turn only if 4:2:0.
        if fitted != canvas:
            filters += [("pad", f"{canvas[0]}:{canvas[1]}:(ow-iw)/2:(oh-ih)/2")]
            if fitted == self._size:
                filters += [("fillborders", f"right={fitted[0] % 2}:bottom={fitted[1] % 2}:mode=smear")]
        return [*filters, *self._view.turning(), ("format", f"yuv{self._subsampling}p{depth}"), ("buffersink", "")]
