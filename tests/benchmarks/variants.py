"""The suite that times hdrkit's other ways in and out."""

import shutil
import sys
from functools import partial

import cv2
import inputs
import numpy as np
from bench import OURS
from timing import SIZES, timed

import hdrkit

_MANY_STOPS = tuple(np.arange(18) * 2 / 3 - 6)
_HUGE_TILES = (2, 5, 1)  # Of 24 MP.
_PICTURES, _BRACKETS, _CARD, _FRAMES = 60, 3, 1000, 48


def _tonemap(jobs, suffix, output, *options):
    return jobs.hdrkit("tonemap", jobs.picture("24 MP", suffix), *options, output=output)


def _fuse(jobs, output, *options, size="24 MP", **bracket):
    return jobs.hdrkit("fuse", *jobs.bracket(size, **bracket), *options, output=output)


def _gain_map(jobs):
    source = jobs.picture("24 MP", ".exr")
    photo = jobs.made("24 MP gain map.jpg", lambda path, _: hdrkit.tonemap_files(source, path, gain_map=True))
    return jobs.hdrkit("tonemap", photo, output="shown.jpg")


def _heic(jobs):
    return jobs.hdrkit("tonemap", jobs.made_at("12 MP", "picture.heic", inputs.write_heic), output="shown.jpg")


def _huge(jobs):
    def write(path, light):
        hdrkit.save(path, np.tile(light * inputs.KEY, _HUGE_TILES))

    return jobs.hdrkit("tonemap", jobs.made_at("24 MP", "ten times.exr", write), output="shown.png")


def _pictures(jobs):
    def write(folder, _):
        folder.mkdir()
        for index in range(_PICTURES):
            shutil.copy(jobs.picture("1.5 MP", ".hdr"), folder / f"{index}.hdr")

    return jobs.hdrkit("tonemap", jobs.made("pictures", write), output="pictures")


def _brackets(jobs):
    def write(folder, _):
        for index in range(_BRACKETS):
            shutil.copytree(jobs.bracket("24 MP")[0].parent, folder / str(index))

    return jobs.hdrkit("fuse", jobs.made("brackets", write), "-r", "--format", "jpg", output="brackets")


def _plan(jobs):
    card = jobs.made_at("24 MP", "card", partial(inputs.write_card, count=_CARD))
    return jobs.hdrkit("fuse", card, "--dry-run", output="planned")


def _frames(jobs):
    folder = jobs.made("frames", partial(inputs.write_frames, size=SIZES["1080p"], count=_FRAMES))
    return jobs.hdrkit("video", folder, "--fps", 24, output="converted.mp4")


def _video(jobs, *options):
    return jobs.hdrkit("video", jobs.clip("1080p", 20), "--duration", 5, *options, output="converted.mp4")


def _score(jobs, size):
    source = jobs.picture(size, ".hdr")
    shown = jobs.made(f"{size} shown.png", lambda path, _: hdrkit.tonemap_files(source, path))
    return {OURS: [[sys.executable, "-m", "hdrkit", "score", source, shown]]}


def _api_fuse(jobs, size):
    frames = [cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in jobs.bracket(size)]
    return {OURS: partial(hdrkit.fuse, frames, device=jobs.bench.device)}


def _api_tonemap(jobs, size):
    return {OURS: partial(hdrkit.tonemap, hdrkit.load(jobs.picture(size, ".hdr")), device=jobs.bench.device)}


_JOBS = {
    "--help": lambda jobs: {OURS: [[sys.executable, "-m", "hdrkit", "--help"]]},
    "fuse 3 x 24 MP to EXR": lambda jobs: _fuse(jobs, "merged.exr"),
    "fuse 3 x 24 MP to DNG": lambda jobs: _fuse(jobs, "merged.dng"),
    "fuse 3 x 24 MP RAW to EXR": lambda jobs: _fuse(jobs, "merged.exr", raw=True),
    "fuse 18 x 21 MP to EXR": lambda jobs: _fuse(jobs, "merged.exr", size="21 MP", stops=_MANY_STOPS),
    f"fuse a folder of {_BRACKETS} brackets of 3 x 24 MP to JPEG": _brackets,
    f"plan {_CARD} files of 24 MP": _plan,
    "tonemap 24 MP EXR to JPEG": lambda jobs: _tonemap(jobs, ".exr", "shown.jpg"),
    "tonemap 24 MP EXR to 16-bit PNG": lambda jobs: _tonemap(jobs, ".exr", "shown.png", "--bits", 16),
    "tonemap 24 MP EXR to a gain map": lambda jobs: _tonemap(jobs, ".exr", "shown.jpg", "--gain-map"),
    "tonemap 24 MP gain map to JPEG": _gain_map,
    "tonemap 24 MP DNG to JPEG": lambda jobs: _tonemap(jobs, ".dng", "shown.jpg"),
    "tonemap 12 MP HEIC to JPEG": _heic,
    "tonemap 240 MP EXR to PNG": _huge,
    f"tonemap a folder of {_PICTURES} x 1.5 MP": _pictures,
    f"video {_FRAMES} EXR frames of 1080p": _frames,
    "video 5 s of 1080p": _video,
    "video 5 s of 1080p to 10 bits": lambda jobs: _video(jobs, "--bits", 10),
    "score 1.5 MP": partial(_score, size="1.5 MP"),
    "score 24 MP": partial(_score, size="24 MP"),
    "API fuse 3 x 1.5 MP": partial(_api_fuse, size="1.5 MP"),
    "API fuse 3 x 24 MP": partial(_api_fuse, size="24 MP"),
    "API tonemap 1.5 MP": partial(_api_tonemap, size="1.5 MP"),
    "API tonemap 24 MP": partial(_api_tonemap, size="24 MP"),
}


def variants(bench):
    """hdrkit's other inputs and outputs, folders and API, on inputs made from a folder's first HDR scene."""
    return timed(bench, _JOBS)
