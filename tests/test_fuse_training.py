"""Training both fusion presets, and running what comes of it."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from material import expose, stops_off

import hdrkit
from hdrkit import HdrkitError
from hdrkit.evaluation.example import sunset
from hdrkit.fusion import paper
from hdrkit.fusion.bracket import calibrated
from hdrkit.fusion.fullsize import at_full_size
from hdrkit.fusion.model import FusionModel
from hdrkit.fusion.proxy import recipe_for
from hdrkit.io.pictures import Photo
from hdrkit.nets.fusion_config import PAPER_FUSION, FusionConfig
from hdrkit.runtime.network import open_network
from hdrkit.runtime.weights import load_model, save_model
from hdrkit.training.fusion import task as shared
from hdrkit.training.fusion.camera import random_camera
from hdrkit.training.fusion.examples import Example
from hdrkit.training.fusion.guided import GuidedTask, WholeMerge
from hdrkit.training.fusion.losses import Perceptual
from hdrkit.training.fusion.paper import PaperTask
from hdrkit.training.fusion.render import Bracket, render_bracket
from hdrkit.training.fusion.views import Material
from hdrkit.training.task import Plan

CPU = torch.device("cpu")
STOPS = (-2, 0, 2)
TINY_PAPER = replace(
    PAPER_FUSION, encoder=(8, 8, 8), decoder=(8, 8), merger=12, stages=2, swin_layers=2, dense_layers=1
)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    (folder / "sets/one").mkdir(parents=True)
    hdrkit.save(folder / "hills.exr", sunset(200, 300))
    hdrkit.save(folder / "vale.jpg", expose(sunset(200, 300, seed=5), 0))
    for index, stop in enumerate(STOPS):
        codes = expose(sunset(64, 80), stop, lambda x: x ** (1 / 2.2), dtype=np.uint16)
        hdrkit.save(folder / "sets/one" / f"{index}.tif", codes)
    (folder / "sets/one/exposure.txt").write_text("0\r\n2\r\n4\r\n")
    hdrkit.save(folder / "sets/one/HDRImg.hdr", (sunset(64, 80) / 4).clip(0, 1))
    return folder


@pytest.fixture
def small_task(data, monkeypatch):
    monkeypatch.setattr(shared, "_MOST_HELD", 1)
    monkeypatch.setattr(PaperTask, "side", 32)
    monkeypatch.setattr(PaperTask, "preset", TINY_PAPER)

    def make(cls, **options):
        torch.manual_seed(0)
        task = cls(Plan(Path(), **options), CPU, shared.Sources([data / "hills.exr"], [data / "vale.jpg"], []), False)
        task.batch, task.model.low_precision = 2, None
        task.pool.extend(task.held)
        task.material = Material([])
        return task

    return make


@pytest.mark.parametrize("cls", [GuidedTask, PaperTask])
def test_a_short_training_lowers_the_loss_and_reaches_every_layer(small_task, cls):
    task = small_task(cls)
    task.perceptual = Perceptual()
    losses = [task.step(1, np.random.default_rng(0))["loss"] for _ in range(6)]
    assert losses[-1] < losses[0]
    assert all(weight.grad.any() for weight in task.model.parameters())


def test_micro_batches_give_the_gradient_of_the_whole_batch(small_task):
    tasks = [small_task(PaperTask, micro_batch=size) for size in (None, 1)]
    sizes = []
    tasks[1].pipeline.register_forward_hook(lambda module, inputs, output: sizes.append(len(output)))
    for task in tasks:
        task.step(1, np.random.default_rng(0))
    assert sizes == [1, 1]
    assert torch.allclose(*(task.model.net.head.weight.grad for task in tasks), atol=1e-5)


def test_kalantaris_layout_is_read_at_the_right_scale(cli, data):
    options = "--steps", 1, "--no-perceptual", "--without", "fdtb", "--json"
    assert json.loads(cli("train", "fuse", "--hdr", data / "sets", *options).out)["psnr_mu_without_network"] > 42
    assert not load_model(FusionModel, Path("fuse.safetensors")).config.fdtb


@pytest.mark.parametrize("raw", [False, True])
def test_a_rendered_reference_shows_the_truth(scene, raw):
    rng = np.random.default_rng(1)
    bracket = render_bracket(Material([scene / 0.1]), (96, 128), 2, rng, random_camera(rng, raw), whole=True)
    reference = bracket.frames[1]
    light = reference.planes(reference.codes).transpose(1, 2, 0) @ bracket.to_bt709.T
    assert np.median(stops_off(cv2.blur(light, (5, 5)), cv2.blur(bracket.truth, (5, 5)))) < 0.1


@pytest.mark.parametrize("factor", [1, 3])
def test_training_runs_the_merge_that_fuse_runs(monkeypatch, factor):
    side = 96 * factor
    monkeypatch.setattr("hdrkit.fusion.bracket.PROXY_PIXELS", 96**2)
    monkeypatch.setattr("hdrkit.fusion.proxy._GRAIN", 0)
    scene, stops = sunset(side, side), (-3, 0, 3)
    casts = {-3: (1.15, 1, 0.87), 0: (1, 1, 1), 3: (0.9, 1, 1.12)}
    bracket = calibrated([Photo.of(expose(scene * casts[stop], stop, noise=0.003)) for stop in stops], stops, None)
    network = open_network("fuse", None, "cpu")
    fused = at_full_size(recipe_for(bracket, network), network)

    example = Example.of(Bracket(bracket.frames, bracket.homographies, factor, fused, np.eye(3)))
    crop = example.crop(96, side, np.random.default_rng(0))
    with torch.no_grad():
        trained = WholeMerge(load_model(FusionModel))(*(torch.tensor(x.copy())[None].float() for x in crop))[1]
    # The refiner is not symmetric, and crops are flipped.
    assert stops_off(*(x.transpose(1, 2, 0) for x in (trained[0].numpy(), crop.truth))).mean() < 0.02


def test_the_shipped_network_beats_untrained_weights(tmp_path):
    save_model(FusionModel.build(FusionConfig()), untrained := tmp_path / "untrained.safetensors", overwrite=False)
    scenes = [sunset(240, 352, 0.2 + stop / 25) / 8 for stop in STOPS]
    frames = [
        expose(x, stop, noise=np.sqrt(x * 2.0**stop * 3000 + 9) / 3000) for x, stop in zip(scenes, STOPS, strict=True)
    ]
    with_it, without = (
        np.square(stops_off(hdrkit.fuse(frames, ev=STOPS, weights=weights), scenes[1])).mean()
        for weights in (None, untrained)
    )
    assert with_it < 0.63 * without  # 2 dB.


def test_the_paper_preset_runs_unaligned_and_in_tiles_without_seams(tmp_path, scene, monkeypatch):
    model = FusionModel.build(TINY_PAPER)
    save_model(model, weights := tmp_path / "paper.safetensors", overwrite=False)
    photos = [Photo.of(expose(np.roll(scene, 3 * stop, 1), stop)) for stop in STOPS]
    frames = calibrated(photos, STOPS, None).frames
    light = torch.from_numpy(np.stack([frame.planes(frame.codes) for frame in frames]))
    with torch.no_grad():
        whole = load_model(FusionModel, weights).draw(light[None], torch.tensor([[0.25, 1, 4]]))[0].permute(1, 2, 0)
    monkeypatch.setattr(paper, "_SIDE", 128)
    assert np.abs(hdrkit.fuse(photos, ev=STOPS, weights=weights) - whole.numpy()).max() < 0.01
    with pytest.raises(HdrkitError, match="one frame on either side"):
        hdrkit.fuse(photos, ev=STOPS, reference=0, weights=weights)


@pytest.fixture(scope="module")
def sloped():
    """An example whose light rises both down and across."""
    light = 0.02 * np.exp(np.mgrid[:144, :144].sum(0, np.float32) / 80)[..., None].repeat(3, 2)
    bracket = calibrated([Photo.of(expose(light, stop)) for stop in STOPS], STOPS, None)
    return Example.of(Bracket(bracket.frames, bracket.homographies, 3, light, np.eye(3)))


@given(st.integers(0, 1000))
@settings(max_examples=8)
def test_a_crops_enlargers_lead_from_its_proxy_to_its_pixels(sloped, seed):
    crop = sloped.crop(32, 40, np.random.default_rng(seed))
    down, across = crop.enlargers
    assert np.abs(np.log(down @ crop.proxy_truth[1] @ across.T / crop.truth[1]))[2:-2, 2:-2].max() < 0.01
