"""EXR, Radiance and PFM."""

import os
import tracemalloc
from fractions import Fraction

import cv2
import imagecodecs
import numpy as np
import OpenEXR
import pytest
from material import write_exr
from picture_files import NOISE, in_space, written

import hdrkit
from hdrkit import HdrkitError
from hdrkit.color.primaries import luminance, to_xyz
from hdrkit.color.spaces import ACES_AP0, ACES_AP1, BT709, BT2020, DISPLAY_P3, XYZ
from hdrkit.color.transfer import linear_to_srgb
from hdrkit.io.pictures import Scale
from hdrkit.io.preview import read_preview
from hdrkit.io.read import frame_rate, read_radiance


def planes(prefix="", pixels=NOISE):
    return {f"{prefix}{name}": np.ascontiguousarray(pixels[..., index], np.float32) for index, name in enumerate("RGB")}


def window(left, top, right, bottom):
    return np.array([left, top], np.int32), np.array([right, bottom], np.int32)


def radiance_file(path, header, size="-Y 12 +X 16", pixels=NOISE):
    body = imagecodecs.rgbe_encode(np.ascontiguousarray(pixels), header=False, rle=True, out=2000)
    return written(path, f"{header}\n\n{size}\n".encode() + body)


@pytest.mark.parametrize(
    ("stored", "header"),
    [
        *((in_space(NOISE, space), {"chromaticities": space}) for space in (XYZ, BT2020, ACES_AP0)),
        (in_space(NOISE, ACES_AP1), {"colorInteropID": "lin_ap1_scene", "chromaticities": BT709}),
        (in_space(NOISE, BT2020), {"colorInteropID": "unknown", "chromaticities": BT2020}),
        (linear_to_srgb(in_space(NOISE, DISPLAY_P3)), {"colorInteropID": "srgb_p3d65_scene"}),
        (NOISE ** (1 / 2.2), {"colorInteropID": "g22_rec709_scene"}),
        (NOISE, {"chromaticities": (0.0,) * 8}),
    ],
)
def test_exr_colours(tmp_path, stored, header):
    assert hdrkit.load(write_exr(tmp_path / "a.exr", planes("", stored), **header)) == pytest.approx(NOISE, abs=1e-3)


def test_a_colour_space_replaces_the_files_own(tmp_path):
    stored = in_space(NOISE, ACES_AP1)
    write_exr(tmp_path / "a.exr", planes("", stored), chromaticities=BT2020)
    for name in ("a.hdr", "a.tif"):
        hdrkit.save(tmp_path / name, stored)
    cv2.imwrite(str(tmp_path / "a.pfm"), stored[..., ::-1])
    for path in tmp_path.iterdir():
        assert hdrkit.load(path, color_space="acescg") == pytest.approx(NOISE, abs=0.06)
    with pytest.raises(HdrkitError, match="one of bt709, p3"):
        hdrkit.load(tmp_path / "a.exr", color_space="cmyk")


@pytest.mark.parametrize("top", [0, -7, 300])
def test_a_huge_exr_is_read_in_bands_and_held_once(tmp_path, monkeypatch, top):
    pixels = np.random.default_rng(0).uniform(0.1, 0.9, (410, 300, 3)).astype(np.float32)
    frame = window(5, top, 304, top + 409)
    path = write_exr(tmp_path / "a.exr", planes("", pixels), dataWindow=frame, displayWindow=frame)
    with_alpha = write_exr(tmp_path / "b.exr", planes("", pixels) | {"A": pixels[..., 0]})
    hdrkit.load(path)  # Its imports are no part of the memory that is counted.
    monkeypatch.setattr("hdrkit.io.formats.exr._LARGEST_WHOLE", 10_000)
    monkeypatch.setattr("hdrkit.io.formats.exr._BAND_PIXELS", 10_000)
    tracemalloc.start()
    light = hdrkit.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(light, pixels)
    assert peak < 1.4 * pixels.nbytes
    assert np.array_equal(read_radiance(with_alpha).alpha, pixels[..., 0])
    with pytest.raises(HdrkitError):
        hdrkit.load(written(tmp_path / "cut.exr", path.read_bytes()[:-2000]))


def test_exr_grey_and_luminance_chroma(tmp_path):
    y = luminance(NOISE)
    assert np.array_equal(hdrkit.load(write_exr(tmp_path / "y.exr", {"Y": y}, chromaticities=XYZ))[..., 2], y)
    path = write_exr(tmp_path / "yc.exr", {"Y": y, "RY": NOISE[..., 0] / y - 1, "BY": NOISE[..., 2] / y - 1})
    assert np.allclose(hdrkit.load(path), NOISE, atol=2e-3)


@pytest.mark.parametrize("name", ["View.Combined", "Image", "beauty", "rgba", "shot"])
def test_the_finished_layer_is_taken_and_named(tmp_path, caplog, name):
    passes = planes("AO.", NOISE / 2) | planes("CryptoObject00.", NOISE / 4) | {"Depth.Z": NOISE[..., 0]}
    passes |= planes("Diffuse.", NOISE / 3) if name != "shot" else {}
    assert np.array_equal(hdrkit.load(write_exr(tmp_path / "a.exr", passes | planes(f"{name}."))), NOISE)
    assert f"took the layer {name};" in caplog.text


def test_a_layer_is_picked_by_the_end_of_its_name(tmp_path, caplog):
    path = write_exr(tmp_path / "a.exr", planes("View.AO.", NOISE / 2) | planes("View.Combined."))
    assert np.array_equal(hdrkit.load(path, layer="AO"), NOISE / 2)
    assert not caplog.text
    with pytest.raises(HdrkitError, match=r"no layer called Mist.*View\.AO"):
        hdrkit.load(path, layer="Mist")


@pytest.mark.parametrize("header", [{}, {"type": OpenEXR.tiledimage, "tiles": OpenEXR.TileDescription()}])
def test_exr_parts(tmp_path, header):
    channels = {"depth": {"Z": NOISE[..., 0].copy()}, "beauty": planes(), "glow": planes("", NOISE / 2)}
    OpenEXR.File([OpenEXR.Part(dict(header), own, name) for name, own in channels.items()]).write(
        str(tmp_path / "a.exr")
    )
    assert np.array_equal(hdrkit.load(tmp_path / "a.exr"), NOISE)
    assert np.array_equal(hdrkit.load(tmp_path / "a.exr", layer="glow"), NOISE / 2)
    assert np.array_equal(hdrkit.load(tmp_path / "a.exr", layer="depth")[..., 1], NOISE[..., 0])


@pytest.mark.parametrize("as_parts", [False, True])
def test_unused_channels_take_no_memory(tmp_path, as_parts):
    plane = np.ones((256, 256, 3), np.float32)
    layers = {f"pass{index}": planes(f"pass{index}.", plane) for index in range(30)} | {"rgba": planes("", plane)}
    if as_parts:
        OpenEXR.File([OpenEXR.Part({}, own, name) for name, own in layers.items()]).write(str(tmp_path / "a.exr"))
    else:
        write_exr(tmp_path / "a.exr", {name: plane for own in layers.values() for name, plane in own.items()})
    hdrkit.load(tmp_path / "a.exr")
    tracemalloc.start()
    hdrkit.load(tmp_path / "a.exr")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * plane.nbytes


def test_exr_data_is_placed_in_its_display_window(tmp_path):
    channels = planes() | {"A": np.ones((12, 16), np.float32)}
    path = write_exr(tmp_path / "a.exr", channels, dataWindow=window(-2, 3, 13, 14), displayWindow=window(0, 0, 19, 9))
    expected = np.zeros((10, 20, 3))
    expected[3:, :14] = NOISE[:7, 2:]
    assert np.array_equal(read_radiance(path).pixels, expected)
    assert np.array_equal(read_radiance(path).alpha, expected[..., 0] > 0)


def test_pixels_are_made_square(tmp_path):
    wide = write_exr(tmp_path / "a.exr", planes(), pixelAspectRatio=2.0)
    tall = radiance_file(tmp_path / "a.hdr", "#?RADIANCE\nPIXASPECT=1.5")
    assert (hdrkit.load(wide).shape, hdrkit.load(tall).shape) == ((12, 32, 3), (18, 16, 3))
    assert (read_preview(wide).size, read_preview(tall).size) == ((32, 12), (16, 18))


@pytest.mark.parametrize("channels", [planes(), planes() | {"Z": NOISE[..., 0]}])
@pytest.mark.parametrize("owner", [b"Jose", b"Jos\xe9"])
def test_exr_text_and_names_need_not_be_utf_8(tmp_path, caplog, channels, owner):
    data = write_exr(tmp_path / "a.exr", channels, owner="Jose").read_bytes().replace(b"Jose", owner)
    picture = read_radiance(written(tmp_path / os.fsdecode(b"caf\xe9.exr"), data))
    assert np.array_equal(picture.pixels, NOISE)
    assert picture.capture.copyright == owner.decode("latin-1")
    assert ("not UTF-8" in caplog.text) == (owner != b"Jose")


def test_an_exrs_frame_rate(tmp_path):
    assert frame_rate(write_exr(tmp_path / "a.exr", planes(), framesPerSecond=Fraction(24000, 1001))) * 1001 == 24000
    assert frame_rate(write_exr(tmp_path / "b.exr", planes())) is None


def test_deep_exr_is_refused_by_name(tmp_path):
    deep = np.empty((2, 2), object)
    deep.fill(np.ones(2, np.float32))
    write_exr(tmp_path / "a.exr", {"Z": deep}, type=OpenEXR.deepscanline, compression=OpenEXR.ZIPS_COMPRESSION)
    with pytest.raises(HdrkitError, match="deep"):
        hdrkit.load(tmp_path / "a.exr")


@pytest.mark.parametrize(
    ("header", "size", "stored"),
    [
        ("#?RGBE", "-Y 12 +X 16", NOISE),
        ("#?RADIANCE\nEXPOSURE=2\n\tEXPOSURE=9\nFORMAT=32-bit_rle_rgbe\nEXPOSURE= 4", "-Y 12 +X 16", 8 * NOISE),
        ("#?RADIANCE\nEXPOSURE=much\nPRIMARIES=0.64", "+Y 12 +X 16", NOISE[::-1]),
        ("made by hand\nFORMAT=32-bit_rle_rgbe", "+Y 12 -X 16", NOISE[::-1, ::-1]),
        ("#?RADIANCE\nPRIMARIES=0 0 0 0 0 0 0 0", "+X 16 -Y 12", NOISE.swapaxes(0, 1)),
        ("#?RADIANCE", "-X 16 -Y 12", NOISE[:, ::-1].swapaxes(0, 1)),
        ("#?RADIANCE", "+X 16 +Y 12", NOISE[::-1].swapaxes(0, 1)),
        ("#?RADIANCE\nFORMAT=32-bit_rle_xyze", "-Y 12 +X 16", cv2.transform(NOISE, to_xyz(BT709))),
    ],
)
def test_radiance_forms(tmp_path, header, size, stored):
    picture = read_radiance(radiance_file(tmp_path / "a.hdr", header, size, stored))
    assert np.allclose(picture.pixels, NOISE, atol=0.1)
    assert picture.scale == Scale.unknown


def test_old_run_lengths_are_refused_by_name(tmp_path):
    with pytest.raises(HdrkitError, match="old run-length"):
        hdrkit.load(written(tmp_path / "a.hdr", b"#?RADIANCE\n\n-Y 1 +X 9\n\x80\x80\x80\x80\x01\x01\x01\x08"))


def test_pfm(tmp_path):
    cv2.imwrite(str(tmp_path / "a.pfm"), NOISE[..., ::-1])
    grey = written(tmp_path / "b.pfm", b"Pf\n16 12\n1.0\n" + NOISE[::-1, :, 0].astype(">f4").tobytes())
    assert np.array_equal(hdrkit.load(tmp_path / "a.pfm"), NOISE)
    assert np.array_equal(hdrkit.load(grey)[..., 2], NOISE[..., 0])
