"""The torch route, which a GPU takes, against the exported graphs, which a CPU takes."""

import os
import pkgutil
import shutil
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from material import expose

import hdrkit
from hdrkit.metrics.reference import mu_law
from hdrkit.nets.config import ToneConfig
from hdrkit.runtime import cuda, network
from hdrkit.runtime.eager import TorchNetwork
from hdrkit.runtime.stored import shipped_weights
from hdrkit.runtime.weights import load_model, save_model
from hdrkit.tonemapping.model import ToneModel


def results(scene, device="cpu", weights=lambda kind: None):
    """What the three commands give, in 8-bit codes."""
    frames = [expose(scene, stop, noise=0.002) for stop in (-2, 0, 2)]
    fused = hdrkit.fuse(frames, ev=(-2, 0, 2), device=device, weights=weights("fuse"))
    mapper = hdrkit.VideoToneMapper(device=device, weights=weights("tonemap"))
    clip = [mapper(150 * scene[:, shift:][:, :320]) for shift in (0, 4, 8)]
    still = hdrkit.tonemap(scene, device=device, weights=weights("tonemap"))
    return [255 * mu_law(fused.clip(0) / 4), still.astype(float), np.array(clip, float)]


@pytest.fixture(scope="module")
def from_graphs(scene):
    return results(scene)


def assert_within_a_code(got, wanted):
    assert max(np.abs(a - b).max() for a, b in zip(got, wanted, strict=True)) <= 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_agrees_with_the_cpu(scene, from_graphs, caplog):
    assert_within_a_code(results(scene, "cuda"), from_graphs)
    assert "GPU failed" not in caplog.text


@pytest.mark.parametrize("precision", [None, torch.float16])
def test_the_torch_route_is_within_a_code_of_the_graphs(scene, from_graphs, monkeypatch, precision):
    """With a GPU's tiles, and with its precision."""
    for kind in network.MODELS:
        eager = network.open_network(kind, shipped_weights(kind), "cpu")
        monkeypatch.setattr(eager.model, "low_precision", precision)
        monkeypatch.setattr(eager, "tile_pixels", 2_000_000)
    got = results(scene, weights=shipped_weights)
    assert not np.array_equal(got[0], from_graphs[0])
    assert_within_a_code(got, from_graphs)


@pytest.mark.parametrize("kind", network.MODELS)
def test_every_tensor_follows_the_models_device(kind, monkeypatch):
    """Mixing the meta device with the CPU fails as mixing CUDA with it does."""
    model = load_model(pkgutil.resolve_name(network.MODELS[kind]))
    monkeypatch.setattr(torch, "autocast", lambda *arguments, **options: nullcontext())  # Meta has none.
    for stage, inputs in model.stages().items():
        found = getattr(model.to("meta"), stage)(*(entry.example.to("meta") for entry in inputs))
        assert (found[0] if isinstance(found, tuple) else found).is_meta


@pytest.mark.parametrize("where", ["__init__", "run"])
@pytest.mark.parametrize("error", [torch.OutOfMemoryError("CUDA out of memory"), RuntimeError("CUDA error: no kernel")])
def test_a_gpu_that_fails_gives_way_to_the_cpu_and_says_why(scene, monkeypatch, caplog, request, where, error):
    def fail(*arguments):
        raise error

    plain, build = hdrkit.tonemap(scene), TorchNetwork.__init__
    request.addfinalizer(network._opened.cache_clear)
    monkeypatch.setattr(network, "pick_device", lambda name: "cuda")
    monkeypatch.setattr(TorchNetwork, "__init__", lambda self, cls, weights, device: build(self, cls, weights, "cpu"))
    monkeypatch.setattr(TorchNetwork, where, fail)
    assert all(np.array_equal(hdrkit.tonemap(scene), plain) for _ in range(2))
    assert caplog.text.count(str(error)) == 1


def test_the_device_follows_what_is_there(monkeypatch, scene):
    monkeypatch.setattr(cuda, "_has_driver", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert [cuda.pick_device(name) for name in ("auto", "cpu")] == ["cuda", "cpu"]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(hdrkit.HdrkitError, match="no CUDA GPU"):
        hdrkit.tonemap(scene, device="cuda")


def test_the_shipped_weights_need_no_torch_on_a_cpu(tmp_path):
    program = """
import contextlib, ctypes.util, sys
from hdrkit.cli import app
device = "cpu" if ctypes.util.find_library("cuda") else "auto"
for words in ("example .", "fuse a.jpg b.jpg c.jpg -o fused.png", "tonemap scene.hdr", "video clip.mp4 --duration 0.2"):
    with contextlib.suppress(SystemExit):
        app(words.split() + ["--device", device] * (words != "example ."))
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert {"fused.png", "scene.png", "clip.sdr.mp4"} < {path.name for path in tmp_path.iterdir()}


def test_weights_that_change_on_disk_are_read_again(tmp_path, scene):
    shutil.copy(shipped_weights("tonemap"), path := tmp_path / "mine.safetensors")
    trained, before = hdrkit.tonemap(scene, weights=path), path.stat().st_mtime
    save_model(ToneModel.build(ToneConfig()), path)
    os.utime(path, (before + 1,) * 2)
    assert not np.array_equal(hdrkit.tonemap(scene, weights=path), trained)


def test_a_graph_that_finds_no_memory_says_so():
    class Starved:
        def get_inputs(self):
            return []

        def run(self, outputs, feed):
            raise RuntimeError("[ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Status Message: std::bad_alloc")

    graphs = network.GraphNetwork("tonemap")
    graphs._sessions["render"] = Starved()
    with pytest.raises(MemoryError):
        graphs.run("render")
