"""OpenEXR."""

import io
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import OpenEXR

from hdrkit.color.primaries import BT709, to_bt709, to_xyz
from hdrkit.errors import HdrkitError
from hdrkit.io.metadata import TIME_FORMAT, parse_time, plain_text
from hdrkit.io.pictures import Capture, Radiance, check_size

MAGIC = b"v/1\x01"
_LARGEST_HALF = 65504

OpenEXR.set_global_thread_count(cv2.getNumberOfCPUs())


def _layers(headers: list[dict[str, Any]]) -> dict[str, tuple[int, dict[str, str]]]:
    """Each layer's part, and its channels by their last name. A part names the layer of its bare channels."""
    layers: dict[str, tuple[int, dict[str, str]]] = {}
    for index, header in enumerate(headers):
        for channel in header["channels"]:
            prefix, _, last = channel.name.rpartition(".")
            part, channels = layers.setdefault(prefix or header.get("name", ""), (index, {}))
            if part == index:
                channels[{"RED": "R", "GREEN": "G", "BLUE": "B", "ALPHA": "A"}.get(last.upper(), last.upper())] = (
                    channel.name
                )
    return layers


def _choose(headers: list[dict[str, Any]], wanted: str | None) -> tuple[int, dict[str, str]]:
    layers = _layers(headers)
    if wanted is not None:
        found = [wanted] if wanted in layers else [name for name in layers if name.endswith(f".{wanted}")]
        if len(found) != 1:
            names = ", ".join(name for name in layers if name) or "none but the main picture"
            raise HdrkitError(f"has {'several layers' if found else 'no layer'} called {wanted}; its layers: {names}")
        return layers[found[0]]

    def preference(name: str) -> tuple[bool, bool, bool]:
        channels = layers[name][1]
        colour = {"R", "G", "B"} <= channels.keys() or ("Y" in channels and "X" not in channels)
        return colour, name.endswith("Combined"), all("." not in channel for channel in channels.values())

    return layers[max(layers, key=preference)]


def _size(window: tuple[np.ndarray, np.ndarray]) -> tuple[int, int]:
    return int(window[1][0]) - int(window[0][0]) + 1, int(window[1][1]) - int(window[0][1]) + 1


def _colour(planes: dict[str, np.ndarray], header: dict[str, Any]) -> list[np.ndarray]:
    size = _size(header["dataWindow"])
    if {"Y", "RY", "BY"} <= planes.keys():
        luminance = planes["Y"].astype(np.float32)
        red, blue = ((cv2.resize(planes[name].astype(np.float32), size) + 1) * luminance for name in ("RY", "BY"))
        weights = to_xyz(header.get("chromaticities", BT709))[1].astype(np.float32)
        return [red, (luminance - weights[0] * red - weights[2] * blue) / weights[1], blue]
    for names in ("RGB", "XYZ"):
        if len(planes.keys() & set(names)) > 1 + (names == "XYZ"):
            return [planes.get(name, np.zeros(size[::-1], np.float16)) for name in names]
    return [planes[max(planes, key=lambda name: (name == "Y", name != "A"))]] * 3


def _in_display_window(samples: np.ndarray, header: dict[str, Any]) -> np.ndarray:
    data, display = np.array(header["dataWindow"], int)[:, ::-1], np.array(header["displayWindow"], int)[:, ::-1]
    if (data == display).all():
        return samples
    canvas = np.zeros((*_size(header["displayWindow"])[::-1], samples.shape[2]), np.float32)
    low, high = np.maximum(data[0], display[0]), np.minimum(data[1], display[1]) + 1
    if (high > low).all():
        canvas[tuple(map(slice, low - display[0], high - display[0]))] = samples[
            tuple(map(slice, low - data[0], high - data[0]))
        ]
    return canvas


def _float(plane: np.ndarray) -> np.ndarray:
    return (
        cv2.multiply(plane, 1.0, dtype=cv2.CV_32F)
        if plane.dtype == np.float16
        else plane.astype(np.float32, copy=False)
    )


def read_exr(path: Path, layer: str | None) -> Radiance:
    with OpenEXR.File(str(path), separate_channels=True, header_only=True) as file:
        headers = [dict(part.header) for part in file.parts]
    for header in headers:
        check_size(*_size(header["dataWindow"]))
        check_size(*_size(header["displayWindow"]))
    index, names = _choose(headers, layer)
    header = headers[index]
    if header.get("type") in (OpenEXR.deepscanline, OpenEXR.deeptile):
        raise HdrkitError("holds deep data, which hdrkit does not read; flatten it first")
    with OpenEXR.File(str(path), separate_channels=True) as file:
        if len(file.parts) != len(headers):
            raise HdrkitError("the file is cut short or damaged")
        planes = {last: file.parts[index].channels[name].pixels for last, name in names.items()}
    alpha = [planes["A"]] if "A" in planes and len(planes) > 1 else []
    picture = Radiance.of(
        _in_display_window(cv2.merge([_float(plane) for plane in _colour(planes, header) + alpha]), header)
    )
    if len(planes) - len(alpha) > 1 and not np.allclose(
        primaries := header.get("chromaticities", BT709), BT709, atol=1e-4
    ):
        picture.pixels = cv2.transform(picture.pixels, to_bt709(primaries))
    make, model = plain_text(header.get("cameraMake")), plain_text(header.get("cameraModel"))
    picture.capture = Capture(parse_time(header.get("capDate")), make, model)
    return picture


def encode_exr(picture: Radiance) -> memoryview:
    """Half floats, unless a sun needs more. In memory, because the library does not report a full disk."""
    capture, pixels = picture.capture, np.ascontiguousarray(picture.pixels)
    texts = {
        "capDate": capture.time and capture.time.strftime(TIME_FORMAT),
        "cameraMake": capture.make,
        "cameraModel": capture.model,
    }
    header = {"compression": OpenEXR.PIZ_COMPRESSION, "chromaticities": BT709} | {k: v for k, v in texts.items() if v}
    if pixels.max() <= _LARGEST_HALF:
        pixels = cv2.multiply(pixels.reshape(len(pixels), -1), 1.0, dtype=cv2.CV_16F).reshape(pixels.shape)
    stream = io.BytesIO()
    OpenEXR.File(header, {"RGB": pixels}).write(stream)
    return stream.getbuffer()
