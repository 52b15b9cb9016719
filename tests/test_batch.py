"""The rules of a batch: folders, dry runs, failures, and the order of the work."""

import errno
import json
import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from shoots import Camera

import hdrkit
from hdrkit.io import read
from hdrkit.shoot import brackets, merging
from hdrkit.shoot.batch import Batch, Skip
from hdrkit.shoot.plan import Destination, Job, Plan


def files(folder="."):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def statuses(outcome):
    return [result["status"] for result in json.loads(outcome.out)["results"]]


@pytest.fixture
def tree(cli, scene):
    for name in ("in/a.exr", "in/x/a.exr", "in/x/y/b.exr", "in/.trash/c.exr"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        hdrkit.save(name, scene[::8, ::8])


def test_subfolders_are_mirrored_or_else_mentioned(cli, tree):
    assert "in has 1 subfolder, which -r would take" in cli("tonemap", "in", "-o", "flat").err
    assert files("flat") == ["a.png"]
    Path("in/x/loop").symlink_to(Path("in").resolve())
    assert cli("tonemap", "in", "-r", "-o", "deep").err.endswith("3 written, 0 skipped, 0 failed\n")
    assert files("deep") == ["a.png", "x/a.png", "x/y/b.png"]


def test_the_output_folder_is_not_searched(cli, tree):
    assert statuses(cli("tonemap", "in", "-r", "-o", "in/x", "--json")) == ["written"]


def test_a_slash_makes_the_output_a_folder(cli, tree):
    assert cli("tonemap", "in/a.exr", "-o", "new/").err == f"wrote {Path('new/a.png')}\n"


def test_a_dry_run_writes_nothing_and_foresees_what_it_can(cli, tree):
    cli("tonemap", "in", "-o", "out")
    before = set(Path().rglob("*"))
    outcome = cli("tonemap", "in", "gone.exr", "-r", "-o", "out", "--dry-run", "--json")
    assert statuses(outcome) == ["skipped", "planned", "planned", "failed"]
    assert f"planned {Path('out/x/a.png')} from {Path('in/x/a.exr')}" in outcome.err
    assert set(Path().rglob("*")) == before


def test_an_unreadable_folder_fails_alone(cli, tree, monkeypatch):
    def listing(folder, real=Path.iterdir):
        if folder.name == "y":
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(folder)

    monkeypatch.setattr(Path, "iterdir", listing)
    outcome = cli("tonemap", "in", "-r", "--json")
    assert (outcome.code, statuses(outcome)) == (1, ["failed", "written", "written"])
    assert f"error: {Path('in/x/y')}: Permission denied" in outcome.err


@pytest.mark.parametrize(
    "words",
    [
        "tonemap LONG.exr",
        "tonemap in/a.exr -o LONG.png",
        "tonemap in -q -o LONG",
        "tonemap in/a.exr --match LONG.exr",
        "fuse LONG",
        "fuse LONG1.jpg LONG2.jpg -o a.exr",
        "video LONG.mp4",
        "score in/a.exr LONG.png",
        "example LONG",
    ],
)
def test_a_name_that_is_too_long_is_called_so(cli, tree, words):
    outcome = cli(*words.replace("LONG", "n" * 300).split())
    assert (outcome.code, outcome.err.count("\n")) == (1, 1)
    assert outcome.err.endswith("File name too long\n")


def test_a_name_cannot_break_a_line_or_steer_the_terminal(cli):
    assert cli("tonemap", "a\n\x1b[2J.exr").err == "error: a\\x0a\\x1b[2J.exr: No such file or directory\n"


def test_names_that_differ_only_in_case_are_caught_up_front(cli, tree, scene):
    hdrkit.save("A.hdr", scene)
    assert "would both be written" in cli("tonemap", "in/a.exr", "A.hdr", "-o", "out").err
    assert not Path("out").exists()


@pytest.mark.parametrize("option", ["--weights", "--match"])
def test_a_file_that_an_option_names_is_never_replaced(cli, tree, option):
    cli("tonemap", "in/a.exr", "-o", "mine.png")
    assert "never replaced" in cli("tonemap", "in/a.exr", option, "mine.png", "-o", "mine.png", "--overwrite").err


@pytest.mark.parametrize("words", ["tonemap in/a.exr -o new.png", "fuse card -o new.exr", "fuse card -o new.jpg"])
def test_a_file_that_appears_during_the_run_is_kept(cli, tree, monkeypatch, words):
    Camera("card").bracket(1)
    target = Path(words.split()[-1])

    def meanwhile(real):
        return lambda *given: (target.write_text("mine"), real(*given))[1]

    for reader in ("read_photo", "read_radiance"):
        monkeypatch.setattr(read, reader, meanwhile(getattr(read, reader)))
    assert "--overwrite" in cli(*words.split()).err
    assert target.read_text() == "mine"


def test_an_unwritable_folder_is_one_error_before_any_work(cli, tree, monkeypatch):
    def opening(path, *given, real=Path.open, **named):
        if path.parent.name == "out":
            raise OSError(errno.EROFS, "Read-only file system")
        return real(path, *given, **named)

    monkeypatch.setattr(Path, "open", opening)
    assert cli("tonemap", "in", "-r", "-o", "out").err == "error: out: cannot write there: Read-only file system\n"


def batch_of(folder, count, work, **destination):
    for number in range(count):
        (folder / f"{number}.in").touch()
    jobs = [Job([folder / f"{number}.in"], folder / f"{number}.out") for number in range(count)]
    return Batch(Plan(Destination(**destination), jobs=jobs), work)


def test_no_kind_of_failure_stops_the_rest(tmp_path):
    endings = [lambda: np.empty(2**60, np.uint8), lambda: 1 / 0, lambda: Path("/no/such").read_text(), skip, dict]
    results = list(batch_of(tmp_path, 5, lambda job: endings[int(job.output.stem)]).run())
    assert [result.status for result in results] == ["failed", "failed", "failed", "skipped", "written"]
    assert results[0].reason == f"{tmp_path / '0.in'}: not enough memory"
    assert "unexpected ZeroDivisionError" in results[1].reason


def skip():
    raise Skip("it is not needed")


def test_the_next_job_is_read_while_this_one_is_finished(tmp_path):
    second_is_read = threading.Event()

    def work(job):
        if job.output.stem == "1":
            second_is_read.set()
        return lambda: {"overlapped": second_is_read.wait(30)}

    assert next(batch_of(tmp_path, 2, work).run()).facts == {"overlapped": True}


def test_large_brackets_are_not_in_memory_together(cli, monkeypatch):
    camera, early = Camera("card"), []
    camera.bracket(1), camera.bracket(2)

    def reading(*given, real=merging.Merging.read):
        early.append(threading.current_thread() is not threading.main_thread())
        return real(*given)

    monkeypatch.setattr(merging.Merging, "read", reading)
    monkeypatch.setattr(brackets, "_MOST_PIXELS_AT_ONCE", 5 * 96 * 144)
    hdrkit.fuse_files("card")
    assert early == [True, False]


def finished(folder):
    merges = hdrkit.fuse_files("card", folder)
    return [result.output.read_bytes() for result in merges + hdrkit.tonemap_files(folder)]


def test_threads_and_forked_workers_write_what_the_parent_does(cli):
    Camera("card").bracket(1)
    own = finished("parent")
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(finished, "ab")) == [own, own]
    with multiprocessing.get_context("fork").Pool(1) as workers:
        assert workers.apply_async(finished, "c").get(120) == own


def test_calls_to_the_file_system_grow_in_step_with_the_batch(cli, scene, monkeypatch):
    calls = []

    def count(real):
        return lambda *given, **named: (calls.append(given), real(*given, **named))[1]

    def cost(size):
        (folder := Path(str(size))).mkdir()
        for number in range(size):
            hdrkit.save(folder / f"{number}.exr", scene[:2, :2])
        hdrkit.tonemap_files(folder)
        calls.clear()
        assert len(hdrkit.tonemap_files(folder, overwrite=True)) == size
        return len(calls)

    monkeypatch.setattr(os, "stat", count(os.stat))
    assert cost(24) < 4.2 * cost(6)


def test_a_rerun_of_a_shoot_decodes_no_frame_and_takes_no_result_for_one(cli, monkeypatch):
    camera = Camera("card")
    camera.bracket(1), camera.bracket(2)
    for format in ("jpg", "tif", "dng"):
        assert statuses(cli("fuse", "card", "--format", format, "--json")) == ["written"] * 2
    Path("card/IMG_0001.fused.jpg").with_name("renamed.jpg").write_bytes(Path("card/IMG_0001.fused.jpg").read_bytes())
    monkeypatch.setattr(merging.Merging, "read", None)
    outcome = cli("fuse", "card", "--format", "jpg", "--match", "card/IMG_0002.JPG", "--json")
    assert [len(result["inputs"]) for result in json.loads(outcome.out)["results"]] == [3, 3]
    assert outcome.err.endswith("\n0 written, 2 skipped, 0 failed\n")


def with_bad_frame(monkeypatch, cause):
    frames = Camera("card").bracket(1, (-2, 0, 2, 4))

    def read_photo(path, real=read.read_photo):
        if path == frames[3]:
            raise hdrkit.HdrkitError(f"{path}: {cause}")
        return real(path)

    monkeypatch.setattr(read, "read_photo", read_photo)
    return frames


def test_a_lack_of_memory_costs_no_frame(cli, monkeypatch):
    with_bad_frame(monkeypatch, "there is not enough memory to read it")
    assert statuses(cli("fuse", "card", "--json")) == ["failed"]


def test_a_frame_that_proves_damaged_is_left_out_of_a_found_bracket_only(cli, monkeypatch):
    frames = with_bad_frame(monkeypatch, "the file is damaged")
    assert statuses(cli("fuse", *frames, "--json")) == ["failed"]
    outcome = cli("fuse", "card", "--json")
    assert (outcome.code, statuses(outcome)) == (1, ["failed", "written"])
    assert "IMG_0004.JPG: the file is damaged; its bracket is merged without it" in outcome.err
