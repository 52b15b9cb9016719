"""Generated brackets, pictures and clips, so that hdrkit can be tried with no files at hand."""

import subprocess
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import chain
from pathlib import Path

import cv2
import imageio_ffmpeg
import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational

from hdrkit.color.primaries import to_bt709
from hdrkit.color.spaces import BT2020
from hdrkit.color.transfer import linear_to_srgb, nits_to_pq
from hdrkit.evaluation.drawings import room, sunset, with_balloon
from hdrkit.io.output import atomic, check_target, make_folder
from hdrkit.io.pictures import Radiance
from hdrkit.io.write import write_radiance
from hdrkit.video.libav import file_url
from hdrkit.video.signal import MATRIX_2020, Signal, to_ycbcr

_FULL_WELL, _READ_VARIANCE = 8000, 2e-7  # The sensor's electrons at white, and its noise in the dark.
_APERTURE = 8
_DAY_OF_THE_SHOOT = datetime(2024, 5, 6, 10)
_NITS = 200  # At 1 in a clip's scene.
_SIZE, _SHAKE = (480, 720), (7, 9)  # Of the bracket, and the pixels that it moves down and across for each frame.
_STEP, _SHORTEST = 8.0, 1 / 2000
_BALLOON, _BALLOON_DRIFT, _PHONE_BALLOON, _PHONE_DRIFT = 0.36, 0.05, 0.2, 0.02  # Shares of the width, and for a frame.
_CLIP_SIZE, _CLIP_FRAMES, _PAN = (360, 640), 30, 4
_PHONE_SIZE, _PHONE_FRAMES = (180, 320), 15
_SHOT_HEIGHT, _SHOT_WIDTH = 320, 480
_ROOM_SECONDS, _HDRI_SECONDS, _HDRI_SEED = 1 / 30, 1 / 15, 5
_HDRI_STOPS = ([3, 0, -3, -6, -9], [4, 1, -2])
_HDR10 = Signal("pq", BT2020, MATRIX_2020, 10)

Writer = Callable[..., None]  # Takes a path, and `overwrite`.


def write_jpeg(
    path: Path, codes: np.ndarray, seconds: float, time: datetime | None = None, overwrite: bool = True
) -> None:
    """A camera's JPEG of codes in 0..1, with its exposure in EXIF. With a `time`, it has all the usual tags."""
    exif, tag = Image.Exif(), ExifTags.Base
    settings = exif.get_ifd(ExifTags.IFD.Exif)
    settings.update({tag.ExposureTime: IFDRational(seconds), tag.ISOSpeedRatings: 100})
    if time:
        exif[tag.Model] = "Example"
        settings.update({tag.FNumber: IFDRational(_APERTURE), tag.DateTimeOriginal: f"{time:%Y:%m:%d %H:%M:%S}"})
    with atomic(path, overwrite=overwrite) as partial:
        Image.fromarray(cv2.convertScaleAbs(codes.clip(0, 1), alpha=255)).save(partial, "JPEG", quality=95, exif=exif)


def _hdr10_planes(nits: np.ndarray) -> bytes:
    signal = nits_to_pq(cv2.transform(nits, np.linalg.inv(to_bt709(BT2020))))
    luma, *chroma = cv2.split(cv2.transform(signal, to_ycbcr(MATRIX_2020)) * _HDR10.span + _HDR10.zero)
    half = (luma.shape[1] + 1) // 2, (luma.shape[0] + 1) // 2
    planes = [luma, *(cv2.resize(plane, half, interpolation=cv2.INTER_AREA) for plane in chroma)]
    return b"".join(plane.round().astype("<u2").tobytes() for plane in planes)


def write_hdr10(path: Path, frames: Iterable[np.ndarray], crf: int = 12, overwrite: bool = True) -> None:
    """An MP4 of 10-bit PQ HEVC at 30 frames a second, from BT.709 frames in nits."""
    frames = iter(frames)
    first = next(frames)
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-f", "rawvideo", "-pix_fmt", "yuv420p10le", "-r", "30"]
    command += ["-s", f"{first.shape[1]}x{first.shape[0]}", "-i", "-"]
    command += ["-vf", "setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc:range=tv"]
    command += ["-c:v", "libx265", "-preset", "ultrafast", "-crf", str(crf), "-x265-params", "log-level=none"]
    with atomic(path, overwrite=overwrite) as partial:
        with subprocess.Popen([*command, "-f", "mp4", file_url(partial)], stdin=subprocess.PIPE) as encoder:
            assert encoder.stdin
            encoder.stdin.writelines(map(_hdr10_planes, chain([first], frames)))
        if encoder.returncode:
            raise OSError("the encoder failed")


def _frame(light: np.ndarray, seconds: float, time: datetime | None = None) -> Writer:
    rng = np.random.default_rng(round(1 / seconds))
    noise = rng.standard_normal(light.shape, np.float32) * np.sqrt(light / _FULL_WELL + _READ_VARIANCE)
    return partial(write_jpeg, codes=linear_to_srgb(light + noise), seconds=seconds, time=time)


def _handheld_bracket() -> Iterator[tuple[str, Writer]]:
    (height, width), (down, across) = _SIZE, _SHAKE
    for index, name in enumerate("abc"):
        scene = sunset(height + 3 * down, width + 3 * across, _BALLOON + _BALLOON_DRIFT * index)
        light = scene[down * index :, across * index :][:height, :width]
        yield f"{name}.jpg", _frame(light * _STEP ** (index - 1), _SHORTEST * _STEP**index)


def _shoot(folder: str, runs: list[tuple[np.ndarray, list[int]]], seconds: float) -> Iterator[tuple[str, Writer]]:
    """Each view at its stops about `seconds`, as a camera numbers them."""
    shots = [(run, view, stop) for run, (view, stops) in enumerate(runs) for stop in stops]
    for number, (run, view, stop) in enumerate(shots, 1):
        time = _DAY_OF_THE_SHOOT + timedelta(minutes=run, seconds=number)
        yield f"{folder}/IMG_{number:04}.JPG", _frame(view * 2.0**stop, seconds * 2**stop, time)


def _card() -> Iterator[tuple[str, Writer]]:
    """Two angles of a lounge, a single shot, and a bedroom."""
    lounge = room(_SHOT_HEIGHT, _SHOT_HEIGHT + _SHOT_WIDTH, 1)
    bedroom, hall = (room(_SHOT_HEIGHT, _SHOT_WIDTH, seed) for seed in (2, 3))
    angles = [(lounge[:, :_SHOT_WIDTH], [-3, 0, 3]), (lounge[:, -_SHOT_WIDTH:], [1, -2, 4])]
    return _shoot("card/DCIM/100", [*angles, (hall, [0]), (bedroom, [-4, -2, 0, 2, 4])], _ROOM_SECONDS)


def _hdri() -> Iterator[tuple[str, Writer]]:
    away, sunward = np.split(sunset(_SHOT_HEIGHT, 2 * _SHOT_WIDTH, seed=_HDRI_SEED), 2, 1)
    return _shoot("hdri", list(zip((sunward, away), _HDRI_STOPS, strict=True)), _HDRI_SECONDS)


def _clips() -> Iterator[tuple[str, Writer]]:
    height, width = _CLIP_SIZE
    wide = _NITS * sunset(height, width + _PAN * _CLIP_FRAMES)
    yield "clip.mp4", partial(write_hdr10, frames=(wide[:, _PAN * step :][:, :width] for step in range(_CLIP_FRAMES)))
    for number, name in enumerate(("phone/IMG_0101.mp4", "phone/holiday/IMG_0102.mp4")):
        still = sunset(*_PHONE_SIZE, balloon=-1, seed=number)
        frames = [_NITS * with_balloon(still, _PHONE_BALLOON + _PHONE_DRIFT * step) for step in range(_PHONE_FRAMES)]
        yield name, partial(write_hdr10, frames=frames)


def write_example(folder: Path, overwrite: bool = False) -> list[Path]:
    """A handheld bracket, an HDR scene and a clip; a property shoot's card, an HDRI's brackets and a phone's clips."""
    scene: tuple[str, Writer] = "scene.hdr", partial(write_radiance, picture=Radiance(sunset()))
    writers = {
        folder / name: writer for name, writer in chain(_handheld_bracket(), [scene], _clips(), _card(), _hdri())
    }
    for path in writers:
        make_folder(path.parent)
        check_target(path, [], overwrite)
    for path, write in writers.items():
        write(path, overwrite=overwrite)
    return list(writers)
