"""What only a real process shows: its streams, its imports and its signals."""

import signal
import subprocess
import sys
import time

import pytest
from material import ffmpeg

import hdrkit
from hdrkit.evaluation.example import write_hdr10

HDRKIT = [sys.executable, "-m", "hdrkit"]


@pytest.mark.parametrize("words", ["--help", "--version", "fuse --help", "train tonemap --help"])
def test_help_imports_nothing_heavy(words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *HDRKIT[1:], *words.split()], capture_output=True, text=True
    )
    assert done.returncode == 0
    assert "hdrkit" in done.stdout
    assert not {"torch", "cv2", "numpy"} & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_a_decoders_own_complaints_do_not_show(tmp_path, scene):
    hdrkit.save(path := tmp_path / "a.exr", scene)
    path.write_bytes(path.read_bytes()[:5000])
    done = subprocess.run([*HDRKIT, "tonemap", path], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", f"error: {path}: the file is cut short or damaged\n")


def test_the_same_input_gives_the_same_file(tmp_path, scene):
    hdrkit.save(tmp_path / "a.hdr", scene)
    for name in ("a.png", "b.png"):
        subprocess.run([*HDRKIT, "tonemap", "a.hdr", "-qo", name], cwd=tmp_path, check=True)
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_file(tmp_path, scene, number):
    write_hdr10(tmp_path / "short.mp4", [150 * scene] * 10)
    ffmpeg("-stream_loop", 2000, "-i", tmp_path / "short.mp4", "-c", "copy", tmp_path / "long.mp4")
    with subprocess.Popen([*HDRKIT, "video", "long.mp4"], cwd=tmp_path, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not list(tmp_path.glob(".hdrkit-*")):
            time.sleep(0.05)
        process.send_signal(number)
        assert (process.wait(), process.stderr.read()) == (128 + number, b"")
    assert {path.name for path in tmp_path.iterdir()} == {"short.mp4", "long.mp4"}
