"""What hdrkit writes, the tags that carry over, and previews."""

import re
import struct
import zlib
from dataclasses import replace
from datetime import datetime

import imagecodecs
import numpy as np
import OpenEXR
import pytest
import rawpy
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from picture_files import COLOURS, NOISE, STRIPES, codes, dng, jpeg, png, segment, stripe_colours, written, xmp
from PIL import ExifTags, Image

import hdrkit
from hdrkit import HdrkitError
from hdrkit.io.pictures import Capture, Location, Radiance, Scale
from hdrkit.io.preview import is_own_result, read_preview
from hdrkit.io.read import read_photo, read_radiance
from hdrkit.io.tags.exif import Tag
from hdrkit.io.tags.icc import srgb_profile
from hdrkit.io.write import write_display, write_radiance

CAPTURE = Capture(
    time=datetime(2024, 5, 6, 7, 8, 9),
    make="Box",
    model="Box 1",
    utc_offset="-03:30",
    lens="24-70 é",
    focal_length=24,
    seconds=0.004,
    iso=102400,
    aperture=5.6,
    artist="Zoë <&> 山",
    copyright='© "the owner"',
    caption="two\nlines",
    keywords=("sea, sand", "</rdf:li>"),
    sphere={"ProjectionType": "equirectangular", "FullPanoWidthPixels": "80"},
    location=Location(-33.5, 151.25, -2.5),
)
PICTURE = codes(STRIPES, np.uint8)
LINEAR, DISPLAY = ["a.exr", "a.hdr", "a.TIF", "a.dng"], ["a.png", "a.jpg", "a.tiff"]


def write(path, capture=CAPTURE, **options):
    options = {"overwrite": False} | options
    if path.name in LINEAR:
        write_radiance(path, Radiance(STRIPES, capture=capture), **options)
    else:
        write_display(path, PICTURE, capture, **options)
    return path


@pytest.mark.parametrize("name", LINEAR)
@given(
    st.integers(1, 20), st.integers(1, 20), st.floats(-9, 9), st.sampled_from(Scale), st.sampled_from([None, 0.5, 4e4])
)
def test_light_and_its_exposure_survive_a_round_trip(tmp_path_factory, name, height, width, decades, scale, nits):
    pixels = (np.random.default_rng(0).uniform(0.5, 1, (height, width, 3)) * 10**decades).astype(np.float32)[::-1]
    path = tmp_path_factory.mktemp("trip") / name
    write_radiance(path, Radiance(pixels, scale=scale, white_luminance=nits), overwrite=False)
    back = read_radiance(path)
    assert back.pixels == pytest.approx(pixels, rel=0.02 if name == "a.hdr" else 0.003, abs=0)
    assert (back.scale, back.white_luminance) == (scale, nits)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("channels", [3, 4])
def test_all_sixteen_bits_are_kept(tmp_path, name, channels):
    hdrkit.save(tmp_path / name, samples := codes(np.dstack([NOISE, NOISE])[..., :channels] / 4))
    assert np.array_equal(imagecodecs.imread(tmp_path / name), samples)
    assert np.array_equal(read_photo(tmp_path / name).pixels, samples[..., :3])


def test_a_radiance_picture_of_many_strips_keeps_their_order(tmp_path):
    pixels = np.random.default_rng(0).uniform(0.5, 1, (700, 900, 3)).astype(np.float32)
    hdrkit.save(tmp_path / "a.hdr", pixels)
    assert np.allclose(hdrkit.load(tmp_path / "a.hdr"), pixels, rtol=0.02)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_png_of_many_strips_is_one_sound_stream(tmp_path, dtype):
    samples = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(700, 900, 3), dtype=dtype)[:, ::-1]
    hdrkit.save(tmp_path / "a.png", samples)
    assert np.array_equal(imagecodecs.imread(tmp_path / "a.png"), samples)
    data = (tmp_path / "a.png").read_bytes()
    starts = [found.end() for found in re.finditer(b"IDAT", data)]
    stream = b"".join(data[start : start + int.from_bytes(data[start - 8 : start - 4])] for start in starts)
    assert len(zlib.decompress(stream)) == samples.nbytes + len(samples)  # zlib checks the sum, as libpng may not.


@pytest.mark.parametrize("name", ["a.exr", "a.TIF", "a.dng", *DISPLAY])
def test_tags_carry_over_and_a_location_only_on_request(tmp_path, caplog, name):
    assert read_preview(write(tmp_path / name, keep_location=True)).capture == CAPTURE
    assert not caplog.text
    assert read_preview(write(tmp_path / name, overwrite=True)).capture == replace(CAPTURE, location=None)
    assert "the location was left out" in caplog.text


@pytest.mark.parametrize("name", DISPLAY)
def test_other_programs_find_the_tags_with_their_proper_types(tmp_path, name):
    capture = replace(CAPTURE, time=CAPTURE.time.replace(microsecond=50000), bias=-2 / 3, serial="SECRET")
    with Image.open(write(tmp_path / name, capture, keep_location=True)) as image:
        camera, gps = (image.getexif().get_ifd(ifd) for ifd in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo))
        assert image.info["icc_profile"] == srgb_profile()
        assert image.getpixel((40, 16)) == pytest.approx(PICTURE[16, 40], abs=1)
    assert (camera[Tag.DateTimeOriginal], camera[Tag.SubsecTimeOriginal]) == ("2024:05:06 07:08:09", "05")
    assert (camera[Tag.ExposureTime], camera[Tag.ExposureBiasValue]) == pytest.approx((0.004, -2 / 3))
    assert (gps[1], gps[2], gps[3], gps[4]) == ("S", (33, 30, 0), "E", (151, 15, 0))
    assert b"SECRET" not in (tmp_path / name).read_bytes()


def test_an_exr_has_the_standard_attributes(tmp_path):
    write_radiance(tmp_path / "a.exr", Radiance(STRIPES, capture=CAPTURE, white_luminance=300), overwrite=False)
    with OpenEXR.File(str(tmp_path / "a.exr")) as file:
        header = file.header()
        assert (header["whiteLuminance"], header["utcOffset"], header["owner"]) == (300, 12600, CAPTURE.copyright)
        assert header["envmap"] == OpenEXR.ENVMAP_LATLONG
        assert file.channels()["RGB"].pixels.dtype == np.float16


@given(st.sampled_from(["a.hdr", "a.exr", "a.jpg", "a.TIF"]), st.text())
def test_any_text_stays_text(tmp_path_factory, name, text):
    text = f"x{text}\n\nEXPOSURE=2\n\n-Y 1 +X 1\nx"
    path = write(tmp_path_factory.mktemp("text") / name, Capture(model=text, copyright=text, keywords=(text,)))
    picture = read_radiance(path)
    assert picture.pixels.shape == STRIPES.shape
    assert picture.capture.copyright.startswith("x")
    assert name == "a.jpg" or picture.pixels == pytest.approx(STRIPES, abs=0.01)


def test_a_caption_too_long_for_a_jpeg_does_not_cost_its_gain_map(tmp_path, caplog):
    write(tmp_path / "a.jpg", Capture(caption="long " * 20000), hdr=STRIPES * 4)
    assert "too long" in caplog.text
    assert b"Item:Length" in (tmp_path / "a.jpg").read_bytes()


def test_360_tags_follow_a_change_of_size(tmp_path):
    sphere = {"FullPanoWidthPixels": "1600", "CroppedAreaImageWidthPixels": "800", "PoseHeadingDegrees": "90"}
    assert list(read_preview(write(tmp_path / "a.jpg", Capture(sphere=sphere))).capture.sphere.values()) == [
        "160",
        "80",
        "90",
    ]


def test_tags_in_older_forms(tmp_path):
    records = b"".join(
        struct.pack(">BBBH", 0x1C, 2, kind, len(text)) + text
        for kind, text in [(25, b"sea"), (25, b"caf\xe9"), (120, b"old")]
    )
    iptc = segment(0xED, b"Photoshop 3.0\x008BIM\x04\x04\0\0" + struct.pack(">I", len(records)) + records)
    newer = xmp(
        "http://purl.org/dc/elements/1.1/", "<n:description><rdf:Alt><rdf:li>new</rdf:li></rdf:Alt></n:description>"
    )
    exif = Image.Exif()
    exif[Tag.ExifIFD] = {Tag.ExposureTime: 0, Tag.DateTimeOriginal: "    :  :     :  :  "}
    exif[Tag.GPSIFD] = {1: "N", 2: (0.0, 0.0, 0.0), 3: "E", 4: (0.0, 0.0, 0.0)}
    path = written(tmp_path / "a.jpg", jpeg(PICTURE, iptc, xmp=newer, exif=exif))
    assert read_photo(path).capture == Capture(caption="new", keywords=("sea", "café"))


def test_libraw_develops_our_dng_and_nothing_in_it_is_above_white(tmp_path):
    hdrkit.save(tmp_path / "a.dng", STRIPES * 40)
    with tifffile.TiffFile(tmp_path / "a.dng") as file:
        page = file.pages.first
        stops = np.divide(*page.tags["BaselineExposure"].value)
        assert 0.5 < page.asarray().max() / page.tags["WhiteLevel"].value[0] <= 1
    with rawpy.imread(str(tmp_path / "a.dng")) as raw:
        light = raw.postprocess(
            gamma=(1, 1), output_bps=16, use_camera_wb=True, no_auto_bright=True, adjust_maximum_thr=0
        )
    assert stripe_colours(light) / 65535 * 2**stops == pytest.approx(COLOURS * 40, rel=0.02)


@pytest.mark.parametrize("bias", [None, 0, -2 / 3])
def test_a_dngs_exposure_bias_undoes_its_baseline_and_the_cameras_own_is_kept(tmp_path, bias):
    write_radiance(path := tmp_path / "a.dng", Radiance(STRIPES * 16 / STRIPES.max(), capture=Capture(bias=bias)))
    with tifffile.TiffFile(path) as file:
        tags = file.pages.first.tags
        assert np.divide(*tags["BaselineExposure"].value) == 4
        assert np.divide(*tags["ExifTag"].value["ExposureBiasValue"]) == -4
    assert read_radiance(path).capture.bias == bias


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e38, -1e6])
@pytest.mark.parametrize("name", LINEAR)
def test_odd_values_are_kept_or_spoken_of(tmp_path, caplog, name, bad):
    pixels = NOISE.copy()
    pixels[3, 3] = bad
    if name in ("a.exr", "a.TIF"):
        hdrkit.save(tmp_path / name, pixels)
        assert hdrkit.load(tmp_path / name) == pytest.approx(pixels, rel=1e-3, nan_ok=True)
    elif bad != -1e6:
        with pytest.raises(HdrkitError, match="cannot hold"):
            hdrkit.save(tmp_path / name, pixels)
        assert not list(tmp_path.iterdir())
    elif name == "a.hdr":
        hdrkit.save(tmp_path / name, pixels)
        assert "3 negative samples" in caplog.text


def test_doubles_too_large_for_floats_are_refused(tmp_path):
    with pytest.raises(HdrkitError, match="too large"):
        hdrkit.save(tmp_path / "a.exr", np.full((2, 2, 3), 1e300))


@pytest.mark.parametrize("pixels", [NOISE, PICTURE])
def test_save_keeps_a_file_that_appears_meanwhile(tmp_path, monkeypatch, pixels):
    monkeypatch.setattr("hdrkit.io.arrays.check_target", lambda path, *_: path.write_text("mine"))
    with pytest.raises(HdrkitError, match="already exists"):
        hdrkit.save(tmp_path / "a.tif", pixels)
    assert (tmp_path / "a.tif").read_text() == "mine"


def test_jpeg_quality(tmp_path):
    for quality in (30, 95):
        hdrkit.save(tmp_path / f"{quality}.jpg", codes(NOISE / 4, np.uint8), quality=quality)
    assert (tmp_path / "30.jpg").stat().st_size < (tmp_path / "95.jpg").stat().st_size
    with pytest.raises(HdrkitError, match="1 to 100"):
        hdrkit.save(tmp_path / "a.jpg", PICTURE, quality=0)


@pytest.mark.parametrize("name", LINEAR + DISPLAY)
def test_results_are_known_as_our_own_and_come_out_the_same_each_time(tmp_path, name):
    first = write(tmp_path / name).read_bytes()
    assert is_own_result(tmp_path / name)
    assert write(tmp_path / name, overwrite=True).read_bytes() == first


def test_other_files_are_not_our_own(tmp_path):
    edited = Image.Exif()
    edited[Tag.Software] = "An editor"
    files = [
        jpeg(PICTURE),
        jpeg(PICTURE, exif=edited, icc_profile=srgb_profile()),
        png(PICTURE, iCCP=imagecodecs.cms_profile("srgb")),
        b"",
        b"text",
    ]
    assert not any(is_own_result(written(tmp_path / "a.jpg", data)) for data in files)
    assert not is_own_result(tmp_path / "missing.jpg")
    assert is_own_result(written(tmp_path / "from-0.1.jpg", jpeg(PICTURE, icc_profile=srgb_profile())))


def test_a_preview_is_the_exif_thumbnail_without_its_bars(tmp_path):
    small = jpeg(np.pad(PICTURE.repeat(2, 0).repeat(2, 1), ((28, 28), (0, 0), (0, 0))))
    exif = b"Exif\0\0II*\0" + struct.pack(
        "<IHIH" + "HHII" * 2 + "I", 8, 0, 14, 2, 513, 4, 1, 44, 514, 4, 1, len(small), 0
    )
    # The picture itself is cut short, which shows that it is not decoded.
    data = jpeg(np.zeros((320, 800, 3), np.uint8), segment(0xE1, exif + small))[:-100]
    preview = read_preview(written(tmp_path / "a.jpg", data))
    assert (preview.size, preview.thumbnail.shape) == ((800, 320), (64, 160, 3))
    assert preview.thumbnail[[0, -1], 16::32] == pytest.approx(PICTURE[:2, 8::16], abs=4)


@pytest.mark.parametrize("name", ["a.dng", "a.nef"])
def test_a_raws_preview_is_its_embedded_picture(tmp_path, name):
    dng(
        tmp_path / name,
        STRIPES.repeat(4, 0).repeat(4, 1),
        (33434, "2I", 1, (1, 50)),
        preview=np.full((64, 160, 3), 77, np.uint8),
    )
    preview = read_preview(tmp_path / name)
    assert (preview.size, preview.seconds, preview.thumbnail.min(), preview.thumbnail.max()) == (
        (320, 128),
        0.02,
        77,
        77,
    )
    assert hdrkit.load(tmp_path / name)[64, 32::64] == pytest.approx(COLOURS, abs=0.01)


@pytest.mark.parametrize("suffix", [".exr", ".hdr", ".tif", ".dng"])
@pytest.mark.parametrize(
    ("scale", "neutral", "believed"),
    [(Scale.bracket, (0.34, 0.35), True), (Scale.bracket, (0.7, 0.29), False), (Scale.plausible, (0.34, 0.35), False)],
)
def test_only_a_merge_keeps_its_grey_and_only_a_plausible_one(tmp_path, scene, suffix, scale, neutral, believed):
    write_radiance(path := tmp_path / f"a{suffix}", Radiance(scene, scale=scale, neutral=neutral))
    assert read_radiance(path).neutral == (pytest.approx(neutral) if believed else None)
