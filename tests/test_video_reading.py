"""Whatever clip people have gives the right frames at the right times, or a clear error."""

import os
import shutil
import struct
from pathlib import Path

import av
import numpy as np
import pytest
from footage import (
    HLG_TAGS,
    beeps,
    box,
    broadcast,
    codecs,
    converted,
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

from hdrkit.color import camera_logs
from hdrkit.video import matroska
from hdrkit.video.source import open_source

OPEN_GOP = "-c:v libx264 -x264-params open-gop=1:keyint=12:min-keyint=12:scenecut=0:b-adapt=0:bframes=3"


def from_master(options):
    run(options, "-i", master())


@pytest.mark.parametrize(
    "options",
    [
        "-c:v prores_ks -pix_fmt yuv422p10le a.mov",
        "-c:v libvpx-vp9 -lossless 1 a.webm",
        "-c:v ffv1 -vf zscale=r=full,format=yuv444p12le a.mkv",
        "-c:v ffv1 -vf zscale,format=gbrp10le a.mkv",
        "-c copy a.ts",
    ],
)
def test_other_codecs_depths_and_ranges_give_the_same_picture(cli, options):
    from_master(options)
    assert cli("video", options.split()[-1], "--crf", 6).code == 0
    assert np.abs(frames("a.sdr.mp4") - expected()).mean() < 1.5


def test_hlg_gives_the_picture_that_the_same_light_gives_in_pq(cli):
    dim = "zscale=t=linear:npl=1000,format=gbrpf32le,exposure=-2"
    from_master(f"-vf {dim},zscale=t=smpte2084:npl=1000:m=2020_ncl:r=tv,format=yuv420p10le -c:v ffv1 pq.mkv")
    with open_source(Path("pq.mkv")) as source:
        nits = np.stack([frame.light()[..., 1] for frame in source.frames()])
    scene = (nits / 1000) ** (1 / 1.2)  # BT.2100's formulas, for greys.
    hlg = np.where(
        scene < 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991
    )
    power = (nits / 10000) ** 0.1593017578125
    pq = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    for name, signal in (("arib-std-b67", hlg), ("smpte2084", pq)):
        write_greys(f"{name}.mkv", signal.clip(0, 1)[:3], f"color_trc={name}")
        cli("video", f"{name}.mkv", "--crf", 6)
    lit = nits[:3] < 900
    assert np.abs(planes("arib-std-b67.sdr.mp4") - planes("smpte2084.sdr.mp4"))[lit].mean() < 1


def write_greys(name, signal, tags="color_trc=unknown"):
    luma = (64 + 876 * signal).round().astype("<u2")
    Path("raw").write_bytes(b"".join(plane.tobytes() + b"\0\2" * (plane.size // 2) for plane in luma))
    size = f"{luma.shape[2]}x{luma.shape[1]}"
    run(f"-f rawvideo -pix_fmt yuv420p10le -s {size} -i raw -vf setparams={tags}:range=tv -c:v ffv1 {name}")


# Black, 18 % grey and 90 % white, as the makers' own tables give them.
@pytest.mark.parametrize(
    ("transfer", "signals"),
    [
        ("apple-log", [0.150477, 0.488272, 0.681686]),
        ("s-log3", np.array([95, 420, 598]) / 1023),
        ("v-log", np.array([128, 433, 602]) / 1023),
    ],
)
def test_log_curves_give_their_makers_black_grey_and_white(cli, transfer, signals):
    decode = getattr(camera_logs, f"{transfer.replace('-', '_')}_to_linear")
    assert decode(np.array(signals)) == pytest.approx([0, 0.18, 0.9], rel=0.005, abs=1e-4)
    steps = np.diff(decode(np.linspace(0.1, 0.3, 2000)))
    assert steps[1:] / steps[:-1] == pytest.approx(1, abs=0.35), "its two pieces meet"
    write_greys("a.mkv", np.tile(np.repeat(signals, 32), (1, 48, 1)))
    assert "SDR" not in cli("video", "a.mkv", "--transfer", transfer).err
    black, grey, white = frames("a.sdr.mp4")[0, 24, 16::32, 1]
    assert black < 3
    assert 90 < grey < 140
    assert 180 < white < 245


def test_an_untagged_clip_gets_a_stated_guess_that_can_be_overridden(cli):
    from_master("-vf setparams=color_trc=unknown -c:v ffv1 a.mkv")
    assert cli("video", "a.mkv", "--crf", 6).err.count("guessing PQ") == 1
    assert np.abs(frames("a.sdr.mp4") - expected()).mean() < 1
    assert "guess" not in cli("video", "a.mkv", "--transfer", "hlg", "-o", "b.mkv").err
    assert np.abs(frames("b.mkv") - expected()).mean() > 5


def test_the_colour_space_can_be_overridden(cli):
    cli("video", master(), "--color-space", "bt709", "-o", "a.mp4")
    assert np.ptp(frames("a.mp4"), axis=3).mean() < 0.85 * np.ptp(expected(), axis=3).mean()


def test_sdr_is_announced_and_keeps_every_code(cli):
    assert "already SDR" in cli("video", converted(), "--crf", 0, "-o", "a.mkv").err
    assert np.array_equal(planes("a.mkv"), planes(converted()))


@pytest.mark.parametrize(
    "change",
    [
        "zscale=r=full:m=470bg",
        "zscale=p=2020:m=2020_ncl:t=2020_10,format=yuv420p10le",
        "zscale=m=470bg,setparams=colorspace=unknown",
    ],
)
def test_sdr_in_another_range_matrix_or_gamut_keeps_its_look(cli, change):
    run(f"-vf {change} -c:v ffv1 a.mkv", "-i", converted())
    assert "already SDR" in cli("video", "a.mkv", "--crf", 0).err
    error = frames("a.sdr.mp4") - expected()
    assert error.mean((0, 1, 2)) == pytest.approx(0, abs=1)
    assert np.abs(error).mean() < 1.5


def join(name, *parts):
    Path(name).write_bytes(b"".join(Path(part).read_bytes() for part in parts))


def test_a_change_of_transfer_in_mid_stream_is_followed(cli):
    from_master("-c:v libx264 -crf 4 pq.ts")
    run("-c:v libx264 -crf 4 sdr.ts", "-i", converted())
    join("a.ts", "pq.ts", "sdr.ts", "pq.ts")
    assert "partly already SDR" in cli("video", "a.ts", "--crf", 6).err
    assert np.abs(frames("a.sdr.mp4") - np.tile(expected(), (3, 1, 1, 1))).mean((1, 2, 3)).max() < 2


def test_a_change_of_size_is_fitted_between_bars(cli):
    from_master("-c:v libx264 wide.ts")
    from_master("-vf crop=96:96,scale=48:48 -c:v libx264 square.ts")
    join("a.ts", "wide.ts", "square.ts")
    assert cli("video", "a.ts").code == 0
    columns = frames("a.sdr.mp4")[-1].mean((0, 2))
    assert columns[np.r_[:30, 130:160]].max() < 3
    assert columns[34:126].min() > 50


@pytest.mark.parametrize("target", ["b.mp4", "b.mkv", "b.mov"])
def test_every_timestamp_is_kept(cli, target):
    from_master("-vf select='not(between(n,3,5))',setpts=PTS+0.2/TB -fps_mode passthrough -c:v ffv1 a.mkv")
    assert cli("video", "a.mkv", "-o", target).code == 0
    assert times(target) == pytest.approx(times("a.mkv"), abs=1e-3)


def assert_in_sync(path, count=1):
    assert len(flashes(path)) == count
    assert beeps(path) == pytest.approx(flashes(path), abs=0.008)
    assert np.diff(times(path)) == pytest.approx(0.04, abs=0.0011)
    assert times(path)[0] < 0.03


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mp4"])
def test_a_clock_offset_is_taken_off(cli, name):
    run(f"-c copy -output_ts_offset 3600 {name}", "-i", broadcast())
    assert cli("video", name).code == 0
    assert_in_sync("a.sdr.mp4")


@pytest.mark.parametrize("offset", [0, 100])
@pytest.mark.parametrize("target", ["b.mp4", "b.mkv"])
def test_joined_recordings_play_end_to_end_in_sync(cli, offset, target):
    run(f"-c copy -output_ts_offset {offset} second.ts", "-i", broadcast())
    join("a.ts", broadcast(), "second.ts", broadcast())
    assert cli("video", "a.ts", "-o", target).code == 0
    assert len(times(target)) == 150
    assert_in_sync(target, 3)


def test_a_recording_that_starts_between_key_frames_converts_from_the_first(cli):
    with av.open(str(broadcast())) as file:
        fourth = [packet.pos for packet in file.demux(video=0)][3]
    Path("a.ts").write_bytes(broadcast().read_bytes()[fourth + 50 :])
    assert cli("video", "a.ts").code == 0
    assert len(times("a.sdr.mp4")) == 40
    assert_in_sync("a.sdr.mp4")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_lossless_trim_of_an_open_group_of_pictures_converts(cli, name):
    run(f"-c copy {name}", "-ss", 0.7, "-i", broadcast("open.mp4", OPEN_GOP))
    assert cli("video", name).code == 0
    assert len(times("a.sdr.mp4")) == len(times(name))
    assert lag("a.sdr.mp4") == pytest.approx(lag(name), abs=0.004)


def test_an_edit_list_of_two_pieces_plays_as_one(cli):
    run("-c copy -movie_timescale 1000 a.mp4", "-i", broadcast("whole.mp4"))
    data = bytearray(Path("a.mp4").read_bytes())
    for scale in (48000, 12800):  # The sound's track, and then the picture's.
        at = (data.rindex(b"elst") if scale == 48000 else data.index(b"elst", data.rindex(b"moov"))) - 4
        lead = struct.unpack_from(">i", data, at + 20)[0]
        pieces = struct.pack(">8I", 0, 2, 600, lead, 1 << 16, 960, lead + round(1.04 * scale), 1 << 16)
        data[at : at + 28] = box(b"elst", pieces)
        for parent in (b"moov", b"trak", b"edts"):
            size = data.rindex(parent, 0, at) - 4
            struct.pack_into(">I", data, size, struct.unpack_from(">I", data, size)[0] + 12)
    Path("a.mp4").write_bytes(data)
    assert cli("video", "a.mp4").code == 0
    with av.open("a.mp4") as file:
        shown = [float(p.pts * p.time_base) for p in file.demux(video=0) if p.size and not p.is_discard]
    assert len(shown) == 39
    assert times("a.sdr.mp4") == pytest.approx(sorted(shown))


def test_interlaced_footage_shows_no_comb(cli):
    moving = "color=black:96x64:50:0.4[a];color=white:24x40:50[b];[a][b]overlay=x=4*n:y=12:shortest=1"
    run(f"-f lavfi -i {moving} -vf interlace=lowpass=0,format=yuv420p10le,{HLG_TAGS} -flags +ildct -c:v libx264 a.ts")
    assert cli("video", "a.ts").code == 0
    luma = planes("a.sdr.mp4")[1:-1, 20:44]
    assert np.abs(luma[:, ::2] - luma[:, 1::2]).mean() < 2
    assert np.diff(times("a.sdr.mp4")) == pytest.approx([0.04] * 9)


@pytest.mark.parametrize(
    "options",
    [
        "-display_rotation 90",
        "-display_rotation -90",
        "-display_rotation 180",
        "-display_rotation -90 -display_hflip",
        "-display_rotation 90 -display_hflip",
        "-display_vflip",
    ],
)
def test_rotation_and_mirroring_are_applied_as_a_player_would(cli, options):
    run("-c copy a.mp4", *options.split(), "-i", master())
    run("-c:v ffv1 played.mkv", *options.split(), "-i", converted())
    assert cli("video", "a.mp4").code == 0
    assert np.abs(frames("a.sdr.mp4") - frames("played.mkv")).mean() < 5


def test_the_containers_crop_is_applied(cli):
    with_boxes(box(b"clap", struct.pack(">8i", 120, 1, 64, 1, 10, 1, -8, 1)), "a.mp4")
    from_master("-vf crop=120:64:30:8 -c:v ffv1 cropped.mkv")
    assert cli("video", "a.mp4", "cropped.mkv", "--crf", 0).code == 0
    assert np.abs(frames("a.sdr.mp4") - frames("cropped.sdr.mp4")).mean() < 0.5


@pytest.mark.parametrize("options", ["-disposition:v:0 0 -disposition:v:1 default a.mkv", "a.mp4"])
def test_a_thumbnail_track_before_the_film_is_passed_over(cli, options):
    run(
        f"-map 0 -map 1 -c:v:0 mjpeg -c:v:1 copy {options}",
        "-f",
        "lavfi",
        "-i",
        "color=red:320x320:1:1",
        "-i",
        master(),
    )
    assert "left out video track 0" in cli("video", options.split()[-1]).err
    assert frames("a.sdr.mp4").shape == expected().shape


def test_the_default_track_is_converted_even_if_it_is_the_smaller(cli):
    from_master("-map 0 -map 0 -filter:v:1 scale=80:48 -c:v ffv1 -disposition:v:0 0 -disposition:v:1 default a.mkv")
    cli("video", "a.mkv")
    assert planes("a.sdr.mp4").shape == (12, 48, 80)


def test_an_odd_size_is_padded_with_its_own_edge(cli):
    from_master("-vf scale=161:97 -c:v ffv1 a.mkv")
    assert cli("video", "a.mkv", "--codec", "hevc").code == 0
    luma = planes("a.sdr.mp4")
    assert luma.shape == (12, 98, 162)
    assert np.abs(luma[..., -1] - luma[..., -2]).mean() < 2
    assert codecs("a.sdr.mp4") == ["hevc"]


@pytest.mark.parametrize("size", ["2:2", "4:300", "1000:2"])
def test_a_tiny_or_thin_clip_converts(cli, size):
    from_master(f"-vf scale={size},setsar=1 -frames:v 3 -c:v ffv1 a.mkv")
    assert cli("video", "a.mkv").code == 0
    assert 60 < planes("a.sdr.mp4").mean() < 200


@pytest.mark.parametrize(("profile", "compatible", "refused"), [(5, 0, True), (8, 1, False)])
def test_dolby_vision_needs_a_base_layer(cli, profile, compatible, refused):
    with_boxes(box(b"dvcC", struct.pack(">BBHB19x", 1, 0, profile << 9 | 0b1101, compatible << 4)), "a.mp4")
    assert ("Dolby Vision profile 5" in cli("video", "a.mp4").err) == refused
    assert Path("a.sdr.mp4").exists() != refused


def assert_refused(cli, path, words):
    outcome = cli("video", path)
    assert outcome.code == 1
    assert outcome.err.startswith(f"error: {path}: ")
    assert words in outcome.err
    assert list(Path().iterdir()) == [Path(path)]


@pytest.mark.parametrize("options", ["a.mp4", "-movflags faststart a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("share", [0, 0.501, 0.97])
def test_a_clip_cut_short_is_an_error(cli, options, share):
    from_master(f"-c copy {options}")
    path = Path(options.split()[-1])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert_refused(cli, path, "cut short" if share else "empty")


@pytest.mark.parametrize("options", ["a.mp4", "a.mkv", "-write_crc32 0 a.mkv", "-live 1 a.mkv", "a.ts"])
@pytest.mark.parametrize("video", ["hevc", "h264"])
def test_a_hole_in_a_clip_is_an_error(cli, options, video):
    run(f"-c copy -an {options}", "-i", broadcast() if video == "hevc" else broadcast("open.mp4", OPEN_GOP))
    path = Path(options.split()[-1])
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 4096] = bytes(4096)
    path.write_bytes(data)
    assert_refused(cli, path, "damaged")


def test_one_changed_byte_in_a_matroska_file_with_checksums_is_an_error(cli):
    run("-f lavfi -i testsrc2=64x64:25:0.2 -pix_fmt yuv420p -c:v rawvideo a.mkv")
    data = bytearray(Path("a.mkv").read_bytes())
    data[len(data) // 2] ^= 1
    Path("a.mkv").write_bytes(data)
    assert "damaged" in cli("video", "a.mkv").err


@given(st.lists(st.binary(max_size=20), max_size=4), st.binary(max_size=40))
def test_the_walk_through_matroska_accepts_what_is_sound_and_ends_on_anything(tmp_path_factory, blocks, noise):
    cluster = matroska.element(matroska.CLUSTER, *(matroska.element(0xA3, block) for block in blocks))
    for tail in (b"", b"\0" + noise):
        data = matroska.element(matroska.EBML) + matroska.element(matroska.SEGMENT, cluster, tail)
        (path := tmp_path_factory.getbasetemp() / "walked.mkv").write_bytes(data)
        with path.open("rb") as file:
            try:
                matroska.Structure(file, len(data)).check_to(len(data))
            except matroska.BrokenStructure:
                assert tail
            else:
                assert not tail


def test_sound_alone_and_playlists_are_refused(cli):
    run("-f lavfi -i sine=duration=0.4 a.m4a")
    assert_refused(cli, "a.m4a", "no video stream")
    shutil.copy(master(), "real.mp4")
    Path("list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    assert cli("video", "list.mp4").code == 1


def test_segments_that_were_put_together_again_play_on(cli):
    run("-c copy -map 0 -f segment -segment_time 0.8 %d.ts", "-i", broadcast())
    join("a.ts", "0.ts", "1.ts", "2.ts")
    assert cli("video", "a.ts").code == 0
    assert_in_sync("a.sdr.mp4")


def test_a_device_is_refused_unread(cli):
    assert "device" in cli("video", os.devnull, "-o", "a.mp4").err


def test_a_clip_over_the_limit_is_refused_from_its_header(cli):
    from_master("-c:v prores a.mov")
    Path("a.mov").write_bytes(
        Path("a.mov").read_bytes().replace(struct.pack(">2H", 160, 96), struct.pack(">2H", 25000, 17000))
    )
    assert_refused(cli, "a.mov", "400 megapixels")


@pytest.mark.parametrize("name", ["-y é [b] %d.MP4", "concat:a.mp4", "caf\udce9.mp4"])
def test_names_are_never_options_protocols_or_patterns(cli, name):
    shutil.copy(master(), name)
    assert cli("video", "--", name).err == f"wrote {name[:-4]}.sdr.mp4\n"


def test_a_tag_that_is_not_utf8_does_not_cost_the_clip(cli):
    from_master("-c copy -metadata title=cafXX a.mp4")
    Path("a.mp4").write_bytes(Path("a.mp4").read_bytes().replace(b"cafXX", b"caf\xe9\xff"))
    assert cli("video", "a.mp4").code == 0


def test_a_folder_of_clips_is_a_batch_that_skips_its_results_and_perhaps_sdr(cli):
    Path("card/day").mkdir(parents=True)
    shutil.copy(master(), "card/day/a.mp4")
    shutil.copy(converted(), "card/b.mp4")
    assert "1 planned" in cli("video", "card", "-r", "--skip-sdr", "--dry-run").err
    outcome = cli("video", "card", "-r", "--skip-sdr")
    assert (outcome.code, outcome.err.splitlines()[-1]) == (0, "1 written, 1 skipped, 0 failed")
    assert [str(path) for path in Path().rglob("*.sdr.*")] == [str(Path("card/day/a.sdr.mp4"))]
    assert "skipped, as it exists" in cli("video", "card/day").err
