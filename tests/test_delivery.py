"""Finishing a result: its size, quality, gain map, location, and matching it to another."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from material import write_dng, write_exr
from PIL import ExifTags, Image
from shoots import Camera, view

import hdrkit
from hdrkit.io import read


@pytest.fixture
def frames(cli):
    return Camera("card").bracket(1)


def codes(path):
    return np.asarray(Image.open(path), float)


@pytest.mark.parametrize(("bound", "size"), [(48, (32, 48)), (1, (1, 1)), (500, (96, 144))])
@pytest.mark.parametrize("name", ["a.exr", "a.png"])
def test_max_size_reduces_and_never_enlarges(cli, frames, name, bound, size):
    result = json.loads(cli("fuse", *frames, "-o", name, "--max-size", bound, "--json").out)["results"][0]
    assert hdrkit.load(name).shape[:2] == (result["height"], result["width"]) == size


def test_a_slight_reduction_keeps_fine_detail_and_draws_no_ring_in_linear_light(cli, frames):
    hdrkit.save("a.exr", np.tile(np.float32([0.1, 0.1, 0.2, 0.2])[:, None], (8, 50, 3)))
    cli("tonemap", "a.exr", "-o", "whole.png")
    cli("tonemap", "a.exr", "--max-size", 198)
    assert codes("a.png").std() > 0.92 * codes("whole.png").std()
    cli("fuse", *frames, "-o", "whole.exr")
    cli("fuse", *frames, "-o", "less.exr", "--max-size", 140)
    assert hdrkit.load("less.exr").min() >= hdrkit.load("whole.exr").min()


def test_a_reduced_picture_has_no_rim_of_what_was_transparent(cli):
    alpha = np.zeros((64, 64), np.float32)
    alpha[:, :34] = 1
    write_exr("a.exr", {"R": 0.4 * alpha, "G": 0.05 * alpha, "B": 0.05 * alpha, "A": alpha})
    cli("tonemap", "a.exr", "--max-size", 16)
    inside, edge = codes("a.png")[8, 7:9]
    assert edge == pytest.approx([*inside[:3], 128], abs=4)


def test_quality_makes_a_smaller_jpeg(cli, frames):
    cli("fuse", *frames, "-o", "usual.jpg")
    cli("fuse", *frames, "--quality", 50)
    assert Path("card/IMG_0001.fused.jpg").stat().st_size < 0.6 * Path("usual.jpg").stat().st_size


def test_fusing_to_a_picture_equals_fusing_and_then_tone_mapping(cli, frames):
    look = ["--exposure", 0.5, "--shadows", 0.4, "--saturation", 0.5, "--white-balance", 4000]
    cli("fuse", *frames, "-o", "both.png", *look)
    cli("fuse", *frames, "-o", "a.exr")
    cli("tonemap", "a.exr", *look)
    cli("tonemap", "a.exr", "-o", "plain.png")
    assert np.abs(codes("both.png") - codes("a.png")).max() <= 2
    assert np.abs(codes("both.png") - codes("plain.png")).mean() > 5


def test_bits_make_a_fused_tiff_a_picture(cli, frames):
    cli("fuse", *frames, "-o", "light.tif")
    cli("fuse", *frames, "-o", "picture.tif", "--bits", 16)
    assert hdrkit.load("picture.tif").max() <= 1 < hdrkit.load("light.tif").max()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-o a.exr --exposure 1", "a.exr: holds linear light, and --exposure is for a picture"),
        ("--format tif --white-balance auto", "--white-balance is for a picture"),
        ("-o a.dng --bits 16", "--bits is for a picture"),
        ("-o a.png --gain-map", "a.png: --gain-map is for a JPEG"),
        ("-o a.png --quality 80", "a.png: --quality is for a JPEG"),
        ("--match gone.jpg", "gone.jpg: No such file"),
        ("--reference card", "--reference must name one of the frames"),
    ],
)
def test_an_option_that_cannot_be_followed_is_refused(cli, frames, words, cause):
    outcome = cli("fuse", *frames, *words.split())
    assert (outcome.code, outcome.err.count("\n")) == (1, 1)
    assert cause in outcome.err


def test_a_gain_map_adds_highlights_to_the_same_picture(cli, frames):
    cli("fuse", *frames, "-o", "plain.jpg", "--max-size", 72)
    cli("fuse", *frames, "-o", "bright.jpg", "--max-size", 72, "--gain-map")
    assert np.abs(codes("bright.jpg") - codes("plain.jpg")).mean() < 1.5
    assert hdrkit.load("bright.jpg").max() > 1.3


@pytest.mark.parametrize("kept", [False, True])
def test_location_carries_over_only_when_asked(cli, frames, kept):
    for frame in frames:
        exif = (image := Image.open(frame)).getexif()
        exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (48.0, 51.0, 0.0), 3: "E", 4: (2.0, 21.0, 0.0)})
        image.copy().save(frame, exif=exif)
    outcome = cli("fuse", *frames, "-o", "a.jpg", *["--keep-location"] * kept)
    assert bool(Image.open("a.jpg").getexif().get_ifd(ExifTags.IFD.GPSInfo)) == kept
    assert ("--keep-location" in outcome.err) != kept


@pytest.mark.parametrize("command", ["fuse card", "tonemap a.exr"])
def test_color_space_stands_in_for_the_inputs_primaries(cli, frames, command):
    hdrkit.save("a.exr", view(1))
    cli(*command.split(), "-o", "own.png")
    cli(*command.split(), "-o", "wide.png", "--color-space", "bt2020")
    assert np.ptp(codes("wide.png"), axis=2).mean() > 1.15 * np.ptp(codes("own.png"), axis=2).mean()


@pytest.fixture
def two_brackets(cli):
    """One view twice, about exposures two stops apart, and then with a third of the light."""
    camera = Camera("card")
    camera.bracket(1), camera.bracket(1, (2, 0, 4, -2, 6)), camera.bracket(1, light=-1.6)


def test_matched_merges_share_the_scale_of_the_files_own(cli, two_brackets):
    own = [hdrkit.load(result.output) for result in hdrkit.fuse_files("card", "own")]
    matched = [hdrkit.load(result.output) for result in hdrkit.fuse_files("card", "one", match="card/IMG_0002.JPG")]
    assert np.median(own[1] / own[0]) == pytest.approx(4, rel=0.1)
    assert [np.median(merge / own[0]) for merge in matched] == pytest.approx([1, 1, 1 / 3], rel=0.1)


@pytest.mark.parametrize("merged_first", [False, True])
def test_matched_pictures_show_equal_light_alike(cli, two_brackets, merged_first):
    if merged_first:
        hdrkit.fuse_files("card", "merged")
    finish, source = (hdrkit.tonemap_files, "merged") if merged_first else (hdrkit.fuse_files, "card")
    options = {"format": "png", "metering": "scene", "white_balance": "auto"}
    match = "merged/IMG_0001.exr" if merged_first else "card/IMG_0001.JPG"
    own = [codes(result.output) for result in finish(source, "own", **options)]
    matched = [codes(result.output) for result in finish(source, "one", match=match, **options)]
    assert np.abs(matched[0] - own[0]).max() <= 1
    assert np.abs(matched[1] - matched[0]).mean() < 4
    assert matched[2].mean() < own[2].mean() - 10


def test_a_manual_lens_is_matched_by_time_and_iso_and_only_once(cli):
    camera = Camera("card", aperture=0)
    camera.bracket(1), camera.bracket(1, (2, 0, 4, -2, 6))
    hdrkit.fuse_files("card", "merged", match="card/IMG_0001.JPG")
    assert np.median(hdrkit.load("merged/IMG_0004.exr") / hdrkit.load("merged/IMG_0001.exr")) == pytest.approx(1, 0.1)
    first, second = (codes(result.output) for result in hdrkit.tonemap_files("merged", match="merged/IMG_0001.exr"))
    assert abs(first.mean() - second.mean()) < 4


def test_matching_without_tags_says_so(cli):
    camera = Camera("card", tags=False)
    camera.bracket(1), camera.bracket(2)
    assert "no tags relate its exposure" in cli("fuse", "card", "--match", "card/IMG_0001.JPG").err


def test_matched_raw_pictures_share_one_white_balance(cli, monkeypatch):
    def read_photo(path, real=read.read_photo):
        photo = real(path)
        gains = np.array([1.5 if path.parent.name == "warm" else 1, 1, 1], np.float32)
        return replace(photo, sensor=replace(photo.sensor, white_balance=gains))

    for folder in ("plain", "warm"):
        Path(folder).mkdir()
        for index, stop in enumerate((-4, -2, 0)):
            write_dng(f"{folder}/{folder}{index}.dng", view(1) * 2.0**stop)
    monkeypatch.setattr(read, "read_photo", read_photo)
    for match, alike in ((None, False), ("plain/plain0.dng", True)):
        plain, warm = hdrkit.fuse_files(["plain", "warm"], str(alike), format="png", match=match)
        assert (np.abs(codes(plain.output) - codes(warm.output)).mean() < 1) == alike
