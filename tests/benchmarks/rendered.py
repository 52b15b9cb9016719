"""The suite on brackets with a known truth. They come from the renderer that trains hdrkit, which favours it."""

import math
from functools import partial

import cv2
import numpy as np
import peers
from bench import reporting
from inputs import write_dng

import hdrkit
from hdrkit.fusion.bracket import PROXY_PIXELS
from hdrkit.metrics.reference import mu_law, psnr
from hdrkit.training.fusion.camera import random_camera
from hdrkit.training.fusion.render import render_bracket
from hdrkit.training.fusion.views import Material
from hdrkit.training.scenes import load_scene

_SHAPE = (2304, 3456)
_SEED = 7
_BLOCK = 32
_MID_TONES = (0.3, 0.8)  # As quantiles.


def _write_bracket(folder, scene, number, raw):
    rng = np.random.default_rng([_SEED, number, raw])
    camera, factor = random_camera(rng, raw), math.ceil(math.sqrt(math.prod(_SHAPE) / PROXY_PIXELS))
    bracket = render_bracket(Material([load_scene(scene)]), _SHAPE, factor, rng, camera, whole=True)
    folder.mkdir()
    for index, frame in enumerate(bracket.frames):
        if raw:
            black, white = np.searchsorted(camera.table[:, 1], (0, 1))
            write_dng(folder / f"{index}.dng", frame.codes, black, white, camera.gains, camera.to_bt709)
        else:  # The renderer has put these through JPEG, and PNG keeps them as they are.
            hdrkit.save(folder / f"{index}.png", frame.codes)
    exposures = [frame.exposure for frame in bracket.frames]
    np.savez(folder / "truth.npz", light=bracket.truth * np.float32(exposures[0]), stops=np.log2(exposures))


def _against_truth(result, truth):
    """1 in `truth` is the shortest exposure's white. The result is scaled onto its mid-tones."""
    got, wanted = result[::4, ::4, 1], truth[::4, ::4, 1]
    low, high = np.quantile(wanted, _MID_TONES)
    middle = (wanted >= low) & (wanted <= high)
    result = result / np.median(got[middle] / wanted[middle])
    result, truth = mu_law(result.clip(0, 1)), mu_law(truth.clip(0, 1))
    blocks = cv2.blur(cv2.transform(np.square(result - truth), np.full((1, 3), 1 / 3)), (_BLOCK, _BLOCK))
    return {"PSNR-mu": psnr(result, truth), "Worst block": -10 * np.log10(blocks.max())}


def rendered(bench):
    """Handheld 8 MP brackets with moving figures, as JPEG and as DNG, rendered from HDR scenes, against the truth."""
    scenes = bench.scenes()
    for scene in bench.chosen(scenes):
        for kind, raw in (("JPEG", False), ("DNG", True)):
            write = partial(_write_bracket, scene=scene, number=scenes.index(scene), raw=raw)
            folder = bench.kept([scene], f"rendered-{scenes.index(scene)}-{kind}", write)
            frames = sorted(folder.glob("?.*"))
            with np.load(folder / "truth.npz") as arrays:
                truth, stops = arrays["light"], arrays["stops"].tolist()
            for name, keywords in bench.ours("fuse").items():
                with reporting(scene.stem, name):
                    merged = hdrkit.fuse(frames, ev=stops, **keywords)
                    yield scene.stem, f"{kind}: {name}", _against_truth(merged, truth)
            opencv = {peers.OPENCV: peers.mergers(frames, stops)[peers.OPENCV]}
            for name, result in bench.peers_results(frames, ".hdr", peers.writers(opencv)):
                yield scene.stem, f"{kind}: {name}", _against_truth(hdrkit.load(result), truth)
