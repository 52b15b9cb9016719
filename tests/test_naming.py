"""A picture of the user's that has a result's default name is neither replaced nor counted as done."""

import json
from pathlib import Path

import numpy as np
import pytest
from material import expose
from PIL import Image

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
