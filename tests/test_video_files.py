import shutil
import struct
from pathlib import Path

import av
import numpy as np
import pytest
from material import decoded, ffmpeg

import hdrkit
from hdrkit.evaluation.example import sunset, write_hdr10

SINE = ("-f", "lavfi", "-i", "sine=duration=0.4")


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    wide = 150 * sunset(96, 200)
    write_hdr10(path := tmp_path_factory.mktemp("video") / "master.mp4", (wide[:, 3 * i :][:, :160] for i in range(12)))
    return path


@pytest.fixture(scope="module")
def expected(master):
    hdrkit.convert_video(master, master.with_name("expected.mp4"))
    return decoded(master.with_name("expected.mp4"))[0].astype(np.float32)


def tracks(path):
    with av.open(str(path)) as file:
        return [stream.codec_context.codec.canonical_name for stream in file.streams if stream.codec_context]


def test_the_output_is_plain_bt709_h264_with_its_index_first(cli, master):
    mastering = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(1000,1):log-level=none"
    ffmpeg("-i", master, "-c:v", "libx265", "-x265-params", mastering, "clip.mp4")
    assert cli("video", "clip.mp4", "--buffer").code == 0
    with av.open("clip.sdr.mp4") as file:
        frame, codec = next(file.decode(video=0)), file.streams.video[0].codec_context
        assert (codec.name, frame.format.name) == ("h264", "yuv420p")
        assert (frame.color_primaries, frame.color_trc, frame.colorspace, frame.color_range) == (1, 1, 1, 1)
        assert not any("master" in str(kind).lower() for kind in (*frame.side_data, *codec.coded_side_data))
    data = Path("clip.sdr.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    assert sorted(path.name for path in Path().iterdir()) == ["clip.mp4", "clip.sdr.mp4"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mov", "-c:v prores_ks -pix_fmt yuv422p10le"),
        ("a.webm", "-c:v libvpx-vp9 -lossless 1"),
        ("a.mkv", "-c:v ffv1 -vf zscale=r=full,format=yuv444p12le"),
        ("a.ts", "-c copy"),
    ],
)
def test_other_codecs_depths_and_ranges_give_the_same_picture(cli, master, expected, name, options):
    ffmpeg("-i", master, *options.split(), name)
    assert cli("video", name).code == 0
    assert np.abs(decoded("a.sdr.mp4")[0] - expected).mean() < 2.5


def test_an_untagged_clip_gets_a_stated_guess_that_can_be_overridden(cli, master, expected):
    ffmpeg("-i", master, "-vf", "setparams=color_trc=unknown", "-c:v", "ffv1", "a.mkv")
    assert "guessing PQ" in cli("video", "a.mkv").err
    assert np.abs(decoded("a.sdr.mp4")[0] - expected).mean() < 1
    assert "guess" not in cli("video", "a.mkv", "--transfer", "hlg", "-o", "b.mkv").err
    assert np.abs(decoded("b.mkv")[0] - expected).mean() > 5


@pytest.mark.parametrize(
    "options",
    ["-c:v libx264", "-vf scale=out_range=pc:out_color_matrix=bt601 -colorspace bt470bg -color_range pc -c:v ffv1"],
)
def test_sdr_is_announced_and_left_as_it_is(cli, master, expected, options):
    ffmpeg("-i", master.with_name("expected.mp4"), *options.split(), "a.mkv")
    assert "already SDR" in cli("video", "a.mkv").err
    assert (decoded("a.sdr.mp4")[0] - expected).mean((0, 1, 2)) == pytest.approx(0, abs=2)


@pytest.mark.parametrize("target", ["b.mp4", "b.mkv", "b.mov"])
def test_every_timestamp_is_kept(cli, master, target):
    ffmpeg(
        "-i",
        master,
        "-vf",
        "select='not(between(n,3,5))',setpts=PTS+0.2/TB",
        "-fps_mode",
        "passthrough",
        "-c:v",
        "ffv1",
        "a.mkv",
    )
    assert cli("video", "a.mkv", "-o", target).code == 0
    assert decoded(target)[1] == pytest.approx(decoded("a.mkv")[1], abs=1e-3)


@pytest.mark.parametrize(
    "options",
    ["-display_rotation 90", "-display_rotation 180", "-display_rotation -90 -display_hflip", "-display_vflip"],
)
def test_rotation_and_mirroring_are_applied_as_a_player_would(cli, master, expected, options):
    ffmpeg(*options.split(), "-i", master, "-c", "copy", "a.mp4")
    ffmpeg(*options.split(), "-i", master.with_name("expected.mp4"), "-c:v", "ffv1", "played.mkv")
    assert cli("video", "a.mp4").code == 0
    assert np.abs(decoded("a.sdr.mp4")[0].astype(int) - decoded("played.mkv")[0]).mean() < 3


def test_an_odd_size_is_padded(cli, master):
    ffmpeg("-i", master, "-vf", "scale=161:97", "-c:v", "ffv1", "a.mkv")
    assert cli("video", "a.mkv", "--codec", "hevc").code == 0
    assert decoded("a.sdr.mp4")[0].shape == (12, 98, 162, 3)
    assert tracks("a.sdr.mp4") == ["hevc"]


def test_audio_subtitles_chapters_and_time_carry_over_but_location_does_not(cli, master):
    Path("a.srt").write_text("1\n00:00:00,000 --> 00:00:00,300\nHello\n")
    Path("a.txt").write_text(
        ";FFMETADATA1\nlocation=+48.8+002.3/\ncreation_time=2024-05-06T07:08:09Z\n"
        "[CHAPTER]\nTIMEBASE=1/1000\nSTART=0\nEND=300\ntitle=Dawn\n"
    )
    maps = "-map 0 -map 1 -map 1 -map 2 -map_metadata 3 -c:v copy -c:a:0 aac -c:a:1 truehd -ar 48000 -strict -2"
    ffmpeg("-i", master, *SINE, "-i", "a.srt", "-i", "a.txt", *maps.split(), "a.mkv")
    assert "truehd audio track to AAC" in cli("video", "a.mkv").err
    assert "note" not in cli("video", "a.mkv", "-o", "b.mkv").err
    assert tracks("a.sdr.mp4") == ["h264", "aac", "aac", "mov_text"]
    assert tracks("b.mkv") == ["h264", "aac", "truehd", "ass"]
    for name in ("a.sdr.mp4", "b.mkv"):
        with av.open(name) as file:
            assert file.chapters()[0]["metadata"]["title"] == "Dawn"
            assert file.metadata["creation_time"] == "2024-05-06T07:08:09.000000Z"
        assert b"+48.8" not in Path(name).read_bytes()


@pytest.mark.parametrize(("profile", "compatible", "refused"), [(5, 0, True), (8, 1, False)])
def test_dolby_vision_needs_a_base_layer(cli, master, profile, compatible, refused):
    data = bytearray(master.read_bytes())
    box = struct.pack(">I4sBBHB19x", 32, b"dvcC", 1, 0, profile << 9 | 0b1101, compatible << 4)
    at = data.rindex(b"hvcC") - 4
    for parent in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"hev1"):
        size = data.rindex(parent, 0, at) - 4
        struct.pack_into(">I", data, size, struct.unpack_from(">I", data, size)[0] + len(box))
    Path("a.mp4").write_bytes(data[:at] + box + data[at:])
    assert ("Dolby Vision profile 5" in cli("video", "a.mp4").err) == refused
    assert Path("a.sdr.mp4").exists() != refused


@pytest.mark.parametrize("options", ["a.mp4", "-movflags faststart a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("share", [0, 0.501, 0.97])
def test_a_clip_cut_short_is_an_error(cli, master, options, share):
    ffmpeg("-i", master, "-c", "copy", *options.split())
    path = Path(options.split()[-1])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert cli("video", path).err.startswith(f"error: {path}: ")
    assert list(Path().iterdir()) == [path]


def test_sound_alone_and_playlists_are_refused(cli, master):
    ffmpeg(*SINE, "a.m4a")
    assert "no video stream" in cli("video", "a.m4a").err
    shutil.copy(master, "real.mp4")
    Path("list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    assert cli("video", "list.mp4").code == 1


@pytest.mark.parametrize("name", ["-y é [b] %d.MP4", "concat:a.mp4"])
def test_names_are_never_options_protocols_or_patterns(cli, master, name):
    shutil.copy(master, name)
    assert cli("video", "--", name).err == f"wrote {name[:-4]}.sdr.mp4\n"


def test_a_folder_of_frames_is_one_clip_in_natural_order(cli):
    Path("shot").mkdir()
    for number in (9, 10, 11):
        hdrkit.save(f"shot/f{number}.exr", 1e-3 * sunset(65, 96) * 0.8**number)
    assert "--fps" in cli("video", "shot").err
    assert cli("video", "shot", "--fps", "23.976").code == 0
    frames, times = decoded("shot.sdr.mp4")
    assert times == pytest.approx([0, 1001 / 24000, 2002 / 24000], abs=1e-6)
    assert 160 > frames[0].mean() > frames[1].mean() > frames[2].mean() > 60


def test_a_folder_of_clips_is_a_batch_that_skips_its_results(cli, master):
    shutil.copy(master, "a.mp4")
    assert cli("video", ".").err == "wrote a.sdr.mp4\n"
    assert cli("video", ".").err == "skipped, as it exists: a.sdr.mp4\n"
