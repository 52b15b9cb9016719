import colorsys

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from material import grain

import hdrkit
from hdrkit.color.primaries import luminance
from hdrkit.evaluation.score import picture_scores
from hdrkit.tonemapping.model import apply_curves
from hdrkit.tonemapping.slicing import LocalCurves


def shown(pixels, **options):
    return hdrkit.tonemap(pixels, **options).astype(np.float32)


def test_the_network_beats_the_curve_alone(scene):
    with_it, without = (
        picture_scores(luminance(scene), luminance(shown(scene, strength=s)) / 255)["tmqi"] for s in (1, 0)
    )
    assert with_it > without + 0.005


@given(st.floats(-6, 6))
def test_scale_changes_nothing(scene, decades):
    assert np.abs(shown(scene * np.float32(10**decades)) - shown(scene)).max() <= 1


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
    picture = shown(np.full((side, side, 3), 7.0))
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
    assert max(np.ptp(row[:248]), np.ptp(row[264:])) <= 3
    assert max(np.ptp(row[:256]), np.ptp(row[256:])) <= 8
    sky = hdrkit.tonemap(np.geomspace(1, 30, 700)[:, None, None] * np.ones((1, 300, 3)), bits=16)[:, 150, 1] / 257
    assert -0.05 < np.diff(sky).min() <= np.diff(sky).max() < 1.5


def test_a_panorama_has_no_seam(scene):
    half = cv2.resize(scene, (384, 384))
    panorama = np.roll(np.hstack([half, half[:, ::-1]]), 190, 1)
    panorama[:, -1], panorama[:, 380] = panorama[:, 0], panorama[:, 379]  # The same place, mirrored.
    picture = shown(panorama, bits=16) / 257
    assert np.abs(picture[:, 0] - picture[:, -1]).max() < np.abs(picture[:, 379] - picture[:, 380]).max() + 0.5


@given(st.floats(0, 0.99), st.floats(0.5, 1.5))
def test_bright_saturated_colours_keep_their_hue(scene, hue, decades):
    colour = np.array(colorsys.hsv_to_rgb(hue, 0.97, 1))
    lit = scene.copy()
    lit[100:140, 20:60] = colour * 10**decades
    got, saturation, _ = colorsys.rgb_to_hsv(*shown(lit)[120, 40])
    assert saturation > 0.1
    assert abs((got - colorsys.rgb_to_hsv(*colour**0.5)[0] + 0.5) % 1 - 0.5) < 0.015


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


def test_each_control_moves_the_picture_one_way(scene):
    plain = shown(scene, strength=0)
    for values in (
        [shown(scene, exposure=x).mean() for x in (-2, -0.1, 0, 0.1, 2)],
        [np.abs(shown(scene, strength=x) - plain).mean() for x in (0, 0.3, 0.7, 1)],
        [np.ptp(shown(scene, saturation=x), axis=2).mean() for x in (0, 0.5, 1, 1.5)],
    ):
        assert (np.diff(values) > 0).all()
    assert np.ptp(shown(scene, saturation=0), axis=2).max() == 0


@given(st.integers(1, 70), st.integers(1, 70))
def test_training_and_inference_apply_curves_alike(height, width):
    curves, guide = torch.rand(1, 9, 3, 4).cumsum(1) / 9, torch.rand(1, 1, height, width)
    fast = LocalCurves(curves[0].transpose(0, 1).numpy(), height, width)(guide[0, 0].numpy(), slice(0, height))
    assert np.allclose(fast, apply_curves(curves, guide)[0, 0], atol=1e-3)
