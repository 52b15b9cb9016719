import colorsys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from material import grain

import hdrkit
from hdrkit.color.primaries import luminance
from hdrkit.color.transfer import srgb_to_linear
from hdrkit.io.pictures import Radiance, Scale
from hdrkit.nets.config import ToneConfig
from hdrkit.runtime.weights import save_model
from hdrkit.tonemapping.look import Look
from hdrkit.tonemapping.model import ToneModel
from hdrkit.tonemapping.still import renditions, tonemap_picture
from hdrkit.tonemapping.subject import Subject
from hdrkit.tonemapping.white_balance import light_at


def shown(pixels, **options):
    return hdrkit.tonemap(pixels, **options).astype(np.float32)


@pytest.mark.parametrize("radius", [0, 7])
def test_a_sun_or_a_hot_pixel_leaves_the_rest_alone(scene, radius):
    plain = scene.clip(0, 3)
    difference = np.abs(shown(cv2.circle(plain.copy(), (30, 30), radius, (1e6,) * 3, -1)) - shown(plain))
    assert difference[:, 100:].mean() < 1.5


def test_bad_samples_stay_local_and_are_counted(scene, caplog):
    spoiled = scene.copy()
    spoiled[200, 50], spoiled[200, 150, 0], spoiled[200, 250, 2] = np.nan, np.inf, -0.01
    assert (np.abs(shown(spoiled) - shown(scene)).max(2) > 6).sum() <= 3
    assert "3 NaN, 1 infinite, 1 negative" in caplog.text
    assert np.isnan(spoiled[200, 50]).all()


@pytest.mark.filterwarnings("error")
@given(arrays(np.float32, st.tuples(st.integers(1, 20), st.integers(1, 20), st.sampled_from([3, 4]))))
def test_any_floats_give_a_picture_of_the_same_size(pixels):
    assert hdrkit.tonemap(pixels).shape[:2] == pixels.shape[:2]


def test_black_stays_black_and_the_sun_reaches_white(scene):
    render = np.pad(scene, ((300, 300), (300, 300), (0, 0)))
    picture = shown(render)
    assert picture[:300].max() == 0
    assert picture[render[..., 0] == 400].min() >= 250
    assert 80 < picture[300:-300, 300:-300].mean() < 150


@pytest.mark.parametrize("side", [1, 100])
def test_a_flat_picture_is_a_flat_mid_grey(side):
    picture = shown(np.full((side, side, 3), 70.0))
    assert np.ptp(picture) <= 2
    assert 70 < picture.mean() < 190


def test_size_does_not_change_the_look_or_cost_the_finest_detail(scene):
    large = cv2.resize(scene, (3072, 2094))
    small = cv2.resize(large, (1024, 698), interpolation=cv2.INTER_AREA)
    assert np.abs(cv2.resize(shown(large), (1024, 698), interpolation=cv2.INTER_AREA) - shown(small)).mean() < 1.5
    fine = large.copy()
    fine[:, ::2] *= 1.2
    assert grain(shown(fine)) > grain(shown(large)) + 2


def test_an_edge_has_no_halo_and_a_sky_no_bands():
    edge = np.full((256, 512, 3), 0.05)
    edge[:, 256:] = 20
    row = shown(edge[:, :500])[128, :, 1]
    assert max(np.ptp(row[:256]), np.ptp(row[256:])) <= 3
    sky = hdrkit.tonemap(np.geomspace(1, 30, 700)[:, None, None] * np.ones((1, 300, 3)), bits=16)[:, 150, 1] / 257
    assert -0.05 < np.diff(sky).min() <= np.diff(sky).max() < 1.5


def test_a_panorama_has_no_seam(scene):
    half = cv2.resize(scene, (384, 384))
    panorama = np.roll(np.hstack([half, half[:, ::-1]]), 190, 1)
    panorama[:, -1], panorama[:, 380] = panorama[:, 0], panorama[:, 379]  # The same place, mirrored.
    picture = shown(panorama, bits=16) / 257
    assert np.abs(picture[:, 0] - picture[:, -1]).max() < np.abs(picture[:, 379] - picture[:, 380]).max() + 0.5


def test_alpha_has_no_dark_rim_and_light_without_it_stays_visible():
    alpha = np.tile(np.linspace(-1, 2, 90).clip(0, 1), (60, 1))[..., None]
    render = np.dstack([alpha * [0.5, 0.4, 0.3], alpha])
    render[:5, :5, :3] = 4
    picture = shown(render)
    assert np.ptp(picture[40, 33:, 0]) <= 8
    assert picture[40, :, 3] == pytest.approx(255 * alpha[40, :, 0], abs=1)
    assert picture[2, 2].min() > 200
    render[..., 3] = 0
    assert shown(render).shape[2] == 3


@pytest.mark.parametrize("option", ["exposure", "highlights", "shadows"])
def test_the_brightening_options_brighten_every_place_smoothly(scene, option):
    pictures = np.array([luminance(shown(scene, bits=16, **{option: x})) / 257 for x in (-1, -0.05, 0, 0.05, 1)])
    steps = np.diff(pictures, axis=0)
    assert steps.min() > -0.3
    assert steps[1:3].max() < 4
    assert min(steps[0].max(), steps[3].max()) > 10


def test_highlights_and_shadows_each_leave_the_other_end_alone(scene):
    plain = luminance(shown(scene))
    dark, bright = plain < 50, plain > 200
    for option, moved, left in (("highlights", bright, dark), ("shadows", dark, bright)):
        change = plain - luminance(shown(scene, **{option: -1}))
        assert change[moved].mean() > 5 * change[left].mean()


def test_contrast_strength_and_saturation_each_move_the_picture_one_way(scene):
    plain = shown(scene, strength=0)
    for values in (
        [luminance(shown(scene, contrast=x)).std() for x in (-1, -0.1, 0, 0.1, 1)],
        [np.abs(shown(scene, strength=x) - plain).mean() for x in (0, 0.3, 0.7, 1)],
        [np.ptp(shown(scene, saturation=x), axis=2).mean() for x in (0, 0.5, 1, 1.5, 2)],
    ):
        assert (np.diff(values) > 0).all()
    assert np.ptp(shown(scene, saturation=0), axis=2).max() == 0


@pytest.mark.parametrize(
    "options", [{"contrast": 2}, {"exposure": np.nan}, {"metering": "spot"}, {"white_balance": "warm"}, {"bits": 12}]
)
def test_an_option_out_of_range_is_refused(scene, options):
    with pytest.raises(hdrkit.HdrkitError, match=" not "):
        hdrkit.tonemap(scene, **options)


def test_a_black_body_has_the_colour_of_the_standard_lamp():
    """Illuminant A, at 2856 K, is (1.845, 0.826, 0.233) in linear BT.709. Daylight is a little off a black body."""
    assert light_at(2856) / light_at(2856)[1] == pytest.approx([2.23, 1, 0.282], rel=0.08)


@pytest.mark.parametrize("kelvin", [2900, 4200, 9000])
def test_white_balance_makes_a_lit_grey_neutral(kelvin):
    wall = np.geomspace(0.05, 0.5, 90)[:, None, None] * np.ones((1, 120, 3))
    wall[:, :40] *= [0.2, 1, 0.3]
    lit = wall * light_at(kelvin)
    assert np.ptp(shown(lit)[45, 100]) > 12
    assert np.ptp(shown(lit, white_balance=kelvin)[45, 100]) <= 1
    assert np.ptp(shown(lit, white_balance="auto")[45, 100]) <= 4


def textured(levels, size=(256, 384)):
    """Bands at these levels, each with a texture of a fifth of a stop."""
    ripples = cv2.GaussianBlur(np.random.default_rng(0).normal(size=size), (0, 0), 2)
    light = np.repeat(levels, size[1] // len(levels)) * 2 ** (0.2 * ripples / ripples.std())
    return np.dstack([light] * 3).astype(np.float32)


def texture_kept(pixels, columns, **options):
    """Stops of texture shown for each of the scene's."""
    light = srgb_to_linear(shown(pixels, bits=16, **options)[:, columns, 1] / 65535)
    own, got = (x - cv2.GaussianBlur(x, (0, 0), 6) for x in (np.log2(pixels[:, columns, 1]), np.log2(light)))
    return (own * got).sum() / (own * own).sum()


def test_a_window_keeps_its_view_and_the_room_its_texture():
    room = textured([0.02, 0.15, 0.15, 12])
    kept = [texture_kept(room, slice(start + 10, start + 86)) for start in (0, 96, 288)]
    assert 0.55 < min(kept) <= max(kept) < 1.7
    assert texture_kept(room, slice(298, 374), strength=0) < 0.1


def test_the_network_shows_more_of_a_window_than_the_pipeline_without_it(tmp_path):
    save_model(ToneModel.build(ToneConfig()), untrained := tmp_path / "untrained.safetensors")
    room, window = textured([0.02, 0.15, 0.15, 12]), slice(298, 374)
    assert texture_kept(room, window) > 1.2 * texture_kept(room, window, weights=untrained)


@pytest.mark.parametrize("width", [3, 12, 40])
def test_a_dark_pole_leaves_no_halo_in_the_sky(width):
    sky = np.ones((400, 600, 3), np.float32) * np.float32([0.9, 1.3, 2.2])
    sky[300:], sky[80:, 300 : 300 + width] = 0.08, 0.02
    row = luminance(shown(sky))[180]
    assert np.ptp(row[np.r_[150:300, 300 + width : 450]]) <= 4


def test_cropping_a_tenth_away_changes_the_rest_by_a_few_codes(scene):
    for part in (np.s_[:, 35:], np.s_[:-24]):
        change = np.abs(shown(scene[part]) - shown(scene)[part])
        assert change.mean() < 3
        assert np.quantile(change, 0.99) < 8


@given(st.floats(0, 0.99))
def test_a_coloured_lamp_keeps_its_shading_and_runs_to_white(hue):
    colour = np.array(colorsys.hsv_to_rgb(hue, 1, 1))
    ramp = shown(np.geomspace(0.05, 3000, 100)[None, :, None] * colour, strength=0, metering="file", bits=16)[0] / 257
    luma = ramp @ [0.2126, 0.7152, 0.0722]
    assert (np.diff(luma)[(luma[:-1] > 20) & (luma[:-1] < 245)] > 0.3).all()
    assert np.abs(np.diff(ramp, axis=0)).max() < 12
    assert ramp[-1].min() > 250


def test_dark_colours_keep_their_colour(scene):
    dim = scene.copy()
    dim[200:230, 20:60] = [0.012, 0.003, 0.002]
    red, green, blue = shown(dim)[215, 40]
    assert red > 1.8 * green > 1.8 * blue


def test_a_two_to_one_picture_whose_ends_do_not_meet_is_no_panorama(scene):
    half = cv2.resize(scene, (128, 128))
    assert Subject(Radiance(np.hstack([half, half[:, ::-1]]))).wraps
    assert not Subject(Radiance(np.hstack([half, 3 * half[:, ::-1]]))).wraps
    assert not Subject(Radiance(np.hstack([half, half[:, ::-1]])[:, 10:-10])).wraps


def test_the_hdr_rendition_has_the_pictures_mid_tones_and_the_scenes_highlights():
    sdr, hdr = renditions(Radiance(textured([0.02] * 3 + [0.1] * 3 + [3, 200])))
    assert np.abs(hdr - srgb_to_linear(sdr / 255))[:, :288].max() < 0.01
    assert 1.3 < hdr[:, 290:330].mean() < 3.5
    assert 6 < hdr[:, 340:].mean() <= hdr.max() <= 8.01


def test_contrast_turns_a_window_about_middle_grey_with_the_rest_of_the_picture():
    """A gain that did not grow with the contrast would let the window burn out."""
    room = textured([0.15, 0.15, 0.15, 200])
    plain, strong = (np.median(shown(room, metering="file", contrast=x)[:, 300:]) for x in (0, 1))
    assert plain < strong < plain + 20


def test_what_was_rendered_for_a_screen_gets_less_contrast_than_a_scene():
    pixels = textured([0.18])
    scene, rendered = (
        tonemap_picture(Radiance(pixels, scale=scale), Look(strength=0)).std()
        for scale in (Scale.plausible, Scale.display)
    )
    assert rendered < 0.92 * scene


def test_a_picture_without_its_alpha_is_shown_over_black():
    alpha = np.repeat([0, 0.25, 1], 20)[None].repeat(30, 0).astype(np.float32)
    picture = tonemap_picture(Radiance(alpha[..., None] * np.float32([0.3] * 3), alpha), keep_alpha=False)
    empty, quarter, whole = srgb_to_linear(picture[15, 10::20, 1] / 255)
    assert empty == 0
    assert quarter / whole == pytest.approx(0.25, abs=0.03)


def test_exposure_moves_the_hdr_renditions_highlights_too():
    picture = Radiance(textured([0.1] * 7 + [3]))
    plain, brighter = (renditions(picture, Look(exposure=x))[1][:, 345:].mean() for x in (0, 1))
    assert brighter > 1.5 * plain


def test_a_nan_takes_the_light_around_it():
    wall = np.full((20, 20, 3), 0.3, np.float32)
    wall[10, 10] = np.nan
    assert np.ptp(shown(wall)) <= 1


@pytest.mark.parametrize(("scale", "noted"), [(Scale.plausible, True), (Scale.sensor, False), (Scale.bracket, False)])
def test_a_cameras_colours_outside_bt709_are_no_fault(caplog, scale, noted):
    tonemap_picture(Radiance(np.full((8, 8, 3), [-0.02, 0.2, 0.1], np.float32), scale=scale))
    assert ("out-of-gamut" in caplog.text) == noted


def test_a_small_window_keeps_its_view():
    room = textured([0.25])
    room[100:130, 100:135] *= 25
    assert np.median(shown(room)[105:125, 105:130]) < 250
