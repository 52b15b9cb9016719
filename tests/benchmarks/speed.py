"""The suite that times the main jobs beside the peers."""

from functools import partial

import peers
from timing import STOPS, timed


def _fuse(jobs, size):
    frames = jobs.bracket(size)
    return jobs.hdrkit("fuse", *frames, output="merged.hdr") | jobs.peers(peers.mergers(frames, STOPS), "peer.hdr")


def _finish(jobs, size):
    frames = jobs.bracket(size)
    others = jobs.peers(peers.finishers(frames, jobs.bench.scratch), "peer.jpg")
    return jobs.hdrkit("fuse", *frames, output="finished.jpg") | others


def _tonemap(jobs, size):
    scene = jobs.picture(size, ".hdr")
    return jobs.hdrkit("tonemap", scene, output="shown.png") | jobs.peers(peers.tone_mappers(scene), "peer.png")


def _video(jobs, size, seconds):
    clip = jobs.clip(size, seconds)
    others = jobs.peers(peers.converters(clip, jobs.bench.ffmpeg, floor=True), "peer.mp4")
    return jobs.hdrkit("video", clip, output="converted.mp4") | others


_JOBS = {
    "fuse 3 x 1.5 MP": partial(_fuse, size="1.5 MP"),
    "fuse 3 x 24 MP": partial(_fuse, size="24 MP"),
    "finish 3 x 1.5 MP": partial(_finish, size="1.5 MP"),
    "finish 3 x 24 MP": partial(_finish, size="24 MP"),
    "tonemap 1.5 MP": partial(_tonemap, size="1.5 MP"),
    "tonemap 24 MP": partial(_tonemap, size="24 MP"),
    "video 20 s of 1080p": partial(_video, size="1080p", seconds=20),
    "video 5 s of 2160p": partial(_video, size="2160p", seconds=5),
}


def speed(bench):
    """The main jobs as whole commands beside the peers, on inputs made from a folder's first HDR scene."""
    return timed(bench, _JOBS)
