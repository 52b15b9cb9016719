"""The suite for tone mapping stills."""

from functools import partial

import cv2
import look
import peers

import hdrkit


def _peers_pictures(bench, path, light):
    """They are given a Radiance file, so that all tools read the same colours."""
    copy = bench.kept([path], "scene.hdr", partial(hdrkit.save, pixels=light.clip(0)))
    for name, result in bench.peers_results([path], ".png", peers.writers(peers.tone_mappers(copy))):
        yield name, cv2.imread(str(result), cv2.IMREAD_COLOR_RGB)


def tonemap(bench):
    """HDR pictures at their own size, with each tool at its defaults."""
    metering = "scene" if bench.unknown_exposure else "auto"
    for path in bench.chosen(bench.scenes()):
        light = hdrkit.load(path)
        ours = bench.ours("tonemap").items()
        pictures = {name: hdrkit.tonemap(path, metering=metering, **keywords)[..., :3] for name, keywords in ours}
        for name, picture in (pictures | dict(_peers_pictures(bench, path, light))).items():
            yield path.stem, name, look.faults(light, picture) | look.quality_index(light, picture)
