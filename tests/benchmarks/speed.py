"""The speed suites: whole commands, start-up included, on inputs made from the first scene of a folder."""

import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import peers
import tifffile
from quality import pan, scenes_in

import hdrkit
from hdrkit.color.transfer import linear_to_srgb
from hdrkit.evaluation.example import write_hdr10, write_jpeg

SIZES = {"1.5 MP": (1500, 1000), "24 MP": (6000, 4000)}
# A child inherits its parent's peak memory, so a small process stands between this one and the command.
_STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20)
"""


def _timed(command, runs):
    words = [sys.executable, "-c", _STOPWATCH, *map(str, command)]
    results = [subprocess.check_output(words, env=peers.ENVIRONMENT).split() for _ in range(runs)]
    return dict(zip(("seconds", "peak GB"), np.median(np.array(results, float), 0), strict=True))


def _ours(*words):
    return [sys.executable, "-m", "hdrkit", *words, "--overwrite"]


def _scene(options, size):
    grain = 1 + 0.02 * np.random.default_rng(0).standard_normal((*size[::-1], 1), np.float32)
    return cv2.resize(next(scenes_in(options.folder)), size) * grain


def _light(scene, stop):
    return (np.roll(scene, (3 * stop, -5 * stop), (0, 1)) * np.float32(0.15 * 2.0**stop)).clip(0, 1)


def _bracket(folder, scene, stops):
    paths = [folder / f"frame{index}.jpg" for index in range(len(stops))]
    for path, stop in zip(paths, stops, strict=True):
        write_jpeg(path, linear_to_srgb(_light(scene, stop)), 2.0**stop / 64)
    return paths


def _clip(options, size, seconds):
    one, clip = options.scratch / "second.mp4", options.scratch / "clip.mp4"
    write_hdr10(one, pan(next(scenes_in(options.folder)), size, 30, 6), crf=22)
    peers.run([*peers.FFMPEG, "-stream_loop", seconds - 1, "-i", one, "-c", "copy", clip])
    return clip


def speed(options):
    """The main jobs, beside the peers."""
    folder, runs = options.scratch, options.cases or 3

    def race(job, command, others):
        for name, words in ({"hdrkit": command} | (others if options.compare else {})).items():
            yield f"{job}: {name}", _timed(words, runs)

    yield "import torch", _timed([sys.executable, "-c", "import os, torch; os._exit(0)"], runs)
    yield "hdrkit --help", _timed([sys.executable, "-m", "hdrkit", "--help"], runs)
    for label, size in SIZES.items():
        scene = _scene(options, size)
        frames = _bracket(folder, scene, (-2, 0, 2))
        others = peers.fusers(frames, (-2, 0, 2), folder / "out.hdr")
        yield from race(f"fuse, 3 x {label}", _ours("fuse", *frames, "-o", folder / "out.exr"), others)
        hdrkit.save(source := folder / f"{label}.hdr", scene)
        yield from race(f"tonemap, {label}", _ours("tonemap", source), peers.tone_mappers(source, folder / "out.png"))
    (folder / "many").mkdir()
    for index in range(60):
        (folder / "many" / f"{index}.hdr").hardlink_to(folder / "1.5 MP.hdr")
    yield from race("tonemap, 60 x 1.5 MP", _ours("tonemap", folder / "many"), {})
    for label, size, seconds in (("1080p", (1920, 1080), 20), ("2160p", (3840, 2160), 5)):
        clip = _clip(options, size, seconds)
        yield from race(
            f"video, {seconds} s of {label}", _ours("video", clip), peers.converters(clip, folder / "out.mp4")
        )


def _raw(path, light):
    mosaic = light[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    tifffile.imwrite(path, (mosaic * 65535).astype(np.uint16), photometric="cfa", extratags=tags)
    return path


def variants(options):
    """hdrkit's other inputs and outputs, its API, and ten times the usual size."""
    folder, runs = Path(options.scratch), options.cases or 3
    small, large = (_scene(options, size) for size in SIZES.values())
    for label, scene in zip(SIZES, (small, large), strict=True):
        frames = [cv2.convertScaleAbs(linear_to_srgb(_light(scene, stop)), alpha=255) for stop in (-2, 0, 2)]
        for name, call, argument in (("fuse", hdrkit.fuse, frames), ("tonemap", hdrkit.tonemap, scene)):
            for _ in range(2):  # The first call loads the network.
                start = time.perf_counter()
                call(argument)
            yield f"API {name}, {label}", {"seconds": time.perf_counter() - start}

    def timed(*words):
        return _timed(_ours(*words), runs)

    output = ("-o", folder / "out.exr")
    yield "fuse, 9 x 24 MP", timed("fuse", *_bracket(folder, large, range(-4, 5)), *output)
    yield (
        "fuse, 3 x 24 MP RAW",
        timed("fuse", *(_raw(folder / f"{s}.dng", _light(large, s)) for s in (-2, 0, 2)), *output),
    )
    hdrkit.save(source := folder / "scene.exr", large)
    yield "tonemap, 24 MP EXR to PNG", timed("tonemap", source)
    yield "tonemap, 24 MP EXR to 16-bit PNG", timed("tonemap", source, "--bits", 16)
    yield "tonemap, 24 MP EXR to JPEG", timed("tonemap", source, "--format", "jpg")
    hdrkit.save(source, np.tile(large[:3650, :5475], (3, 4, 1)), overwrite=True)
    yield "tonemap, 240 MP EXR to PNG", timed("tonemap", source)

    (folder / "shot").mkdir()
    for index, frame in enumerate(pan(small, (1920, 1080), 48, 6)):
        hdrkit.save(folder / "shot" / f"{index}.exr", frame)
    yield "video, 48 EXR frames of 1080p", timed("video", folder / "shot", "--fps", 24)
    yield "video, 5 s of 1080p HLG", timed("video", _clip(options, (1920, 1080), 5), "--transfer", "hlg")
    yield "video, 50 s of 1080p", timed("video", _clip(options, (1920, 1080), 50))
