"""The suites on real brackets of JPEG, PNG or TIFF frames, one bracket to a subfolder."""

import itertools

import cv2
import look
import numpy as np
import peers
import registration
from bench import OURS, reporting
from best_frame import BestBlocks
from PIL import Image

import hdrkit
from hdrkit.color.primaries import luminance
from hdrkit.color.transfer import srgb_to_linear
from hdrkit.io.folders import files_in, folders_in
from hdrkit.io.read import read_photo
from hdrkit.io.suffixes import PHOTO_SUFFIXES

_CAMERA_BLOCK, _FINISHED_BLOCK, _FINISHED_SIDE = 64, 32, 1600
_WELL_EXPOSED = (0, 30, 0), (235, 235, 235)
_GHOST_STOPS, _GHOST_BLURS_A_SIDE = 0.5, 700
_USUAL_STEP = 2.0  # Stops.


def _brackets(bench):
    for folder in bench.chosen(folders_in(bench.folder)):
        yield folder.name, files_in(folder, PHOTO_SUFFIXES, "frames")


def _frames(paths, side=np.inf):
    """Each path's upright 8-bit picture, from dark to bright."""
    frames = {}
    for path in paths:
        pixels = look.reduced(read_photo(path).pixels, side)
        frames[path] = cv2.convertScaleAbs(pixels, alpha=255 / np.iinfo(pixels.dtype).max)
    return dict(sorted(frames.items(), key=lambda item: item[1][::4, ::4].mean()))


def _best_blocks(bench, paths, block, side=np.inf):
    def write(path):
        np.savez(path, **vars(BestBlocks.of(list(_frames(paths, side).values()), block)))

    with np.load(bench.kept(paths, f"best-{block}.npz", write)) as arrays:
        return BestBlocks(**arrays)


def _copies(bench, paths, side=np.inf):
    """Upright colour JPEGs of the highest quality, which every peer reads, from dark to bright."""

    def write(folder):
        folder.mkdir()
        for index, frame in enumerate(_frames(paths, side).values()):
            Image.fromarray(frame).save(folder / f"{index:02}.jpg", quality=100, subsampling=0)

    return sorted(bench.kept(paths, f"copies-{side}", write).iterdir())


def stacks(bench):
    """Real brackets of still scenes at camera size, merged, beside the best frame in each place."""
    for case, paths in _brackets(bench):
        blocks = _best_blocks(bench, paths, _CAMERA_BLOCK)
        for name, keywords in bench.ours("fuse").items():
            with reporting(case, name):
                yield case, name, blocks.merge_faults(hdrkit.fuse(paths, **keywords))


def _picture(path):
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)


def _finished(bench, paths):
    output, options = bench.scratch / "finished.png", {"device": bench.device, "weights": bench.weights}
    [result] = hdrkit.fuse_files(paths, output, max_size=_FINISHED_SIDE, overwrite=True, **options)
    if result.status != "written":
        raise hdrkit.HdrkitError(result.reason)
    return _picture(output)


def finish(bench):
    """The same, from the frames to a finished picture of 1600 pixels."""
    for case, paths in _brackets(bench):
        blocks = _best_blocks(bench, paths, _FINISHED_BLOCK, _FINISHED_SIDE)
        if not bench.prepare and bench.wanted({OURS: None}):
            with reporting(case, OURS):
                yield case, OURS, blocks.picture_faults(_finished(bench, paths))
        writers = peers.finishing_writers(_copies(bench, paths, _FINISHED_SIDE), bench.scratch)
        for name, result in bench.peers_results(paths, ".png", writers):
            yield case, name, blocks.picture_faults(_picture(result))


def _stops(frames):
    """Each frame's exposure for the peers, from the histograms, as many brackets have no tags or wrong ones."""
    ranks, steps = np.linspace(0, 1, 200), []
    levels = [np.quantile(frame[::4, ::4, 1], ranks) for frame in frames]
    for dark, bright in itertools.pairwise(levels):
        both = (dark > _WELL_EXPOSED[0][1] / 2) & (bright < _WELL_EXPOSED[1][1])
        ratios = srgb_to_linear(bright[both] / 255) / srgb_to_linear(dark[both] / 255)
        steps.append(np.log2(np.median(ratios)) if both.any() else _USUAL_STEP)
    return np.cumsum([0, *steps]) - sum(steps) / 2


def _ghosts(light, reference):
    """Where the reference is well exposed, a merge must be a rising function of it."""
    size, blur = reference.shape[1::-1], max(reference.shape) / _GHOST_BLURS_A_SIDE
    light = cv2.resize(light, size)
    matrix = registration.homography(registration.pattern(reference), registration.pattern(light), size[0])
    stops = cv2.warpPerspective(look.scene_stops(light), matrix, size, None, cv2.WARP_INVERSE_MAP, borderValue=np.nan)
    codes, stops = (cv2.GaussianBlur(x, (0, 0), blur) for x in (luminance(reference.astype(np.float32)), stops))
    usable = (cv2.erode(cv2.inRange(reference, *_WELL_EXPOSED), np.ones((5, 5))) > 0) & np.isfinite(stops)
    codes, stops, ranks = codes[usable], stops[usable], np.linspace(0, 1, 200)
    expected = np.interp(codes, np.quantile(codes, ranks), np.quantile(stops, ranks))
    return look.percent("Ghosts", np.abs(stops - expected) > _GHOST_STOPS)


def ghosts(bench):
    """Real brackets in which things move, merged with the middle frame as the reference."""
    for case, paths in _brackets(bench):
        frames, middle = _frames(paths), len(paths) // 2
        pictures = list(frames.values())
        for name, keywords in bench.ours("fuse").items():
            with reporting(case, name):
                merged = hdrkit.fuse(list(frames), reference=middle, **keywords)
                yield case, name, _ghosts(merged, pictures[middle])
        tools = peers.mergers(_copies(bench, paths), _stops(pictures))
        for name, result in bench.peers_results(paths, ".hdr", peers.writers(tools)):
            yield case, name, _ghosts(hdrkit.load(result), pictures[middle])
