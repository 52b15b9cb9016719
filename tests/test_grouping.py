"""Which frames of a shoot make a bracket."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from material import write_dng
from PIL import Image
from shoots import Camera, view

import hdrkit

THREE, FIVE, SEVEN = (0, -2, 2), (-4, -2, 0, 2, 4), (0, -1, 1, -2, 2, -3, 3)


def groups(folder, **options):
    results = hdrkit.fuse_files(folder, dry_run=True, **options)
    return sorted(result.inputs for result in results if result.status == "planned")


@pytest.fixture
def camera(tmp_path):
    return Camera(tmp_path)


@pytest.mark.parametrize(
    "shoot",
    [
        pytest.param([(1, THREE, 1), (1, THREE, 1), (1, THREE, 1)], id="bursts of one view without a pause"),
        pytest.param([(1, (-2, 0, 2), 1), (1, FIVE, 1), (1, (-2, 0, 2), 1)], id="mixed lengths without a pause"),
        pytest.param([(1, THREE, 3), (2, FIVE, 3), (3, SEVEN, 3), (3, THREE, 3)], id="mixed lengths"),
        pytest.param([(1, (-2, 0, 2), 4), (1, (-3, -1, 1, 3), 4)], id="other exposures of one view"),
        pytest.param([(1, (-2, 0, 2), 1), (1, (2, 0, -2), 1)], id="up and down again"),
        pytest.param([(1, (-4, -2), 1), (2, (0, 2), 1)], id="two views in one sweep"),
        pytest.param([(1, (-2, 2), 1), (1, (-2, 2), 1)], id="pairs"),
        pytest.param([(1, (-2, 2), 20)] * 12, id="many pairs"),
        pytest.param([(1, THREE, 1), (1, (0, 2), 1), (1, THREE, 1)], id="a missing frame"),
        pytest.param([(1, (-2, 0, 0, 2), 9), (2, (-2, 0, 2, 0), 9)], id="a repeated frame"),
        pytest.param([(1, (-3, -1, 1, 3, 3, 0, -4), 1), (1, (-3, -1, 1, 3, 3, 0, -4), 54)], id="no order"),
        pytest.param([(1, range(3, -22, -3), 1), (2, range(-21, 4, 3), 6)], id="black frames meet"),
        pytest.param([(1, [stop / 4 for stop in range(-16, 16)], 1)], id="32 frames"),
        pytest.param([(1, (0, -1 / 3, 1 / 3), 1), (2, (0, -1 / 3, 1 / 3), 1)], id="thirds of a stop"),
    ],
)
def test_bursts(camera, shoot):
    brackets = [camera.bracket(*bracket) for bracket in shoot]
    assert groups(camera.folder) == brackets


def test_slow_stacks_made_by_hand(tmp_path):
    camera = Camera(tmp_path, shake=5)
    brackets = [
        camera.bracket(1, range(-4, 5), between=[7, 10, 7, 47, 7, 9, 10, 19]),
        camera.bracket(2, (5, 3, 1, -1), pause=12, between=[206, 117, 76]),
        camera.bracket(3, (8, 10, 7, 5, 12), pause=30, between=[44, 58, 28, 16], light=-8),
        camera.bracket(4, (0, 2, -1, -3, 4), pause=30, between=[8, 8, 35, 8]),
    ]
    assert groups(tmp_path) == brackets


def test_a_long_exposure_is_no_pause(camera):
    frames = camera.bracket(1, (10, 8, 6, 12, 14), between=[2, 1, 32, 128], light=-10)
    assert groups(camera.folder) == [frames]


def test_a_black_frame_goes_where_its_exposure_fits(camera):
    brackets = [camera.bracket(1, range(3, -22, -3), between=[1] * 7 + [2]), camera.bracket(2, (-3, 0, 3), 5, 10)]
    assert groups(camera.folder) == brackets


def test_frames_without_tags_do_not_lightly_join_tagged_ones(camera):
    brackets = [camera.bracket(1, (-2, 0, 2))]
    camera.tags = False
    brackets.append(camera.bracket(1, (3, 0, -3)))
    assert groups(camera.folder) == brackets


def test_one_view_hours_apart_is_not_merged(camera):
    brackets = [camera.bracket(1, stops, pause=3600, between=200) for stops in ((-4, -2), (0, 2))]
    camera.bracket(2, (-2, 0, 2), between=3600)
    assert groups(camera.folder) == brackets


@pytest.mark.parametrize("change", [0.4, 1])
def test_the_light_changes_between_bursts(camera, change):
    brackets = [camera.bracket(1, [x + change * n for x in THREE], 1, light=-change * n) for n in range(3)]
    assert groups(camera.folder) == brackets


@pytest.mark.parametrize("model", ["Other", "Box"])
def test_two_cameras_shoot_at_once(tmp_path, model):
    first, second = Camera(tmp_path), Camera(tmp_path, model, "DSC")
    number = 2 if model == "Box" else 1  # If the tags do not tell them apart, only the views can.
    brackets = [second.bracket(number, FIVE, 1, 2), first.bracket(1, FIVE, 0, 2), first.bracket(1, FIVE, 2, 2)]
    assert groups(tmp_path) == brackets


@pytest.mark.parametrize("tags", [True, False])
def test_the_counter_wraps(tmp_path, tags):
    camera = Camera(tmp_path, counter=9995, tags=tags)
    brackets = [camera.bracket(number, pause=0, between=0) for number in (1, 2, 3)]
    assert groups(tmp_path) == sorted(brackets)


def test_a_bracket_runs_on_into_a_cards_next_folder(tmp_path):
    camera = Camera(tmp_path / "DCIM/100BOX", counter=9998)
    frames = camera.bracket(1, (0, -2))
    camera.folder = tmp_path / "DCIM/101BOX"
    brackets = [[*frames, camera.shoot(1, 2)], camera.bracket(2)]
    assert groups(tmp_path, recursive=True) == brackets


def test_a_copy_of_a_whole_folder_is_a_shoot_of_its_own(tmp_path):
    Camera(tmp_path / "100").bracket(1, between=0)
    shutil.copytree(tmp_path / "100", tmp_path / "101")
    assert [len(group) for group in groups(tmp_path, recursive=True)] == [3, 3]


def test_frames_without_tags_or_with_equal_ones(tmp_path):
    bare, manual = Camera(tmp_path / "bare", tags=False), Camera(tmp_path / "manual")
    brackets = [bare.bracket(1), bare.bracket(1), bare.bracket(2, FIVE), bare.bracket(3, (2, -4, 0, 4, -2))]
    brackets += [[manual.shoot(1, stop, tagged=0) for stop in THREE] for _ in range(2)]
    assert groups(tmp_path, recursive=True) == brackets


def test_a_frame_that_lost_its_tags_stays_in_its_bracket(camera):
    brackets = [camera.bracket(1), camera.bracket(2)]
    for path in (brackets[0][0], brackets[1][1]):
        Image.open(path).copy().save(path, exif=b"")
    assert groups(camera.folder) == brackets


def test_copies_and_single_shots_are_reported_and_passed_over(cli):
    camera = Camera("card")
    camera.shoot(1)
    first = camera.bracket(1, pause=8)
    camera.shoot(2, 1, pause=3)
    camera.shoot(3, -1, pause=3)
    second = camera.bracket(4, pause=3)
    shutil.copy(second[1], "card/IMG_0008 (1).JPG")
    assert groups("card") == [first, second]
    outcome = cli("fuse", "card", "--dry-run")
    assert outcome.code == 0
    assert "IMG_0001.JPG is a single shot" in outcome.err
    assert "IMG_0008 (1).JPG is a copy of IMG_0008.JPG" in outcome.err
    assert outcome.err.endswith("2 planned, 0 skipped, 0 failed; 4 passed over\n")


def test_a_stray_shot_does_not_part_a_stack(camera):
    frames = camera.bracket(1, (-4, -2), between=8)
    camera.shoot(2, pause=4)
    frames += camera.bracket(1, (0, 2), pause=4, between=8)
    assert groups(camera.folder) == [frames]


def test_a_time_lapse_that_follows_the_light_is_no_bracket(camera):
    for step in range(8):
        camera.shoot(1, step / 2, pause=30, light=-step / 2)
    assert groups(camera.folder) == []


def test_of_raw_and_jpeg_the_raw_is_taken(camera):
    jpegs = camera.bracket(1)
    raws = [write_dng(path.with_suffix(".dng"), view(1) * 2.0**stop) for path, stop in zip(jpegs, THREE, strict=True)]
    assert groups(camera.folder) == groups(camera.folder, group=3) == [raws]
    assert hdrkit.fuse_files(camera.folder, reference=jpegs[2], dry_run=True)[0].facts["reference"] == str(raws[2])


@pytest.mark.parametrize("options", [{}, {"group": 3}])
def test_an_unreadable_frame_moves_no_other(camera, options):
    first, second = camera.bracket(1), camera.bracket(2)
    first[0].write_text("lost")
    results = hdrkit.fuse_files(camera.folder, **options)
    assert [(result.inputs, result.status) for result in results] == (
        [(first, "failed"), (second, "written")]
        if options
        else [(first[:1], "failed"), (first[1:], "written"), (second, "written")]
    )


BURSTS = st.sampled_from([THREE, (-2, 0, 2), (3, 0, -3), FIVE, (0, -2, -1, 1, 2), SEVEN, (-1, 1), (0,)])


@given(
    shoot=st.lists(st.tuples(st.integers(1, 3), BURSTS, st.integers(8, 600)), min_size=1, max_size=5),
    counter=st.sampled_from([1, 9990]),
    shake=st.integers(0, 5),
    between=st.sampled_from([0.2, 1]),
)
def test_any_shoot_of_bursts_is_grouped_as_it_was_shot(shoot, counter, shake, between):
    with tempfile.TemporaryDirectory() as folder:
        camera = Camera(Path(folder), counter=counter, shake=shake)
        # Two lone shots of one view, or a pair beside one, may well be a slow bracket.
        runs = [
            camera.bracket(number if len(stops) > 2 else 10 + place, stops, pause, between)
            for place, (number, stops, pause) in enumerate(shoot)
        ]
        assert groups(folder) == sorted(run for run in runs if len(run) > 1)


def test_stated_exposures_make_a_folder_one_bracket(camera):
    frames = camera.bracket(1, between=3600)
    assert groups(camera.folder, ev=THREE) == [frames]


def test_a_file_of_another_length_is_no_copy(camera):
    frames = camera.bracket(1, (-2, 0, 2), between=0)
    again = frames[1].with_name("IMG_0004.JPG")
    again.write_bytes(frames[1].read_bytes() + b"\0")
    assert groups(camera.folder) == [[*frames, again]]
