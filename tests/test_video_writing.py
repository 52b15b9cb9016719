"""The output: its codecs, its parts, and all that carries over."""

import os
import struct
import sys
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from footage import (
    beeps,
    box,
    broadcast,
    codecs,
    expected,
    flashes,
    frames,
    lag,
    master,
    planes,
    run,
    times,
    with_boxes,
)
from hypothesis import given
from hypothesis import strategies as st

import hdrkit
from hdrkit.evaluation.example import sunset, write_hdr10
from hdrkit.video.tags import later_timecode

SINE = ("-f", "lavfi", "-i", "sine=duration=0.4")


def tags(path):
    with av.open(path) as file:
        return {name.lower(): value for name, value in file.metadata.items()}


def test_the_output_is_plain_bt709_h264_with_its_index_first(cli):
    mastering = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(1000,1):log-level=none"
    run(f"-c:v libx265 -x265-params {mastering} clip.mp4", "-i", master())
    for options in (["--buffer"], ["--transfer", "sdr", "--overwrite"]):
        assert cli("video", "clip.mp4", *options).code == 0
        with av.open("clip.sdr.mp4") as file:
            frame, codec = next(file.decode(video=0)), file.streams.video[0].codec_context
            assert (codec.name, frame.format.name) == ("h264", "yuv420p")
            assert (frame.color_primaries, frame.color_trc, frame.colorspace, frame.color_range) == (1, 1, 1, 1)
            assert not any("master" in str(kind).lower() for kind in (*frame.side_data, *codec.coded_side_data))
    data = Path("clip.sdr.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    assert sorted(path.name for path in Path().iterdir()) == ["clip.mp4", "clip.sdr.mp4"]


def test_the_output_needs_room_only_once(tmp_path):
    seen = set()
    hdrkit.convert_video(broadcast(), tmp_path / "a.mp4", progress=lambda *_: seen.update(tmp_path.glob("*.partial")))
    assert len(seen) == 1


def test_a_file_that_appears_during_the_run_is_kept(tmp_path):
    with pytest.raises(hdrkit.HdrkitError, match="already exists"):
        hdrkit.convert_video(master(), out := tmp_path / "a.mp4", progress=lambda *_: out.write_text("mine"))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("options", "name", "codec", "layout"),
    [
        ("--bits 10", "a.sdr.mp4", "h264", "yuv420p10le"),
        ("--codec hevc --bits 10", "a.sdr.mp4", "hevc", "yuv420p10le"),
        ("--codec prores", "a.sdr.mov", "prores", "yuv422p10le"),
        ("--codec av1", "a.sdr.mp4", "av1", "yuv420p"),
        ("--encoder libx265 --format mkv", "a.sdr.mkv", "hevc", "yuv420p"),
        ("--encoder prores_ks", "a.sdr.mov", "prores", "yuv422p10le"),
    ],
)
def test_each_codec_and_depth_shows_the_same_picture(cli, options, name, codec, layout):
    run("-c copy a.mp4", "-i", master())
    assert cli("video", "a.mp4", "--crf", 6, *options.split()).code == 0
    with av.open(name) as file:
        frame = next(file.decode(video=0))
        assert (frame.format.name, frame.color_trc, frame.colorspace) == (layout, 1, 1)
    assert codecs(name) == [codec]
    assert np.abs(frames(name) - expected()).mean() < 2
    assert times(name) == pytest.approx(times(master()), abs=1e-3)


def test_ten_bits_hold_more_than_eight(cli):
    cli("video", master(), "--bits", 10, "--crf", 0, "-o", "a.mkv")
    assert np.bincount(planes("a.mkv")[0].astype(int).ravel() % 4).min() > 0.2 * 96 * 160


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--encoder h264_nothing", "no encoder h264_nothing"),
        ("--encoder aac", "does not write h264 or"),
        ("--encoder libx265 --codec av1", "does not write av1"),
        ("--encoder h264_v4l2m2m --bits 10", "h264_v4l2m2m"),
        ("--codec prores -o a.mp4", "does not hold ProRes"),
        ("--bits 12", "12 bits"),
        ("--start 9", "ends before the start"),
        ("--duration 0", "more than 0"),
        ("-o a.avi", "must end in"),
    ],
)
def test_what_cannot_be_written_is_a_clear_error(cli, options, words):
    outcome = cli("video", master(), "-o", "a.mov", *options.split())
    assert (outcome.code, words in outcome.err, list(Path().iterdir())) == (1, True, [])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has these policies")
def test_av1_leaves_its_caller_an_ordinary_thread(cli):
    policy = os.sched_getscheduler(0)
    assert cli("video", master(), "--codec", "av1", "-o", "a.mp4").code == 0
    assert os.sched_getscheduler(0) == policy


def test_an_encoder_that_cannot_start_is_a_clear_error(cli):
    run("-vf scale=20000:2,setsar=1 -frames:v 1 -c:v ffv1 a.mkv", "-i", master())
    assert "libx264 cannot start" in cli("video", "a.mkv", "--encoder", "libx264").err


@pytest.mark.parametrize("target", ["b.mp4", "b.mkv"])
def test_max_size_bounds_the_longer_side_and_the_shape_of_pixels_is_kept(cli, target):
    run("-c copy -aspect 10:3 a.mkv", "-i", master())
    cli("video", "a.mkv", "--max-size", 81, "-o", target)
    assert planes(target).shape == (12, 48, 80)
    with av.open(target) as file:
        assert file.streams.video[0].display_aspect_ratio == Fraction(10, 3)


@pytest.mark.parametrize("source", ["a.ts", "a.mp4", "a.mkv"])
@pytest.mark.parametrize("start", [0.9, 10.9])
def test_a_part_has_its_own_frames_and_sound(cli, source, start):
    run(f"-c copy {source}", "-stream_loop", 6, "-i", broadcast("whole.mp4"))
    assert cli("video", source, "--start", f"0:{start}", "--duration", 0.8).code == 0
    assert times("a.sdr.mp4")[0] == 0
    assert len(times("a.sdr.mp4")) == 20
    with av.open(source) as file:
        origin = file.start_time / av.time_base if source == "a.ts" else 0
    flash = next(time - origin for time in flashes(source) if time - origin > start)
    assert flashes("a.sdr.mp4") == pytest.approx([flash - start], abs=0.045)
    offset = beeps(source)[round(start // 2)] - flashes(source)[round(start // 2)]
    assert beeps("a.sdr.mp4") == pytest.approx([flashes("a.sdr.mp4")[0] + offset], abs=0.008)
    with av.open("a.sdr.mp4") as file:
        assert float(file.streams.audio[0].duration * file.streams.audio[0].time_base) == pytest.approx(0.8, abs=0.03)


def test_chapters_move_with_a_part(cli):
    spans = {"Before": (0, 200), "During": (200, 1000), "Next": (1000, 1700), "After": (1700, 2000)}
    chapters = (f"[CHAPTER]\nTIMEBASE=1/1000\nSTART={a}\nEND={b}\ntitle={name}\n" for name, (a, b) in spans.items())
    Path("a.txt").write_text(";FFMETADATA1\n" + "".join(chapters))
    run("-map_metadata 1 -c copy a.mp4", "-i", broadcast("whole.mp4"), "-i", "a.txt")
    cli("video", "a.mp4", "--start", 0.4, "--duration", 1, "-o", "b.mkv")
    with av.open("b.mkv") as file:
        found = [(c["metadata"]["title"], round(float(c["start"] * c["time_base"]), 2)) for c in file.chapters()]
    assert found == [("During", 0), ("Next", 0.6)]


def test_a_single_frame_is_as_the_clip_shows_it(cli):
    """The light rises, so the exposure at the chosen frame is not the one that it would get alone."""
    write_hdr10(Path("a.mp4"), (sunset(64, 96) * (50 if index < 10 else 800) for index in range(20)))
    cli("video", "a.mp4", "--crf", 0)
    for name, options in (("frame.png", []), ("alone.png", ["--no-buffer"])):
        assert cli("video", "a.mp4", "--start", 0.5, "-o", name, *options).code == 0
    frame, alone = (cv2.imread(name)[..., ::-1].mean((0, 1)) for name in ("frame.png", "alone.png"))
    assert frame == pytest.approx(frames("a.sdr.mp4")[15].mean((0, 1)), abs=1.5)
    assert frame.mean() > alone.mean() + 5


def test_audio_subtitles_and_chapters_carry_over(cli):
    Path("a.srt").write_text("1\n00:00:00,100 --> 00:00:00,300\nHello\n")
    Path("a.txt").write_text(";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/1000\nSTART=0\nEND=300\ntitle=Dawn\n")
    maps = "-map 0 -map 1 -map 1 -map 2 -map_metadata 3 -c:v copy -c:a:0 aac -c:a:1 truehd -ar 48000 -strict -2"
    run(f"{maps} -metadata:s:a:1 language=fra a.mkv", "-i", master(), *SINE, "-i", "a.srt", "-i", "a.txt")
    assert "truehd audio track to AAC" in cli("video", "a.mkv").err
    assert "note" not in cli("video", "a.mkv", "-o", "b.mkv").err
    assert "data track" not in cli("video", "a.sdr.mp4", "-o", "c.mkv").err
    assert codecs("a.sdr.mp4") == ["h264", "aac", "aac", "mov_text"]
    assert codecs("b.mkv") == ["h264", "aac", "truehd", "ass"]
    for name in ("a.sdr.mp4", "b.mkv", "c.mkv"):
        with av.open(name) as file:
            assert file.chapters()[0]["metadata"]["title"] == "Dawn"
            assert file.streams.audio[1].language == "fra"
            cue = next(packet for packet in file.demux(subtitles=0) if b"Hello" in bytes(packet))
            assert (cue.pts * cue.time_base, cue.duration * cue.time_base) == pytest.approx((0.1, 0.2), abs=0.03)
        with av.open(name) as file:
            assert sum(sound.samples for sound in file.decode(audio=1)) == pytest.approx(0.4 * 48000, abs=2100)


@pytest.mark.parametrize("options", ["-c:a pcm_s16le a.mov", "-c:a mp2 a.ts", "-c:a aac a.mp4"])
@pytest.mark.parametrize("target", ["b.mp4", "b.mkv"])
def test_sound_stays_in_sync_whether_copied_or_converted(cli, options, target):
    run(f"-c:v copy {options}", "-i", broadcast("whole.mp4"))
    source = options.split()[-1]
    assert cli("video", source, "-o", target).code == 0
    assert lag(target) == pytest.approx(lag(source), abs=0.004)
    assert times(target)[0] < 0.02


@pytest.mark.parametrize(
    ("layout", "container"),
    [("5.1.4", "mov"), ("7.1.4", "mov"), ("7.1.4", "mkv"), ("2.1", "mov"), ("5.1(side)", "mkv")],
)
def test_audio_of_any_layout_is_converted(cli, layout, container):
    sound = "-f", "lavfi", "-i", f"aevalsrc=sin(3000*t):c={layout}:d=0.4:s=192000"
    run(f"-c:v copy -c:a pcm_s16le a.{container}", "-i", master(), *sound)
    assert "audio track to AAC" in cli("video", next(Path().iterdir())).err
    with av.open("a.sdr.mp4") as file:
        assert max(sound.to_ndarray().max() for sound in file.decode(audio=0)) > 0.3


def test_aac_without_its_header_is_converted(cli):
    run("-c copy -movflags frag_keyframe+empty_moov -bsf:a aac_adtstoasc a.mp4", "-i", broadcast())
    assert cli("video", "a.mp4", "-o", "b.mkv").code == 0
    assert lag("b.mkv") == pytest.approx(lag("a.mp4"), abs=0.004)


def test_subtitles_that_overlap_or_are_not_utf8_do_not_cost_the_clip(cli):
    cues = (f"{n}\n00:00:00,100 --> 00:00:00,300\n{text}\n" for n, text in enumerate(("One", "cafXX", "Two"), 1))
    Path("a.srt").write_text("\n".join(cues))
    run("-c copy -write_crc32 0 a.mkv", "-i", master(), "-i", "a.srt")
    Path("a.mkv").write_bytes(Path("a.mkv").read_bytes().replace(b"cafXX", b"caf\xe9 "))
    assert "not UTF-8" in cli("video", "a.mkv").err
    assert all(text in Path("a.sdr.mp4").read_bytes() for text in (b"One", b"Two"))


def test_fonts_stay_in_matroska_and_get_a_notice_elsewhere(cli):
    Path("font.ttf").write_bytes(b"glyphs")
    run("-attach font.ttf -metadata:s:t mimetype=font/ttf -c copy a.mkv", "-i", master())
    assert "left out attachment" in cli("video", "a.mkv").err
    cli("video", "a.mkv", "-o", "b.mkv")
    with av.open("b.mkv") as file:
        assert [(font.name, font.data) for font in file.streams.attachments] == [("font.ttf", b"glyphs")]


@pytest.mark.parametrize("target", ["b.mp4", "b.mov", "b.mkv"])
@pytest.mark.parametrize("camera", [{}, {"com.apple.quicktime.model": "Phone"}])
def test_tags_carry_over_once_and_the_location_only_if_asked(cli, target, camera):
    described = {"creation_time": "2024-05-06T07:08:09.000000Z", "copyright": "© A; B=C", "title": "-y %d"}
    given = described | camera | {"com.apple.quicktime.location.ISO6709": "+48.5000+002.2500/", "gps": "+48.5"}
    words = [word for name, value in given.items() for word in ("-metadata", f"{name}={value}")]
    run("-c copy -movflags use_metadata_tags a.mov", "-i", master(), *words)
    assert "left out the location" in cli("video", "a.mov", "-o", target).err
    assert tags(target).items() >= (described | ({"model": "Phone"} if camera else {})).items()
    assert "48.5" not in str(tags(target))
    assert "location" not in cli("video", "a.mov", "-o", target, "--overwrite", "--keep-location").err
    assert "+48.5000+002.2500" in str(tags(target))


@pytest.mark.parametrize("target", ["b.mp4", "b.mov", "b.mkv"])
def test_timecode_carries_over_and_follows_the_start(cli, target):
    run("-c copy -timecode 01:02:03:28 a.mov", "-i", master())
    assert "note" not in cli("video", "a.mov", "-o", target, "--start", 0.1).err
    with av.open(target) as file:
        assert {k.lower(): v for k, v in file.streams.video[0].metadata.items()}["timecode"] == "01:02:04:01"


@given(st.integers(0, 10**6), st.integers(0, 10**6), st.sampled_from([":", ";"]), st.sampled_from([30, 60]))
def test_timecodes_add_up(first, second, mark, rate):
    start, rate = f"00:00:00{mark}00", Fraction(1000 * rate, 1001)
    assert later_timecode(later_timecode(start, first, rate), second, rate) == later_timecode(
        start, first + second, rate
    )


def test_drop_frame_timecode_skips_numbers_in_all_but_each_tenth_minute():
    rate = Fraction(30000, 1001)
    assert later_timecode("00:00:59;29", 1, rate) == "00:01:00;02"
    assert later_timecode("00:09:59;29", 1, rate) == "00:10:00;00"
    assert later_timecode("soon", 1, rate) is None


@pytest.mark.parametrize(
    "options", ["-o b.mp4", "-o b.mkv", "--codec hevc -o b.mp4", "--codec av1 -o b.mp4", "--codec prores -o b.mkv"]
)
def test_360_and_stereo_tags_carry_over(cli, options):
    pose = box(b"prhd", struct.pack(">4i", 0, 90 << 16, -10 << 16, 0))
    sphere = box(b"sv3d", box(b"svhd", bytes(5)), box(b"proj", pose, box(b"equi", struct.pack(">5I", 0, 0, 0, 9, 7))))
    with_boxes(box(b"st3d", bytes(4), b"\1") + sphere, "a.mp4")
    assert "note" not in cli("video", "a.mp4", *options.split()).err
    with av.open("a.mp4") as source, av.open(options.split()[-1]) as result:
        given, kept = (file.streams.video[0].codec_context.coded_side_data for file in (source, result))
    assert (kept["spherical"], kept["stereo_3d"][:8]) == (given["spherical"], given["stereo_3d"][:8])
    assert np.abs(frames(options.split()[-1]) - expected()).mean() < 4
    assert "left out its 360 tag" in cli("video", "a.mp4", "-o", "c.mov").err
