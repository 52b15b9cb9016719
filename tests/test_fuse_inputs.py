"""Brackets whose files state what their numbers mean: RAW, linear, PQ and wide gamuts."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from material import expose, stops_off

import hdrkit
from hdrkit import HdrkitError
from hdrkit.color.primaries import to_bt709, to_xyz
from hdrkit.color.spaces import BT709, DISPLAY_P3
from hdrkit.color.transfer import nits_to_pq, pq_to_nits
from hdrkit.fusion.frame import READ_LEVEL, Frame
from hdrkit.fusion.noise import measured_shots
from hdrkit.io.pictures import Photo

STOPS = (-2, 0, 2)
CAMERA_TO_BT709 = np.array([[1.7, -0.6, -0.1], [-0.2, 1.5, -0.3], [0, -0.5, 1.5]])
NEUTRAL = np.array([0.5, 1, 0.7])
BLACK, STATED_WHITE = 512, 16383


@pytest.fixture(scope="module")
def smooth(scene):
    return cv2.GaussianBlur(scene, (0, 0), 2)


def write_raw(path, light, saturation=STATED_WHITE, recorded=NEUTRAL, noise=0.0):
    """A DNG whose green sites saturate where `light` is 1."""
    camera = light @ np.linalg.inv(CAMERA_TO_BT709).T * NEUTRAL
    mosaic = np.random.default_rng(int(light.sum())).normal(size=light.shape[:2]) * noise
    for (y, x), channel in np.ndenumerate([[0, 1], [1, 2]]):
        mosaic[y::2, x::2] += camera[y::2, x::2, channel]
    from_xyz = np.diag(NEUTRAL) @ np.linalg.inv(to_xyz(BT709) @ CAMERA_TO_BT709)

    def ratios(values):
        return [part for value in np.ravel(values) for part in (round(value * 10000), 10000)]

    tags = [(50706, "B", 4, (1, 4, 0, 0)), (33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    tags += [(50714, "I", 1, BLACK), (50717, "I", 1, STATED_WHITE), (50778, "H", 1, 21)]
    tags += [(50721, "2i", 9, ratios(from_xyz)), (50728, "2I", 3, ratios(recorded))]
    codes = (BLACK + mosaic * (saturation - BLACK)).round().clip(0, saturation).astype(np.uint16)
    tifffile.imwrite(path, codes, photometric="cfa", extratags=tags)
    return path


def test_raw_frames_need_no_tags(tmp_path, smooth):
    result = hdrkit.fuse([write_raw(tmp_path / f"{stop}.dng", smooth * 2.0**stop) for stop in STOPS])
    assert np.median(stops_off(result, smooth)) < 0.03


def test_a_sensor_that_saturates_early_gives_a_neutral_sun_with_its_light(tmp_path, smooth):
    result = hdrkit.fuse([write_raw(tmp_path / f"{stop}.dng", smooth * 2.0**stop, 13584) for stop in STOPS])
    assert result[smooth.min(2) > 50] == pytest.approx(4, rel=0.05)


def test_raw_frames_all_take_the_references_white_balance(tmp_path, smooth):
    drifts = [[1.3, 1, 0.8], [1, 1, 1], [0.8, 1, 1.3]]
    paths = [
        write_raw(tmp_path / f"{stop}.dng", smooth * 2.0**stop, recorded=NEUTRAL * drift)
        for stop, drift in zip(STOPS, drifts, strict=True)
    ]
    assert np.quantile(stops_off(hdrkit.fuse(paths), smooth)[smooth.max(2) < 3], 0.95) < 0.08


def test_raw_keeps_colours_outside_bt709_and_the_level_of_noisy_shadows(tmp_path, smooth):
    light = smooth.copy()
    light[-60:, :100], light[-60:, 100:200] = (-0.03, 0.2, 0.05), 2e-4
    result = hdrkit.fuse([write_raw(tmp_path / f"{stop}.dng", light * 2.0**stop, noise=0.001) for stop in STOPS])
    assert result[-45:, :85].mean((0, 1)) == pytest.approx((-0.03, 0.2, 0.05), abs=0.01)
    assert result[-45:, 115:185].mean((0, 1)) == pytest.approx(2e-4, abs=1e-4)


def stated(codes, light):
    return replace(Photo.of(codes), curve=light.astype(np.float32)[:, None].repeat(3, 1))


def test_linear_frames_keep_their_values(scene, caplog):
    line = np.linspace(0, 1, 65536)
    result = hdrkit.fuse([stated(expose(scene, stop, lambda x: x, dtype=np.uint16), line) for stop in STOPS])
    assert "2.0, 2.0 EV" in caplog.text
    assert np.median(stops_off(result, scene)) < 0.02


def test_pq_frames_clip_where_their_camera_does(scene):
    peak, curve = 5, pq_to_nits(np.linspace(0, 1, 65536)) / 203
    frames = [
        stated(expose(scene, stop, lambda x: nits_to_pq(x * peak * 203), dtype=np.uint16), curve) for stop in STOPS
    ]
    assert np.quantile(stops_off(hdrkit.fuse(frames) / peak, scene), 0.99) < 0.1


def test_wide_primaries_are_converted(scene):
    matrix = to_bt709(DISPLAY_P3)
    frames = [replace(Photo.of(expose(scene, stop)), to_bt709=matrix) for stop in STOPS]
    plain = hdrkit.fuse([frame.pixels for frame in frames], ev=STOPS)
    assert np.allclose(hdrkit.fuse(frames, ev=STOPS), plain @ matrix.T, atol=1e-4)
    with pytest.raises(HdrkitError, match="frame 2: its colour space"):
        hdrkit.fuse([*frames[:2], frames[2].pixels])


@pytest.mark.parametrize("shot", [1e-4, 2e-3])
def test_noise_is_measured_beside_texture(shot):
    rng = np.random.default_rng(0)
    light = np.tile(np.geomspace(0.02, 0.5, 256)[:, None, None], (1, 384, 3))
    light[:, :128] *= rng.uniform(0.5, 1.5, (256, 128, 1))
    noisy = light + rng.normal(size=light.shape) * np.sqrt(shot * (light + READ_LEVEL))
    frame = Frame((noisy.clip(0, 1) * 65535).astype(np.uint16), np.linspace(0, 1, 65536)[:, None].repeat(3, 1))
    assert measured_shots([frame], [100]) == pytest.approx([shot], rel=0.3)


def test_a_blue_lamp_stays_blue_as_far_as_the_sensor_holds_it(tmp_path, smooth):
    light = smooth.copy()
    light[-60:, :100] = (0.1, 0.1, 7.5)
    result = hdrkit.fuse([write_raw(tmp_path / f"{stop}.dng", light * 2.0**stop) for stop in STOPS])
    assert result[-45:, :85].mean((0, 1)) == pytest.approx((0.1, 0.1, 7.5), abs=0.15)


def test_a_blue_lamp_that_the_sensor_clips_runs_to_white_and_not_through_cyan(tmp_path, smooth):
    light = smooth.copy()
    light[-60:] = np.geomspace(4, 200, light.shape[1])[:, None] * (0.02, 0.02, 1)
    red, green, blue = hdrkit.fuse([write_raw(tmp_path / f"{stop}.dng", light * 2.0**stop) for stop in STOPS])[-30].T
    assert ((green - red) / blue)[10:-10].max() < 0.25
