"""A picture of the user's that has a result's default name is neither replaced nor counted as done."""

import json
from pathlib import Path

import numpy as np
import pytest
from material import expose, write_dng, write_exr
from PIL import Image
from shoots import Camera

import hdrkit


@pytest.fixture
def small(scene):
    return scene[::4, ::4]


def outputs(outcome):
    assert outcome.code == 0, outcome.err
    return [(Path(result["output"]).name, result["status"]) for result in json.loads(outcome.out)["results"]]


@pytest.mark.parametrize("name", ["s.jpg", "S.JPG", "s.png", "s.tif"])
def test_a_cameras_picture_keeps_its_name(cli, small, name):
    hdrkit.save("s.exr", small)
    Image.fromarray(expose(small, 0)).save(name)
    before, suffix = Path(name).read_bytes(), name[-3:].lower()
    for options, status in (([], "written"), ([], "skipped"), (["--overwrite"], "written")):
        outcome = cli("tonemap", ".", "--format", suffix, "--json", *options)
        assert outputs(outcome) == [(f"s.tonemapped.{suffix}", status)]
        assert f"{name} is a picture of yours" in outcome.err
    assert Path(name).read_bytes() == before


def test_a_float_tiff_is_no_tone_mapped_one(cli, small):
    hdrkit.save("s.exr", small)
    hdrkit.save("s.tif", small)
    assert outputs(cli("tonemap", ".", "--format", "tif", "--json", "--overwrite")) == [("s.tonemapped.tif", "written")]
    assert np.array_equal(hdrkit.load("s.tif"), small)


def test_the_other_name_gives_way_too(cli, small):
    hdrkit.save("s.exr", small)
    for name in ("s.png", "s.tonemapped.png"):
        Image.fromarray(expose(small, 0)).save(name)
    assert outputs(cli("tonemap", "s.exr", "--json", "--overwrite")) == [("s.tonemapped-2.png", "written")]


def test_an_input_is_not_its_own_result(cli, small):
    hdrkit.save("s.png", expose(small, 0))
    assert outputs(cli("tonemap", "s.png", "--json", "--overwrite")) == [("s.tonemapped.png", "written")]


def test_a_merge_leaves_an_hdr_source_its_name(cli):
    Camera("card").bracket(1)
    before = write_exr(Path("card/IMG_0001.exr"), {"Y": np.ones((4, 4), np.float32)}).read_bytes()
    assert outputs(cli("fuse", "card", "--json", "--overwrite")) == [("IMG_0001.fused.exr", "written")]
    assert Path("card/IMG_0001.exr").read_bytes() == before


def test_of_one_stem_the_merge_comes_before_raw_and_raw_before_its_jpeg(cli, small):
    for stem in "ab":
        write_dng(f"{stem}.dng", small)
        Image.fromarray(expose(small, 0)).save(f"{stem}.JPG")
    hdrkit.save("a.exr", small)
    results = hdrkit.tonemap_files(".", format="jpg", overwrite=True)
    assert [(result.inputs[0].name, result.output.name) for result in results] == [
        ("a.exr", "a.tonemapped.jpg"),
        ("b.dng", "b.tonemapped.jpg"),
    ]


def test_a_folders_gain_map_photographs_are_taken_but_not_our_own(cli, small):
    hdrkit.save("s.exr", small)
    cli("tonemap", "s.exr", "--gain-map", "-o", "ours.jpg")
    Path("phone.jpg").write_bytes(Path("ours.jpg").read_bytes().replace(b"hdrkit", b"camera"))
    assert [name for name, _ in outputs(cli("tonemap", ".", "--json"))] == ["phone.png", "s.png"]
