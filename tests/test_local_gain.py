"""The local gain without its network, and the film."""

import numpy as np
import pytest
import torch

import hdrkit
from hdrkit.color.transfer import linear_to_srgb
from hdrkit.io.pictures import Radiance, Scale
from hdrkit.tonemapping import film, local
from hdrkit.tonemapping.still import tonemap_picture
from hdrkit.tonemapping.units import LEVELS, LOWEST_TONE, TONE_STEP


def shares_of(*tones):
    """Of a picture in upright bands of these tones."""
    return local.histograms(local.Cells.of(torch.tensor(tones).repeat_interleave(64).expand(1, 1, 128, -1)))


def gains_of(*tones):
    """The prior's gain in the middle of each band."""
    shares = shares_of(*tones)
    return (local.prior_gains(shares) * shares).sum(2)[0, 8, 4::8].tolist()


def test_a_scene_that_fits_is_left_alone_and_deep_shadows_are_lifted():
    assert gains_of(0.0, 2.0, 3.0) == pytest.approx([0, 0, 0], abs=0.15)
    assert 0.5 < gains_of(-7.0, 0.0)[0] < 0.8


def test_a_window_comes_down_to_where_it_shows_colour_and_the_room_stays():
    room, window = gains_of(-0.75, 9.0)
    assert abs(room) < 0.5
    assert 2 < 9 + window < 3.3


def test_a_cell_that_an_edge_crosses_counts_as_its_two_sides():
    guide = torch.tensor([-6.0] * 6 + [6.0] * 2).expand(1, 1, 8, 8)
    shares = local.histograms(local.Cells.of(guide)).flatten()
    assert shares[[6, 22]].tolist() == pytest.approx([0.75, 0.25], abs=1e-3)


def test_a_neighbourhood_spreads_values_over_like_tones_and_not_across_an_edge():
    values = torch.zeros(1, 16, LEVELS, 24)
    values[..., :8] = 1
    for tones, reached in (((0.0, 0.0, 0.0), True), ((9.0, 0.0, 0.0), False)):
        beside = local.Neighbourhood(shares_of(*tones), 0.1, 1.5).spread(values)[0, 8, 14, 8]
        assert beside > 0.3 if reached else beside < 0.01


def test_a_pixels_gain_is_the_grids_between_levels_and_columns():
    rows = (torch.arange(LEVELS)[:, None] + 100.0 * torch.arange(4))[None]
    guide = LOWEST_TONE + TONE_STEP * torch.tensor([[-5, 2.25, 7.5]])
    assert film.sliced(rows, torch.tensor([0, 0.5, 2.25]), guide)[0].tolist() == pytest.approx([0, 52.25, 232.5])


def test_the_film_shows_middle_grey_as_middle_grey_and_encodes_as_srgb():
    assert film.film_curve(torch.zeros(1)).item() == pytest.approx(0.185, abs=0.003)
    light = torch.logspace(-5, 0, 200)
    assert film.srgb(light).numpy() == pytest.approx(linear_to_srgb(light.numpy()), abs=1e-4)
    gain, contrast = torch.tensor(0.7), torch.tensor(1.3)
    assert torch.allclose(film.filmed(light, contrast, gain), film.film_curve(film.tones(light, contrast) + gain))


def saturation(colour):
    return np.ptp(colour) / np.max(colour)


def test_a_bright_sky_keeps_more_of_its_colour_than_bright_skin():
    def shown(colour):
        return hdrkit.tonemap(np.full((8, 8, 3), colour), strength=0, metering="file")[4, 4].astype(float)

    sky, skin = shown([0.35, 0.5, 0.9]), shown([0.9, 0.5, 0.35])
    assert saturation(sky) > 1.1 * saturation(skin)
    # A curve on each channel moves the middle one towards the brightest, which would turn a sky cyan.
    assert (sky[1] - sky[0]) / np.ptp(sky) < (skin[1] - skin[2]) / np.ptp(skin)


def test_a_merge_shows_strong_colours_more_vividly_and_weak_ones_as_any_scene():
    colours = np.float32([[[0.4, 0.12, 0.02], [0.2, 0.18, 0.16]]]).repeat(40, 1).repeat(40, 0)
    scene, merge = (
        tonemap_picture(Radiance(colours, scale=scale))[20, ::79] for scale in (Scale.plausible, Scale.bracket)
    )
    assert saturation(merge[0]) > saturation(scene[0]) + 0.05
    assert saturation(merge[1]) == pytest.approx(saturation(scene[1]), abs=0.015)


def test_the_prior_compresses_regions_and_leaves_their_texture_its_contrast():
    shares = shares_of(0.0, 6.0, 6.0)
    below, above = local.prior_gains(shares)[0, 8, 21:24:2, 16]
    room, window = gains_of(0.0, 6.0, 6.0)[:2]
    assert abs(above - below) / (2 * TONE_STEP) < 0.5 * (room - window) / 6
