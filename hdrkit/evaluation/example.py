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
from hdrkit.video.signal import MATRIX_2020, to_ycbcr

_FULL_WELL, _READ_VARIANCE = 8000, 2e-7  # The sensor's electrons at white, and its noise in the dark.
_APERTURE = 8
_DAY_OF_THE_SHOOT = datetime(2024, 5, 6, 10)
_NITS = 200  # At 1 in a clip's scene.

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
    luma, *chroma = cv2.split(cv2.transform(signal, to_ycbcr(MATRIX_2020)) * [876, 896, 896] + [64, 512, 512])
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
    for index, name in enumerate("abc"):
        light = sunset(500, 740, 0.36 + 0.05 * index)[7 * index :, 9 * index :][:480, :720]
        yield f"{name}.jpg", _frame(light * 8.0 ** (index - 1), 8.0**index / 2000)


def _shoot(folder: str, runs: list[tuple[np.ndarray, list[int]]], seconds: float) -> Iterator[tuple[str, Writer]]:
    """Each view at its stops about `seconds`, as a camera numbers them."""
    shots = [(run, view, stop) for run, (view, stops) in enumerate(runs) for stop in stops]
    for number, (run, view, stop) in enumerate(shots, 1):
        time = _DAY_OF_THE_SHOOT + timedelta(minutes=run, seconds=number)
        yield f"{folder}/IMG_{number:04}.JPG", _frame(view * 2.0**stop, seconds * 2**stop, time)


def _files() -> Iterator[tuple[str, Writer]]:
    yield from _handheld_bracket()
    yield "scene.hdr", partial(write_radiance, picture=Radiance(sunset()))
    wide = sunset(360, 760)
    yield "clip.mp4", partial(write_hdr10, frames=(_NITS * wide[:, 4 * index :][:, :640] for index in range(30)))

    lounge, bedroom = room(320, 800, 1), room(320, 480, 2)
    rooms = [(lounge[:, :480], [-3, 0, 3]), (lounge[:, 320:], [1, -2, 4]), (room(320, 480, 3), [0])]
    yield from _shoot("card/DCIM/100", [*rooms, (bedroom, [-4, -2, 0, 2, 4])], 1 / 30)

    around = sunset(320, 960, seed=5)
    yield from _shoot("hdri", [(around[:, 480:], [3, 0, -3, -6, -9]), (around[:, :480], [4, 1, -2])], 1 / 15)

    for number, name in enumerate(("phone/IMG_0101.mp4", "phone/holiday/IMG_0102.mp4")):
        still = sunset(180, 320, balloon=-1, seed=number)
        yield name, partial(write_hdr10, frames=[_NITS * with_balloon(still, 0.2 + step / 50) for step in range(15)])


def write_example(folder: Path, overwrite: bool = False) -> list[Path]:
    """A handheld bracket, an HDR scene and a clip; a property shoot's card, an HDRI's brackets and a phone's clips."""
    writers = {folder / name: writer for name, writer in _files()}
    for path in writers:
        make_folder(path.parent)
        check_target(path, [], overwrite)
    for path, write in writers.items():
        write(path, overwrite=overwrite)
    return list(writers)
