"""The training loop, and IVTMNet's two tasks."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from material import expose

import hdrkit
from hdrkit.evaluation.example import sunset, write_hdr10
from hdrkit.nets.config import PAPER_TONE, ToneConfig
from hdrkit.runtime import weights
from hdrkit.runtime.network import open_network
from hdrkit.tonemapping import paper
from hdrkit.tonemapping.look import Look
from hdrkit.tonemapping.mapper import ToneMapper
from hdrkit.tonemapping.model import ToneModel
from hdrkit.training import loop
from hdrkit.training.scenes import split_by_place
from hdrkit.training.task import Plan, Task
from hdrkit.training.tone import gain_task, paper_losses, relight, samples
from hdrkit.training.tone.gain_task import GainTask
from hdrkit.training.tone.material import Material
from hdrkit.training.tone.paper_task import PaperTask

CPU, SHAPE = torch.device("cpu"), (192, 192)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for name in ("hdr", "ldr"):
        (folder / name).mkdir()
    for seed, name in enumerate(("hills", "vale")):
        hdrkit.save(folder / "hdr" / f"{name}.exr", sunset(200, 300, seed=seed))
        hdrkit.save(folder / "ldr" / f"{name}.jpg", expose(sunset(200, 300, seed=seed + 5), 0))
    return folder


@pytest.fixture(scope="module")
def material(data):
    return Material.split(sorted((data / "hdr").iterdir()), sorted((data / "ldr").iterdir()), [], [])


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    for name, value in {"_SHAPES": (SHAPE,), "_CLIP_SHAPE": SHAPE, "_STILLS": 2, "_CLIPS": 1}.items():
        monkeypatch.setattr(gain_task, name, value)
    monkeypatch.setattr(Task, "low_precision", None)


def repeat(task, batch):
    task.batches = iter(lambda: batch, None)


def mixed_batch(material):
    rng = np.random.default_rng(0)
    relit = samples.of_unknown_exposure(material, SHAPE, rng)
    paired = next(s for s in iter(lambda: samples.still(material, SHAPE, rng), None) if s.wanted is not None)
    return [relit, paired, samples.Sample(8 * material.scene(SHAPE, rng)[None])]


def hold_targets(monkeypatch):
    """Patch statistics that have no gradient stay those of the first step."""
    statistics, first = paper_losses._patch_statistics, []

    def held(picture, stride):
        if torch.is_grad_enabled():
            return statistics(picture, stride)
        first.append(statistics(picture, stride))
        return first[0]

    monkeypatch.setattr(paper_losses, "_patch_statistics", held)


@pytest.mark.parametrize("name", sorted(gain_task.WEIGHTS))
def test_a_short_training_lowers_each_loss(material, monkeypatch, name):
    monkeypatch.setattr(gain_task, "WEIGHTS", dict.fromkeys(gain_task.WEIGHTS, 0) | {name: 1})
    task = GainTask(Plan(Path()), CPU, *material)
    torch.nn.init.normal_(task.model.net.head.weight, std=0.1)
    still = torch.optim.SGD(task.discriminator.parameters(), 0)
    task.optimizers[:] = [still, torch.optim.Adam(task.model.parameters(), 3e-5)]
    if name == "intra":  # Its target is a quarter of the picture, which would move with it.
        hold_targets(monkeypatch)
    clip = [samples.clip(material[0], SHAPE, np.random.default_rng(2))]
    repeat(task, clip if name == "flicker" else mixed_batch(material[0]))
    losses = [task.step(0, np.random.default_rng(2))[name] for _ in range(3)]
    assert losses[-1] < losses[0]


def test_training_teaches_the_discriminator(material):
    task = GainTask(Plan(Path()), CPU, *material)
    task.optimizers[:] = [torch.optim.Adam(task.discriminator.parameters(), 5e-3)]
    repeat(task, [samples.Sample(np.full((1, *SHAPE, 3), 0.01, np.float32))] * 2)
    fooled = [task.step(0, np.random.default_rng(0))["adversarial"] for _ in range(8)]
    assert fooled[-1] > fooled[0] + 0.2


def test_training_shows_the_pixels_that_inference_does(material, tmp_path):
    task = GainTask(Plan(Path()), CPU, *material)
    torch.nn.init.normal_(task.model.net.head.weight, std=0.1)
    weights.save_model(task.model.half().float(), tmp_path / "a")
    grey = material[0].scene(SHAPE, np.random.default_rng(0))[..., 1:2].repeat(3, 2) / 4
    pixels, prediction = task._predicted([samples.Sample(grey[None])], task.model)
    mapper = ToneMapper(open_network("tonemap", tmp_path / "a", "cpu"), Look())
    half = grey.reshape(96, 2, 96, 2, 3).mean((1, 3))
    shown = mapper.render(half, 0, 96, np.eye(3, dtype=np.float32), mapper.grid(grey)[0])
    assert np.abs(shown[..., 1] - pixels.shown(pixels.gain(prediction.gains))[0, 0].detach().numpy()).max() < 1e-3


def test_micro_batches_add_up_to_the_whole_batch(material, monkeypatch):
    # These losses are of one micro-batch as a whole, and so depend on its size.
    monkeypatch.setitem(gain_task.WEIGHTS, "feature_size", 0)
    monkeypatch.setattr(GainTask, "_unpaired_losses", lambda *arguments: {})
    gradients, sizes, outcome = [], [], GainTask.outcome
    monkeypatch.setattr(GainTask, "outcome", lambda self, part: (sizes.append(len(part)), outcome(self, part))[1])
    for size in (None, 2):
        torch.manual_seed(0)
        task = GainTask(Plan(Path(), micro_batch=size), CPU, *material)
        repeat(task, mixed_batch(material[0]))
        task.step(0, np.random.default_rng(0))
        gradients.append(task.model.net.head.weight.grad)
    assert sizes == [3, 2, 1]
    assert torch.allclose(*gradients, rtol=1e-2, atol=1e-5)


@pytest.fixture
def saving_each_step(monkeypatch):
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_SAVES", -1)


def test_a_killed_run_resumes_to_the_same_weights(material, tmp_path, saving_each_step):
    def mortal(plan, device):
        task, steps = GainTask(plan, device, *material), iter(range(2))
        step = task.step
        task.step = lambda *arguments: (next(steps), step(*arguments))[1]
        return task

    whole, broken = tmp_path / "a.safetensors", tmp_path / "b.safetensors"
    loop.train(lambda plan, device: GainTask(plan, device, *material), Plan(whole, steps=4))
    with pytest.raises(StopIteration):
        loop.train(mortal, Plan(broken, steps=4))
    assert loop.train(mortal, Plan(broken, steps=4, resume=True))["step"] == 4
    assert whole.read_bytes() == broken.read_bytes()
    # Those are the best weights, which may be from before the break.
    a, b = (weights.read_tensors(path.with_suffix(".checkpoint"), "tonemap checkpoint")[0] for path in (whole, broken))
    assert all(torch.equal(a[name], b[name]) for name in a)


def test_the_best_validated_weights_are_kept_across_a_resume(material, tmp_path, monkeypatch, saving_each_step):
    seen, scores = [], iter([1, 3, 3, 3, 2, 1, 1, 3])

    def validate(task):
        seen.append(task.model.net.head.weight.half())
        return {"score": next(scores)}, np.zeros((2, 2), np.uint8)

    monkeypatch.setattr(GainTask, "validate", validate)
    plan = Plan(tmp_path / "a.safetensors", steps=2)
    for own in (plan, replace(plan, steps=4, resume=True)):
        result = loop.train(lambda plan, device: GainTask(plan, device, *material), own)
    assert (result["step"], result["best_step"]) == (4, 2)
    assert torch.equal(weights.load_model(ToneModel, plan.output).net.head.weight.half(), seen[1])
    assert not torch.equal(seen[1], seen[5])


def test_trained_weights_serve_their_commands_and_no_other(cli, data):
    Path("clips").mkdir()
    write_hdr10(Path("clips/a.mp4"), [100 * sunset(96, 160)] * 5)
    words = ["--hdr", data / "hdr", "--ldr", data / "ldr", "--poor", data / "ldr", "--clips", "clips", "--steps", 8]
    assert json.loads(cli("train", "tonemap", *words, "-o", "t.safetensors", "--json").out)["step"] == 8
    assert {"t.checkpoint", "t.samples.png"} < {path.name for path in Path().iterdir()}
    assert "--overwrite" in cli("train", "tonemap", *words, "-o", "t.safetensors").err
    assert cli("tonemap", data / "hdr/hills.exr", "-o", "a.png", "--weights", "t.safetensors").code == 0
    assert cli("video", "clips/a.mp4", "--weights", "t.safetensors").code == 0
    for stops in (0, 2):
        hdrkit.save(f"{stops}.png", expose(sunset(96, 160), stops))
    outcome = cli("fuse", "0.png", "2.png", "-o", "a.exr", "--weights", "t.safetensors")
    assert "holds tonemap weights, not fuse weights" in outcome.err


def test_options_that_contradict_the_stored_file_are_refused(cli, data):
    train = ["train", "tonemap", "--hdr", data / "hdr", "--ldr", data / "ldr", "--steps"]
    assert cli(*train, 1).code == 0
    start = ["--start-from", "tonemap.safetensors", "-o", "next.safetensors"]
    for source in (["--resume"], start):
        assert "small preset" in cli(*train, 2, *source, "--preset", "paper").err
        assert "has the sfe" in cli(*train, 2, *source, "--without", "sfe").err
    assert "--seed" in cli(*train, 2, "--resume", "--seed", 1).err
    assert "--without" in cli(*train, 2, "--resume", "--without", "contrastive").err
    assert json.loads(cli(*train, 2, "--resume", "--preset", "small", "--json").out)["step"] == 2


def test_the_weights_that_a_run_starts_from_are_never_replaced(cli, data):
    weights.save_model(ToneModel.build(ToneConfig()), path := Path("mine.safetensors"))
    before = path.read_bytes()
    words = ["--hdr", data / "hdr", "--ldr", data / "ldr", "--steps", 1, "--overwrite"]
    assert "never replaced" in cli("train", "tonemap", *words, "--start-from", path, "-o", path).err
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["a.safetensors", "a.checkpoint", "a.samples.png"])
def test_a_file_that_appears_during_a_run_is_kept(material, tmp_path, name):
    def make_task(plan, device):
        (tmp_path / name).write_text("mine")
        return GainTask(plan, device, *material)

    with pytest.raises(hdrkit.HdrkitError, match="already exists"):
        loop.train(make_task, Plan(tmp_path / "a.safetensors", steps=1))
    assert (tmp_path / name).read_text() == "mine"


def test_the_paper_preset_trains_and_runs(material, tmp_path, scene):
    task = PaperTask(Plan(Path()), CPU, *material)
    task.size, task.side = 2, 48
    assert task.model.config == PAPER_TONE
    assert np.isfinite(task.step(0, np.random.default_rng(0))["loss"])
    weights.save_model(task.model, tmp_path / "a")
    assert hdrkit.tonemap(scene[::4, ::4], weights=tmp_path / "a").shape == scene[::4, ::4].shape


def test_the_papers_tiles_are_of_one_size_and_leave_no_seam():
    class Moody:
        """Draws each tile at another brightness."""

        def __init__(self):
            self.config, self.shapes = vars(PAPER_TONE), []

        def run(self, stage, tile, *state):
            self.shapes.append(tile.shape)
            return [tile + 0.1 * (len(self.shapes) % 2)]

    ramp, network = np.linspace(0, 0.5, 900, dtype=np.float32) * np.ones((300, 1), np.float32), Moody()
    error = paper.drawn(network, ramp)[0] - ramp
    assert set(network.shapes) == {(256, 256)}
    assert -1e-5 < error.min() < 0.01 < 0.09 < error.max() < 0.1 + 1e-5
    assert max(np.abs(np.diff(error, axis=axis)).max() for axis in (0, 1)) < 1 / 255


_TRAIN_AND_KEEP_EACH_RANKS_WEIGHTS = """
import os, torch
from hdrkit.cli import main
from hdrkit.training import loop

def step(run, progress, step=loop._Run.step):
    loss = step(run, progress)
    torch.save(run.task.modules.state_dict(), f"{os.environ['RANK']}.pt")
    return loss

loop._Run.step = step
main()
"""


@pytest.mark.parametrize("kind", ["fuse", "tonemap"])
def test_two_processes_train_one_network(data, tmp_path, kind):
    (tmp_path / "run.py").write_text(_TRAIN_AND_KEEP_EACH_RANKS_WEIGHTS)
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "run.py", "train", kind, "--hdr", data / "hdr"]
    launch += ["--no-perceptual"] if kind == "fuse" else ["--ldr", data / "ldr"]
    done = subprocess.run([*launch, "--steps", "2", "--device", "cpu", "--json"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["step"] == 2
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    assert all(torch.equal(first[name], second[name]) for name in first)


def test_a_batch_that_gives_nan_leaves_the_weights_alone():
    layer = torch.nn.Linear(1, 1)
    before = layer.weight.clone()
    Task.descend(layer(torch.full((1,), torch.nan)).sum(), layer, [torch.optim.SGD(layer.parameters(), 1)])
    assert torch.equal(layer.weight, before)


def test_the_learning_rate_warms_up_holds_and_cools_down(material):
    first, held, cooling, last = map(GainTask(Plan(Path()), CPU, *material).rate, (0, 0.2, 0.7, 1))
    assert last < first < cooling < held == 1


def test_each_process_draws_its_own_samples(material, monkeypatch):
    task, drawn = GainTask(Plan(Path()), CPU, *material), set()
    for rank in (0, 1, 1):
        monkeypatch.setattr("hdrkit.training.task.rank", lambda rank=rank: rank)
        drawn.add(next(task.draws(lambda rng: rng.random())))
    assert len(drawn) == 2


@given(st.lists(st.tuples(st.sampled_from("abcdefghijklmnopqrstuvwxyz"), st.integers(0, 3)), unique=True))
def test_no_place_is_both_trained_and_validated_on(views):
    paths = [Path(f"{place}_{number:02}.exr") for place, number in [*views, ("hill", 1), ("vale", 1)]]
    trained, held = split_by_place(paths)
    assert sorted(trained + held) == sorted(paths)
    assert held
    assert not {path.stem[:-3] for path in trained} & {path.stem[:-3] for path in held}


def test_clips_are_trained_through_tfr(material):
    task = GainTask(Plan(Path()), CPU, *material)
    torch.nn.init.normal_(task.model.net.head.weight, std=0.1)
    clip = samples.clip(material[0], SHAPE, np.random.default_rng(2))
    buffered, alone = (task._predicted([clip], task.model, tfr)[1].gains for tfr in (True, False))
    assert torch.allclose(buffered[0], alone[0], atol=1e-4)
    assert not torch.allclose(buffered[1], alone[1], atol=1e-4)


def test_a_relit_photograph_is_to_come_back_as_it_was_finished(material, monkeypatch):
    for name in ("_LIGHT_POOLS", "_PATCH_SHARE", "_WINDOW_SHARE", "_LAMP_SHARE"):
        monkeypatch.setattr(relight, name, 0)
    grey = material[0].good[0][..., 1:2].repeat(3, 2).clip(15, 240)
    pair = relight.relit(grey, grey, 0, 1, np.random.default_rng(4))
    assert np.abs(255 * pair.wanted - grey[..., 0]).max() < 1
    assert np.abs(hdrkit.tonemap(pair.light, strength=0, metering="file") - grey.astype(float)).max() > 10
