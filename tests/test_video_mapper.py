import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hdrkit import VideoToneMapper
from hdrkit.color.primaries import BT2020, luminance, to_bt709
from hdrkit.color.transfer import nits_to_pq
from hdrkit.evaluation.example import sunset
from hdrkit.video.planes import Graded, PlaneGrader, from_rgb
from hdrkit.video.signal import MATRIX_2020, Signal, to_ycbcr

DAY = 150 * sunset(180, 400)
VIEW = DAY[:, :320]


def mapped(frames, **options):
    mapper = VideoToneMapper(**options)
    return np.stack([mapper(frame) for frame in frames]).astype(np.float32)


@pytest.mark.parametrize("signal", [Signal("pq"), Signal("hlg"), Signal("pq", bits=12, full_range=True)])
@pytest.mark.parametrize("size", [(320, 180), (1440, 810)])
def test_the_tables_match_the_exact_formulas(signal, size):
    colours = cv2.resize(
        np.random.default_rng(0).uniform(0, 1, (3, 4, 3)) ** 4, size, interpolation=cv2.INTER_CUBIC
    ).clip(0)
    encoded = cv2.transform(nits_to_pq(colours * np.geomspace(5, 3000, size[0])[:, None]), to_ycbcr(MATRIX_2020))
    zero, one = signal.normalised(np.array([[0.0] * 3, [1.0] * 3]))
    codes = ((encoded - zero) / (one - zero)).astype(np.float32)
    chroma = [cv2.resize(codes[..., c], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for c in (1, 2)]
    fast = PlaneGrader(signal)(*(plane.round().astype(np.uint16) for plane in (codes[..., 0], *chroma)))
    exact = from_rgb(signal.display(codes))
    for got, wanted in zip(
        (fast.luma(fast.guide), *fast.chroma), (exact.luma(exact.guide), *exact.chroma), strict=True
    ):
        assert cv2.absdiff(got, wanted).mean() < 0.7
        assert np.quantile(cv2.absdiff(got, wanted), 0.95) <= 3


def test_the_grade_survives():
    card = VIEW.copy()
    card[120:160, 40:100] = 203
    white = mapped([card])[0, 130:150, 50:90]
    assert 0.75 < white.mean() / 255 < 0.95
    assert np.ptp(white, axis=2).max() <= 1
    assert mapped([VIEW / 30]).mean() < 0.5 * mapped([VIEW]).mean()


@pytest.mark.parametrize("scene_linear", [False, True])
def test_a_fade_falls_steadily_to_black(scene_linear):
    levels = mapped([VIEW * share**2.4 for share in np.linspace(1, 0, 16)], scene_linear=scene_linear).mean((1, 2, 3))
    assert (np.diff(levels) < 0).all()
    assert levels[-1] == 0


def test_a_bright_pure_green_stays_green():
    lit = VIEW.copy()
    lit[60:120, 100:200] = to_bt709(BT2020) @ [0, 1500, 0]
    red, green, blue = mapped([lit])[0, 90, 150]
    assert green > 200
    assert max(red, blue) < 0.75 * green


def test_a_still_scene_gives_still_output():
    assert np.ptp(mapped([VIEW] * 12), axis=0).max() <= 1


@pytest.mark.parametrize("scene_linear", [False, True])
def test_a_blinking_lamp_does_not_pump_the_rest(scene_linear):
    lit = cv2.circle(VIEW.copy(), (40, 130), 18, (4000,) * 3, -1)
    assert np.ptp(mapped([VIEW, lit] * 5, scene_linear=scene_linear)[:, :, 140:].mean((1, 2, 3))) < 0.4


@pytest.mark.parametrize("scene_linear", [False, True])
def test_after_a_cut_nothing_of_the_last_shot_is_left(scene_linear):
    other = 40 * sunset(180, 320, seed=9)[::-1]
    assert np.array_equal(
        mapped([VIEW] * 3 + [other], scene_linear=scene_linear)[-1], mapped([other], scene_linear=scene_linear)[0]
    )


def test_a_moving_object_leaves_no_trail():
    frames = [cv2.circle(VIEW.copy(), (30 + 24 * index, 140), 16, (900,) * 3, -1) for index in range(9)]
    difference = luminance(mapped(frames)[-1] - mapped(frames[-1:])[0])
    assert np.abs(cv2.blur(difference, (9, 9))).max() < 4


def test_the_buffer_steadies_a_noisy_pan():
    rng = np.random.default_rng(0)
    frames = [DAY[:, 5 * index :][:, :320] * rng.normal(1, 0.01, (180, 320, 1)) for index in range(12)]
    on, off = (mapped(frames, buffer=buffer) for buffer in (True, False))
    assert np.abs(on[1:, :, :-5] - on[:-1, :, 5:]).mean() < 0.85 * np.abs(off[1:, :, :-5] - off[:-1, :, 5:]).mean()
    assert np.array_equal(off[7], mapped(frames[7:8])[0])


@settings(max_examples=6)
@given(st.integers(2, 7))
def test_batches_give_what_single_frames_give(size):
    single, several = VideoToneMapper(), VideoToneMapper()
    views = [DAY[:, 7 * index :][:, :320] for index in range(4)] + [VIEW[::-1] / 4] * 3
    frames = [Graded(luminance(single.grade(view))) for view in views]
    together = several.lumas(frames[:size]) + (several.lumas(frames[size:]) if size < 7 else [])
    for frame, luma in zip(frames, together, strict=True):
        assert cv2.absdiff(single.lumas([frame])[0], luma).mean() < 0.01
