"""Timing jobs on inputs that are made from a folder's first scene. It needs Linux."""

import compileall
import json
import subprocess
import sys
import time

import inputs
import peers
from bench import OURS, reporting

import hdrkit
from hdrkit.training.scenes import load_scene

SIZES = {"1.5 MP": (1500, 1000), "12 MP": (4032, 3024), "21 MP": (5616, 3744), "24 MP": (6000, 4000)}
SIZES |= {"1080p": (1920, 1080), "2160p": (3840, 2160)}
STOPS = (-2, 0, 2)

_MOST_RUNS, _ENOUGH_SECONDS = 3, 3
# A child starts with its parent's peak memory, so a small process stands between this one and the commands.
_STOPWATCH = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
for command in json.loads(sys.argv[1]):
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps({"Seconds": seconds, "CPU seconds": used.ru_utime + used.ru_stime, "Peak GB": used.ru_maxrss / 2**20}))
"""


class Jobs:
    """Makes a job's inputs when they are first asked for, and its commands."""

    def __init__(self, bench):
        self.bench, self._source = bench, bench.scenes()[0]

    def made(self, name, write):
        """`write` takes a path and the scene."""
        return self.bench.kept([self._source], name, lambda path: write(path, load_scene(self._source)))

    def made_at(self, size, name, write):
        """The same, with the scene enlarged."""
        return self.made(f"{size} {name}", lambda path, scene: write(path, inputs.enlarged(scene, SIZES[size])))

    def picture(self, size, suffix):
        return self.made_at(size, f"picture{suffix}", lambda path, light: hdrkit.save(path, light * inputs.KEY))

    def bracket(self, size, stops=STOPS, raw=False):
        name = f"{len(stops)} {'RAW' if raw else 'JPEG'} frames"
        folder = self.made_at(size, name, lambda path, light: inputs.write_bracket(path, light, stops, raw))
        return sorted(folder.iterdir())

    def clip(self, size, seconds):
        return self.made(
            f"{size} {seconds} s.mp4", lambda path, scene: inputs.write_clip(path, scene, SIZES[size], seconds)
        )

    def output(self, name):
        return self.bench.scratch / name

    def hdrkit(self, *words, output):
        options = ["-o", self.output(output), "--overwrite", "--device", self.bench.device]
        return {OURS: [[sys.executable, "-m", "hdrkit", *words, *options]]}

    def peers(self, tools, output):
        return {name: commands(self.output(output)) for name, commands in tools.items()}


def _once(work):
    if callable(work):
        start = time.perf_counter()
        work()
        return {"Seconds": time.perf_counter() - start}
    words = [sys.executable, "-c", _STOPWATCH, json.dumps([[str(word) for word in command] for command in work])]
    done = subprocess.run(words, env=peers.ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        raise ChildProcessError(done.stderr.partition("Traceback")[0].strip() or done.stderr)
    return json.loads(done.stdout)


def _best(work):
    """Of up to three runs, or of one if it is long. A function has a run beforehand, which loads its network."""
    if callable(work):
        work()
    runs = []
    while len(runs) < _MOST_RUNS and sum(run["Seconds"] for run in runs) < _ENOUGH_SECONDS:
        runs.append(_once(work))
    return min(runs, key=lambda run: run["Seconds"])


def timed(bench, recipes):
    """`recipes` has a function for each job, from `Jobs` to each tool's commands, or to a function that it calls."""
    jobs = Jobs(bench)
    compileall.compile_dir(hdrkit.__path__[0], quiet=1)  # As an install does, which a checkout may not have had.
    for job in bench.chosen(recipes, str):
        tools = bench.wanted(recipes[job](jobs))
        if bench.prepare:
            continue
        if job.startswith("video") and OURS in tools:  # The first conversion after an install compiles its loops.
            _once([[*tools[OURS][0], "--duration", 0.2]])
        for tool, work in tools.items():
            with reporting(job, tool):
                yield "", f"{job}: {tool}", _best(work)
