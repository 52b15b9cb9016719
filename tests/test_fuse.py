import json
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from material import expose, grain, s_curve, stops_off

import hdrkit
from hdrkit import HdrkitError
from hdrkit.color.primaries import colour_at
from hdrkit.color.transfer import linear_to_srgb, srgb_to_linear
from hdrkit.evaluation.example import sunset, with_balloon, write_jpeg
from hdrkit.fusion import api, bracket, fullsize, proxy
from hdrkit.fusion.neighbours import aligned_neighbours
from hdrkit.fusion.order import choose_reference
from hdrkit.fusion.preference import preference
from hdrkit.io.pictures import Photo, Scale
from hdrkit.tonemapping.still import tonemap_picture

STOPS = (-2, 0, 2)


@pytest.fixture(params=["whole", "proxy"])
def size(request, monkeypatch):
    """Runs a test with a proxy as large as the frames, and with one a third of their side."""
    if request.param == "proxy":
        monkeypatch.setattr(bracket, "PROXY_PIXELS", 12_000)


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


@pytest.mark.parametrize(
    ("tagged", "estimated"), [(STOPS, False), ((0, 0, 0), True), ((2, 0, -2), True), ((-0.3, 0, 3.7), True)]
)
def test_tags_are_used_unless_the_pixels_contradict_them(tmp_path, scene, caplog, tagged, estimated):
    result = hdrkit.fuse(jpegs(tmp_path, scene, tagged=tagged))
    assert ("estimated from the pixels" in caplog.text) == estimated
    assert estimated or np.median(stops_off(result, scene)) < 0.08


@pytest.mark.parametrize("curve", [linear_to_srgb, lambda light: light ** (1 / 2.2), s_curve])
def test_steps_without_tags_are_near_the_true_ones_under_any_usual_curve(scene, curve):
    calibrated = bracket.calibrated([Photo.of(expose(scene, stop, curve)) for stop in STOPS], None, None)
    assert np.log2([frame.exposure for frame in calibrated.frames]) == pytest.approx(STOPS, abs=0.25)


def test_tags_that_would_need_an_unheard_of_curve_are_not_believed(tmp_path, scene, caplog):
    hdrkit.fuse(jpegs(tmp_path, scene, tagged=(-3.5, 0, 3.5)))
    assert "contradict" in caplog.text


def test_of_a_dark_and_a_mostly_blown_frame_the_dark_one_is_the_reference_and_its_blacks_are_not_tinted():
    wall = 0.004 * texture(contrast=0.2)
    wall[:, :60] /= 8
    dark, blown = expose(wall, 0) + np.uint8([0, 2, 0]), expose(wall, 9)
    picture, reference = api.fuse_picture([dark, blown], ev=(0, 9))
    assert reference == 0
    red, green, _ = picture.pixels[:, 100:].mean((0, 1))
    assert green == pytest.approx(red, rel=0.1)


def test_brackets_that_are_not_brackets_name_the_odd_frame(scene):
    dark, middle, bright = (expose(scene, stop) for stop in STOPS)
    other = expose(np.ascontiguousarray(sunset(352, 240, seed=5).swapaxes(0, 1)), 0)
    for frames, message in (
        ([middle], "2 to 32 frames, not 1"),
        ([middle] * 33, "2 to 32 frames, not 33"),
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


def texture(shape=(240, 320), seed=0, contrast=0.4):
    """Grey detail about two pixels wide, around 1."""
    field = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape).astype(np.float32), (0, 0), 1)
    return np.exp(contrast * field / field.std())[..., None].repeat(3, 2)


def shot_noise(light):
    """The deviation on a sensor that holds 3000 electrons."""
    return np.sqrt(light * 3000 + 9) / 3000


def ramp():
    """Light that is 1 across the middle rows, and spans a camera's whole response above and below them."""
    return np.exp2(np.interp(np.arange(240), [0, 55, 185, 240], [4, 0, 0, -6])).astype(np.float32)[:, None, None]


def test_parallax_is_absorbed(size):
    wall = 0.01 * cv2.resize(texture((120, 160)), (320, 240), interpolation=cv2.INTER_CUBIC)
    rows, columns = np.mgrid[:240, :320].astype(np.float32)
    nearer = cv2.remap(wall, columns + 3 * np.sin(rows / 45), rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    frames = [expose(wall, 0, noise=0.002), expose(nearer, 4, noise=0.002)]
    result = hdrkit.fuse(frames, ev=(0, 4), reference=0)
    assert stops_off(result / np.median(result / wall), wall)[10:-10, 10:-10].mean() < 0.045


def test_what_only_a_brighter_frame_shows_is_left_out(size):
    wall = 0.03 * texture(contrast=0.15) * ramp()
    crossed = wall.copy()
    crossed[80:160, 100:160] *= 1.7
    result = hdrkit.fuse([expose(wall, 0), expose(crossed, 2)], ev=(0, 2), reference=0)
    assert cv2.blur(stops_off(result, wall), (7, 7))[55:185].max() < 0.15


def test_a_deep_stack_is_as_clean_and_sharp_as_its_best_frame_however_dark_the_reference(size):
    wall = 0.001 * texture(contrast=0.2)
    wall[:, :60] *= np.geomspace(3000, 1, 60, dtype=np.float32)[:, None]
    stops = (-4, -2, 0, 2, 4, 6, 8)
    result = hdrkit.fuse([expose(wall, stop, noise=0.001) for stop in stops], ev=stops, reference=2)
    assert np.std(np.log(result / wall)[:, 80:]) < 0.03
    assert grain(result[:, 80:]) == pytest.approx(grain(wall[:, 80:]), rel=0.15)


def test_what_moves_in_a_dark_reference_is_denoised(size):
    wall = 0.1 * texture(contrast=0.2) * ramp()
    passer = wall.copy()
    passer[60:180, 100:220] = 0.01
    frames = [expose(passer, 0, noise=shot_noise(passer)), expose(wall, 2, noise=shot_noise(4 * wall))]
    inner = hdrkit.fuse(frames, ev=(0, 2), reference=0)[80:160, 120:200]
    assert inner.mean() == pytest.approx(0.01, rel=0.15)
    assert inner.std() < 0.7 * shot_noise(0.01)


def test_white_balance_that_drifts_is_brought_to_the_references(scene):
    casts = np.array([[1.15, 1, 0.87], [1, 1, 1], [0.9, 1, 1.12]], np.float32)
    result = hdrkit.fuse([expose(scene * cast, stop) for cast, stop in zip(casts, STOPS, strict=True)], ev=STOPS)
    tint = np.log(result[..., 0] / result[..., 2]) - np.log(scene[..., 0] / scene[..., 2])
    brightest = scene.max(2)
    for part in (brightest < 0.1, (brightest > 1.1) & (brightest < 3)):
        assert abs(np.median(tint[part])) < 0.06


def test_a_change_of_light_leaves_no_step_where_a_frame_takes_over():
    sky = np.tile(np.geomspace(0.01, 3, 320, dtype=np.float32)[:, None], (240, 1, 3))
    cloud = np.linspace(0.85, 1.18, 240, dtype=np.float32)[:, None, None]
    result = hdrkit.fuse([expose(sky * cloud, -2), expose(sky, 0), expose(sky, 2)], ev=STOPS)
    assert np.abs(np.log(result / sky))[20:-20, 230:275].max() < 0.08


@pytest.mark.parametrize("known", [True, False])
def test_frames_that_hold_only_the_sun_are_used_and_keep_its_light(size, known):
    scene = sunset(176, 352).clip(0, 2)
    rows, columns = np.mgrid[:176, :352]
    scene += (3e4 / (1 + (np.hypot(rows - 60, columns - 200) / 3) ** 2) ** 3).astype(np.float32)[..., None]
    stops = (3, 0, -3, -6, -9, -12, -15)
    frames = [expose(scene * 2.0**stop, 0, lambda light: light ** (1 / 2.2)) for stop in stops]
    result = hdrkit.fuse(frames, ev=stops if known else None, reference=1)
    assert result.sum() == pytest.approx(scene.sum(), rel=0.03 if known else 0.25)


def test_frames_of_equal_exposure_and_plain_black_or_white_ones_are_taken(scene):
    small = scene[::2, ::2]
    stops = (-22, -2, -2, 0, 0, 2, 2, 18)
    result = hdrkit.fuse([expose(small * 2.0**stop, 0) for stop in stops], ev=stops)
    assert np.quantile(stops_off(result, small), 0.95) < 0.12


def test_stops_in_the_wrong_order_are_refused(scene):
    with pytest.raises(HdrkitError, match="must rise as the frames get brighter"):
        hdrkit.fuse([expose(scene, stop) for stop in STOPS], ev=STOPS[::-1])


def test_a_note_gives_the_share_that_every_frame_clips(scene, caplog):
    scene = scene.clip(0, 2)
    hdrkit.fuse([expose(scene, stop) for stop in STOPS], ev=STOPS)
    assert "clipped" not in caplog.text
    scene[:24] = 100
    hdrkit.fuse([expose(scene, stop) for stop in STOPS], ev=STOPS)
    assert "10.00 % of the picture is clipped in every frame" in caplog.text


def test_tiles_leave_no_seams(scene, size, monkeypatch):
    frames = [expose(scene[:-3, :-5], stop, noise=0.004) for stop in STOPS]
    whole = hdrkit.fuse(frames, ev=STOPS)
    monkeypatch.setattr(fullsize, "_LARGEST_TILE", 100**2)
    assert stops_off(hdrkit.fuse(frames, ev=STOPS), whole).max() < 0.02


def test_outer_frames_are_weighed_only_where_they_can_count_and_lose_nothing(monkeypatch):
    room = 0.05 * texture(contrast=0.2)
    room[150:190, 230:290] *= 400
    room[20:70, 40:100] /= 100
    stops = (-6, -4, -2, 0, 2, 4, 6)
    frames = [expose(room, stop, noise=shot_noise(room * 2.0**stop)) for stop in stops]
    areas, run_one = [], proxy.run_one

    def counted(network, stage, *arrays):
        areas.extend([arrays[0][0, 0].size] if stage == "weigh" else [])
        return run_one(network, stage, *arrays)

    monkeypatch.setattr(proxy, "run_one", counted)
    spared, spared_area = hdrkit.fuse(frames, ev=stops), sum(areas)
    monkeypatch.setattr(proxy, "_can_count", lambda triple, darker: None)
    assert np.quantile(stops_off(spared, hdrkit.fuse(frames, ev=stops)), 0.999) < 0.03
    assert spared_area < 0.8 * (sum(areas) - spared_area)


def test_the_result_knows_its_scale_and_the_scenes_luminance(tmp_path, scene):
    paths = [tmp_path / f"{stop}.jpg" for stop in STOPS]
    for path, stop in zip(paths, STOPS, strict=True):
        write_jpeg(path, expose(scene, stop) / 255, 2.0**stop / 128, datetime(2024, 1, 1))
    photos = api.read_bracket(paths)
    picture, reference = api.fuse_picture(photos)
    assert (reference, picture.scale) == (1, Scale.bracket)
    assert picture.white_luminance == photos[1].white_luminance == pytest.approx(4 * photos[2].white_luminance)


def test_the_reference_is_the_middle_exposure_or_the_better_of_two(scene):
    thumbnails = [expose(scene[::8, ::8] * 2.0**stop, 0) for stop in (2, -6, 0, -4, -30, -25)]
    assert choose_reference(thumbnails[:3]) == 2
    assert choose_reference(thumbnails[:4]) == 2
    assert choose_reference(thumbnails[3:], [4, 2, 1]) == 1
    assert choose_reference(thumbnails[3:], [4, 1, 2]) == 2


def test_a_glow_shows_no_disc_where_a_camera_bleaches_it():
    rows, columns = np.mgrid[:240, :320]
    glow = (3 * np.exp(-np.hypot(rows - 120, columns - 160) / 45)[..., None] * (1, 0.8, 0.45)).astype(np.float32)

    def bleached(light):
        level = light.max(2, keepdims=True)
        return s_curve(light + (level - light) * ((level - 0.4) / 0.6).clip(0) ** 2 * 0.8)

    result = hdrkit.fuse([expose(glow, stop, bleached) for stop in (-3, 0)], ev=(-3, 0), reference=1)
    tint = np.log(result[..., 2] / result[..., 0] / 0.45)
    assert np.abs(tint[(glow[..., 0] > 0.7) & (glow[..., 0] < 1.3)]).mean() < 0.1


def test_a_frame_that_holds_only_noise_is_no_other_scene_and_leaves_the_highlights_alone(scene):
    noise = np.random.default_rng(0).integers(0, 7, scene.shape[:2], np.uint8)[..., None].repeat(3, 2)
    noise[scene.max(2) > 3] = 0
    result = hdrkit.fuse([noise, expose(scene, -2), expose(scene, 0)], ev=(-20, -2, 0), reference=2)
    assert result[scene.min(2) > 4].min() > 3


def test_a_figure_that_turns_in_deep_shadow_appears_as_in_the_reference(size):
    room = 0.1 * texture(contrast=0.2) * ramp()
    shirt, towel = room.copy(), room.copy()
    shirt[80:160, 100:200], towel[80:160, 100:200] = (0.0015, 0.002, 0.005), (0.0015, 0.006, 0.003)
    result = hdrkit.fuse([expose(towel, 0, noise=3e-4), expose(shirt, 3, noise=3e-4)], ev=(0, 3), reference=0)
    _, green, blue = result[95:145, 115:185].mean((0, 1))
    assert green / blue > 1.6


def test_a_fence_that_only_the_brighter_frames_resolve_is_taken_from_them(monkeypatch):
    monkeypatch.setattr(bracket, "PROXY_PIXELS", 5000)
    wall = 0.03 * cv2.resize(texture((30, 40), contrast=0.2), (320, 240))
    wires = np.zeros_like(wall)
    wires[70:170, 100:220:4] = 1
    soft, sharpened = wall * ramp() * (1 + cv2.blur(wires, (4, 4))), wall * ramp() * (1 + 2.4 * wires)
    result = hdrkit.fuse([expose(soft, 0), expose(soft, 1), expose(sharpened, 2)], ev=(0, 1, 2), reference=0)
    assert result[90:150, 120:200:4].mean() > 2.2 * result[90:150, 122:200:4].mean()


def test_black_specks_in_a_far_darker_frame_do_not_show_in_a_highlight():
    wall = 0.05 * texture(contrast=0.2) * ramp()
    wall[90:150, 120:200] = 6
    dark = expose(wall, -7)
    dark[100:140:9, 130:190:9] = 0
    assert hdrkit.fuse([dark, expose(wall, 0)], ev=(-7, 0), reference=1)[95:145, 125:195].min() > 0.55


def test_a_colour_that_noise_lifts_to_white_is_not_taken_for_a_hidden_highlight(size):
    wall = 0.05 * texture(contrast=0.2) * ramp()
    wall[70:170, 40:140], wall[70:170, 180:280] = 7, (0.88, 0.7, 0.6)
    hidden = wall.copy()
    hidden[60:180, 170:290] = 0.02
    result = hdrkit.fuse([expose(hidden, -3), expose(wall, 0, noise=0.02 * wall)], ev=(-3, 0), reference=1)
    assert result[80:160, 190:270].max() < 1.3


def test_a_bleached_sky_has_no_rim_where_the_darker_frame_ends(size):
    view = 0.1 * texture((260, 340))
    view[:120] = 0.7, 1.1, 2.2
    reference = expose(view[:240, :320], 0)
    reference[:120] = 255
    result = hdrkit.fuse([expose(view[12:252, :320], -2), reference], ev=(-2, 0), reference=1)
    assert np.median(result[:8], (0, 1)) == pytest.approx(np.median(result[30:100], (0, 1)), rel=0.1)


@pytest.mark.parametrize(("reference_stops", "kept"), [(-3, False), (0, True)])
def test_a_dark_references_white_balance_gives_way_in_the_picture_and_stays_in_the_light(reference_stops, kept):
    wall, cast = 0.2 * texture(contrast=0.5), np.float32([1.2, 1, 0.8])
    stops = [reference_stops - 1.5, reference_stops, reference_stops + 1.5]
    frames = [expose(wall * (cast if stop <= reference_stops else 1), stop) for stop in stops]
    picture = api.fuse_picture(frames, ev=stops, reference=1)[0]
    assert np.median(picture.pixels[..., 0] / picture.pixels[..., 2]) == pytest.approx(1.5, rel=0.08)
    red, _, blue = np.median(tonemap_picture(picture), (0, 1))
    if kept:
        assert picture.neutral is None
        assert red > blue + 20
    else:
        assert colour_at(*picture.neutral) / colour_at(*picture.neutral)[1] == pytest.approx(cast, rel=0.06)
        assert abs(red - blue) < 6


def test_a_darker_frame_has_no_say_where_it_is_black(scene):
    dark = expose(scene, -3)
    dark[:, :100] = 0
    found = bracket.calibrated([Photo.of(dark), Photo.of(expose(scene, 0))], (-3, 0), 1)
    middle, beside = aligned_neighbours(dict(enumerate(found.frames)), 1, found.homographies, 1)
    scale = preference(middle, beside[0], outer=False).scale[:100]
    assert scale[:, :90].max() < 0.01
    assert np.median(scale[:, 110:]) == pytest.approx(1)


def test_a_reference_that_is_as_well_exposed_as_any_frame_keeps_its_white_balance():
    wall = 0.25 * texture(contrast=0.5)
    frames = [expose(wall * np.float32([1.2, 1, 0.8]), -0.4), expose(wall, 0.4)]
    assert api.fuse_picture(frames, ev=(-0.4, 0.4), reference=0)[0].neutral is None


def test_part_of_a_cameras_grain_is_left_in_and_less_of_its_colour_noise(scene, monkeypatch):
    monkeypatch.setattr(bracket, "PROXY_PIXELS", 6000)
    wall = scene.copy()
    wall[-80:] = 0.05
    noisy = (expose(wall, stop, noise=shot_noise(wall * 2.0**stop)) for stop in STOPS)
    frames = [cv2.imdecode(cv2.imencode(".jpg", frame)[1], cv2.IMREAD_COLOR) for frame in noisy]
    result, best = hdrkit.fuse(frames, ev=STOPS)[-60:], srgb_to_linear(frames[2][-60:] / 255) / 4
    assert 0.5 < result.mean(2).std() / best.mean(2).std() < 1
    assert (result[..., 0] - result[..., 2]).std() < 0.5 * (best[..., 0] - best[..., 2]).std()


def test_small_dark_things_that_glow_hides_in_the_reference_come_from_the_darker_frame(monkeypatch):
    monkeypatch.setattr(bracket, "PROXY_PIXELS", 5000)
    house = 0.05 * texture(contrast=0.2) * ramp()
    house[70:170, 80:240] = 3
    glowing = house.copy()
    house[100:140:16, 110:210:16] = house[101:141:16, 110:210:16] = 0.3
    result = hdrkit.fuse([expose(house, -2), expose(glowing, 0)], ev=(-2, 0), reference=1)
    assert np.median(result[100:140:16, 110:210:16]) < 0.6


def test_shadows_that_a_camera_drained_in_the_reference_take_the_brighter_frames_colour(size):
    wall = 0.08 * cv2.resize(texture((60, 80), contrast=0.3), (320, 240)) * ramp()
    wall[60:180, 60:260] *= np.float32([0.24, 0.15, 0.08])
    drained = wall.copy()
    drained[60:180, 60:260] = 0.6 * wall[60:180, 60:260] + 0.4 * wall[60:180, 60:260, 1:2]
    red, _, blue = hdrkit.fuse([expose(drained, 0), expose(wall, 3)], ev=(0, 3), reference=0)[80:160, 80:240].mean(
        (0, 1)
    )
    assert red / blue > 2.6


def test_a_references_tinted_black_is_not_taken_for_something_that_moved(size):
    wall = 0.08 * cv2.resize(texture((60, 80), contrast=0.3), (320, 240)) * ramp()
    wall[60:180, 60:260] = 3e-4
    dark = expose(wall, 0)
    dark[60:180, 60:260] = 4, 0, 5
    result = hdrkit.fuse([dark, expose(wall, 3), expose(wall, 6)], ev=(0, 3, 6), reference=0)
    assert result[80:160, 80:240].mean((0, 1)) == pytest.approx([3e-4] * 3, rel=0.3)


def test_a_darker_frame_that_is_more_vivid_takes_over_without_an_edge():
    level = np.geomspace(0.1, 0.9, 320, dtype=np.float32)[:, None] * np.ones((240, 1, 1), np.float32)
    frames = [Photo.of(expose(level, stop).repeat(3, 2)) for stop in (-2, 0)]
    pair = bracket.calibrated(frames, (-2, 0), 1)
    middle, sides = aligned_neighbours(dict(enumerate(pair.frames)), 1, pair.homographies, pair.factor)
    sides[0].gain = sides[0].gain * np.float32([1.1, 1, 0.8])
    least = preference(middle, sides[0], outer=False).least[120]
    share = least / (1 + least)
    assert share[0] < 0.01 < 0.8 < share.max()
    assert np.diff(share[::10]).max() < 0.15
