import struct
import sys
from datetime import datetime

import cv2
import imagecodecs
import numpy as np
import OpenEXR
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from material import expose, write_dng, write_exr
from PIL import Image, ImageOps

import hdrkit
from hdrkit import HdrkitError
from hdrkit.color.primaries import BT709, BT2020, DISPLAY_P3, XYZ, luminance, to_bt709, to_xyz
from hdrkit.color.transfer import nits_to_pq
from hdrkit.io.pictures import Capture, Radiance
from hdrkit.io.read import read_photo, read_radiance
from hdrkit.io.tags.exif import Tag
from hdrkit.io.write import write_display, write_radiance

RGB = np.random.default_rng(0).uniform(0.2, 4, (12, 16, 3)).astype(np.float32)
CAPTURE = Capture(datetime(2024, 5, 6, 7, 8, 9), "", "Box 1")


def planes(prefix, pixels=RGB):
    return {f"{prefix}{name}": np.ascontiguousarray(pixels[..., index]) for index, name in enumerate("RGB")}


def window(left, top, right, bottom):
    return np.array([left, top], np.int32), np.array([right, bottom], np.int32)


def radiance_file(path, header, size="-Y 12 +X 16", pixels=RGB):
    body = imagecodecs.rgbe_encode(np.ascontiguousarray(pixels), header=False, rle=True, out=2000)
    path.write_bytes(f"{header}\n\n{size}\n".encode() + body)
    return path


@given(st.sampled_from([".exr", ".hdr", ".TIF"]), st.integers(1, 20), st.integers(1, 20), st.floats(-2, 8))
def test_radiance_survives_a_round_trip(tmp_path_factory, suffix, height, width, decades):
    pixels = (np.random.default_rng(0).uniform(0.5, 1, (height, width, 3)) * 10**decades).astype(np.float32)
    write_radiance(path := tmp_path_factory.mktemp("trip") / f"a{suffix}", Radiance(pixels[::-1], capture=CAPTURE))
    back = read_radiance(path)
    assert np.allclose(back.pixels, pixels[::-1], rtol=0.02 if suffix == ".hdr" else 0.001)
    assert back.capture == CAPTURE


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
def test_display_files_are_tagged_srgb_and_keep_the_capture(tmp_path, suffix):
    write_display(path := tmp_path / f"a{suffix}", np.full((8, 8, 3), (200, 90, 30), np.uint8), CAPTURE)
    with Image.open(path) as image:
        assert image.info["icc_profile"][16:20] == b"RGB "
        assert image.getpixel((3, 3)) == pytest.approx((200, 90, 30), abs=1)
    assert read_photo(path).capture == CAPTURE


@pytest.mark.parametrize("primaries", [XYZ, BT2020, (0.7347, 0.2653, 0, 1, 0.0001, -0.077, 0.32168, 0.33767)])
def test_exr_primaries_are_converted(tmp_path, primaries):
    stored = cv2.transform(RGB, np.linalg.inv(to_bt709(primaries)))
    path = write_exr(tmp_path / "a.exr", planes("", stored), chromaticities=tuple(map(float, primaries)))
    assert np.allclose(hdrkit.load(path), RGB, atol=1e-3)


def test_exr_grey_and_luminance_chroma(tmp_path):
    y = luminance(RGB)
    assert np.array_equal(hdrkit.load(write_exr(tmp_path / "y.exr", {"Y": y}))[..., 2], y)
    path = write_exr(tmp_path / "yc.exr", {"Y": y, "RY": RGB[..., 0] / y - 1, "BY": RGB[..., 2] / y - 1})
    assert np.allclose(hdrkit.load(path), RGB, atol=2e-3)


def test_exr_layers(tmp_path):
    path = write_exr(
        tmp_path / "a.exr", planes("View.AO.", RGB / 2) | planes("View.Combined.") | {"View.Depth.Z": RGB[..., 0]}
    )
    assert np.array_equal(hdrkit.load(path), RGB)
    assert np.array_equal(hdrkit.load(path, layer="AO"), RGB / 2)
    with pytest.raises(HdrkitError, match=r"no layer called Mist.*View\.AO"):
        hdrkit.load(path, layer="Mist")


def test_exr_parts_skip_depth(tmp_path):
    parts = [OpenEXR.Part({}, {"Z": RGB[..., 0].copy()}, "depth"), OpenEXR.Part({}, planes(""), "beauty")]
    OpenEXR.File(parts).write(str(tmp_path / "a.exr"))
    assert np.array_equal(hdrkit.load(tmp_path / "a.exr"), RGB)


def test_exr_data_is_placed_in_its_display_window(tmp_path):
    path = write_exr(
        tmp_path / "a.exr", planes(""), dataWindow=window(-2, 3, 13, 14), displayWindow=window(0, 0, 19, 9)
    )
    expected = np.zeros((10, 20, 3))
    expected[3:, :14] = RGB[:7, 2:]
    assert np.array_equal(hdrkit.load(path), expected)


def test_deep_exr_is_refused_by_name(tmp_path):
    deep = np.empty((2, 2), object)
    deep.fill(np.ones(2, np.float32))
    write_exr(tmp_path / "a.exr", {"Z": deep}, type=OpenEXR.deepscanline, compression=OpenEXR.ZIPS_COMPRESSION)
    with pytest.raises(HdrkitError, match="deep"):
        hdrkit.load(tmp_path / "a.exr")


@pytest.mark.parametrize(
    ("header", "size", "stored"),
    [
        ("#?RGBE", "-Y 12 +X 16", RGB),
        ("#?RADIANCE\nEXPOSURE=2\n\tEXPOSURE=9\nFORMAT=32-bit_rle_rgbe\nEXPOSURE= 4", "-Y 12 +X 16", 8 * RGB),
        ("made by hand\nFORMAT=32-bit_rle_rgbe", "+Y 12 -X 16", RGB[::-1, ::-1]),
        ("#?RADIANCE\nPRIMARIES=0 0 0 0 0 0 0 0", "+X 16 -Y 12", RGB.swapaxes(0, 1)),
        ("#?RADIANCE\nFORMAT=32-bit_rle_xyze", "-Y 12 +X 16", cv2.transform(RGB, to_xyz(BT709))),
    ],
)
def test_radiance_forms(tmp_path, header, size, stored):
    assert np.allclose(hdrkit.load(radiance_file(tmp_path / "a.hdr", header, size, stored)), RGB, atol=0.1)


def test_old_run_lengths_are_refused_by_name(tmp_path):
    (path := tmp_path / "a.hdr").write_bytes(b"#?RADIANCE\n\n-Y 1 +X 9\n\x80\x80\x80\x80\x01\x01\x01\x08")
    with pytest.raises(HdrkitError, match="old run-length"):
        hdrkit.load(path)


def test_pfm_and_half_float_tiff(tmp_path):
    cv2.imwrite(str(tmp_path / "a.pfm"), RGB[..., ::-1])
    tifffile.imwrite(
        tmp_path / "a.tif", RGB.astype(np.float16).transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
    )
    assert np.array_equal(hdrkit.load(tmp_path / "a.pfm"), RGB)
    assert np.allclose(hdrkit.load(tmp_path / "a.tif"), RGB, rtol=1e-3)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[Tag.Orientation] = orientation
    Image.fromarray(expose(RGB, -2)).save(path := tmp_path / f"a{suffix}", exif=exif)
    with Image.open(path) as image:
        assert np.abs(read_photo(path).pixels.astype(int) - np.asarray(ImageOps.exif_transpose(image))).max() <= 2


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_all_sixteen_bits_are_kept(tmp_path, suffix):
    hdrkit.save(path := tmp_path / f"a{suffix}", codes := expose(RGB, -2, dtype=np.uint16))
    assert np.array_equal(read_photo(path).pixels, codes)


def test_a_profiles_primaries_are_read(tmp_path):
    profile = imagecodecs.cms_profile(
        "rgb", whitepoint=[0.3127, 0.329, 1], primaries=[0.68, 0.32, 1, 0.265, 0.69, 1, 0.15, 0.06, 1], gamma=2.2
    )
    Image.fromarray(expose(RGB, -2)).save(tmp_path / "a.jpg", icc_profile=profile)
    assert np.allclose(read_photo(tmp_path / "a.jpg").to_bt709, to_bt709(DISPLAY_P3), atol=2e-3)


def test_pq_avif_and_heic_are_read_as_hdr(tmp_path):
    signal = nits_to_pq(np.full((32, 32, 3), 812.0))
    (tmp_path / "a.avif").write_bytes(
        imagecodecs.avif_encode((signal * 1023).round().astype(np.uint16), bitspersample=10, primaries=9, transfer=16)
    )
    heic = pillow_heif.from_bytes("RGB;16", (32, 32), (signal * 65535).astype(np.uint16).tobytes())
    heic.save(tmp_path / "a.heic", quality=-1, color_primaries=9, transfer_characteristics=16)
    for name in ("a.avif", "a.heic"):
        assert hdrkit.load(tmp_path / name) == pytest.approx(4, rel=0.03)


def test_an_ultra_hdr_gain_map_is_applied(tmp_path):
    light = np.ones((64, 64, 4), np.float16)
    light[:32, :, :3], light[32:, :, :3] = 0.2, 6
    (tmp_path / "a.jpg").write_bytes(imagecodecs.ultrahdr_encode(light))
    assert hdrkit.load(tmp_path / "a.jpg")[[8, 56], 8, 1] == pytest.approx([0.2, 6], rel=0.15)


def test_an_ordinary_photograph_is_decoded_with_a_notice(tmp_path, caplog):
    hdrkit.save(tmp_path / "a.png", np.full((2, 2, 3), 118, np.uint8))
    assert hdrkit.load(tmp_path / "a.png") == pytest.approx(0.18, abs=0.002)
    assert "ordinary photograph" in caplog.text


def test_raw_is_linear_and_names_its_extra(tmp_path, monkeypatch):
    path = write_dng(tmp_path / "a.DNG", np.full((32, 32, 3), 0.2))
    assert hdrkit.load(path)[8:-8, 8:-8] == pytest.approx(0.2, rel=0.02)
    monkeypatch.setitem(sys.modules, "rawpy", None)
    with pytest.raises(HdrkitError, match=r"hdrkit\[raw\]"):
        hdrkit.load(path)


@given(st.sampled_from([".exr", ".hdr", ".tif", ".png", ".jpg"]), st.floats(0, 0.95))
def test_a_file_cut_anywhere_is_an_error_that_names_it(tmp_path_factory, scene, suffix, share):
    path = tmp_path_factory.mktemp("cut") / f"a{suffix}"
    hdrkit.save(path, expose(scene, 0) if suffix in (".png", ".jpg") else scene)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(HdrkitError, match=f"a{suffix}: "):
        hdrkit.load(path)


def test_huge_pictures_are_refused_from_their_headers(tmp_path):
    radiance_file(tmp_path / "a.hdr", "#?RADIANCE", "-Y 30000 +X 30000")
    write_exr(tmp_path / "a.exr", planes(""), displayWindow=window(0, 0, 29999, 29999))
    (tmp_path / "a.pfm").write_bytes(b"PF\n30000 30000\n-1.0\n")
    hdrkit.save(jpeg := tmp_path / "a.jpg", expose(RGB, 0))
    jpeg.write_bytes(jpeg.read_bytes().replace(struct.pack(">BHH", 8, 12, 16), struct.pack(">BHH", 8, 30000, 30000)))
    for path in tmp_path.iterdir():
        with pytest.raises(HdrkitError, match="400 megapixels"):
            hdrkit.load(path)
