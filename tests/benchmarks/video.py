"""The suites for video."""

import itertools
from contextlib import nullcontext
from functools import partial
from statistics import fmean
from unittest.mock import patch

import cv2
import look
import numpy as np
import peers
from bench import reporting
from inputs import pan

import hdrkit
from hdrkit.evaluation.example import write_hdr10
from hdrkit.io.folders import files_in
from hdrkit.metrics.reference import relative_warping_error
from hdrkit.tonemapping.mapper import ToneMapper
from hdrkit.training.scenes import load_scene
from hdrkit.video.signal import MATRIX_709, to_ycbcr
from hdrkit.video.source import CLIP_SUFFIXES, open_source

_SECONDS, _SCORED_EVERY = 3, 24  # The part of a real clip that is converted, and the frames of it that are scored.
_PAN_SIZE, _PAN_FRAMES, _PAN_SPEED, _PAN_CRF = (960, 540), 45, 6, 0
_PAN_NOISE = 0.2  # About 4 % of the mid-tones, of which the HDR10 encoder keeps less than half.
_LOSSLESS = 0  # A lossy encoder copies blocks from frame to frame, and its choices would outweigh the tone mappers'.
_PATCH = 24
_NO_BUFFER, _NO_TFR = "no buffer", "no TFR"


def _scored_frames(path, convert, **reading):
    with open_source(path, duration=_SECONDS, **reading) as clip:
        return [convert(frame) for frame in itertools.islice(clip.frames(), 0, None, _SCORED_EVERY)]


def _rgb(frame):
    signal = cv2.transform(frame.signal.normalised(frame.codes()), np.linalg.inv(to_ycbcr(MATRIX_709)))
    return cv2.convertScaleAbs(signal.clip(0, 1), alpha=255)


def _clip_faults(lights, result):
    pictures = _scored_frames(result, _rgb, transfer="sdr")
    scores = [look.faults(*pair) for pair in zip(lights, pictures, strict=True)]
    return {name: fmean(frame[name] for frame in scores if name in frame) for name in scores[0]}


def clips(bench):
    """The first three seconds of real HDR clips, at their own size."""
    output = bench.scratch / "converted.mp4"
    for path in bench.chosen(files_in(bench.folder, CLIP_SUFFIXES, "clips")):
        lights = [] if bench.prepare else _scored_frames(path, lambda frame: frame.light())
        for name, keywords in bench.ours("tonemap").items():
            with reporting(path.stem, name):
                hdrkit.convert_video(path, output, duration=_SECONDS, overwrite=True, **keywords)
                yield path.stem, name, _clip_faults(lights, output)
        tools = peers.converters(path, bench.ffmpeg, _SECONDS)
        for name, result in bench.peers_results([path], ".mp4", peers.writers(tools)):
            yield path.stem, name, _clip_faults(lights, result)


def _unsteadiness(path):
    with open_source(path, transfer="sdr") as clip:
        pairs = list(itertools.pairwise(frame.luma() for frame in clip.frames()))
    flow = np.full((*_PAN_SIZE[::-1], 2), (-_PAN_SPEED, 0), np.float32)
    changes = (after[:, :-_PAN_SPEED] - before[:, _PAN_SPEED:] for before, after in pairs)
    return {
        "RWE x 100": 100 * fmean(relative_warping_error(*pair, flow) for pair in pairs),
        "Flicker": 255 * fmean(np.abs(cv2.blur(change, (_PATCH, _PATCH))).mean() for change in changes),
    }


def _without_tfr():
    """The network gets no features of earlier frames, and the rest of the buffer stays."""
    grid = ToneMapper.grid
    return patch.object(ToneMapper, "grid", lambda mapper, proxy, held=None: grid(mapper, proxy))


def _write_pan(path, scene):
    write_hdr10(path, pan(load_scene(scene), _PAN_SIZE, _PAN_FRAMES, _PAN_SPEED, _PAN_NOISE), _PAN_CRF)


def steadiness(bench):
    """Noisy HDR10 pans of 960x540 across HDR scenes, with hdrkit's buffer, without TFR, and without either."""
    output, usual = bench.scratch / "converted.mp4", {"weights": bench.weights, "device": bench.device}
    parts = {} if bench.prepare else bench.wanted({_NO_TFR: usual, _NO_BUFFER: usual | {"buffer": False}})
    for scene in bench.chosen(bench.scenes()):
        clip = bench.kept([scene], "pan.mp4", partial(_write_pan, scene=scene))
        for name, keywords in (bench.ours("tonemap") | parts).items():
            with _without_tfr() if name == _NO_TFR else nullcontext():
                hdrkit.convert_video(clip, output, crf=_LOSSLESS, overwrite=True, **keywords)
            yield scene.stem, name, _unsteadiness(output)
        tools = peers.converters(clip, bench.ffmpeg, crf=_LOSSLESS)
        for name, result in bench.peers_results([clip], ".mp4", peers.writers(tools)):
            yield scene.stem, name, _unsteadiness(result)
