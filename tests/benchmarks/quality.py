"""The quality suites. Each yields (tool, scores) for every case."""

from functools import partial
from unittest.mock import patch

import av
import cv2
import measures
import numpy as np
import peers
from PIL import Image

import hdrkit
from hdrkit.color.primaries import luminance
from hdrkit.evaluation.example import write_hdr10
from hdrkit.fusion.api import fuse_picture
from hdrkit.fusion.bracket import calibrated
from hdrkit.io.folders import files_in
from hdrkit.io.read import HDR_SUFFIXES, PHOTO_SUFFIXES, read_photo
from hdrkit.training.fusion.render import render_bracket
from hdrkit.training.scenes import key, load_scene
from hdrkit.video import convert
from hdrkit.video.mapper import VideoToneMapper


def scenes_in(folder):
    """Each scene at most 1024 pixels a side, with a log-average of 1."""
    for path in files_in(folder, HDR_SUFFIXES, "HDR scenes"):
        scene = load_scene(path)
        scale = min(1024 / max(scene.shape), 1)
        yield cv2.resize(scene, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _fused(paths, stops, known, options):
    """Each tool's name and radiance. hdrkit is told the exposures only if they are `known`."""
    ours = partial(fuse_picture, paths, ev=stops if known else None, weights=options.weights)
    yield "hdrkit", ours()[0].pixels
    if options.compare:
        yield "hdrkit, no network", ours(use_network=False)[0].pixels
        frames, times = [read_photo(path).pixels for path in paths], np.exp2(stops, dtype=np.float32) / 64
        # Luminance HDR refuses grey files, and PNG without EXIF, so it gets colour JPEGs of the highest quality.
        paths = [options.scratch / f"peer{index}.jpg" for index in range(len(frames))]
        for path, frame in zip(paths, frames, strict=True):
            Image.fromarray(frame).save(path, quality=100, subsampling=0)
        cv2.createAlignMTB(cut=False).process(frames, frames)
        response = cv2.createCalibrateDebevec().process(frames, times)
        yield "OpenCV", np.nan_to_num(cv2.createMergeDebevec().process(frames, times, response), posinf=0)
        for name, command in peers.fusers(paths, stops, output := options.scratch / "fused.hdr").items():
            peers.run(command)
            yield name, hdrkit.load(output)


def _onto(result, reference):
    """A peer may align to any frame, so each result is first shifted onto the reference."""
    result = cv2.resize(result, reference.shape[1::-1])
    logs = (
        np.log(luminance(x.astype(np.float32).clip(0)) / key(x.astype(np.float32).clip(0)) + 0.1)
        for x in (reference, result)
    )
    shift = np.round(cv2.phaseCorrelate(*logs)[0]).astype(int)
    return np.roll(result, -shift[::-1], (0, 1))


def rendered(options):
    """Handheld brackets with moving figures, rendered from a folder of scenes, against their truth."""
    scenes = list(scenes_in(options.folder))
    for seed in range(options.cases or 2 * len(scenes)):
        bracket = render_bracket(scenes, (352, 800), np.random.default_rng([7, seed]))
        if any(frame is None for frame in bracket.frames):
            continue
        paths = [options.scratch / f"{index}.png" for index in range(3)]
        for path, frame in zip(paths, bracket.frames, strict=True):
            hdrkit.save(path, cv2.convertScaleAbs(frame, alpha=255), overwrite=True)
        truth = bracket.truth * np.float32(bracket.exposures[0])
        for name, result in _fused(paths, np.log2(bracket.exposures), True, options):
            yield name, measures.against_truth(_onto(result, truth), truth)


def brackets(options):
    """Real brackets, one to a subfolder. The peers are given the exposures that hdrkit finds."""
    for folder in sorted(path for path in options.folder.iterdir() if path.is_dir())[: options.cases]:
        photos = [read_photo(path) for path in files_in(folder, PHOTO_SUFFIXES)]
        bracket = calibrated(photos, max(photos[0].pixels.shape) // 900 + 1, None, None)
        reference, shortest = bracket.photos[bracket.reference].pixels, bracket.photos[0].pixels
        paths = [folder / photo.name for photo in bracket.photos]
        for name, result in _fused(paths, np.log2(bracket.exposures), False, options):
            yield name, measures.against_frames(_onto(result, reference), reference, shortest)


def tonemap(options):
    """A folder of scenes, each tool at its defaults."""
    source, output = options.scratch / "scene.hdr", options.scratch / "shown.png"
    for scene in list(scenes_in(options.folder))[: options.cases]:
        hdrkit.save(source, scene, overwrite=True)
        scene = hdrkit.load(source)
        yield "hdrkit", measures.of_picture(scene, hdrkit.tonemap(source, weights=options.weights))
        if options.compare:
            yield "hdrkit, no network", measures.of_picture(scene, hdrkit.tonemap(source, strength=0))
            for name, command in peers.tone_mappers(source, output).items():
                peers.run(command)
                yield name, measures.of_picture(scene, read_photo(output).pixels)


def pan(scene, size, count, speed):
    """Noisy frames in nits of a camera that turns across a scene."""
    width, height = size
    wide = 30 * cv2.resize(scene, (max(scene.shape[1] * height // scene.shape[0], width + count * speed), height)).clip(
        0, 130
    )
    rng = np.random.default_rng(1)
    for index in range(count):
        view = wide[:, index * speed :][:, :width]
        yield (view + 0.03 * np.sqrt(view) * rng.standard_normal(view.shape, np.float32)).clip(0)


def _mapper(parts, **options):
    mapper = VideoToneMapper(**options)
    if parts is None:
        mapper.lumas = lambda frames: [frame.luma(frame.guide) for frame in frames]
    else:
        mapper.uses_tfr, mapper.steadies_curves, mapper.calms_grain = parts
    return mapper


def video(options):
    """HDR10 pans across a folder of scenes, with the buffer whole and in parts."""
    clip, output = options.scratch / "pan.mp4", options.scratch / "pan.sdr.mp4"
    variants = {"hdrkit": (True, True, True)}
    if options.compare:
        variants |= {"hdrkit, buffer without TFR": (False, True, True), "hdrkit, TFR alone": (True, False, False)}
        variants |= {"hdrkit, no buffer": (False, False, False), "hdrkit, no network": None}

    def scores():
        with av.open(str(output)) as file:
            flags = {"format": "rgb48le", "interpolation": "BICUBIC"}
            return measures.of_pan(source, [frame.to_ndarray(**flags) / 257 for frame in file.decode(video=0)], 5)

    for scene in list(scenes_in(options.folder))[: options.cases]:
        write_hdr10(clip, source := list(pan(scene, (640, 360), 36, 5)), crf=10)
        for name, parts in variants.items():
            with patch.object(convert, "VideoToneMapper", partial(_mapper, parts)):
                hdrkit.convert_video(clip, output, overwrite=True, weights=options.weights)
            yield name, scores()
        if options.compare:
            peers.run(peers.converters(clip, output)["ffmpeg, Hable"])
            yield "ffmpeg, Hable", scores()
