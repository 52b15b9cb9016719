"""Inputs that the tests build."""

import subprocess

import av
import cv2
import imageio_ffmpeg
import numpy as np
import OpenEXR
import tifffile

from hdrkit.color.transfer import linear_to_srgb


def s_curve(light):
    """A camera's contrasty curve."""
    return light**0.85 * 1.4 / (light**0.85 + 0.4)


def expose(scene, stops, curve=linear_to_srgb, noise=0.0, dtype=np.uint8):
    light = scene * 2.0**stops
    light = light + np.random.default_rng(int(stops * 7) + 99).normal(size=light.shape) * noise
    return (curve(light.clip(0, 1)) * np.iinfo(dtype).max).round().astype(dtype)


def stops_off(result, truth):
    """Each pixel's error in stops, where the truth is within a bracket's reach."""
    return np.abs(np.log2((result.clip(0, 3.5) + 0.003) / (truth.clip(0, 3.5) + 0.003))).mean(2)


def grain(picture):
    grey = picture[..., 1].astype(np.float32)
    return np.abs(grey - cv2.blur(grey, (3, 3))).mean()


def write_exr(path, channels, **header):
    OpenEXR.File(header, {name: np.ascontiguousarray(plane) for name, plane in channels.items()}).write(str(path))
    return path


def write_dng(path, light):
    mosaic = np.empty(light.shape[:2])
    for (y, x), channel in np.ndenumerate([[0, 1], [1, 2]]):
        mosaic[y::2, x::2] = light[y::2, x::2, channel]
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    tifffile.imwrite(path, (mosaic.clip(0, 1) * 65535).astype(np.uint16), photometric="cfa", extratags=tags)
    return path


def ffmpeg(*words):
    subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-y", *map(str, words)], check=True)


def decoded(path):
    """A clip's frames as RGB, and their times."""
    with av.open(f"file:{path}") as file:
        frames = list(file.decode(video=0))
        return np.stack([frame.to_ndarray(format="rgb24") for frame in frames]), [frame.time for frame in frames]
