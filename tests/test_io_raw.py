import struct
import sys
from types import SimpleNamespace

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from picture_files import (
    COLOURS,
    RGGB,
    STRIPES,
    TO_CAMERA,
    XYZ_TO_CAMERA,
    box,
    dng,
    fractions,
    opcodes,
    stripe_colours,
    written,
)

import hdrkit
from hdrkit import HdrkitError
from hdrkit.io.demosaic import bayer_to_rgb
from hdrkit.io.pictures import Capture, Location, Scale
from hdrkit.io.preview import read_preview
from hdrkit.io.read import read_photo, read_radiance
from hdrkit.io.sensor import developed, shared_saturation
from hdrkit.io.tags.exif_writing import directory_bytes

X_TRANS = np.array([[int(c) for c in row] for row in ["110112", "112110", "201021", "112110", "110112", "021201"]])
GREY = np.full((48, 64, 3), 0.3)
RAMP = np.broadcast_to(np.geomspace(0.05, 8, 256)[:, None], (32, 256, 3))
SETTINGS = [(33434, "2I", 1, (1, 100)), (33437, "2I", 1, (8, 1)), (34855, "H", 1, 200)]


# Under a maker's extension the same file goes through LibRaw.
@pytest.mark.parametrize("name", ["a.DNG", "a.nef", "é.nef"])
@pytest.mark.parametrize("pattern", [RGGB, RGGB[::-1], RGGB[:, ::-1], 2 - RGGB, X_TRANS, None])
def test_raw_colours(tmp_path, name, pattern):
    # LibRaw takes no X-Trans picture below 512 pixels a side.
    light = np.tile(STRIPES, (17, 7, 1)) if pattern is X_TRANS else STRIPES
    path = dng(tmp_path / name, light, *SETTINGS, pattern=pattern, black=0 if pattern is None else 512)
    picture, photo = read_radiance(path), read_photo(path)
    picture.pixels, photo.pixels = picture.pixels[:32, :80], photo.pixels[:32, :80]
    assert stripe_colours(picture.pixels) == pytest.approx(COLOURS, abs=0.01)
    assert (picture.scale, picture.white_luminance) == (Scale.sensor, pytest.approx(120 * 64 * 100 / 200))
    assert photo.pixels.dtype == np.uint16
    assert stripe_colours(photo.linear(photo.pixels)) == pytest.approx(COLOURS @ TO_CAMERA.T, abs=0.005)
    assert stripe_colours(developed(photo.linear(photo.pixels), photo)) == pytest.approx(COLOURS, abs=0.01)


def test_only_a_makers_format_needs_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rawpy", None)
    assert hdrkit.load(dng(tmp_path / "a.dng", GREY)) == pytest.approx(0.3, abs=1e-3)
    with pytest.raises(HdrkitError, match=r"hdrkit\[raw\]"):
        hdrkit.load(dng(tmp_path / "a.nef", GREY))


def test_colours_outside_bt709_and_noise_below_black_are_kept(tmp_path):
    for colour in ([-0.15, 0.5, 0.02], [-0.001] * 3):
        photo = read_photo(dng(tmp_path / "a.dng", GREY * 0 + colour))
        assert developed(photo.linear(photo.pixels), photo) == pytest.approx(GREY * 0 + colour, abs=3e-4)


@pytest.mark.parametrize("name", ["a.dng", "a.nef"])
@pytest.mark.parametrize("clips_at", [16000, 12000])
def test_clipped_highlights_are_neutral_and_never_darker(tmp_path, name, clips_at):
    row = hdrkit.load(dng(tmp_path / name, RAMP, clips_at=clips_at))[16, 4:-4]
    assert (row.max(1) / row.min(1)).max() < 1.12
    assert row[-1] == pytest.approx([row[-1, 1]] * 3, rel=0.005)
    assert (row[1:, 1] > 0.98 * row[:-1, 1]).all()
    assert row[0, 1] == pytest.approx(RAMP[0, 4, 1] * (16000 - 512) / (clips_at - 512), rel=0.02)


def test_a_dark_frame_learns_the_saturation_from_a_bright_one_of_its_iso(tmp_path):
    frames = [(RAMP / 50, 200), (RAMP, 200), (RAMP / 50, 400)]
    photos = [read_photo(dng(tmp_path / "a.dng", light, (34855, "H", 1, iso), clips_at=12128)) for light, iso in frames]
    assert np.array([photo.sensor.saturation[1] for photo in photos]) == pytest.approx([1, 0.75, 1])
    assert np.array(shared_saturation(photos)) == pytest.approx(np.repeat([[0.75], [0.75], [1]], 3, 1))


def test_bright_walls_and_hot_pixels_are_not_taken_for_saturation(tmp_path):
    wall = np.full((200, 300, 3), 0.8) + np.random.default_rng(0).normal(0, 0.004, (200, 300, 1))
    hot = GREY.copy()
    hot[10, 11] = hot[20, 31] = 0.8
    for light in (wall, hot, STRIPES, RAMP / 10):
        assert read_photo(dng(tmp_path / "a.dng", light)).sensor.saturation == pytest.approx(1)


@pytest.mark.parametrize(("pattern", "dtype"), [(RGGB, np.float32), (X_TRANS, np.float32), (None, np.float16)])
def test_a_float_dng_keeps_22_stops(tmp_path, pattern, dtype):
    levels = np.array([2**-1, 2**-7, 2**-12, 2**-18, 2**-23])[:, None].repeat(3, 1)
    path = dng(
        tmp_path / "a.dng",
        np.tile(levels.repeat(16, 0), (32, 1, 1)),
        pattern=pattern,
        dtype=dtype,
        black=0,
        compression="zlib",
        predictor=True,
        tile=(32, 32),
    )
    assert stripe_colours(hdrkit.load(path)) == pytest.approx(levels, rel=0.01)
    with pytest.raises(HdrkitError, match="already an HDR picture"):
        read_photo(path)


@pytest.mark.parametrize("pattern", [RGGB, None])
@pytest.mark.parametrize("compression", [52546, "jpeg"])
def test_compressed_tiles(tmp_path, pattern, compression):
    options = {"lossless": True} | ({"bitspersample": 16} if compression == "jpeg" else {})
    path = dng(
        tmp_path / "a.dng",
        STRIPES,
        pattern=pattern,
        tile=(32, 32),
        compression=compression,
        compressionargs=options,
        bitspersample=16,
    )
    assert stripe_colours(hdrkit.load(path)) == pytest.approx(COLOURS, abs=0.01)


def test_the_active_area_crop_orientation_and_baseline_exposure(tmp_path):
    framed = np.pad(STRIPES, ((4, 2), (8, 4), (0, 0)), constant_values=0.7)
    tags = [(50829, "I", 4, (2, 4, 38, 92)), (50719, "2I", 2, (4, 1, 2, 1)), (50720, "H", 2, (80, 32))]
    path = dng(tmp_path / "a.dng", framed, *tags, (274, "H", 1, 6), (50730, "2i", 1, (-1, 1)))
    light = np.rot90(hdrkit.load(path))
    assert light.shape == STRIPES.shape
    assert light[4:-4, 8::16] == pytest.approx(STRIPES[4:-4, 8::16] / 2, abs=0.01)
    assert read_preview(path).size == (32, 80)
    assert read_preview(path).thumbnail.shape == (80, 32, 3)


def test_black_levels_for_each_site_and_row_and_a_linearization_table(tmp_path):
    blacks, deltas = np.array([[500, 520], [540, 560]]), np.arange(48) * 3
    tags = [(50713, "H", 2, (2, 2)), (50714, "H", 4, blacks.ravel().tolist()), (50716, "2i", 48, fractions(deltas))]
    table = (50712, "H", 8192, list(range(0, 16384, 2)))
    path = dng(tmp_path / "a.dng", GREY, *tags, table, (50717, "I", 1, 15000 + 560 + 141), black=0, white=15000)
    values = tifffile.memmap(path)
    values[:] = (values + np.tile(blacks, (24, 32)) + deltas[:, None]) // 2
    values.flush()
    assert hdrkit.load(path) == pytest.approx(0.3, abs=0.002)


def gain_map(top, left, planes, step, corners):
    area = struct.pack(">4i4I2I4dI", top, left, 48, 64, 0, planes, step, step, 2, 2, 1, 1, 0, 0, planes)
    return 9, area + np.asarray(corners, ">f4").tobytes()


def test_shading_maps_are_applied(tmp_path):
    down, across = (np.mgrid[:48, :64] + 0.5) / [[[48]], [[64]]]
    slope, radial = 1 + across + down / 2, 1 + (((down - 0.5) * 48) ** 2 + ((across - 0.5) * 64) ** 2) / 40**2
    corners = np.array([[1, 2], [1.5, 2.5]])
    by_site = [gain_map(y, x, 1, 2, corners if (y, x) != (0, 0) else np.ones(4)) for y in (0, 1) for x in (0, 1)]
    cases = [
        (slope[..., None] ** [0, 1, 1], opcodes(51009, *by_site)),
        (slope[..., None], opcodes(51022, gain_map(0, 0, 3, 1, corners.repeat(3)))),
        (radial[..., None], opcodes(51022, (3, struct.pack(">7d", 1, 0, 0, 0, 0, 0.5, 0.5)))),
    ]
    for gains, tag in cases:
        light = (GREY @ TO_CAMERA.T / gains) @ np.linalg.inv(TO_CAMERA).T
        crop = [(50719, "H", 2, (20, 4)), (50720, "H", 2, (40, 40)), (274, "H", 1, 6)]
        assert hdrkit.load(dng(tmp_path / "a.dng", light, tag, *crop)) == pytest.approx(0.3, abs=0.005)


def test_a_lossy_dngs_curve(tmp_path):
    squares = [(8, struct.pack(">4i5I3d", 0, 0, 32, 80, plane, 1, 1, 1, 2, 0, 0, 1)) for plane in range(3)]
    roots = np.sqrt(STRIPES @ TO_CAMERA.T) @ np.linalg.inv(TO_CAMERA).T
    path = dng(tmp_path / "a.dng", roots, opcodes(51009, *squares), pattern=None, dtype=np.uint8, black=0, white=255)
    assert stripe_colours(hdrkit.load(path)) == pytest.approx(COLOURS, abs=0.015)


def test_a_bad_opcode_list_or_crop_does_not_cost_the_picture(tmp_path, caplog):
    path = dng(tmp_path / "a.dng", GREY, opcodes(51022, (9, b"short")), (50720, "H", 2, (0, 0)))
    assert hdrkit.load(path) == pytest.approx(GREY, abs=1e-3)
    assert "its default crop, its shading map" in caplog.text


def test_demosaicing_keeps_the_dark_side_of_a_bright_edge_and_fine_lines():
    light = np.full((40, 60, 3), [0.02, 0.01, 0.005], np.float32)
    light[:, 30:] *= 40
    light[:, 6:20:3] *= 2
    for picture in (light, light.swapaxes(0, 1)):
        picture = cv2.GaussianBlur(picture, (0, 0), 0.7)
        rows, columns = np.indices(picture.shape[:2])
        errors = bayer_to_rgb(picture[rows, columns, RGGB[rows % 2, columns % 2]], RGGB) / picture - 1
        assert np.abs(errors[..., 1]).max() < 0.01
        assert np.abs(errors).max() < 0.7  # In linear light it is above 1.


def test_strips_leave_no_seam_wherever_the_crop_starts(tmp_path, monkeypatch):
    path = dng(tmp_path / "a.dng", np.random.default_rng(0).uniform(0.1, 0.5, (70, 40, 3)))
    whole = hdrkit.load(path)[3:]
    dng(path, np.random.default_rng(0).uniform(0.1, 0.5, (70, 40, 3)), (50719, "H", 2, (0, 3)))
    monkeypatch.setattr("hdrkit.io.strips._STRIP_PIXELS", 1)
    assert hdrkit.load(path) == pytest.approx(whole, abs=1e-5)


def test_an_even_lamp_in_a_dark_frame_is_not_the_brackets_saturation(tmp_path):
    photos = [read_photo(dng(tmp_path / "a.dng", RAMP.clip(0, 0.7) * gain)) for gain in (1, 4)]
    assert np.array(shared_saturation(photos)) == pytest.approx(1)


def test_channels_that_do_not_clip_take_the_level_of_one_that_does(tmp_path):
    photo = read_photo(dng(tmp_path / "a.dng", RAMP.clip(0, 0.9), clips_at=12128))
    assert photo.sensor.saturation == pytest.approx([0.75] * 3)


def test_noise_far_below_black_keeps_its_sign():
    assert bayer_to_rgb(np.full((8, 8), -0.01, np.float32), RGGB) == pytest.approx(-0.01, rel=1e-4)


def test_of_two_matrices_the_one_for_daylight_is_used(tmp_path):
    tungsten = [(50721, "2i", 9, fractions(np.eye(3))), (50778, "H", 1, 17)]
    path = dng(tmp_path / "a.dng", STRIPES, *tungsten, (50722, "2i", 9, fractions(XYZ_TO_CAMERA)), (50779, "H", 1, 21))
    assert stripe_colours(hdrkit.load(path)) == pytest.approx(COLOURS, abs=0.01)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_libraw_turns_a_picture_as_its_tag_says(tmp_path, orientation):
    light = STRIPES * np.linspace(0.5, 1, 32)[:, None, None]
    ours, libraws = (
        hdrkit.load(dng(tmp_path / name, light, (274, "H", 1, orientation))) for name in ("a.dng", "a.nef")
    )
    assert np.allclose(ours, libraws, atol=1e-3)


def test_a_cr3s_tags_are_found_in_its_boxes(tmp_path, monkeypatch):
    def block(tags):
        return b"II*\0\x08\0\0\0" + directory_bytes(tags, b"II*\0\x08\0\0\0", 8)

    main, camera = block({272: (2, "R5")}), block({33434: (5, 0.25), 34855: (3, 400)})
    place = block({1: (2, "S"), 2: (5, (10, 30, 0)), 3: (2, "E"), 4: (5, (20, 0, 0))})
    canon = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
    tags = box(b"uuid", canon, box(b"CMT1", main), box(b"CMT2", camera), box(b"CMT4", place))
    # No test can build the picture of a CR3, so LibRaw is not asked for its size.
    sizes = SimpleNamespace(raw_width=8, raw_height=8, width=8, height=8, flip=0)
    monkeypatch.setattr("hdrkit.io.formats.libraw.LibRaw._with_library", lambda *_: sizes)
    capture = read_preview(
        written(tmp_path / "a.cr3", box(b"ftyp", b"crx ") + box(b"moov", tags)), picture=False
    ).capture
    assert capture == Capture(model="R5", seconds=0.25, iso=400, location=Location(-10.5, 20))


@pytest.mark.parametrize("stored_as", ["rgb", "ycbcr"])
def test_a_lossy_dngs_tiles(tmp_path, stored_as):
    path = dng(tmp_path / "a.dng", STRIPES, pattern=None, dtype=np.uint8, black=0, white=255)
    tile = imagecodecs.jpeg8_encode(tifffile.imread(path), 100, subsampling="444", outcolorspace=stored_as)
    with tifffile.TiffFile(path, mode="r+b") as file:
        for name, value in {"Compression": 34892, "StripByteCounts": len(tile)}.items():
            file.pages.first.tags[name].overwrite(value)
        start = file.pages.first.dataoffsets[0]
    assert stripe_colours(hdrkit.load(written(path, path.read_bytes()[:start] + tile))) == pytest.approx(
        COLOURS, abs=0.025
    )
