import numpy as np
import pytest
import torch
from material import expose

import hdrkit
from hdrkit.fusion.model import FusionModel
from hdrkit.metrics.reference import mu_law
from hdrkit.nets.ivtmnet import TFR
from hdrkit.runtime import device
from hdrkit.runtime.weights import load_model, ready_model
from hdrkit.tonemapping.model import ToneModel
from hdrkit.video.planes import from_rgb

META = torch.device("meta")


def results(scene, place):
    """What the three commands give, in 8-bit codes."""
    fused = hdrkit.fuse([expose(scene, stop, noise=0.002) for stop in (-2, 0, 2)], ev=(-2, 0, 2), device=place)
    mapper = hdrkit.VideoToneMapper(device=place)
    mapper.calms_grain = False
    clip = [mapper.lumas([from_rgb(mapper.grade(150 * scene[:, shift:][:, :320]))]) for shift in (0, 4, 8)]
    return [255 * mu_law(fused / 4), hdrkit.tonemap(scene, device=place).astype(float), np.array(clip, float)]


def assert_within_a_code(got, wanted):
    assert max(np.abs(a - b).max() for a, b in zip(got, wanted, strict=True)) <= 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_agrees_with_the_cpu(scene):
    assert_within_a_code(results(scene, "cuda"), results(scene, "cpu"))


def test_half_precision_stays_within_a_code(scene, monkeypatch):
    full = results(scene[:96], "cpu")
    for kind in (FusionModel, ToneModel):
        monkeypatch.setattr(ready_model(kind, None, device.CPU), "half_precision", True)
    half = results(scene[:96], "cpu")
    assert not np.array_equal(half[0], full[0])
    assert_within_a_code(half, full)


def test_every_tensor_follows_the_models_device():
    """Mixing the meta device with the CPU fails as mixing CUDA with it does."""
    radiance, _ = load_model(FusionModel).to(META)(
        torch.empty(1, 3, 7, 30, 40, device=META), torch.empty(1, 3, device=META)
    )
    curves, _ = (
        load_model(ToneModel).to(META).curves(torch.empty(2, 2, 8, 12, device=META), torch.empty(2, device=META), TFR())
    )
    assert radiance.device == curves.device == META


def test_running_out_of_gpu_memory_falls_back_to_the_cpu(monkeypatch, caplog):
    def work(model):
        if model.device != device.CPU:
            raise torch.OutOfMemoryError
        return "done"

    monkeypatch.setattr(device, "pick_device", lambda name: META)
    runner = device.Runner(ToneModel, None, "auto")
    assert [runner.run(work), runner.run(work)] == ["done", "done"]
    assert caplog.text.count("out of memory") == 1


def test_the_device_follows_what_is_there(monkeypatch, scene):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert [device.pick_device(name).type for name in ("auto", "cpu")] == ["cuda", "cpu"]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(hdrkit.HdrkitError, match="no CUDA GPU"):
        hdrkit.tonemap(scene, device="cuda")
