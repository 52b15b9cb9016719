"""A generated scene, and a bracket and a clip of it, so that hdrkit can be tried with no files at hand."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import IFDRational

from hdrkit.color.primaries import BT2020, to_bt709
from hdrkit.color.transfer import linear_to_srgb, nits_to_pq
from hdrkit.errors import HdrkitError
from hdrkit.io.metadata import Tag
from hdrkit.io.output import atomic, check_target
from hdrkit.io.pictures import Radiance
from hdrkit.io.write import write_radiance
from hdrkit.video.signal import MATRIX_2020, to_ycbcr
from hdrkit.video.source import file_url, plane_views


def _texture(height: int, width: int, seed: int) -> np.ndarray:
    """Noise of about unit deviation, with detail at every scale."""
    rng = np.random.default_rng(seed)
    octaves = (
        rng.standard_normal((max(height // cell, 2), max(width // cell, 2)), np.float32) for cell in (2, 5, 12, 30, 80)
    )
    layers = [cv2.resize(octave, (width, height), interpolation=cv2.INTER_CUBIC) for octave in octaves]
    return np.average(layers, 0, [1, 1.3, 1.6, 2, 2.4]).astype(np.float32) * 2.5


def _places(height: int, width: int) -> np.ndarray:
    return np.mgrid[: 1 : height * 1j, : width / height : width * 1j].astype(np.float32)[..., None]


def with_balloon(scene: np.ndarray, place: float) -> np.ndarray:
    """The scene with a striped balloon at `place` of its width."""
    height, width = scene.shape[:2]
    y, x = _places(height, width)
    across = x - place * width / height
    cover = ((0.11 - np.hypot(across, (y - 0.3) * 0.85)) * height).clip(0, 1)
    stripes = np.where(np.sin(70 * across) > 0, np.array([0.3, 0.03, 0.02]), np.array([0.32, 0.22, 0.04]))
    return (scene + cover * (stripes * np.exp(5 * across) - scene)).astype(np.float32)


def sunset(height: int = 480, width: int = 720, balloon: float = 0.3, seed: int = 0) -> np.ndarray:
    """Hills under a low sun and clouds, in linear light. A balloon floats at `balloon` of the width."""
    y, x = _places(height, width)
    grain = _texture(height, width, seed)[..., None]
    clouds = cv2.resize(_texture(height, max(width // 4, 2), seed + 1), (width, height))[..., None]
    glare = 1 / (0.004 + (x - 0.62 * width / height) ** 2 + (y - 0.33) ** 2)
    scene = (np.array([0.2, 0.4, 0.9]) + y * [2, 0.7, -0.8] + glare * [0.05, 0.035, 0.015]).clip(0.05) * np.exp(
        0.22 * clouds
    )
    scene = np.where(glare > 215, np.array([400, 360, 280]), scene)
    for index, colour in enumerate(([0.16, 0.17, 0.26], [0.05, 0.08, 0.06], [0.012, 0.026, 0.008])):
        ridge = 0.48 + 0.15 * index + 0.035 * _texture(8, width, seed + 2 + index)[:1, :, None].clip(-2, 2) * 0.6
        cover = ((y - ridge - 0.04 * np.sin(4 * x + 2 * index)) * height).clip(0, 1)
        scene += cover * (colour * np.exp((0.12 + 0.2 * index) * grain) - scene)
    return with_balloon(scene, balloon)


def write_jpeg(path: Path, codes: np.ndarray, seconds: float) -> None:
    """A camera's JPEG of codes in 0..1, with its exposure in EXIF."""
    exif = Image.Exif()
    exif.get_ifd(0x8769).update({Tag.ExposureTime: IFDRational(seconds), Tag.ISOSpeedRatings: 100})
    with atomic(path) as partial:
        Image.fromarray(cv2.convertScaleAbs(codes.clip(0, 1), alpha=255)).save(partial, "JPEG", quality=95, exif=exif)


def write_hdr10(path: Path, frames: Iterable[np.ndarray], crf: int = 12) -> None:
    """An MP4 of 10-bit PQ HEVC at 30 frames a second, from BT.709 frames in nits."""
    with atomic(path) as partial, av.open(file_url(partial), "w", format="mp4") as file:
        options = {"preset": "ultrafast", "crf": str(crf), "x265-params": "log-level=none"}
        stream = file.add_stream("libx265", 30, options)
        codec = stream.codec_context
        codec.pix_fmt, codec.color_primaries, codec.color_trc, codec.colorspace = "yuv420p10le", 9, 16, 9
        for index, nits in enumerate(frames):
            if not index:
                codec.height, codec.width = nits.shape[:2]
            signal = nits_to_pq(cv2.transform(nits, np.linalg.inv(to_bt709(BT2020))))
            codes = cv2.transform(signal, to_ycbcr(MATRIX_2020)) * [876, 896, 896] + [64, 512, 512]
            frame = av.VideoFrame(codec.width, codec.height, "yuv420p10le")
            for plane, values in zip(plane_views(frame), cv2.split(codes), strict=True):
                plane[:] = cv2.resize(values, plane.shape[::-1], interpolation=cv2.INTER_AREA).round()
            frame.pts, frame.time_base = index, Fraction(1, 30)
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))


def write_example(folder: Path, overwrite: bool = False) -> list[Path]:
    """a.jpg, b.jpg and c.jpg, between which the camera and the balloon move; scene.hdr; and clip.mp4."""
    paths = [folder / name for name in ("a.jpg", "b.jpg", "c.jpg", "scene.hdr", "clip.mp4")]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise HdrkitError(f"{folder}: cannot make the folder: {error.strerror}") from error
    for path in paths:
        check_target(path, [], overwrite)
    rng = np.random.default_rng(0)
    for index, path in enumerate(paths[:3]):
        light = sunset(500, 740, 0.36 + 0.05 * index)[7 * index :, 9 * index :][:480, :720] * 8.0 ** (index - 1)
        write_jpeg(
            path, linear_to_srgb(light + rng.normal(size=light.shape) * np.sqrt(light / 8000 + 2e-7)), 8.0**index / 2000
        )
    write_radiance(paths[3], Radiance(sunset()))
    wide = 200 * sunset(360, 760)
    write_hdr10(paths[4], (wide[:, 4 * index :][:, :640] for index in range(30)))
    return paths
