"""The exposure that a picture is shown at."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from material import expose

import hdrkit
from hdrkit.color.primaries import luminance
from hdrkit.color.transfer import srgb_to_linear
from hdrkit.io.pictures import Radiance, Scale
from hdrkit.tonemapping.exposure import level_of
from hdrkit.tonemapping.look import Look
from hdrkit.tonemapping.mapper import ToneMapper
from hdrkit.tonemapping.still import meter, tonemap_picture


@pytest.fixture(scope="module")
def average(scene):
    return scene * np.float32(2 ** -level_of(scene))


def brightness(pixels, look=None, **facts):
    return np.median(luminance(tonemap_picture(Radiance(pixels, **facts), look or Look())))


def test_a_known_exposure_keeps_its_mood(average):
    night, day, snow = (brightness(average * np.float32(2**stops)) for stops in (-4, 0, 2))
    assert night < 40 < 75 < day < snow - 40


@given(st.floats(-9, 9))
def test_an_unknown_scale_changes_nothing(average, decades):
    scaled = average * np.float32(10**decades)
    plain = hdrkit.tonemap(average, metering="scene").astype(int)
    assert np.abs(hdrkit.tonemap(scaled, metering="scene") - plain).max() <= 1
    assert np.abs(tonemap_picture(Radiance(scaled, scale=Scale.unknown)) - plain).max() <= 1
    if not -2.6 < decades < 1.8:  # No exposure gives such a level.
        assert np.abs(hdrkit.tonemap(scaled) - plain).max() <= 1


def test_metering_file_believes_any_scale(average):
    assert brightness(average / 16, Look(metering="file"), scale=Scale.unknown) == brightness(average / 16)


def test_the_brightness_never_jumps_with_the_scale(average):
    stops = np.arange(-9, 7, 0.125)
    levels = [meter(Radiance(average[::8, ::8] * np.float32(2**x))).stops + x for x in stops]
    assert np.abs(np.diff(levels)).max() < 1


@pytest.mark.parametrize(("skin", "backdrop"), [(0.05, 0.008), (0.05, 0.5), (0.4, 0.008), (0.4, 0.9)])
def test_skin_keeps_its_own_lightness_against_any_backdrop(skin, backdrop):
    portrait = np.full((300, 400, 3), backdrop, np.float32)
    cv2.ellipse(portrait, (200, 150), (70, 100), 0, 0, 360, (1.3 * skin, 0.95 * skin, 0.7 * skin), -1)
    portrait *= np.linspace(0.7, 1.3, 400, dtype=np.float32)[:, None]
    face = luminance(hdrkit.tonemap(portrait))[150, 200]
    assert 35 < face < 115 if skin < 0.1 else 135 < face < 225


def test_a_brackets_real_luminance_tells_night_from_day_whatever_its_reference(average):
    def at(nits, reference_stops):
        gain = np.float32(2**reference_stops)
        return brightness(average * gain, scale=Scale.bracket, white_luminance=nits / 0.16 / gain)

    assert at(0.3, 1) < 80 < at(2000, -3)
    assert at(0.3, 0) < at(5, 0) < at(2000, 0)


def test_a_raw_file_is_no_darker_than_the_camera_would_show_it(average):
    assert brightness(average / 2, scale=Scale.sensor) == brightness(average)


@pytest.mark.parametrize("stops", [-2.5, 0])
def test_a_rendered_picture_stays_close_to_itself(average, stops):
    photograph = expose(average, stops)
    light = srgb_to_linear(photograph / np.float32(255))
    shown = tonemap_picture(Radiance(light, scale=Scale.display))
    assert np.abs(luminance(shown).astype(int) - luminance(photograph)).mean() < 9


def test_one_pictures_metering_can_be_given_to_another(average):
    metering = meter(Radiance(average, scale=Scale.unknown))
    dimmer = Radiance(average / 4, scale=Scale.unknown)
    assert tonemap_picture(dimmer, metering=metering).mean() < tonemap_picture(dimmer).mean() - 25


def test_lamps_have_no_say_in_the_level(average):
    lit = average.copy()
    lit[:3] = 1e9
    assert level_of(lit) == pytest.approx(level_of(average), abs=0.1)


def test_a_merge_without_tags_follows_its_reference_in_part(average):
    dark, usual = (meter(Radiance(average * np.float32(2**stops), scale=Scale.bracket)).stops for stops in (-3, 0))
    assert 1 < dark - usual < 2


@pytest.mark.parametrize(("key", "stops"), [(0.5, 0.5), (-1, -1), (9, 1)])
def test_an_unknown_exposure_takes_the_networks_key_within_bounds(average, monkeypatch, key, stops):
    monkeypatch.setattr(ToneMapper, "_predict", lambda mapper, *inputs: [None, np.array([key * mapper.contrast])])
    assert meter(Radiance(average, scale=Scale.unknown)).stops == pytest.approx(stops, abs=0.05)
