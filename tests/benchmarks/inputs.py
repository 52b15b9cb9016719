"""Generated inputs of the sizes that cameras write. A scene here is linear RGB with a log-average of 1."""

import io
import struct
from datetime import datetime, timedelta

import cv2
import numpy as np
import peers
import tifffile
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational

import hdrkit
from hdrkit.color.primaries import to_bt709, to_xyz
from hdrkit.color.spaces import BT709, BT2020
from hdrkit.color.transfer import linear_to_srgb, nits_to_pq
from hdrkit.evaluation.example import write_hdr10

KEY, _KEY_NITS, _PEAK_NITS = 0.15, 30, 4000
_GRAIN, _CLIP_NOISE = 0.02, 0.03
_DRIFT, _TURN = np.array([-5, 3]), 0.05  # Of a handheld camera, in pixels and degrees for each stop.
_TOP = 65535
_CODE_OF_LEVEL = (255 * linear_to_srgb(np.linspace(0, 1, _TOP + 1))).round().astype(np.uint8)
_SECONDS = 1 / 64
_RATE, _CLIP_SPEED, _CLIP_CRF = 30, 6, 22
_THUMBNAIL, _CARD_STOPS, _CARD_QUALITY = (160, 107), (-4, -2, 0, 2, 4), 50


def enlarged(scene, size):
    """With grain, as a smooth picture would compress unfairly well."""
    grain = 1 + _GRAIN * np.random.default_rng(0).standard_normal((*size[::-1], 1), np.float32)
    return cv2.resize(scene, size) * grain


def _levels(light, stop):
    """One frame of a handheld bracket, as linear 16-bit RGB."""
    pose = cv2.getRotationMatrix2D((light.shape[1] / 2, light.shape[0] / 2), _TURN * stop, 1)
    pose[:, 2] += _DRIFT * stop
    moved = cv2.warpAffine(light, pose, light.shape[1::-1], None, cv2.INTER_NEAREST, cv2.BORDER_REFLECT)
    return cv2.addWeighted(moved, KEY * 2.0**stop * _TOP, moved, 0, 0, dtype=cv2.CV_16U)


def _codes(light, stop):
    return cv2.LUT(_levels(light, stop), _CODE_OF_LEVEL)


def _exif(stop, time=None):
    exif, tag = Image.Exif(), ExifTags.Base
    exif[tag.Model] = "Benchmark"
    settings = exif.get_ifd(ExifTags.IFD.Exif)
    settings[tag.ExposureTime], settings[tag.FNumber] = IFDRational(_SECONDS * 2.0**stop), IFDRational(8)
    settings[tag.ISOSpeedRatings] = 100
    if time:
        settings[tag.DateTimeOriginal] = f"{time:%Y:%m:%d %H:%M:%S}"
    return exif.tobytes()


def _jpeg(codes, **options):
    Image.fromarray(codes).save(stream := io.BytesIO(), "JPEG", **options)
    return stream.getvalue()


def _fractions(values):
    return [part for value in np.ravel(values) for part in (round(value * 10**6), 10**6)]


def write_dng(path, levels, black=0, white=_TOP, gains=(1, 1, 1), camera_to_bt709=None):
    """An RGGB mosaic of a camera's own 16-bit RGB. `camera_to_bt709` follows the white balance's `gains`."""
    mosaic, neutral = levels[..., 1].copy(), 1 / np.array(gains)
    mosaic[::2, ::2], mosaic[1::2, 1::2] = levels[::2, ::2, 0], levels[1::2, 1::2, 2]
    camera_to_xyz = to_xyz(BT709) @ (np.eye(3) if camera_to_bt709 is None else camera_to_bt709) / neutral
    tags = [
        (33421, "H", 2, (2, 2)),  # CFARepeatPatternDim.
        (33422, "B", 4, (0, 1, 1, 2)),  # CFAPattern.
        (50706, "B", 4, (1, 4, 0, 0)),  # DNGVersion.
        (50714, "I", 1, int(black)),  # BlackLevel.
        (50717, "I", 1, int(white)),  # WhiteLevel.
        (50721, "2i", 9, _fractions(np.linalg.inv(camera_to_xyz))),  # ColorMatrix1.
        (50728, "2I", 3, _fractions(neutral)),  # AsShotNeutral.
        (50778, "H", 1, 21),  # CalibrationIlluminant1: D65.
    ]
    tifffile.imwrite(path, mosaic, photometric="cfa", extratags=tags, metadata=None)


def write_bracket(folder, light, stops, raw=False):
    folder.mkdir()
    for index, stop in enumerate(stops):
        if raw:
            write_dng(folder / f"{index:02}.dng", _levels(light, stop))
        else:
            (folder / f"{index:02}.jpg").write_bytes(_jpeg(_codes(light, stop), quality=95, exif=_exif(stop)))


def _with_thumbnail(exif, thumbnail):
    """Pillow writes no second directory, so one is appended to its big-endian block."""
    prefix, block = exif[:6], bytearray(exif[6:])
    link, start = 10 + 12 * struct.unpack_from(">H", block, 8)[0], len(block)
    struct.pack_into(">I", block, link, start)
    directory = struct.Struct(">H HHII HHII I")
    return (
        prefix + block + directory.pack(2, 513, 4, 1, start + directory.size, 514, 4, 1, len(thumbnail), 0) + thumbnail
    )


def write_card(folder, light, count):
    """Brackets of five JPEGs, a minute apart, with thumbnails as a camera's have."""
    folder.mkdir()
    for place, stop in enumerate(_CARD_STOPS):
        codes = _codes(light, stop)
        body, small = _jpeg(codes, quality=_CARD_QUALITY), cv2.resize(codes, _THUMBNAIL, interpolation=cv2.INTER_AREA)
        for number in range(place, count, len(_CARD_STOPS)):
            time = datetime(2024, 5, 6) + timedelta(minutes=number // len(_CARD_STOPS), seconds=place)
            exif = _with_thumbnail(_exif(stop, time), _jpeg(small))
            segment = b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif
            (folder / f"IMG_{number:04}.JPG").write_bytes(body[:2] + segment + body[2:])


def write_heic(path, light):
    """10-bit PQ."""
    import pillow_heif

    signal = nits_to_pq(cv2.transform(light, _KEY_NITS * np.linalg.inv(to_bt709(BT2020))).clip(0, _PEAK_NITS))
    picture = pillow_heif.from_bytes("RGB;16", light.shape[1::-1], (signal * _TOP).astype(np.uint16).tobytes())
    colours = {"color_primaries": 9, "transfer_characteristics": 16, "matrix_coefficients": 9}
    picture.save(path, quality=60, enc_params={"preset": "ultrafast"}, save_nclx_profile=True, **colours)


def pan(scene, size, count, speed, noise=_CLIP_NOISE):
    """Frames in nits of a camera that turns right by `speed` pixels a frame. `noise` is the deviation at one nit."""
    width, height = size
    wide = cv2.resize(scene, (max(scene.shape[1] * height // scene.shape[0], width + count * speed), height))
    wide, rng = (_KEY_NITS * wide).clip(0, _PEAK_NITS), np.random.default_rng(1)
    for index in range(count):
        view = wide[:, index * speed :][:, :width]
        yield (view + noise * np.sqrt(view) * rng.standard_normal(view.shape, np.float32)).clip(0)


def write_clip(path, scene, size, seconds):
    """HDR10. One second of a pan is repeated, so that there is a cut each second."""
    second = path.with_suffix(".second.mp4")
    write_hdr10(second, pan(scene, size, _RATE, _CLIP_SPEED), _CLIP_CRF)
    peers.run([*peers.FFMPEG, "-stream_loop", seconds - 1, "-i", second, "-c", "copy", path])
    second.unlink()


def write_frames(folder, scene, size, count):
    folder.mkdir()
    for index, frame in enumerate(pan(scene, size, count, _CLIP_SPEED)):
        hdrkit.save(folder / f"frame{index:04}.exr", frame / (_KEY_NITS / KEY))
