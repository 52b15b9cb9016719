import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from material import expose, grain, s_curve, stops_off, write_dng
from PIL import Image

import hdrkit
from hdrkit import HdrkitError
from hdrkit.evaluation.example import sunset, with_balloon, write_jpeg
from hdrkit.fusion import api
from hdrkit.fusion.grouping import group_brackets
from hdrkit.io.metadata import Tag

STOPS = (-2, 0, 2)


@pytest.fixture(params=["whole", "proxy"])
def size(request, monkeypatch):
    """Runs a test through both the small pictures' path and the large ones'."""
    if request.param == "proxy":
        monkeypatch.setattr(api, "PROXY_PIXELS", 30_000)


def jpegs(folder, scene, stops=STOPS, tagged=STOPS):
    paths = [folder / f"{index}.jpg" for index in range(len(stops))]
    for path, stop, tag in zip(paths, stops, tagged, strict=True):
        write_jpeg(path, expose(scene, stop, s_curve) / 255, 2.0**tag / 128)
    return paths


@settings(max_examples=5)
@given(st.permutations([-3, -1.5, 0, 1.5]))
def test_order_changes_nothing(scene, order):
    first, second = (hdrkit.fuse([expose(scene[::2, ::2], stop) for stop in stops]) for stops in (order, sorted(order)))
    assert np.array_equal(first, second)


@pytest.mark.parametrize("stops", [STOPS, (-4, -3, -2, -1, 0, 1, 2, 3, 4)])
def test_the_result_is_linear_through_a_camera_curve_and_one_is_the_references_white(scene, size, stops):
    result = hdrkit.fuse([expose(scene, stop, s_curve) for stop in stops], ev=stops)
    assert np.quantile(stops_off(result, scene), 0.98) < 0.12


def test_two_frames_and_a_chosen_reference(scene):
    result = hdrkit.fuse([expose(scene, 1), expose(scene, -2)], ev=[1, -2], reference=1)
    assert np.median(result / scene) == pytest.approx(0.25, rel=0.06)


def test_the_network_beats_the_classical_merge(scene):
    frames = [expose(sunset(240, 352, 0.5 + stop / 25), stop, noise=0.003) for stop in STOPS]
    with_it, without = (
        np.square(
            stops_off(api.fuse_picture(frames, ev=STOPS, use_network=used)[0].pixels, sunset(240, 352, 0.5))
        ).mean()
        for used in (True, False)
    )
    assert with_it < 0.9 * without


def test_shake_of_a_tenth_of_the_frame_is_absorbed(size):
    wide = sunset(340, 460)
    moves = [
        cv2.getRotationMatrix2D((230, 170), turn, 1) + np.array([[0, 0, x], [0, 0, y]])
        for turn, x, y in ((2, 33, -10), (0, 0, 0), (-1.5, -25, 20))
    ]
    views = [cv2.warpAffine(wide, move, (460, 340))[50:-50, 54:-54] for move in moves]
    result = hdrkit.fuse([expose(view, stop) for view, stop in zip(views, STOPS, strict=True)], ev=STOPS)
    assert np.quantile(stops_off(result, views[1]), 0.95) < 0.15


def test_repeating_tiles_on_a_tripod_stay_sharp(size):
    tile = np.exp(np.random.default_rng(0).normal(0, 0.3, (16, 16, 1))).repeat(3, 2)
    wall = (np.tile(tile, (14, 20, 1)) * np.geomspace(0.01, 1.2, 320)[:, None]).astype(np.float32)
    result = hdrkit.fuse([expose(wall, stop) for stop in STOPS], ev=STOPS)
    assert grain(result) == pytest.approx(grain(wall), rel=0.05)
    assert stops_off(result, wall).mean() < 0.08


def test_what_moves_across_a_blown_sky_appears_once(size):
    scenes = [2 * sunset(240, 352, place) for place in (0.42, 0.25, 0.1)]
    result = hdrkit.fuse([expose(scene, stop) for scene, stop in zip(scenes, STOPS, strict=True)], ev=STOPS)
    blown, error = scenes[1].max(2) > 0.9, stops_off(result, scenes[1])
    assert cv2.blur(error * ~blown, (5, 5)).max() < 0.35
    assert result[scenes[1].min(2) > 1.1].min() > 0.6, "a hole"
    assert np.abs(np.diff(np.log2(result[58:86, 135:160]), axis=1)).max() < 0.3, "the stripes of a second balloon"


def test_clipped_stays_neutral_and_black_stays_black(scene, size):
    scene = scene.copy()
    scene[-40:, :60] = 0
    result = hdrkit.fuse([expose(scene, stop) for stop in STOPS], ev=STOPS)
    sun = result[cv2.erode((scene[..., 0] == 400).astype(np.uint8), np.ones((5, 5))) > 0]
    assert sun == pytest.approx(4, rel=0.03)
    assert result[-34:, :54].max() < 1e-5


def test_still_shadows_take_the_long_exposures_low_noise(scene, size):
    scene = scene.copy()
    scene[-60:] = 0.01
    result = hdrkit.fuse([expose(scene, stop, noise=0.002) for stop in STOPS], ev=STOPS)
    assert result[-50:].std() < 0.45 * 0.002


def test_transparent_parts_of_a_frame_are_not_used(scene):
    frames = [np.dstack([expose(scene, stop), np.full(scene.shape[:2], 255, np.uint8)]) for stop in STOPS]
    frames[2][-40:] = 0
    assert np.quantile(stops_off(hdrkit.fuse(frames, ev=STOPS), scene)[-40:], 0.98) < 0.25


def test_raw_frames_need_no_tags(tmp_path, scene):
    smooth = cv2.GaussianBlur(scene.clip(0, 3), (0, 0), 2)
    result = hdrkit.fuse([write_dng(tmp_path / f"{stop}.dng", smooth * 2.0**stop) for stop in STOPS])
    assert np.median(stops_off(result, smooth)) < 0.05


@pytest.mark.parametrize(
    ("tagged", "estimated"), [(STOPS, False), ((0, 0, 0), True), ((2, 0, -2), True), ((-0.3, 0, 3.7), True)]
)
def test_tags_are_used_unless_the_pixels_contradict_them(tmp_path, scene, caplog, tagged, estimated):
    result = hdrkit.fuse(jpegs(tmp_path, scene, tagged=tagged))
    assert ("estimated from the pixels" in caplog.text) == estimated
    assert estimated or np.median(stops_off(result, scene)) < 0.08


def test_brackets_that_are_not_brackets_name_the_odd_frame(scene):
    dark, middle, bright = (expose(scene, stop) for stop in STOPS)
    other = expose(np.ascontiguousarray(sunset(352, 240, seed=5).swapaxes(0, 1)), 0)
    for frames, message in (
        ([middle], "2 to 9 frames, not 1"),
        ([middle] * 10, "2 to 9 frames, not 10"),
        ([dark, middle[:-1], bright], "frame 1: its size is 352x239"),
        ([middle] * 3, "same exposure"),
        ([other, dark, bright], "frame 0: shows a different scene"),
    ):
        with pytest.raises(HdrkitError, match=message):
            hdrkit.fuse(frames)


@settings(max_examples=12)
@given(st.integers(4, 50), st.integers(4, 50))
def test_tiny_frames_fuse(scene, height, width):
    small = cv2.resize(scene, (width, height), interpolation=cv2.INTER_AREA)
    result = hdrkit.fuse([expose(small, stop) for stop in STOPS], ev=STOPS)
    assert np.median(stops_off(result, small)) < 0.5


def test_the_command_names_its_result_after_the_reference(cli, scene):
    paths = jpegs(Path(), scene)
    assert json.loads(cli("fuse", *paths[::-1], "--json").out)["results"][0]["output"] == "1.exr"
    assert cli("fuse", *paths, "--reference", "0.jpg", "--ev", "-2, 0, +2").code == 0
    assert np.median(hdrkit.load("1.exr") / hdrkit.load("0.exr")) == pytest.approx(4, rel=0.1)
    assert cli("fuse", *paths, "-o", "shown.jpg").code == 0
    assert 80 < cv2.imread("shown.jpg").mean() < 150


def test_a_glob_after_the_output_option_destroys_nothing(cli, scene):
    paths = jpegs(Path(), scene)
    before = paths[0].read_bytes()
    assert cli("fuse", "-o", *paths).code == 1
    assert "never replaced" in cli("fuse", *paths, "-o", paths[0], "--overwrite").err
    assert paths[0].read_bytes() == before


@pytest.mark.parametrize(
    ("shots", "sizes"),
    [
        ([(0, 0), (0, -2), (1, 2), (2, 0), (2, -2), (3, 2)], [3, 3]),
        ([(0, -1), (1, 1), (40, -2), (40, 0), (41, 2)], [2, 3]),
        ([(0, 0), (0, -2), (1, 2), (2, 0.7), (2, -1.3), (3, 2.7)], [3, 3]),
        ([(second, second - 4) for second in range(9)], [9]),
    ],
)
def test_a_folder_is_grouped_by_time_and_exposure(tmp_path, shots, sizes):
    paths = [tmp_path / f"{index}.jpg" for index in range(len(shots))]
    for path, (second, stop) in zip(paths, shots, strict=True):
        exif = Image.Exif()
        exif.get_ifd(0x8769).update(
            {Tag.ExposureTime: 2.0**stop / 64, Tag.DateTimeOriginal: f"2024:01:01 10:00:{second:02}"}
        )
        Image.new("RGB", (8, 8)).save(path, exif=exif)
    assert [len(group) for group in group_brackets(paths)] == sizes


def test_a_folder_of_brackets_is_a_batch(cli, scene):
    Path("in").mkdir()
    jpegs(Path("in"), scene[::2, ::2], STOPS * 2, STOPS * 2)
    assert cli("fuse", "in", "--group", 3, "-o", "out").code == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["1.exr", "4.exr"]
    assert cli("fuse", "in", "-o", "out").err.count("skipped") == 2


def test_a_figure_that_is_the_only_dark_thing_does_not_bend_the_response():
    sky = 0.4 + sunset(240, 352, -1) / 2
    scenes = [with_balloon(sky, place) for place in (0.2, 0.35, 0.5)]
    result = hdrkit.fuse([expose(scene, stop) for scene, stop in zip(scenes, STOPS, strict=True)], ev=STOPS)
    assert np.median(stops_off(result, scenes[1])) < 0.1


def test_a_very_dark_frames_rounding_does_not_colour_the_highlights():
    wall = (
        np.tile(np.geomspace(0.02, 60, 320, dtype=np.float32)[:, None], (200, 1, 3)) * sunset(200, 320)[..., 1:2] ** 0.1
    )
    dark = expose(wall, -7, s_curve)
    dark[::2, :, 0] += 2  # As JPEG's coarse colour does.
    result = hdrkit.fuse([dark, expose(wall, 0, s_curve)], ev=[-7, 0], reference=1)
    just_blown = result[(wall[..., 0] > 1.05) & (dark[..., 1] < 18)]
    assert np.median(just_blown[:, 0] / just_blown[:, 1]) < 1.08
