"""Folders of frames."""

from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest
from footage import frames, planes, times
from hypothesis import given
from hypothesis import strategies as st
from material import write_exr

import hdrkit
from hdrkit.evaluation.example import sunset
from hdrkit.io.folders import natural_order
from hdrkit.video.numbering import numbered

SCENE = sunset(64, 96)


def write(pictures, suffix=".exr"):
    Path("shot").mkdir()
    for number, pixels in pictures.items() if isinstance(pictures, dict) else enumerate(pictures):
        hdrkit.save(f"shot/f{number}{suffix}", np.ascontiguousarray(pixels, np.float32))


def levels(cli, *options):
    assert cli("video", "shot", "--fps", 24, "--crf", 6, *options).code == 0
    return frames("shot.sdr.mp4").mean((1, 2, 3))


def test_a_folder_of_frames_is_one_clip_in_natural_order(cli):
    write({number: sunset(65, 96) * 0.7 ** (number - 9) for number in (9, 10, 11)})
    assert "--fps" in cli("video", "shot").err
    assert cli("video", "shot", "--fps", "23.976").code == 0
    assert times("shot.sdr.mp4") == pytest.approx([0, 1001 / 24000, 2002 / 24000], abs=1e-6)
    assert planes("shot.sdr.mp4").shape == (3, 66, 96)
    assert (np.diff(frames("shot.sdr.mp4").mean((1, 2, 3))) < -5).all()


def test_the_rate_and_the_layer_come_from_the_files_with_one_note(cli):
    Path("shot").mkdir()
    layers = {
        f"{name}.{c}": SCENE[..., i] * gain
        for name, gain in (("beauty", 1), ("dim", 0.02))
        for i, c in enumerate("RGB")
    }
    for number in range(3):
        write_exr(f"shot/{number}.exr", layers, framesPerSecond=Fraction(50))
    assert cli("video", "shot").err.count("beauty") == 1
    assert times("shot.sdr.mp4") == pytest.approx([0, 0.02, 0.04])
    cli("video", "shot", "--layer", "dim", "--max-size", 48, "-o", "dim.mp4")
    assert frames("dim.mp4").shape == (3, 32, 48, 3)
    assert frames("dim.mp4").mean() < 0.6 * frames("shot.sdr.mp4").mean()


@pytest.mark.parametrize(("suffix", "scale"), [(".exr", 1), (".exr", 3000), (".hdr", 1e-4)])
def test_a_fade_a_flash_and_a_lamp_all_show(cli, suffix, scale):
    gains = [0, *np.geomspace(1 / 64, 1, 7), *[1] * 24, 8, 1, 1, 1, 1, 2.5, 2.5]
    write([SCENE * gain * scale for gain in gains], suffix)
    shown = levels(cli)
    assert shown[0] < 1
    assert (np.diff(shown[:8]) > 3).all()
    before, flash, after, *_, lamp = shown[31:]
    assert 85 < before < 150
    assert flash > before + 40
    assert after == pytest.approx(before, abs=4)
    assert lamp > after + 20


@pytest.mark.parametrize("length", [3, 50])
def test_each_shot_has_its_own_exposure_from_its_first_frame(cli, length):
    other = sunset(64, 96, seed=9)[::-1]
    write([SCENE] * length + [other * 500] * (length + 1), ".hdr")
    shown = levels(cli)
    assert np.ptp(shown[:length]) < 1
    assert np.ptp(shown[length:]) < 1
    assert 85 < shown[length] < 150


def test_a_part_or_a_frame_is_exposed_as_in_the_whole_clip(cli):
    write([SCENE * gain for gain in np.geomspace(1, 1 / 30, 12)], ".hdr")
    whole = levels(cli)
    assert levels(cli, "--start", 8 / 24, "--duration", 3 / 24, "--overwrite") == pytest.approx(whole[8:11], abs=1)
    cli("video", "shot", "--fps", 24, "--start", 9 / 24, "-o", "frame.png")
    assert cv2.imread("frame.png").mean() == pytest.approx(whole[9], abs=2)


def test_a_gap_holds_the_frame_before_it_for_up_to_a_second(cli):
    write({1: SCENE, 4: SCENE / 8, 100: SCENE})
    assert "97 missing" in cli("video", "shot", "--fps", 5).err
    bright = frames("shot.sdr.mp4").mean((1, 2, 3)) > 85
    assert bright.tolist() == [True] * 3 + [False] * 6 + [True]


def test_two_sequences_are_not_mixed_and_a_stray_file_is_left_out(cli):
    write([SCENE] * 2)
    hdrkit.save("shot/g0.exr", SCENE)
    assert "left out g0.exr" in cli("video", "shot", "--fps", 24).err
    hdrkit.save("shot/g1.exr", SCENE)
    assert "2 sequences, starting with f0.exr and g0.exr" in cli("video", "shot", "--fps", 24, "-o", "b.mp4").err


def test_a_frame_of_another_size_is_named(cli):
    write([SCENE, SCENE, SCENE[:32]])
    assert "f2.exr: its size is 96x32" in cli("video", "shot", "--fps", 24).err
    assert not Path("shot.sdr.mp4").exists()


@given(
    st.sampled_from(["{}", "sh010_v2.{:04}", "f{}_v003", "take 7 ({})", "{:06}_1920x1080"]),
    st.sets(st.integers(0, 20000), min_size=2, max_size=8),
)
def test_the_frame_number_is_the_one_that_varies(pattern, numbers):
    paths = {Path(f"{pattern.format(number)}.exr"): number for number in numbers}
    assert numbered(sorted(paths, key=natural_order)) == sorted((number, path) for path, number in paths.items())


def test_names_that_hold_no_frame_number_are_counted_and_two_takes_are_told_apart():
    for names in (["12-00-50", "12-00-55", "12-01-00", "12-01-05"], ["a", "b", "c"]):
        paths = [Path(f"{name}.exr") for name in names]
        assert numbered(paths) == list(enumerate(paths))
    with pytest.raises(hdrkit.HdrkitError, match="2 sequences"):
        numbered([Path(f"take{take}_{number}.exr") for take in (1, 2) for number in range(3)])
