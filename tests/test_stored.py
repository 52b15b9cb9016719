"""Weights files and checkpoints: those of format 1, and those that must be refused."""

import json
import pickle
import pkgutil
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from material import expose

import hdrkit
from hdrkit import HdrkitError
from hdrkit.nets.config import ToneConfig
from hdrkit.runtime import weights
from hdrkit.runtime.network import MODELS
from hdrkit.tonemapping.model import ToneModel
from hdrkit.training import loop

FORMAT_1 = Path(__file__).parent / "format1"
NAMES = ["tonemap", "tonemap-paper", "fuse", "fuse-paper"]


def corner(tensor, like):
    return tensor[tuple(map(slice, like.shape))]


def training_words(kind, scene):
    Path("data").mkdir()
    hdrkit.save("data/hills.exr", scene)
    hdrkit.save("data/hills.png", expose(scene, 0))
    return ["train", kind, "--hdr", "data", *(["--no-perceptual"] if kind == "fuse" else ["--ldr", "data"]), "--json"]


@pytest.mark.parametrize("name", NAMES)
def test_format_1_weights_open_whole_and_run(name, scene):
    path, kind = FORMAT_1 / f"{name}.safetensors", name.split("-")[0]
    state = weights.load_model(pkgutil.resolve_name(MODELS[kind]), path).state_dict()
    for key, stored in safetensors.torch.load_file(path).items():
        assert torch.equal(corner(state[key], stored), stored.float())
        assert state[key].count_nonzero() == stored.count_nonzero()
    small = scene[::2, ::2]
    if kind == "fuse":
        result = hdrkit.fuse([expose(small, stops) for stops in (-2, 0, 2)], ev=(-2, 0, 2), weights=path)
    else:
        result = hdrkit.tonemap(small, weights=path)
        assert hdrkit.VideoToneMapper(weights=path)(100 * small).shape == small.shape
    assert result.shape == small.shape
    assert np.isfinite(result).all()
    assert result.std() > 0


@pytest.mark.parametrize("kind", MODELS)
def test_a_format_1_checkpoint_resumes_with_every_tensor_and_optimiser_state(cli, kind, scene, monkeypatch):
    stored, restored, load = safetensors.torch.load_file(FORMAT_1 / f"{kind}.checkpoint"), {}, loop.load_checkpoint

    def watched(path, task):
        found = load(path, task)
        restored.update({name: tensor.clone() for name, tensor in task.modules.state_dict().items()})
        names = {parameter: name for name, parameter in task.modules.named_parameters()}
        for index, optimizer in enumerate(task.optimizers):
            old = [own for group in optimizer.param_groups for own in group["params"] if names[own] in stored]
            for number, own in enumerate(old):
                restored.update({f"optimizer.{index}.{number}.{k}": v.clone() for k, v in optimizer.state[own].items()})
        return found

    monkeypatch.setattr(loop, "load_checkpoint", watched)
    shutil.copy(FORMAT_1 / f"{kind}.checkpoint", ".")
    outcome = cli(*training_words(kind, scene), "--resume", "--steps", 4)
    assert json.loads(outcome.out)["step"] == 4
    assert all(torch.equal(corner(restored[name], tensor), tensor) for name, tensor in stored.items())
    after = safetensors.torch.load_file(f"{kind}.checkpoint")
    assert not torch.equal(after["model.net.head.weight"], restored["model.net.head.weight"])


@pytest.mark.parametrize("name", NAMES)
def test_format_1_weights_train_on(cli, name, scene):
    kind, start = name.split("-")[0], FORMAT_1 / f"{name}.safetensors"
    outcome = cli(*training_words(kind, scene), "--start-from", start, "--steps", 1)
    assert outcome.code == 0, outcome.err
    before = safetensors.torch.load_file(start)["net.head.weight"]
    after = corner(safetensors.torch.load_file(f"{kind}.checkpoint")["model.net.head.weight"], before)
    assert 0 < (after - before).abs().max() < 0.01


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_runs_no_code(tmp_path):
    (path := tmp_path / "a.safetensors").write_bytes(pickle.dumps(Trap(tmp_path / "ran")))
    with pytest.raises(HdrkitError, match="not a whole"):
        weights.load_model(ToneModel, path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"format": 3}, "format 3 needs a newer hdrkit"),
        ({"kind": "fuse weights"}, "holds fuse weights, not tonemap weights"),
        ({"config": {"depth": 1}}, "do not fit"),
        ({"config": {"widths": "wide"}}, "do not fit"),
        ({"config": {"widths": [8] * 5}}, "do not fit"),
    ],
)
def test_a_file_that_is_not_what_it_should_be_is_refused(tmp_path, scene, facts, message):
    tensors, path = ToneModel.build(ToneConfig()).state_dict(), tmp_path / "a.safetensors"
    weights.write_tensors(path, "tonemap weights", tensors, {"config": asdict(ToneConfig())} | facts)
    with pytest.raises(HdrkitError, match=message):
        hdrkit.tonemap(scene, weights=path)


def test_an_absurd_size_is_refused_before_it_is_built(tmp_path, monkeypatch):
    filled = []
    weights.write_tensors(path := tmp_path / "a", "tonemap weights", {}, {"config": {"widths": [4000] * 5}})
    monkeypatch.setattr(torch.nn.Conv2d, "reset_parameters", lambda self: filled.append(self.weight.numel()))
    with pytest.raises(HdrkitError, match="do not fit"):
        weights.load_model(ToneModel, path)
    assert sum(filled) < 2_000_000


def test_weights_that_hold_nan_or_are_cut_short_are_refused(tmp_path):
    model, path = ToneModel.build(ToneConfig()), tmp_path / "a.safetensors"
    model.net.head.bias.data[0] = np.nan
    weights.save_model(model, path)
    with pytest.raises(HdrkitError, match="NaN"):
        weights.load_model(ToneModel, path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(HdrkitError, match="not a whole"):
        weights.load_model(ToneModel, path)
