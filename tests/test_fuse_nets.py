"""TransU-Fusion's blocks against its paper, the refiner, and the arithmetic of the merge."""

import math

import pytest
import torch

from hdrkit.fusion import blend
from hdrkit.fusion.model import FusionModel
from hdrkit.nets.fusion_config import PAPER_FUSION, FusionConfig
from hdrkit.nets.refiner import Refiner
from hdrkit.nets.swin import RSTB, STL
from hdrkit.nets.transu import DRDB, FDTB, TransUFusion
from hdrkit.runtime.weights import load_model
from hdrkit.training.fusion.losses import Perceptual, compressed, pixel_loss


def reach(module, x, *place):
    """Where in the input one output element has a gradient."""
    x = x.clone().requires_grad_()
    module(x)[place].sum().backward()
    return x.grad != 0


@pytest.mark.parametrize(("shifted", "place", "rows"), [(False, 5, (4, 8)), (True, 5, (2, 6)), (True, 0, (0, 2))])
def test_swin_attends_inside_its_window_and_never_wraps(shifted, place, rows):
    seen = reach(STL(12, 3, 4, shifted), torch.randn(1, 10, 10, 12), 0, place, place).any(3)[0]
    expected = torch.zeros(10, 10, dtype=torch.bool)
    expected[slice(*rows), slice(*rows)] = True
    assert torch.equal(seen, expected)


def test_rstb_adds_a_convolution_of_its_layers_to_its_input():
    block, x = RSTB(12, 2, 3, 4), torch.randn(1, 12, 8, 8)
    assert not torch.allclose(block(x), x)
    torch.nn.init.zeros_(block.conv.weight)
    assert torch.allclose(block(x), x + block.conv.bias[:, None, None])


def test_drdb_is_dilated_and_residual():
    block, x = DRDB(4, 3, 4), torch.randn(1, 4, 17, 17)
    assert reach(block, x, 0, ..., 8, 8).any(1)[0, 8].nonzero().flatten().tolist() == [2, 4, 6, 8, 10, 12, 14]
    torch.nn.init.zeros_(block.squeeze.weight)
    assert torch.allclose(block(x), x + block.squeeze.bias[:, None, None])


def test_fdtb_distils_one_part_before_each_transformer_and_one_after_the_last():
    block, x = FDTB(FusionConfig()), torch.randn(1, 48, 8, 8)
    before = block(x).chunk(3, 1)
    torch.nn.init.normal_(block.refine[1].conv.weight)
    assert [torch.equal(a, b) for a, b in zip(before, block(x).chunk(3, 1), strict=True)] == [True, True, False]


def test_the_three_encoders_are_unshared_and_skip_the_merger():
    net, frames = TransUFusion(FusionConfig(), 6, 3), list(torch.rand(3, 1, 6, 16, 16))
    assert not torch.allclose(net(frames), net(frames[::-1]))
    torch.nn.init.zeros_(net.narrow[-1].weight)
    for index in range(3):
        assert reach(lambda x, i=index: net([*frames[:i], x, *frames[i + 1 :]]), frames[index], 0).any()


def test_the_mu_law_is_equation_6():
    x = torch.tensor([0, 0.01, 1])
    assert compressed(x, 1 / 5000).tolist() == pytest.approx([0, math.log(51) / math.log(5001), 1])


def test_the_pixel_loss_is_an_l2_norm():
    truth, result = torch.zeros(2, 1, 3, 4, 4)
    result[..., 0] = 4
    assert pixel_loss(truth, truth) == pytest.approx(0, abs=1e-7)
    assert pixel_loss(result, truth) == pytest.approx(2, abs=0.011)


def test_the_perceptual_loss_is_the_l1_distance_of_two_vgg_blocks():
    loss, (a, b) = Perceptual(), torch.rand(2, 1, 3, 16, 16)
    assert [name for name in loss.state_dict() if "weight" in name] == [f"features.{i}.weight" for i in (0, 2, 5, 7)]
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    x, y = (a - mean) / deviation, (b - mean) / deviation
    expected = sum((loss.features[:depth](x) - loss.features[:depth](y)).abs().mean() for depth in (4, 9))
    assert loss(a, b) == pytest.approx(float(expected), rel=1e-5)


def test_the_paper_preset_takes_the_papers_inputs_and_draws_at_full_size():
    model = FusionModel.build(PAPER_FUSION)
    assert model.net.encoders[0].levels[0][0][0].in_channels == 6
    assert model.draw(torch.rand(1, 3, 3, 21, 27), torch.tensor([[0.25, 1, 4]])).shape == (1, 3, 21, 27)


def test_an_untrained_refiner_finds_no_noise():
    picture = torch.rand(1, 3, 16, 24)
    assert not Refiner((16, 16), (1, 2), 1)(picture, picture[:, :1] + 0.1, torch.ones(1, 1)).any()


def test_the_refiner_leaves_no_halo_around_a_lamp():
    picture = torch.full((1, 3, 64, 64), 0.1)
    picture[..., 30:34, 30:34] = 100
    noise = load_model(FusionModel).refiner(picture, torch.full((1, 1, 64, 64), 1e-4), torch.zeros(1, 3))
    assert noise.abs().max() < 0.005


def added(merge, light, darker=False):
    """The share that a fully trusted frame takes of one grey pixel."""
    merge, light, one = torch.full((1, 3, 1, 1), merge), torch.full((1, 3, 1, 1), light), torch.ones(1, 1, 1, 1)
    step = 0.25 if darker else 4
    place = torch.tensor([[darker, 1, step]])
    usable = blend.unclipped(merge[:, :1])
    return float(blend.add(merge, usable, light, light[:, :1], one / step, one * step, one * 0.005, place)[2])


def test_a_pixel_counts_by_its_odds_while_it_is_unclipped_and_agrees():
    assert added(0.1, 0.4) == pytest.approx(0.8)
    assert added(0.1, 0.025, darker=True) == pytest.approx(0.2)
    assert added(0.25, 1.0) == 0
    assert added(0.1, 0.1) < 0.001


def test_a_blown_pixel_takes_any_brighter_light_but_no_darker():
    assert added(1.0, 0.9, darker=True) > 0.99
    assert added(1.0, 1.0, darker=True) > 0.99
    assert added(1.0, 0.05, darker=True) < 0.001


def test_a_far_darker_frame_cannot_turn_a_blown_pixel_black():
    one, step = torch.ones(1, 1, 1, 1), 2**-9
    blown, black, place = one.expand(1, 3, 1, 1), torch.zeros(1, 3, 1, 1), torch.tensor([[1, 1, step]])
    merge, _, share = blend.add(blown, 0 * one, black, 0 * one, one / step, one * step, 2 * one, place)
    assert share > 0.99
    assert merge.min() > 0.6
