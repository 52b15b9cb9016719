"""Each module of IVTMNet, by a property that a wrong version would break."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hdrkit.nets.config import PAPER_TONE, ToneConfig
from hdrkit.nets.ivtmnet import SFE, TFR, Discriminator, IVTMNet, max_relative, skip_connection
from hdrkit.runtime.weights import load_model
from hdrkit.tonemapping.model import ToneModel
from hdrkit.tonemapping.units import TONE_STEP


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
    net, clip, buffer = IVTMNet(ToneConfig(), 1, 1), torch.rand(sum(sizes), 1, 48, 64), TFR()
    streamed = torch.cat([net(part, buffer)[0] for part in clip.split(sizes)])
    assert torch.allclose(streamed, net(clip, TFR())[0], atol=1e-5)
    assert len(buffer.held) == 8
    assert not torch.allclose(streamed[1:], net(clip)[0][1:], atol=1e-5)


def test_interleaved_clips_do_not_mix():
    net, clips = IVTMNet(ToneConfig(), 1, 1), torch.rand(3, 2, 1, 48, 48)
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


def predicted(model):
    return model(torch.randn(1, 3, 192, 256).exp(), torch.ones(1), torch.ones(1, 2))


def test_untrained_weights_give_the_prior():
    prediction = predicted(ToneModel.build(ToneConfig()))
    assert torch.allclose(prediction.gains, prediction.prior, atol=1e-4)
    assert prediction.key == 0


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_under_any_weights_brighter_stays_brighter(seed):
    torch.manual_seed(seed)
    model = ToneModel.build(ToneConfig())
    torch.nn.init.normal_(model.net.head.weight, std=5)
    prediction = predicted(model)
    assert (prediction.gains - prediction.prior).abs().max() > 1
    assert (prediction.gains.diff(dim=2) > -TONE_STEP).all()


def test_a_stage_takes_tfrs_features_in_and_gives_them_out():
    model, frames = ToneModel.build(ToneConfig()), torch.randn(2, 192, 256, 3).exp()
    torch.nn.init.normal_(model.net.head.weight)
    together = model(frames.permute(0, 3, 1, 2), torch.ones(2), torch.ones(2, 2), TFR()).gains
    held = [torch.zeros(shape) for shape in model.config.held_shapes(48, 64)]
    for carry, (frame, wanted) in enumerate(zip(frames, together, strict=True)):
        gains, _, *held = model.gains(frame, torch.tensor([1.0, 1, 1, carry]), *held)
        assert torch.allclose(gains, wanted, atol=1e-3)
    assert not torch.allclose(model.gains(frames[1], torch.tensor([1.0, 1, 1, 0]), *held)[0], together[1], atol=1e-3)


def test_the_shipped_networks_deepest_features_are_small_and_reach_its_output(scene):
    model, proxy = load_model(ToneModel), torch.from_numpy(scene[:192, :320].copy()).permute(2, 0, 1)[None]
    deepest = []
    model.net.sfe.register_forward_hook(lambda block, inputs, output: deepest.append(output))
    gains = model(proxy, torch.ones(1), torch.ones(1, 2)).gains
    assert deepest[0].abs().max() < 100
    assert torch.autograd.grad(gains.mean(), deepest)[0].abs().sum() > 1e-3
