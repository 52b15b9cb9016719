"""Each module of the two papers, by a property that a wrong version would break."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hdrkit.fusion.model import FusionModel, classical_merge
from hdrkit.nets.config import PAPER_FUSION, PAPER_TONE, FusionConfig, ToneConfig
from hdrkit.nets.ivtmnet import SFE, TFR, Discriminator, IVTMNet, max_relative, skip_connection
from hdrkit.nets.swin import RSTB, STL
from hdrkit.nets.transu import DRDB, FDTB, TransUFusion
from hdrkit.tonemapping.model import ToneModel


def reach(module, x, *place):
    """Where in the input one output element has a gradient."""
    x = x.clone().requires_grad_()
    module(x)[place].sum().backward()
    return x.grad != 0


@pytest.mark.parametrize(("channels", "carried"), [(16, 1), (32, 1), (63, 1), (64, 2), (256, 8)])
def test_tfr_takes_the_last_thirty_second_of_the_channels_from_the_frame_before(channels, carried):
    frames, buffer = torch.randn(3, channels, 2, 2), TFR()
    first, second, third = (buffer(0, frame[None], PAPER_TONE.replaced)[0] for frame in frames)
    assert torch.equal(first, frames[0])
    for index, replaced in ((1, second), (2, third)):
        assert torch.equal(replaced[:-carried], frames[index, :-carried])
        assert torch.equal(replaced[-carried:], frames[index - 1, -carried:])


@given(st.lists(st.integers(1, 3), min_size=2, max_size=4))
def test_streaming_equals_running_the_clip_at_once(sizes):
    net, clip, buffer = IVTMNet(ToneConfig(), 1, 1), torch.rand(sum(sizes), 1, 20, 28), TFR()
    streamed = torch.cat([net(part, buffer)[0] for part in clip.split(sizes)])
    assert torch.allclose(streamed, net(clip, TFR())[0], atol=1e-5)
    assert len(buffer.held) == 8
    assert not torch.allclose(streamed[1:], net(clip)[0][1:], atol=1e-5)


def test_interleaved_clips_do_not_mix():
    net, clips = IVTMNet(ToneConfig(), 1, 1), torch.rand(3, 2, 1, 16, 16)
    together = net(clips.flatten(0, 1), TFR(2))[0]
    assert torch.allclose(together[1::2], net(clips[:, 1], TFR())[0], atol=1e-5)


def test_max_relative_uses_the_nearest_nodes_only():
    nodes = torch.tensor([[[1.0, 0.0], [2.0, 0.2], [0.0, 5.0], [0.1, 7.0]]])
    assert torch.allclose(max_relative(nodes, 2), torch.tensor([[[1, 0.2], [0, 0], [0.1, 2], [0, 0]]]))


def test_sfe_links_at_most_nine_places_wherever_they_are():
    sfe, x = SFE(32), torch.randn(1, 32, 12, 12)
    assert 2 <= reach(sfe, x, 0, ..., 0, 0).any(1).sum() <= 9
    order = torch.randperm(144)
    shuffled = sfe(x.flatten(2)[..., order].view_as(x))
    assert torch.allclose(shuffled.flatten(2), sfe(x).flatten(2)[..., order], atol=1e-5)


def test_a_skip_carries_the_features_their_square_and_their_root():
    assert [part.item() for part in skip_connection(torch.tensor(9.0))] == pytest.approx([9, 81, 3], abs=0.01)


def test_the_discriminator_is_tiny():
    assert 10_000 < sum(weight.numel() for weight in Discriminator().parameters()) < 14_000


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


def bracket_planes():
    planes = torch.rand(1, 3, 7, 21, 27)
    planes[:, :, 6] = 1
    return planes, torch.tensor([[0.25, 1, 4]])


def test_untrained_models_return_the_classical_result():
    planes, exposures = bracket_planes()
    assert torch.allclose(
        FusionModel(FusionConfig())(planes, exposures)[0], classical_merge(planes, exposures)[0], atol=1e-5
    )
    guide = torch.rand(1, 1, 32, 48)
    assert torch.allclose(ToneModel(ToneConfig())(guide, torch.ones(1))[0], guide, atol=1e-5)


def test_the_paper_presets_take_the_papers_inputs_and_draw_at_full_size():
    fusion = FusionModel(PAPER_FUSION)
    assert fusion.net.encoders[0].levels[0][0][0].in_channels == 6
    assert fusion(*bracket_planes())[0].shape == (1, 3, 21, 27)
    drawn = ToneModel(PAPER_TONE)(torch.rand(1, 1, 35, 41), torch.ones(1))[0]
    assert drawn.shape == (1, 1, 35, 41)
    assert 0 < drawn.min() <= drawn.max() < 1


@given(st.integers(0, 1000))
def test_any_weights_give_curves_that_rise_from_black_to_white(seed):
    torch.manual_seed(seed)
    model = ToneModel(ToneConfig())
    torch.nn.init.normal_(model.net.head.weight, std=5)
    curves = model.curves(torch.rand(1, 2, 6, 10), torch.ones(1))[0]
    assert (curves.diff(dim=1) > 0).all()
    assert (curves[:, 0] == 0).all()
    assert torch.allclose(curves[:, -1], torch.ones(1), atol=1e-5)
