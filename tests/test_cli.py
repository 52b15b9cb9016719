import errno
import json
from pathlib import Path

import numpy as np
import pytest
from material import expose
from PIL import ExifTags, Image

import hdrkit
from hdrkit.evaluation.example import write_hdr10

Tag = ExifTags.Base


@pytest.fixture
def library(cli, scene):
    Path("in").mkdir()
    for name in ("a.exr", "b.HDR"):
        hdrkit.save(f"in/{name}", scene)


def test_tonemap_writes_a_png_beside_its_input_and_replaces_nothing(cli, library):
    Path("in/a.png").write_text("mine")
    assert "--overwrite" in cli("tonemap", "in/a.exr").err
    assert Path("in/a.png").read_text() == "mine"
    assert cli("tonemap", "in/a.exr", "--overwrite", "-q").err == ""
    assert np.array_equal(Image.open("in/a.png"), hdrkit.tonemap("in/a.exr"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("tonemap missing.exr", "missing.exr: No such file"),
        ("tonemap empty.exr", "empty.exr: the file is empty"),
        ("tonemap text.exr", "text.exr: not a picture"),
        ("tonemap in/a.exr -o a.gif", "a.gif: the output's name must end in"),
        ("tonemap in/a.exr -o a.jpg --bits 16", "a.jpg: a JPEG holds only 8 bits"),
        ("tonemap missing.exr -o nowhere/a.png", "nowhere/a.png: cannot write there"),
        ("tonemap in -o one.png", "one.png: with many inputs, -o names a folder"),
        ("tonemap in/a.exr in/a.hdr", "would both be written to in/a.png"),
        ("tonemap in/a.exr --weights text.exr", "text.exr: not a whole hdrkit tonemap weights file"),
        ("fuse in/a.exr in/b.HDR -o c.exr", "in/a.exr: is already an HDR picture"),
        ("video text.exr", "text.exr: not a video"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(cli, library, words, cause):
    Path("empty.exr").touch()
    Path("text.exr").write_text("hello")
    before = set(Path().rglob("*"))
    outcome = cli(*words.split())
    assert (outcome.code, outcome.err.count("\n")) == (1, 1)
    assert cause in outcome.err
    assert set(Path().rglob("*")) == before


def test_a_full_disk_keeps_the_old_file(cli, library, monkeypatch):
    def fill(path, target):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("a.png").write_text("old")
    monkeypatch.setattr(Path, "replace", fill)
    assert "a.png: cannot write: No space" in cli("tonemap", "in/a.exr", "-o", "a.png", "--overwrite").err
    assert {path.name for path in Path().iterdir()} == {"in", "a.png"}
    assert Path("a.png").read_text() == "old"


def test_a_batch_goes_on_after_a_failure_and_resumes(cli, library):
    Path("in/ab.exr").write_text("broken")
    for statuses in (["written", "failed", "written"], ["skipped", "failed", "skipped"]):
        outcome = cli("tonemap", "in", "-o", "out/deep", "--json")
        assert outcome.code == 1
        assert [result["status"] for result in json.loads(outcome.out)["results"]] == statuses
    assert sorted(path.name for path in Path("out/deep").iterdir()) == ["a.png", "b.png"]


def test_a_batch_in_place_does_not_take_its_results_for_inputs(cli, library):
    assert cli("tonemap", "in", "--format", "tif").code == 0
    assert cli("tonemap", "in", "--format", "tif").err.endswith("0 written, 2 skipped, 0 failed\n")
    assert cli("tonemap", "in").err == "wrote in/a.png\nwrote in/b.png\n2 written, 0 skipped, 0 failed\n"


def test_odd_names_are_printed_as_they_are(cli, scene):
    hdrkit.save(name := "-é [bold]:smile: %d.EXR", scene)
    assert cli("tonemap", "--", name).err == f"wrote {name[:-4]}.png\n"
    assert f"{name[:-4]}.png" in cli("score", "--", name, f"{name[:-4]}.png").out


def test_time_and_camera_carry_over_but_location_does_not(cli, scene):
    exif = Image.Exif()
    exif.update({Tag.Model: "Box\n\n-Y 1", Tag.DateTime: "2024:05:06 07:08:09"})
    exif.get_ifd(0x8825)[2] = (48.0, 51.0, 0.0)
    for stop in (-2, 1):
        Image.fromarray(expose(scene, stop)).save(f"f{stop}.jpg", exif=exif)
    assert cli("fuse", "f-2.jpg", "f1.jpg", "-o", "a.hdr").code == cli("tonemap", "a.hdr", "-o", "a.jpg").code == 0
    kept = Image.open("a.jpg").getexif()
    assert (kept[Tag.Model], kept[Tag.DateTime], kept.get_ifd(0x8825)) == ("Box -Y 1", "2024:05:06 07:08:09", {})


def test_score_gives_the_measures_for_each_kind_of_pair(cli, library, scene):
    hdrkit.save("noisy.exr", 5 * scene * np.random.default_rng(0).normal(1, 0.05, scene.shape))
    radiance = json.loads(cli("score", "in/a.exr", "noisy.exr", "--json").out)
    assert list(radiance) == ["psnr_mu", "psnr_l", "ssim_mu", "ssim_l"]
    assert 44 < radiance["psnr_mu"] < 55
    assert json.loads(cli("score", "in/a.exr", "noisy.exr", "--json", "--no-match-scale").out)["psnr_mu"] < 25

    cli("tonemap", "in", "-o", "out")
    folder = json.loads(cli("score", "in", "out", "--json").out)
    assert list(folder["results"]) == ["a.png", "b.png"]
    assert 0.85 < folder["mean"]["tmqi"] < 1
    assert "comes first" in cli("score", "out/a.png", "in/a.exr").err

    write_hdr10(Path("clip.mp4"), (150 * scene[:, 4 * index :][:, :320] for index in range(3)))
    cli("video", "clip.mp4")
    clip = json.loads(cli("score", "clip.mp4", "clip.sdr.mp4", "--json").out)
    assert clip["tmqi"] > 0.8
    assert 0 < clip["rwe"] < 3
