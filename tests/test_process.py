"""What only a real process shows: its streams, its imports and its signals."""

import os
import signal
import subprocess
import sys
import time

import pytest
from material import ffmpeg

import hdrkit
from hdrkit.evaluation.example import write_hdr10

HDRKIT = [sys.executable, "-m", "hdrkit"]


@pytest.fixture(autouse=True)
def _signals_heeded():
    """A child inherits the signals that are ignored, as they are for tests that run in the background."""
    before = {number: signal.signal(number, signal.default_int_handler) for number in (signal.SIGINT, signal.SIGHUP)}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


def run(folder, *words, program=HDRKIT, **environment):
    return subprocess.run([*program, *words], cwd=folder, env=os.environ | environment, capture_output=True)


def with_prelude(code):
    """The command, in a process that runs `code` first."""
    return [sys.executable, "-c", f"{code}\nimport runpy; runpy.run_module('hdrkit', run_name='__main__')"]


@pytest.mark.parametrize("words", ["--help", "--version", "fuse --help", "train tonemap --help"])
def test_help_imports_nothing_heavy(tmp_path, words):
    done = run(tmp_path, *words.split(), PYTHONPROFILEIMPORTTIME="1")
    assert done.returncode == 0
    assert b"hdrkit" in done.stdout
    assert not {b"torch", b"cv2", b"numpy"} & {line.rpartition(b"|")[2].strip() for line in done.stderr.splitlines()}


def test_a_decoders_own_complaints_do_not_show(tmp_path, scene):
    hdrkit.save(path := tmp_path / "a.exr", scene)
    path.write_bytes(path.read_bytes()[:5000])
    done = run(tmp_path, "tonemap", "a.exr")
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (1, b"", 1)
    assert done.stderr.startswith(b"error: a.exr: the file is cut short")


def test_the_same_input_gives_the_same_file(tmp_path, scene):
    hdrkit.save(tmp_path / "a.hdr", scene)
    for name in ("a.png", "b.png"):
        run(tmp_path, "tonemap", "a.hdr", "-qo", name)
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


def test_a_console_shows_what_it_can_of_any_name(tmp_path, scene):
    stems = ["é夕日", os.fsdecode(b"caf\xe9")] if sys.platform == "linux" else ["é夕日"]
    for stem in stems:
        hdrkit.save(tmp_path / f"{stem}.exr", scene[:32, :32])
    done = run(tmp_path, "tonemap", ".", PYTHONIOENCODING="cp1252")
    assert done.returncode == 0
    assert b"wrote \xe9\\u5915\\u65e5.png" in done.stderr
    assert sorted(path.stem for path in tmp_path.glob("*.png")) == sorted(stems)


@pytest.mark.parametrize("module", ["hdrkit.errors", "typer", "numpy"])
def test_ctrl_c_during_start_up_is_quiet_even_if_a_library_would_swallow_it(tmp_path, module):
    prelude = f"""
import signal, sys, time
class Interrupter:
    def find_spec(name, *rest):
        if name == "{module}":
            try:
                signal.raise_signal(signal.SIGINT)
            except BaseException:
                raise ImportError("a library's own words") from None
sys.meta_path.insert(0, Interrupter)"""
    done = run(tmp_path, "example", program=with_prelude(prelude))
    assert (done.returncode, done.stderr) == (130, b"")


def test_a_fault_outside_any_job_is_one_line(tmp_path):
    prelude = "import hdrkit.shoot.plan as plan; plan.Plan.search = lambda *given: bytearray(2**60)"
    done = run(tmp_path, "tonemap", ".", program=with_prelude(prelude))
    assert (done.returncode, done.stderr) == (1, b"error: not enough memory\n")


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory, scene):
    folder = tmp_path_factory.mktemp("clips")
    write_hdr10(folder / "short.mp4", [150 * scene] * 10)
    ffmpeg("-stream_loop", 2000, "-i", folder / "short.mp4", "-c", "copy", folder / "long.mp4")
    return folder / "long.mp4"


def stopped(clip, folder, *numbers, program=HDRKIT):
    """The exit code and stderr of a conversion that gets these signals once it is writing."""
    command = [*program, "video", clip, "-o", "a.mp4"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not list(folder.glob(".hdrkit-*.partial")):
            time.sleep(0.02)
        for number in numbers:
            process.send_signal(number)
        return process.wait(), process.stderr.read()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_file(tmp_path, long_clip, number):
    assert stopped(long_clip, tmp_path, number) == (128 + number, b"")
    assert list(tmp_path.iterdir()) == []


def test_nohup_is_respected(tmp_path, long_clip):
    program = with_prelude("import signal; signal.signal(signal.SIGHUP, signal.SIG_IGN)")
    assert stopped(long_clip, tmp_path, signal.SIGHUP, signal.SIGTERM, program=program)[0] == 128 + signal.SIGTERM


def test_a_rerun_clears_what_a_killed_run_left(cli, tmp_path, long_clip):
    stopped(long_clip, tmp_path, signal.SIGKILL)
    assert list(tmp_path.iterdir())
    assert cli("video", long_clip.with_name("short.mp4"), "-o", "a.mp4").code == 0
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]
