"""The picture: its grade, its steadiness, and the buffer's parts."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from footage import frames, master, planes

import hdrkit
from hdrkit import VideoToneMapper
from hdrkit.color.primaries import luminance, to_bt709
from hdrkit.color.spaces import BT2020
from hdrkit.evaluation.example import sunset, write_hdr10
from hdrkit.io.pictures import Scale
from hdrkit.nets.config import ToneConfig
from hdrkit.runtime.network import open_network
from hdrkit.runtime.weights import save_model
from hdrkit.tonemapping.look import Look
from hdrkit.tonemapping.metering import Metering
from hdrkit.tonemapping.model import ToneModel
from hdrkit.video.grading import Grader
from hdrkit.video.motion import motion_between
from hdrkit.video.views import view_of_light

DAY = 150 * sunset(180, 560)
VIEW = np.ascontiguousarray(DAY[:, :320])
OTHER = 40 * sunset(180, 320, seed=9)[::-1]
both_scales = pytest.mark.parametrize("scene_linear", [False, True])


def mapped(pictures, **options):
    mapper = VideoToneMapper(**options)
    return np.stack([mapper(picture) for picture in pictures]).astype(np.float32)


def levels(pictures, **options):
    return mapped(pictures, **options).mean((1, 2, 3))


def view(nits):
    return view_of_light(nits / np.float32(203), Scale.display)


def pan(count, step):
    return [DAY[:, step * index :][:, :320] for index in range(count)]


def test_the_grade_survives():
    card = VIEW.copy()
    card[120:160, 40:100] = 203
    white = mapped([card])[0, 130:150, 50:90]
    assert 0.7 < white.mean() / 255 < 0.95
    assert np.ptp(white, axis=2).max() <= 1
    assert mapped([VIEW / 30]).mean() < 0.5 * mapped([VIEW]).mean()


def test_steps_near_black_stay_apart():
    steps = np.repeat(np.float32([0, 0.05, 0.1, 0.2, 0.5, 1]), 50)[None, :, None] * np.ones((100, 1, 3), np.float32)
    shown = mapped([steps])[0, 50, 25::50, 1]
    assert shown[0] == 0
    assert np.diff(shown).min() >= 1


@pytest.mark.parametrize("nits", [400, 1000])
def test_skin_far_above_reference_white_keeps_its_shading_and_colour(nits):
    lit = 2 * VIEW
    lit[40:140, 100:220] = np.geomspace(nits / 2, nits, 120)[:, None] * [1, 0.55, 0.4]
    skin = mapped([lit])[0, 90, 110:210]
    assert skin.max() < 250
    assert np.ptp(skin[:, 0]) > 10
    assert (skin[:, 0] - skin[:, 2]).min() > 25


def test_a_bright_pure_green_stays_green():
    lit = VIEW.copy()
    lit[60:120, 100:200] = to_bt709(BT2020) @ [0, 1500, 0]
    red, green, blue = mapped([lit])[0, 90, 150]
    assert green > 200
    assert max(red, blue) < 0.75 * green


@both_scales
@pytest.mark.parametrize("length", [16, 60])
def test_a_fade_falls_steadily_to_black(scene_linear, length):
    shown = levels([VIEW[::2, ::2] * share**2.4 for share in np.linspace(1, 0, length)], scene_linear=scene_linear)
    assert (np.diff(shown)[shown[:-1] > 1] < 0).all()
    assert shown[-1] == 0


@both_scales
def test_a_flash_shows_and_leaves_nothing_behind(scene_linear):
    shown = levels([VIEW] * 6 + [8 * VIEW] * 2 + [VIEW] * 12, scene_linear=scene_linear)
    assert shown[6:8].min() > shown[5] + 25
    assert shown[8:] == pytest.approx(shown[5], abs=2)


def test_the_exposure_follows_a_lasting_change_slowly():
    shown = levels([VIEW[::2, ::2] / 2] + [6 * VIEW[::2, ::2]] * 60, fps=15)
    assert shown[1] > shown[-1] + 8
    assert np.abs(np.diff(shown[1:])).max() < 0.25 * (shown[1] - shown[-1])
    assert shown[-1] == pytest.approx(levels([6 * VIEW[::2, ::2]])[0], abs=3)


def test_a_still_scene_gives_still_output():
    assert np.ptp(mapped([VIEW] * 14), axis=0).max() <= 1


@both_scales
@pytest.mark.parametrize("period", [1, 7])
def test_a_blinking_lamp_does_not_pump_the_rest(scene_linear, period):
    lit = cv2.circle(VIEW.copy(), (40, 130), 18, (4000,) * 3, -1)
    shown = mapped(([VIEW] * period + [lit] * period) * (14 // period), scene_linear=scene_linear)
    assert np.ptp(shown[:, :, 140:].mean((1, 2, 3))) < 0.4


@both_scales
def test_after_a_cut_nothing_of_the_last_shot_is_left(scene_linear):
    after_cut = mapped([VIEW] * 3 + [OTHER] * 8, scene_linear=scene_linear)[3:]
    assert np.array_equal(after_cut, mapped([OTHER] * 8, scene_linear=scene_linear))


@pytest.mark.parametrize("bars", [((24, 24), (0, 0), (0, 0)), ((0, 0), (200, 200), (0, 0))])
def test_black_bars_hide_neither_a_cut_nor_a_pan(bars):
    first, second, other = (view(np.pad(picture, bars)) for picture in (*pan(2, 6), OTHER))
    assert motion_between(first, other) is None
    assert motion_between(first, second).shift[0] * (320 + sum(bars[1])) == pytest.approx(-6, abs=0.4)


def test_reset_forgets_and_results_are_the_callers_own():
    mapper = VideoToneMapper()
    first = mapper(VIEW)
    kept, first[:] = first.copy(), first + 2
    assert np.array_equal(mapper(VIEW), kept)
    mapper.reset()
    assert np.array_equal(mapper(VIEW * 3), VideoToneMapper()(VIEW * 3))


@pytest.mark.parametrize("step", [0, 3, 40])
@pytest.mark.parametrize("gain", [1, 0.02, 8])
def test_neither_a_pan_nor_a_change_of_light_is_a_cut(step, gain):
    before, after = pan(2, step)
    motion = motion_between(view(before), view(after * gain))
    assert motion.shift * (320, 180) == pytest.approx((-step, 0), abs=0.3)
    assert motion.light == pytest.approx(np.log2(gain), abs=0.05)


def test_a_moving_object_leaves_no_trail():
    pictures = [cv2.circle(VIEW.copy(), (30 + 24 * index, 140), 16, (900,) * 3, -1) for index in range(10)]
    difference = luminance((mapped(pictures) - mapped(pictures, buffer=False)).reshape(-1, 320, 3)).reshape(
        10, 180, 320
    )
    assert max(np.abs(cv2.blur(frame, (9, 9))).max() for frame in difference) < 3


def test_the_buffer_calms_a_noisy_pan():
    rng = np.random.default_rng(0)
    pictures = [picture * rng.normal(1, 0.01, (180, 320, 1)) for picture in pan(12, 5)]
    on, off = (mapped(pictures, buffer=buffer) for buffer in (True, False))
    assert np.abs(on[1:, :, :-5] - on[:-1, :, 5:]).mean() < 0.85 * np.abs(off[1:, :, :-5] - off[:-1, :, 5:]).mean()
    assert np.array_equal(off[7], mapped(pictures[7:8])[0])


def test_a_clips_grain_is_calmed_too(tmp_path):
    noise = np.random.default_rng(0).normal(1, 0.02, (6, 90, 160, 1)).astype(np.float32)
    write_hdr10(tmp_path / "a.mp4", VIEW[::2, ::2] * noise, crf=0)
    for name, buffer in (("on.mp4", True), ("off.mp4", False)):
        hdrkit.convert_video(tmp_path / "a.mp4", tmp_path / name, buffer=buffer, crf=0)
    on, off = (np.abs(np.diff(planes(tmp_path / name), axis=0)).mean() for name in ("on.mp4", "off.mp4"))
    assert on < 0.7 * off


def grids(pictures, seconds, buffer=True):
    grader = Grader(open_network("tonemap", device="cpu"), Look(), buffer)
    return np.stack([grader(view(picture), seconds, Metering()).grid for picture in pictures])


def test_the_gains_travel_with_a_pan_and_change_more_smoothly_than_the_networks_own():
    """The pan moves by one cell of the grid a frame."""
    steady, own = (grids(pan(20, 8), 1 / 30, buffer)[:, :, 8:22] for buffer in (True, False))
    jerk = [np.abs(x[1:, ..., :-1] - x[:-1, ..., 1:])[..., 4:-8].mean((1, 2, 3)).max() for x in (steady, own)]
    assert jerk[0] < 0.35 * jerk[1]


def test_tfr_carries_the_networks_features_from_frame_to_frame():
    """After an hour the steadying has forgotten everything, so that only TFR can tell the two apart."""
    first, second = pan(2, 20)
    alone = grids([second], 3600)[0]
    assert np.abs(grids([second, second], 3600)[1] - alone).max() < 1e-4
    assert np.abs(grids([first, second], 3600)[1] - alone).max() > 2e-3


@pytest.mark.parametrize(
    ("option", "low", "high", "measure"),
    [
        ("exposure", -1, 1, np.mean),
        ("contrast", -1, 1, np.std),
        ("highlights", -1, 1, lambda shown: np.quantile(shown, 0.9)),
        ("shadows", -1, 1, lambda shown: np.quantile(shown, 0.1)),
        ("saturation", 0, 1.5, lambda shown: np.ptp(shown, axis=3).mean()),
    ],
)
def test_the_look_options_work_on_clips(cli, option, low, high, measure):
    for name, value in (("low.mp4", low), ("high.mp4", high)):
        assert cli("video", master(), f"--{option}={value}", "-o", name).code == 0
    assert measure(frames("high.mp4")) > measure(frames("low.mp4")) + 8


def test_the_white_balance_works_on_clips(cli):
    for kelvin in (3000, 9000):
        cli("video", master(), "--white-balance", kelvin, "-o", f"{kelvin}.mp4")
    cool, warm = (frames(f"{kelvin}.mp4").mean((0, 1, 2)) for kelvin in (3000, 9000))
    assert warm[0] - warm[2] > cool[0] - cool[2] + 30


def test_a_clip_goes_through_its_network(tmp_path):
    save_model(ToneModel.build(ToneConfig()), untrained := tmp_path / "untrained.safetensors", overwrite=False)
    for name, weights in (("shipped.mp4", None), ("plain.mp4", untrained)):
        hdrkit.convert_video(master(), tmp_path / name, weights=weights, crf=0)
    assert np.abs(frames(tmp_path / "shipped.mp4") - frames(tmp_path / "plain.mp4")).mean() > 1


def test_weights_of_the_papers_preset_draw_the_picture_with_tfr(cli):
    save_model(
        ToneModel.build(ToneConfig(widths=(8, 8, 8), knots=0)), weights := Path("paper.safetensors"), overwrite=False
    )
    assert cli("video", master(), "--weights", weights, "--duration", 0.1, "-o", "a.mp4").code == 0
    assert frames("a.mp4").shape == (3, 96, 160, 3)
    assert np.abs(frames("a.mp4")[0] - mapped([150 * sunset(96, 200)[:, :160]], weights=weights)[0]).mean() < 4
    on, off = (mapped(pan(2, 20), weights=weights, buffer=buffer) for buffer in (True, False))
    assert np.array_equal(on[0], off[0])
    assert not np.array_equal(on[1], off[1])


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (37, 53)])
def test_any_size_and_bad_samples_work(shape):
    picture = np.full((*shape, 3), 50, np.float64)
    picture[-1, -1] = [np.nan, np.inf, -1]
    shown = mapped([picture, picture[::-1], picture * 0])
    assert shown.shape == (3, *shape, 3)
    assert shown[2].max() == 0
    with pytest.raises(hdrkit.HdrkitError, match="linear floats"):
        VideoToneMapper()(np.zeros((*shape, 3), np.uint8))
