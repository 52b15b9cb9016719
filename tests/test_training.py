import json
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from material import expose

import hdrkit
from hdrkit import HdrkitError
from hdrkit.evaluation.example import sunset, write_hdr10
from hdrkit.fusion.model import FusionModel
from hdrkit.nets.config import PAPER_FUSION, PAPER_TONE
from hdrkit.nets.ivtmnet import Discriminator
from hdrkit.runtime import weights
from hdrkit.tonemapping.model import ToneModel
from hdrkit.training import loop
from hdrkit.training.fusion.losses import Perceptual
from hdrkit.training.fusion.task import FusionTask
from hdrkit.training.task import Plan
from hdrkit.training.tone import paper_losses as tone_losses
from hdrkit.training.tone import task as tone_task
from hdrkit.training.tone.task import ToneTask

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for name in ("hdr", "ldr", "sets/one"):
        (folder / name).mkdir(parents=True)
    for seed, name in enumerate(("hills", "vale")):
        hdrkit.save(folder / "hdr" / f"{name}.exr", sunset(200, 300, seed=seed))
        hdrkit.save(folder / "ldr" / f"{name}.jpg", expose(sunset(200, 300, seed=seed + 5), 0))
    for index in range(3):
        hdrkit.save(
            folder / "sets/one" / f"{index}.tif",
            expose(sunset(64, 80), 2 * index - 2, lambda x: x ** (1 / 2.2), dtype=np.uint16),
        )
    (folder / "sets/one/exposure.txt").write_text("0\r\n2\r\n4\r\n")
    hdrkit.save(folder / "sets/one/HDRImg.hdr", (sunset(64, 80) / 4).clip(0, 1))
    return folder


def small_tone_task(data, plan, device=CPU):
    task = ToneTask(plan, device, sorted((data / "hdr").iterdir()), sorted((data / "ldr").iterdir()), [], [])
    task.data.shape = task.data.clip_shape = (176, 176)
    return task


@pytest.mark.parametrize("name", sorted(tone_task.WEIGHTS))
def test_a_short_training_lowers_each_tone_mapping_loss(data, monkeypatch, name):
    monkeypatch.setattr(tone_task, "WEIGHTS", dict.fromkeys(tone_task.WEIGHTS, 0) | {name: 1})
    task = small_tone_task(data, Plan(Path()))
    torch.nn.init.normal_(task.model.net.head.weight, std=0.3)
    task.optimizers[:] = [
        torch.optim.SGD(task.discriminator.parameters(), 0),
        torch.optim.Adam(task.model.parameters(), 1e-4),
    ]
    progress = 1 if name in ("mood", "flicker") else 0  # Seed 2 then draws clips.
    losses = [task.step(progress, np.random.default_rng(2))[name] for _ in range(4)]
    assert losses[-1] < losses[0]


def test_the_discriminator_learns():
    judge, good = Discriminator(), torch.rand(4, 1, 32, 32)
    optimizer, losses = torch.optim.Adam(judge.parameters(), 1e-2), []
    for _ in range(10):
        losses.append(tone_losses.dual_contrastive(judge(good)[0], judge(good / 3)[0]))
        ToneTask.descend(losses[-1], judge, [optimizer])
    assert losses[-1] < losses[0] / 2


def test_a_short_training_lowers_both_fusion_losses(data):
    task = FusionTask(Plan(Path()), CPU, [data / "hdr/hills.exr"], [], perceptual=False)
    task.perceptual, task.batch = Perceptual(), 2
    task.step(0, np.random.default_rng(0))
    task.scenes = []
    losses = [task.step(1, np.random.default_rng(0)) for _ in range(10)]
    assert all(losses[-1][name] < losses[0][name] for name in ("pixel", "perceptual"))


def test_a_killed_run_resumes_to_the_same_weights(data, tmp_path, monkeypatch):
    def mortal(plan, device):
        task, steps = small_tone_task(data, plan), iter(range(2))
        step = task.step
        task.step = lambda *arguments: (next(steps), step(*arguments))[1]
        return task

    monkeypatch.setattr(ToneTask, "validate", lambda self: ({}, np.zeros((2, 2), np.uint8)))
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_SAVES", -1)
    whole, broken = tmp_path / "a.safetensors", tmp_path / "b.safetensors"
    loop.train(partial(small_tone_task, data), Plan(whole, steps=4))
    with pytest.raises(StopIteration):
        loop.train(mortal, Plan(broken, steps=4))
    assert loop.train(mortal, Plan(broken, steps=4, resume=True))["step"] == 4
    assert whole.read_bytes() == broken.read_bytes()


def test_trained_weights_serve_their_commands_and_no_other(cli, data):
    Path("clips").mkdir()
    write_hdr10(Path("clips/a.mp4"), [100 * sunset(96, 160)] * 5)
    words = [
        "--hdr",
        data / "hdr",
        "--ldr",
        data / "ldr",
        "--poor",
        data / "ldr",
        "--clips",
        "clips",
        "--minutes",
        0.01,
    ]
    assert json.loads(cli("train", "tonemap", *words, "-o", "t.safetensors", "--json").out)["tmqi"] > 0.5
    assert {"t.checkpoint", "t.samples.png"} < {path.name for path in Path().iterdir()}
    assert "--overwrite" in cli("train", "tonemap", *words, "-o", "t.safetensors").err
    assert cli("tonemap", data / "hdr/hills.exr", "-o", "a.png", "--weights", "t.safetensors").code == 0
    assert cli("video", "clips/a.mp4", "--weights", "t.safetensors").code == 0
    frames = sorted((data / "sets/one").glob("*.tif"))
    assert (
        "holds tonemap weights, not fuse weights"
        in cli("fuse", *frames, "-o", "a.exr", "--weights", "t.safetensors").err
    )


def test_kalantaris_layout_is_read_at_the_right_scale(cli, data):
    outcome = cli(
        "train", "fuse", "--hdr", data / "sets", "--steps", 1, "--no-perceptual", "--without", "fdtb", "--json"
    )
    assert json.loads(outcome.out)["psnr_mu_without_network"] > 42
    assert not weights.load_model(FusionModel, Path("fuse.safetensors")).config.fdtb


def test_the_paper_presets_train_and_run(data, tmp_path, scene):
    plan = Plan(Path(), paper=True)
    fusion, tone = FusionTask(plan, CPU, [], [data / "sets/one"], perceptual=False), small_tone_task(data, plan)
    fusion.batch, tone.data.shape = 1, (64, 64)
    assert (fusion.model.config, tone.model.config) == (PAPER_FUSION, PAPER_TONE)
    for task in (fusion, tone):
        assert np.isfinite(task.step(0, np.random.default_rng(0))["loss"])
        weights.save_model(task.model, tmp_path / task.model.kind)
    small = scene[::4, ::4]
    assert hdrkit.fuse([expose(small, -2), expose(small, 1)], weights=tmp_path / "fuse").shape == small.shape
    assert hdrkit.tonemap(small, weights=tmp_path / "tonemap").shape == small.shape
    assert hdrkit.VideoToneMapper(weights=tmp_path / "tonemap")(small).shape == small.shape


@pytest.mark.parametrize("command", ["fuse --hdr sets --no-perceptual", "tonemap --hdr hdr --ldr ldr"])
def test_two_processes_train_one_network(data, tmp_path, command):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "hdrkit", "train", *command.split()]
    words = ["--steps", "2", "--device", "cpu", "-o", tmp_path / "a.safetensors", "--json"]
    done = subprocess.run([*launch, *words], cwd=data, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["step"] == 2


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_runs_no_code_and_refuses_a_newer_format(tmp_path, monkeypatch):
    (path := tmp_path / "a.safetensors").write_bytes(pickle.dumps(Trap(tmp_path / "ran")))
    with pytest.raises(HdrkitError, match="not a whole"):
        weights.load_model(ToneModel, path)
    assert not (tmp_path / "ran").exists()
    with monkeypatch.context() as future:
        model = weights.load_model(ToneModel)
        future.setattr(weights, "FORMAT", 2)
        weights.save_model(model, path)
    with pytest.raises(HdrkitError, match="format 2 needs a newer hdrkit"):
        weights.load_model(ToneModel, path)


def test_the_weights_that_a_run_starts_from_are_never_replaced(cli, data):
    weights.save_model(weights.load_model(ToneModel), path := Path("mine.safetensors"))
    before = path.read_bytes()
    words = ["--hdr", data / "hdr", "--ldr", data / "ldr", "--steps", 1, "--overwrite"]
    assert "never replaced" in cli("train", "tonemap", *words, "--start-from", path, "-o", path).err
    assert path.read_bytes() == before
