import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hdrkit
from hdrkit.color.primaries import LUMA, into_gamut, luminance, to_bt709, to_xyz
from hdrkit.color.spaces import BT709, BT2020
from hdrkit.color.transfer import hlg_to_nits, linear_to_srgb, nits_to_pq, pq_to_nits, srgb_to_linear
from hdrkit.evaluation.score import picture_scores
from hdrkit.metrics.reference import psnr, relative_warping_error, ssim
from hdrkit.metrics.windows import gaussian, local_mean


@pytest.mark.parametrize(
    ("height", "width", "gain", "expected"),
    [
        (220, 264, 0.4, (0.933452, 0.935961, 0.660988)),
        (256, 256, 0.4, (0.943181, 0.936247, 0.722538)),
        (201, 333, 0.05, (0.882095, 0.974736, 0.312224)),
    ],
)
def test_tmqi_matches_its_authors_matlab(height, width, gain, expected):
    y, x = np.mgrid[:height, :width]
    stops = 10 * x / width + 1.5 * np.sin(y / 9) * np.cos(x / 13) + 0.8 * np.sin(x / 2 + y / 3)
    hdr = 2 ** (stops[..., None] - 5) * [1, 0.8, 0.6]
    ldr = np.round(255 * (gain * hdr / (1 + gain * hdr)) ** (1 / 2.2))
    assert list(picture_scores(hdr @ LUMA, ldr @ LUMA / 255).values()) == pytest.approx(expected, abs=2e-5)


@given(st.integers(1, 4))
def test_small_and_large_pictures_get_the_same_window_means(stride):
    x = torch.rand(1, 1, 30, 600)
    small, large = local_mean(x[..., :200], gaussian(11, 1.5), stride), local_mean(x, gaussian(11, 1.5), stride)
    assert torch.allclose(small, large[..., : small.shape[3]], atol=1e-6)


def test_psnr_and_ssim_of_known_pairs():
    flat = np.full((20, 20, 3), 0.5, np.float32)
    assert psnr(flat, flat + 0.01) == pytest.approx(40, abs=1e-3)
    assert ssim(flat, flat / 2) == pytest.approx((0.25 + 1e-4) / (0.3125 + 1e-4), abs=1e-3)


def test_the_warping_error_follows_the_flow_and_is_relative():
    wide = np.random.default_rng(0).uniform(0.5, 0.9, (20, 40)).astype(np.float32)
    flow = np.full((20, 30, 2), (-3, 0), np.float32)
    assert relative_warping_error(wide[:, :30], wide[:, 3:33], flow) == pytest.approx(0, abs=1e-6)
    assert relative_warping_error(wide[:, :30], 1.1 * wide[:, 3:33], flow) == pytest.approx(0.2 / 2.1, rel=0.01)


def test_reference_white_has_the_signals_of_bt_2408():
    assert nits_to_pq(np.array(203.0)) == pytest.approx(0.58, abs=0.001)
    assert hlg_to_nits(np.full(3, 0.75)) == pytest.approx(203, abs=0.5)


@given(st.floats(1e-3, 1))
def test_transfer_functions_invert(signal):
    assert nits_to_pq(pq_to_nits(np.array(signal))) == pytest.approx(signal)
    assert linear_to_srgb(srgb_to_linear(np.array(signal))) == pytest.approx(signal, abs=1e-6)


def test_matrices_match_the_standards():
    assert to_xyz(BT709)[1] == pytest.approx(LUMA, abs=1e-4)
    assert to_bt709(BT2020)[0] == pytest.approx([1.6605, -0.5876, -0.0728], abs=1e-4)  # ITU-R BT.2407.


@given(st.floats(-0.5, 2), st.floats(0.5, 2), st.floats(-0.5, 2))
def test_gamut_mapping_keeps_luminance_and_the_order_of_channels(red, green, blue):
    colour = np.array([[[red, green, blue]]], np.float32)
    mapped = into_gamut(colour)
    assert mapped.min() >= 0
    assert luminance(mapped) == pytest.approx(luminance(colour), rel=1e-4)
    assert (np.diff(mapped[0, 0, colour.argsort()[0, 0]]) >= 0).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("order", [1, -1])
def test_light_that_cannot_be_measured_is_not_scored(tmp_path, scene, bad, order):
    spoilt = scene.copy()
    spoilt[5, 5] = bad
    hdrkit.save(tmp_path / "sound.exr", scene)
    hdrkit.save(tmp_path / "spoilt.exr", spoilt)
    with pytest.raises(hdrkit.HdrkitError, match=r"spoilt\.exr: cannot be scored"):
        hdrkit.score(*[tmp_path / "sound.exr", tmp_path / "spoilt.exr"][::order])


@pytest.mark.parametrize(("order", "words"), [(1, "count as white"), (-1, "times its median")])
def test_a_huge_value_is_spoken_of(tmp_path, scene, caplog, order, words):
    hot = scene.copy()
    hot[5, 5] = 1e12
    hdrkit.save(tmp_path / "sound.exr", scene)
    hdrkit.save(tmp_path / "hot.exr", hot)
    assert hdrkit.score(tmp_path / "sound.exr", tmp_path / "sound.exr")["psnr_mu"] == 100
    assert not caplog.text
    hdrkit.score(*[tmp_path / "sound.exr", tmp_path / "hot.exr"][::order])
    assert words in caplog.text
