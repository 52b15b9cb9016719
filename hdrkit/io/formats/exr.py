"""OpenEXR."""

import io
import os
from dataclasses import replace
from fractions import Fraction
from typing import Any, BinaryIO

import cv2
import numpy as np
import OpenEXR

from hdrkit.color.primaries import to_xyz
from hdrkit.color.spaces import BT709, Chromaticities
from hdrkit.errors import HdrkitError
from hdrkit.io.failures import DAMAGED
from hdrkit.io.formats.base import unread
from hdrkit.io.formats.exr_header import part_alone, read_parts
from hdrkit.io.formats.exr_layers import finished_layer, layers_of, named_layer
from hdrkit.io.formats.exr_tags import attributes_of, capture_of
from hdrkit.io.formats.light import LightFile, square_size, stretched
from hdrkit.io.halves import as_float32, as_half
from hdrkit.io.meaning import ColourTags, Meaning, meaning_of
from hdrkit.io.pictures import Capture, Radiance, check_size
from hdrkit.io.strips import in_strips
from hdrkit.io.tags.capture import restore_scale
from hdrkit.io.tags.text import SOFTWARE, text_of

_LARGEST_HALF = 65504
_DIMMEST_HALF_PEAK = 2**-6  # Below it, shadows would be down among the halves that have few digits.
_SCALE = "hdrkit:scale"
_PIXEL_TYPES = (np.uint32, np.float16, np.float32)
_LARGEST_WHOLE, _BAND_PIXELS = 50_000_000, 8_000_000  # A larger picture is decoded in bands, to hold it only once.


def _start_threads() -> None:
    OpenEXR.set_global_thread_count(cv2.getNumberOfCPUs())


_start_threads()
if hasattr(os, "register_at_fork"):
    # A forked child has none of the pool's threads, and would wait for them for ever.
    os.register_at_fork(
        before=lambda: OpenEXR.set_global_thread_count(0), after_in_parent=_start_threads, after_in_child=_start_threads
    )


class Exr(LightFile):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._parts = read_parts(file)
        self._layers = layers_of(self._parts)
        self._layer = finished_layer(self._layers)
        if len(self._layers) > 1 and self._layer.name:
            self.remark = f"took the layer {self._layer.name}; --layer picks another"
        if xmp := self._parts[0].string("xmp"):
            self.take_xmp(xmp)
        if any(part.has_bad_text() for part in self._parts):
            self.passed_over.add("header text that is not UTF-8")
        self._use_layer()

    def _use_layer(self) -> None:
        self._part = self._parts[self._layer.part]
        self.size = square_size(self._part.size("displayWindow"), (*self._numbers("pixelAspectRatio"), 1)[0])

    def choose_layer(self, name: str) -> None:
        self._layer, self.remark = named_layer(self._layers, name), ""
        self._use_layer()
        check_size(*self.size)

    def _numbers(self, name: str) -> tuple[Any, ...]:
        """What a part does not state itself, it shares with the first."""
        return self._part.numbers(name) or self._parts[0].numbers(name)

    def frame_rate(self) -> Fraction | None:
        top, bottom = self._numbers("framesPerSecond") if len(self._numbers("framesPerSecond")) == 2 else (0, 0)
        return Fraction(top, bottom) if top > 0 and bottom > 0 else None

    def capture(self) -> Capture:
        return capture_of(self._parts[0], self.tags)

    def software(self) -> str:
        return text_of(self._parts[0].string("software"))

    def _meaning(self, primaries: Chromaticities | None) -> Meaning:
        name = text_of(self._part.string("colorInteropID") or self._parts[0].string("colorInteropID"))
        tags = ColourTags(interop_id=name, chromaticities=self._numbers("chromaticities"))
        meaning = meaning_of(tags, True, self.passed_over, primaries)
        return meaning if len(self._layer.colour) > 1 else replace(meaning, to_bt709=None)

    def _some_planes(self, names: list[str], rows: slice) -> dict[str, np.ndarray]:
        """Only the library's older interface leaves the other channels and rows, and the header's strings, alone."""
        file = OpenEXR.InputFile(os.fsencode(self.file.name))
        width, layouts = self._part.size("dataWindow")[0], self._part.channels()
        top = self._part.numbers("dataWindow")[1]
        lines = {"scanLine1": top + rows.start, "scanLine2": top + rows.stop - 1}
        try:
            # It decodes subsampled channels only one at a time.
            subsampled = any(layouts[name][1:] != (1, 1) for name in names)
            data = [file.channel(name) for name in names] if subsampled else file.channels(names, **lines)
        finally:
            file.close()
        return {
            name: np.frombuffer(plane, _PIXEL_TYPES[kind]).reshape(-1, width // across)
            for name, plane in zip(names, data, strict=True)
            for kind, across, _ in [layouts[name]]
        }

    def _all_planes(self, source: BinaryIO) -> dict[str, np.ndarray]:
        source.seek(0)
        with OpenEXR.File(source, separate_channels=True) as file:
            if file.parts:
                return {name: channel.pixels for name, channel in file.channels().items()}
        # The library does not say why it failed. If it was for memory, then so does this.
        np.empty((*self._part.size("dataWindow"), len(self._part.channels())), np.float32)
        raise HdrkitError(DAMAGED)

    def _bands(self) -> list[slice]:
        width, height = self._part.size("dataWindow")
        divisible = self._layer.part == 0 and all(layout[1:] == (1, 1) for layout in self._part.channels().values())
        step = max(_BAND_PIXELS // width, 1) if divisible and width * height > _LARGEST_WHOLE else height
        return [slice(top, min(top + step, height)) for top in range(0, height, step)]

    def _planes(self, rows: slice) -> dict[str, np.ndarray]:
        """One band of the channels that the picture needs, by their letters."""
        layer, part = self._layer, self._part
        letters = [letter for letter in layer.colour + ["A"] * layer.has_alpha if letter in layer.channels]
        names = [layer.channels[letter] for letter in letters]
        whole = len(names) == len(part.channels()) and rows.stop - rows.start == part.size("dataWindow")[1]
        if layer.part == 0 and (not whole or part.has_bad_text()):
            planes = self._some_planes(names, rows)
        else:
            planes = self._all_planes(io.BytesIO(part_alone(self.file, part)) if part.offsets_at else self.file)
        return {letter: planes[name] for letter, name in zip(letters, names, strict=True)}

    def _colour(self, planes: dict[str, np.ndarray], size: tuple[int, ...]) -> list[np.ndarray]:
        letters = self._layer.colour
        if "RY" not in letters:
            colour = [planes[letter] if letter in planes else np.zeros(size[::-1], np.float16) for letter in letters]
            return colour * (3 // len(colour))
        luminance = as_float32(planes["Y"])
        red, blue = ((cv2.resize(as_float32(planes[letter]), size) + 1) * luminance for letter in ("RY", "BY"))
        weights = to_xyz(self._numbers("chromaticities") or BT709)[1].astype(np.float32)
        return [red, (luminance - weights[0] * red - weights[2] * blue) / weights[1], blue]

    def _framed(self, samples: np.ndarray) -> np.ndarray:
        """The part of the data window that lies in the display window, with square pixels."""
        data, display = (
            np.reshape(self._part.numbers(name), (2, 2))[:, ::-1] for name in ("dataWindow", "displayWindow")
        )
        if (data != display).any():
            canvas = np.zeros((*self._part.size("displayWindow")[::-1], *samples.shape[2:]), np.float32)
            low, high = np.maximum(data[0], display[0]), np.minimum(data[1], display[1]) + 1
            if (high > low).all():
                shown = samples[tuple(map(slice, low - data[0], high - data[0]))]
                canvas[tuple(map(slice, low - display[0], high - display[0]))] = shown
            samples = canvas
        return stretched(samples, self.size)

    def _decode(self, band: slice, pixels: np.ndarray, meaning: Meaning) -> np.ndarray:
        """Fills `pixels` with the light of a band's rows, and returns their alpha, which is empty if there is none."""
        planes = self._planes(band)
        colour = self._colour(planes, pixels.shape[1::-1])

        def interleave(rows: slice) -> None:
            cv2.merge([as_float32(plane[rows]) for plane in colour], pixels[rows])
            if not meaning.is_linear:
                pixels[rows] = meaning.curve(pixels[rows])
            if meaning.to_bt709 is not None:
                cv2.transform(pixels[rows], meaning.to_bt709, pixels[rows])

        in_strips(pixels.shape, interleave)
        return as_float32(planes["A"]) if self._layer.has_alpha else np.empty(0)

    def radiance(self, primaries: Chromaticities | None) -> Radiance:
        if self._part.string("type").startswith(b"deep"):
            raise HdrkitError("holds deep data, which hdrkit does not read; flatten it first")
        if (method := self._part.attributes["compression"][1][0]) >= int(OpenEXR.NUM_COMPRESSION_METHODS):
            raise unread(f"is compressed with OpenEXR's method {method}")
        check_size(*self._part.size("dataWindow"))
        pixels = np.empty((*self._part.size("dataWindow")[::-1], 3), np.float32)
        meaning = self._meaning(primaries)
        alphas = [self._decode(rows, pixels[rows], meaning) for rows in self._bands()]
        alpha = self._framed(np.concatenate(alphas)) if self._layer.has_alpha else None
        picture = Radiance(self._framed(pixels), alpha, self.capture(), scale=meaning.scale)
        scale = text_of(self._parts[0].string(_SCALE))
        return restore_scale(picture, scale, self._numbers("whiteLuminance"), self._numbers("adoptedNeutral"))


def encode_exr(picture: Radiance, peak: float) -> list[memoryview]:
    """Half floats, if they hold `peak`, the largest finite size. In memory, as the library hides a full disk."""
    header = attributes_of(picture.capture) | {
        "compression": OpenEXR.PIZ_COMPRESSION,
        "chromaticities": BT709,
        "colorInteropID": "lin_rec709_scene",
        "software": SOFTWARE,
        _SCALE: picture.scale.value,
    }
    if picture.white_luminance:
        header["whiteLuminance"] = float(picture.white_luminance)
    if picture.neutral:
        header["adoptedNeutral"] = np.array(picture.neutral, np.float32)
    samples = np.ascontiguousarray(
        picture.pixels if picture.alpha is None else np.dstack([picture.pixels, picture.alpha])
    )
    samples = as_half(samples) if peak == 0 or _DIMMEST_HALF_PEAK <= peak <= _LARGEST_HALF else samples
    OpenEXR.File(header, {"RGBA"[: samples.shape[2]]: samples}).write(stream := io.BytesIO())
    return [stream.getbuffer()]
