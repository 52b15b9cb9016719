"""The compiled loops against the tone mapper's own arithmetic."""

import os
import subprocess
import sys

import av
import cv2
import numpy as np
import pytest
import torch
from footage import expected, frames, master

import hdrkit
from hdrkit.color.transfer import nits_to_pq
from hdrkit.evaluation.example import sunset
from hdrkit.io.pictures import Scale
from hdrkit.runtime.network import open_network
from hdrkit.tonemapping.look import Look
from hdrkit.video import convert, gpu, pictures
from hdrkit.video.frames import CodedFrame, LinearFrame
from hdrkit.video.grading import Grader
from hdrkit.video.libav import plane_views
from hdrkit.video.mapper import rendered
from hdrkit.video.signal import MATRIX_2020, Signal, to_ycbcr
from hdrkit.video.views import view_of_codes, view_of_light

SIZE = 646, 362


def coded(light, signal, subsampling):
    codes = cv2.transform(nits_to_pq(light), to_ycbcr(MATRIX_2020)) * signal.span + signal.zero
    picture = av.VideoFrame(*SIZE, f"yuv{subsampling}p{signal.bits}le")
    for plane, values in zip(plane_views(picture), cv2.split(codes), strict=True):
        plane[:] = cv2.resize(values, plane.shape[::-1], interpolation=cv2.INTER_AREA).round()
    return CodedFrame(picture, signal, 0, 1)


def errors(frame, pixel_format, look=Look(), open_gpu=None):  # noqa: B008
    """For each plane, in 8-bit codes."""
    linear = isinstance(frame, LinearFrame)
    view = view_of_light(frame.pixels, frame.scale) if linear else view_of_codes(frame)
    grade = Grader(open_network("tonemap", device="cpu"), look, buffer=False)(view, 0)
    painter = pictures.Painter(SIZE, pixel_format, open_gpu)
    exact = painter.from_rgb(rendered(frame.light() / np.float32(1 if linear else 203), grade, grade.grid))
    pairs = zip(plane_views(painter(frame, grade).planes), plane_views(exact), strict=True)
    return [cv2.absdiff(*pair) / (4 if "10" in pixel_format else 1) for pair in pairs]


def colours():
    """Pure and pale ones, from near black to far above white."""
    knots = np.random.default_rng(0).uniform(0, 1, (3, 4, 3)) ** 4
    ramp = np.geomspace(0.05, 3000, SIZE[0])[:, None]
    return (cv2.resize(knots, SIZE, interpolation=cv2.INTER_CUBIC).clip(0) * ramp).astype(np.float32)


@pytest.mark.parametrize(
    "signal", [Signal("pq"), Signal("hlg"), Signal("pq", bits=12, full_range=True), Signal("s-log3", full_range=True)]
)
@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv422p10le"])
def test_the_tables_match_the_exact_formulas(signal, pixel_format):
    for error in errors(coded(colours(), signal, pixel_format[3:6]), pixel_format):
        assert error.mean() < 0.4
        assert np.quantile(error, 0.99) <= 2


def test_fine_detail_and_hard_edges_keep_their_luma():
    light = np.repeat(150 * sunset(*SIZE[::-1])[..., 1:2], 3, 2)
    light[100:200, 101:300:7], light[201:300:9] = 2, 1500
    luma = errors(coded(light, Signal("pq"), 420), "yuv420p", Look(contrast=0.5, exposure=-0.5))[0]
    assert luma.mean() < 0.4
    assert np.quantile(luma, 0.999) <= 4


@pytest.mark.parametrize("bands", [1, 3])
def test_linear_frames_match_them_too(monkeypatch, bands):
    monkeypatch.setattr(pictures, "_BANDS", bands)
    for error in errors(LinearFrame(colours() / 200, Scale.plausible, 0), "yuv420p"):
        assert error.mean() < 0.4
        assert error.max() <= 3


@pytest.mark.parametrize("transfer", ["pq", "hlg", None])
@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv422p10le"])
def test_the_route_of_a_gpu_is_within_a_code_of_the_exact_formulas(monkeypatch, caplog, transfer, pixel_format):
    monkeypatch.setattr(gpu, "_STRIP_PIXELS", 100_000)
    monkeypatch.setattr(pictures.Painter, "_through_tables", None)
    light = colours()
    frame = (
        coded(light, Signal(transfer), pixel_format[3:6]) if transfer else LinearFrame(light / 200, Scale.plausible, 0)
    )
    device = "cuda" if torch.cuda.is_available() else "cpu"
    assert (
        max(error.max() for error in errors(frame, pixel_format, open_gpu=lambda: gpu.DevicePainter(None, device))) <= 1
    )


def test_every_tensor_of_that_route_is_on_its_device():
    """Mixing the meta device with the CPU fails as mixing CUDA with it does."""
    frame = coded(colours(), Signal("hlg"), 420)
    grade = Grader(open_network("tonemap", device="cpu"), Look(), buffer=False)(view_of_codes(frame), 0)
    assert all(plane.is_meta for plane in gpu.DevicePainter(None, "meta").planes(frame, grade, grade.grid, 181, 8))


def test_a_gpu_that_fails_leaves_the_frames_to_the_cpu(monkeypatch, tmp_path, caplog):
    def fail(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory")

    wanted = expected()
    monkeypatch.setattr(convert, "pick_device", lambda name: "cuda")
    monkeypatch.setattr(gpu.DevicePainter, "__init__", fail)
    hdrkit.convert_video(master(), tmp_path / "a.mp4", crf=6, device="cpu")
    assert np.abs(frames(tmp_path / "a.mp4") - wanted).mean() < 0.5
    assert caplog.text.count("CUDA out of memory") == 1


def test_the_loops_run_where_no_cache_can_be_written_and_without_torch(tmp_path):
    (blocked := tmp_path / "file").touch()
    code = (
        "import sys, numpy, hdrkit; mapper = hdrkit.VideoToneMapper(device='cpu');"
        "[mapper(numpy.ones((8, 8, 3))) for _ in range(2)]; assert 'torch' not in sys.modules"
    )
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": str(blocked / "cache")}
    subprocess.run([sys.executable, "-c", code], env=os.environ | nowhere, check=True)
