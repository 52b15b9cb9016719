"""Bad files, and reading from threads and forked workers."""

import os
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from material import write_exr
from picture_files import (
    COLOURS,
    NOISE,
    STRIPES,
    codes,
    dng,
    heif,
    heif_item,
    jpeg,
    png,
    segment,
    stripe_colours,
    written,
)

import hdrkit
from hdrkit import HdrkitError
from hdrkit.color.transfer import linear_to_srgb
from hdrkit.io.pictures import Capture, Location, Radiance
from hdrkit.io.preview import is_own_result, read_preview
from hdrkit.io.write import write_display, write_radiance

SRGB = codes(linear_to_srgb(STRIPES), np.uint8)
GRAIN = np.random.default_rng(0).uniform(0.1, 0.6, (64, 64, 3)).astype(np.float32)
NAMES = ["a.exr", "a.hdr", "a.tif", "a.dng", "a.png", "a.jpg", "a.nef", "a.avif", "a.heic", "a.jxl", "a.jxr", "a.webp"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, picture = tmp_path_factory.mktemp("files"), codes(GRAIN, np.uint8)
    capture = Capture(make="Box", seconds=0.01, keywords=("sea",), location=Location(1, 2, 3))
    for name in NAMES[:4]:
        write_radiance(folder / name, Radiance(GRAIN, capture=capture), overwrite=False, keep_location=True)
    write_display(folder / "a.png", picture, capture, overwrite=False, keep_location=True)
    write_display(folder / "a.jpg", picture, capture, overwrite=False, keep_location=True, hdr=GRAIN)
    dng(folder / "a.nef", GRAIN)
    for codec in ("avif", "heic"):
        written(folder / f"a.{codec}", heif([heif_item(picture, codec)]))
    for name in NAMES[-3:]:
        imagecodecs.imwrite(folder / name, picture)
    return folder


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("share", [0.002, 0.1, 0.4, 0.9])
def test_a_file_cut_anywhere_is_an_error_that_names_it(tmp_path, files, name, share):
    data = (files / name).read_bytes()
    with pytest.raises(HdrkitError, match=rf"{name}: .*(cut short|not a)"):
        hdrkit.load(written(tmp_path / name, data[: int(share * len(data)) + 1]))


@settings(max_examples=200)
@given(st.sampled_from(NAMES[:9]), st.integers(0, 700), st.binary(min_size=1, max_size=3))
def test_a_spoilt_header_gives_a_picture_or_a_clear_error(files, name, place, junk):
    data = (files / name).read_bytes()
    path = written(files / f"spoilt-{name}", data[:place] + junk + data[place + len(junk) :])
    assert is_own_result(path) in (True, False)
    try:
        if np.prod(read_preview(path, picture=False).size) < 10**6:
            assert hdrkit.load(path).shape[2] == 3
    except HdrkitError as error:
        assert str(error).startswith(f"{path}: ")


def test_damage_that_libjpeg_only_warns_of(tmp_path):
    data = jpeg(codes(GRAIN, np.uint8))
    with pytest.raises(HdrkitError, match=r"a\.jpg: .*damaged \(Corrupt JPEG data"):
        hdrkit.load(written(tmp_path / "a.jpg", data[:3000] + bytes(512) + data[3512:]))


def test_a_jpeg_header_that_is_only_odd(tmp_path):
    data = jpeg(SRGB).replace(b"JFIF\0\x01", b"JFIF\0\x07")
    assert stripe_colours(hdrkit.load(written(tmp_path / "a.jpg", data))) == pytest.approx(COLOURS, abs=0.01)


@pytest.mark.parametrize(
    ("data", "what"),
    [
        (jpeg(SRGB, segment(0xE1, b"Exif\0\0" + bytes(40))), "EXIF"),
        (jpeg(SRGB, segment(0xE1, b"Exif\0\0II*\0\x08\0\0\0\x09\0\x01")), "EXIF"),
        (jpeg(SRGB, segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0<a><b></a>")), "XMP"),
        (jpeg(SRGB, icc_profile=b"no profile" * 20), "ICC profile"),
        (png(SRGB, iCCP=b"no profile"), "ICC profile"),
        (png(SRGB, gAMA=bytes(4)), "gAMA chunk"),
        (png(SRGB, gAMA=b"\0\x01\x86\xa0").replace(b"\x86\xa0", b"\x86\xa1", 1), "gAMA chunk"),
        (png(SRGB, cHRM=bytes(32)), "chromaticities"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_optional_tag_is_passed_over_with_a_note(tmp_path, caplog, capfd, recwarn, data, what):
    assert stripe_colours(hdrkit.load(written(tmp_path / "photo", data))) == pytest.approx(COLOURS, abs=0.01)
    assert f"passed over what could not be read: its {what}" in caplog.text
    assert not capfd.readouterr().err
    assert not recwarn


def retagged(path, **values):
    with tifffile.TiffFile(path, mode="r+b") as file:
        for name, value in values.items():
            file.pages.first.tags[name].overwrite(value)
    return path


def test_huge_pictures_are_refused_from_their_headers(tmp_path, files):
    side, before = 30000, struct.pack(">II", 64, 64)
    written(tmp_path / "a.hdr", b"#?RADIANCE\n\n-Y 30000 +X 30000\n")
    written(tmp_path / "a.pfm", b"PF\n30000 30000\n-1.0\n")
    write_exr(tmp_path / "a.exr", {"Y": NOISE[..., 0]}, displayWindow=(np.int32([0, 0]), np.int32([side, side])))
    written(tmp_path / "a.jpg", jpeg(SRGB).replace(struct.pack(">BHH", 8, 32, 80), struct.pack(">BHH", 8, side, side)))
    for name in ("a.png", "a.avif", "a.heic"):
        written(tmp_path / name, (files / name).read_bytes().replace(before, struct.pack(">II", side, side), 1))
    for name in ("a.tif", "a.dng", "a.nef"):
        retagged(written(tmp_path / name, (files / name).read_bytes()), ImageWidth=side, ImageLength=side)
    for path in tmp_path.iterdir():
        with pytest.raises(HdrkitError, match="400 megapixels"):
            hdrkit.load(path)


def test_the_true_cause_is_named(tmp_path):
    tifffile.imwrite(tmp_path / "cmyk.tif", np.zeros((4, 4, 4), np.uint8), photometric="separated")
    tifffile.imwrite(tmp_path / "signed.tif", np.zeros((8, 8), np.int16))
    tifffile.imwrite(tmp_path / "jbig.tif", SRGB)
    (tmp_path / "folder.exr").mkdir()
    causes = {
        tmp_path / "missing.exr": "No such file",
        tmp_path / f"{'long' * 80}.exr": "too long",
        tmp_path / "folder.exr": "is a folder",
        tmp_path / "cmyk.tif": "CMYK",
        tmp_path / "signed.tif": "int16",
        retagged(tmp_path / "jbig.tif", Compression=34661): "compressed with JBIG",
        written(tmp_path / "empty.exr", b""): "is empty",
        written(tmp_path / "text.exr", b"hello"): "not a picture",
        written(tmp_path / "a.png", b"GIF89a"): "is a GIF",
        written(tmp_path / "a.hdr", b"\0\0\0\x14ftypisom\0\0\0\0isom"): "is a video",
        written(tmp_path / "a.jpg", imagecodecs.jpeg8_encode(codes(STRIPES) >> 4, bitspersample=12)): "12 bits",
        written(tmp_path / "a.heic", heif([(b"vvc1", b"x", [(b"ispe", struct.pack(">3I", 0, 8, 8))])])): "vvc1",
    }
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe.exr")
        causes[tmp_path / "pipe.exr"] = "is a pipe"
    for path, cause in causes.items():
        with pytest.raises(HdrkitError, match=cause) as raised:
            hdrkit.load(path)
        assert str(raised.value).startswith(f"{path}: ")
        assert "damaged" not in str(raised.value)


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("std::bad_alloc"), ValueError("Insufficient memory")])
def test_too_little_memory_is_not_called_damage(files, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr("simplejpeg.decode_jpeg", fail)
    with pytest.raises(HdrkitError, match=r"a\.jpg: there is not enough memory"):
        hdrkit.load(files / "a.jpg")


def test_threads_get_the_same_pictures(files):
    paths = [files / name for name in NAMES]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(hdrkit.load, paths * 3))
    assert all(map(np.array_equal, found, list(map(hdrkit.load, paths)) * 3))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_a_forked_worker_reads_what_its_parent_has_read(files):
    program = """
import multiprocessing, sys, cv2, hdrkit
cv2.getNumberOfCPUs = lambda: 4
def total(path): return float(hdrkit.load(path).sum())
before = list(map(total, sys.argv[1:]))
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map_async(total, sys.argv[1:]).get(20) == before == list(map(total, sys.argv[1:]))
"""
    dng(files / "linear.nef", GRAIN, pattern=None)
    paths = [files / name for name in [*NAMES, "linear.nef"]]
    subprocess.run([sys.executable, "-c", program, *paths], check=True, env=os.environ | {"OMP_NUM_THREADS": "4"})


def test_an_exr_to_png_job_imports_no_other_formats_libraries(files, tmp_path):
    program = """
import sys, hdrkit
hdrkit.save(sys.argv[2], hdrkit.load(sys.argv[1]).astype("uint8"))
assert not {"tifffile", "rawpy", "pillow_heif", "simplejpeg", "pyjpegxl", "PIL", "torch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program, files / "a.exr", tmp_path / "a.png"], check=True)
