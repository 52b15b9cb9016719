"""Each loss against its equation, written out the slow way or on a case with a known answer."""

import math

import pytest
import torch

from hdrkit.training.optimizer import orthogonalised
from hdrkit.training.tone import look_losses as look
from hdrkit.training.tone import paper_losses as paper
from hdrkit.training.tone.paper_task import paper_weights


def similarity(u, v):
    return math.exp(u @ v / (0.01 + (u - v).abs().sum()))


def test_structure_ignores_brightness_and_contrast_but_not_their_sign():
    x = torch.rand(2, 1, 40, 40)
    assert paper.structure(x, 0.6 * x + 0.2) == pytest.approx(0, abs=0.01)
    assert paper.structure(x, 1 - x) == pytest.approx(6, abs=0.02)


def test_dual_contrastive_is_equation_5_negated():
    good, made = torch.randn(4), torch.randn(4)
    first = (good.exp() / (good.exp() + made.exp().sum())).log().mean()
    second = ((-made).exp() / ((-made).exp() + (-good).exp().sum())).log().mean()
    assert paper.dual_contrastive(good, made) == pytest.approx(-float(first + second), rel=1e-5)


def test_a_latent_code_is_each_channels_mean_and_contrast():
    features = torch.randn(1, 2, 200, 200) * torch.tensor([1.0, 3.0])[:, None, None] + 5
    assert paper.latent_code(features)[0].tolist() == pytest.approx([5, 5, 1, 3], abs=0.05)


def test_domain_contrastive_is_equation_8():
    made, good, hdr, poor = torch.randn(4, 3, 6)
    terms = [
        -math.log(similarity(o, g) / (similarity(o, g) + sum(similarity(o, n) for n in negatives)))
        for negatives in (hdr, poor)
        for o in made
        for g in good
    ]
    assert paper.domain_contrastive(made, good, hdr, poor) == pytest.approx(sum(terms) / 9, rel=1e-4)


def test_instance_contrastive_is_equation_10_and_does_not_overflow():
    codes, scores = 0.3 * torch.randn(4, 6).double(), torch.tensor([0.5, 0.9, 0.1, 0.4])
    terms = [math.log1p(similarity(codes[i], codes[2]) / similarity(codes[i], codes[1])) for i in (0, 1, 3)]
    assert paper.instance_contrastive(codes, scores) == pytest.approx(sum(terms) / 3, rel=1e-4)
    assert paper.instance_contrastive(100 * codes.float(), scores).isfinite()


def test_inter_naturalness_adds_the_distances_in_mean_and_variance():
    x = torch.rand(1, 1, 11, 11)
    expected = (x.mean() - (0.5 * x + 0.4).mean()).abs() + 0.75 * x.var(correction=0)
    assert paper.inter_naturalness(x, 0.5 * x + 0.4) == pytest.approx(float(expected), rel=1e-4)


def test_intra_naturalness_pulls_towards_the_most_natural_quarter():
    picture = 0.1 + 0.01 * torch.rand(1, 1, 88, 88)
    picture[..., :44, 44:] = 0.45 + 0.07 * torch.randn(44, 44)
    assert paper.intra_naturalness(picture) == pytest.approx(0.45 - float(picture.mean()), abs=0.01)
    assert paper.intra_naturalness(picture[..., :44, 44:].repeat(1, 1, 2, 2)) < 0.003


def test_total_variation_squares_the_sum_of_both_gradients():
    ramp = 0.1 * torch.arange(8.0)[:, None] - 0.2 * torch.arange(8.0)
    assert paper.total_variation(ramp[None, None]) == pytest.approx(0.09)


def test_the_papers_weights_change_in_three_stages():
    stages = [[paper_weights(p)[name] for name in ("inter", "intra", "variation")] for p in (0.1, 0.4, 0.9)]
    assert stages == [[0.001, 0.001, 0.001], [0.5, 0.001, 0.001], [0.5, 0.5, 0.2]]


def test_muon_evens_out_singular_values():
    values = torch.linalg.svdvals(orthogonalised(torch.randn(60, 20) * torch.logspace(-1.5, 0, 20)))
    assert 0.6 < values.min() <= values.max() < 1.3


def test_halo_allows_more_contrast_but_no_glow_beside_an_edge():
    edge = torch.full((1, 1, 96, 96), -3.0)
    edge[..., 48:] = 0
    glowing = edge.clone()
    glowing[..., 48:56] += 0.3
    assert look.halo(edge, 1.5 * edge) == 0
    assert look.halo(edge, glowing) > 0.001
    assert look.halo(edge, -edge) > 0.1


def test_texture_is_to_be_neither_washed_out_nor_exaggerated():
    stops, grey = 0.2 * torch.randn(1, 1, 96, 96), torch.full((1, 1, 96, 96), 0.5)
    washed_out, natural, harsh = (look.texture(stops, gain * stops, grey, 2 * grey) for gain in (0.4, 1.25, 2))
    assert natural < 0.01
    assert min(washed_out, harsh) > 0.5


def test_flicker_follows_the_motion():
    wide = torch.rand(1, 40, 60)
    clip = torch.stack([wide[:, :32, :40], wide[:, 2:34, 5:45]])
    assert look.flicker(clip, (2, 5)) == 0
    assert look.flicker(clip.flip(0), (-2, -5)) == 0
    clip[1] += 0.001
    assert look.flicker(clip, (2, 5)) == pytest.approx(0.001, rel=0.1)
