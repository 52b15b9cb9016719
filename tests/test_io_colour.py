"""What the numbers of photographs and TIFFs mean."""

import io
import struct

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pyjpegxl
import pytest
import tifffile
from picture_files import (
    COLOURS,
    NOISE,
    STRIPES,
    codes,
    heif,
    heif_item,
    in_space,
    jpeg,
    png,
    profile,
    segment,
    stripe_colours,
    written,
    xmp,
)
from PIL import Image, ImageOps

import hdrkit
from hdrkit.color.primaries import to_xyz
from hdrkit.color.spaces import ADOBE_RGB, BT709, BT2020, DISPLAY_P3
from hdrkit.color.transfer import linear_to_srgb, nits_to_pq
from hdrkit.io.pictures import Scale
from hdrkit.io.preview import read_preview
from hdrkit.io.read import is_linear, read_photo, read_radiance
from hdrkit.io.tags.exif import Tag

PROPHOTO = (0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001, 0.3457, 0.3585)
SRGB = codes(linear_to_srgb(STRIPES), np.uint8)
PQ = nits_to_pq(203 * in_space(STRIPES, BT2020))


def gama(gamma):
    return struct.pack(">I", round(1e5 / gamma))


def tiff(samples, **options):
    tifffile.imwrite(stream := io.BytesIO(), samples, **{"photometric": "rgb"} | options)
    return stream.getvalue()


def saved(image, kind, **options):
    image.save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


def adobe_jpeg():
    exif = Image.Exif()
    exif[Tag.ExifIFD] = {Tag.InteropIFD: {Tag.InteropIndex: "R03"}}
    return jpeg(codes(in_space(STRIPES, ADOBE_RGB) ** (1 / 2.2), np.uint8), exif=exif)


def pq_heic():
    image = pillow_heif.from_bytes("RGB;16", (80, 32), codes(PQ).tobytes())
    image.save(stream := io.BytesIO(), quality=-1, chroma=444, color_primaries=9, transfer_characteristics=16)
    return stream.getvalue()


def after_a_thumbnail():
    with tifffile.TiffWriter(stream := io.BytesIO()) as file:
        file.write(SRGB[::4, ::4], subfiletype=1)
        file.write(STRIPES, photometric="rgb")
    return stream.getvalue()


def hlg_signal():
    shown = in_space(STRIPES, BT2020) * 0.203
    scene = shown * (shown @ [0.2627, 0.6780, 0.0593])[..., None] ** (-0.2 / 1.2)
    return np.where(
        scene <= 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
    )


def logluv():
    """Each row is the four bytes of its pixels, one after another, as literal runs."""
    x, y, z = cv2.transform(STRIPES, to_xyz(BT709)).transpose(2, 0, 1)
    level, sum_ = (256 * (np.log2(y) + 64)).astype(int), x + 15 * y + 3 * z
    planes = np.stack([level >> 8, level & 255, 410 * 4 * x / sum_, 410 * 9 * y / sum_], 1).astype(np.uint8)
    rows = np.pad(planes, ((0, 0), (0, 0), (1, 0)), constant_values=80).tobytes()
    stream = io.BytesIO(tiff(np.zeros(STRIPES.shape, np.int16)))
    with tifffile.TiffFile(stream) as file:
        for name, value in {
            "Compression": 34676,
            "PhotometricInterpretation": 32845,
            "StripByteCounts": len(rows),
        }.items():
            file.pages.first.tags[name].overwrite(value)
        return stream.getvalue()[: file.pages.first.dataoffsets[0]] + rows


def ycbcr():
    return cv2.cvtColor(SRGB, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]]


P3_WHITE_FIRST = struct.pack(">8I", *(round(1e5 * value) for value in (*DISPLAY_P3[6:], *DISPLAY_P3[:6])))
ORDINARY = {
    "untagged.png": lambda: png(SRGB),
    "p3.jpg": lambda: jpeg(
        codes(in_space(STRIPES, DISPLAY_P3) ** (1 / 2.2), np.uint8), icc_profile=profile(DISPLAY_P3, 2.2)
    ),
    "r03.jpg": adobe_jpeg,
    "progressive.jpg": lambda: jpeg(SRGB, progressive=True),
    "cmyk.jpg": lambda: saved(Image.fromarray(SRGB).convert("CMYK"), "JPEG", quality=100),
    "prophoto.tif": lambda: tiff(codes(in_space(STRIPES, PROPHOTO) ** (1 / 1.8)), iccprofile=profile(PROPHOTO, 1.8)),
    "chrm.png": lambda: png(codes(in_space(STRIPES, DISPLAY_P3) ** (1 / 2.2)), gAMA=gama(2.2), cHRM=P3_WHITE_FIRST),
    "srgb-over-gama.png": lambda: png(SRGB, gAMA=gama(1), sRGB=b"\0"),
    "palette.png": lambda: saved(Image.fromarray(SRGB).quantize(8), "PNG"),
    "palette.tif": lambda: saved(Image.fromarray(SRGB).quantize(8), "TIFF"),
    "ycbcr.tif": lambda: tiff(ycbcr(), photometric="ycbcr", subsampling=(1, 1)),
    "jpeg.tif": lambda: tiff(SRGB, compression="jpeg", compressionargs={"level": 100}),
    "twelve-bits.tif": lambda: tiff(
        codes(linear_to_srgb(STRIPES)) >> 4, bitspersample=12, compression="jpeg", compressionargs={"lossless": True}
    ),
    "a.webp": lambda: saved(Image.fromarray(SRGB), "WEBP", lossless=True),
    "a.bmp": lambda: saved(Image.fromarray(SRGB), "BMP"),
    "a.jxl": lambda: imagecodecs.jpegxl_encode(SRGB, lossless=True),
    "a.jxr": lambda: imagecodecs.jpegxr_encode(SRGB),
    "really-a-png.jpg": lambda: png(SRGB),
}
STATED = {
    "linear.tif": lambda: tiff(codes(STRIPES), iccprofile=profile()),
    "gama.png": lambda: png(codes(STRIPES), gAMA=gama(1)),
    "iccp-over-gama.png": lambda: png(codes(STRIPES), gAMA=gama(2.2), iCCP=profile()),
    "cicp-over-iccp.png": lambda: png(codes(PQ), iCCP=profile(), cICP=bytes([9, 16, 0, 1])),
    "narrow.png": lambda: png(codes((16 + 219 * PQ) * 256 / 65535), cICP=bytes([9, 16, 0, 0])),
    "cicp-in-iccp.png": lambda: png(codes(PQ), iCCP=profile(BT709, 2.2, cicp=(9, 16))),
    "hlg.png": lambda: png(codes(hlg_signal()), cICP=bytes([9, 18, 0, 1])),
    "pq.avif": lambda: imagecodecs.avif_encode(
        codes(PQ) >> 6, level=100, speed=10, bitspersample=10, primaries=9, transfer=16
    ),
    "pq.heic": pq_heic,
    "linear.jxl": lambda: pyjpegxl.encode_from_numpy(
        codes(in_space(STRIPES, BT2020)), icc=profile(BT2020), lossless=True
    ),
}
FLOATS = {
    "half-planes.tif": lambda: tiff(STRIPES.astype(np.float16).transpose(2, 0, 1), planarconfig="separate"),
    "logluv.tif": logluv,
    "after-a-thumbnail.tif": after_a_thumbnail,
    "float.jxl": lambda: imagecodecs.jpegxl_encode(STRIPES, lossless=True),
    "scrgb.jxr": lambda: imagecodecs.jpegxr_encode(
        np.dstack([STRIPES * 203 / 80, 0 * STRIPES[..., 0]]).astype(np.float16)
    ),
}


@pytest.mark.parametrize("name", ORDINARY | STATED | FLOATS)
def test_every_form_of_the_stripes_gives_the_same_light(tmp_path, caplog, name):
    path = written(tmp_path / name, (ORDINARY | STATED | FLOATS)[name]())
    # LogLuv keeps a hue in steps of about 2 %.
    assert stripe_colours(hdrkit.load(path)) == pytest.approx(COLOURS, abs=0.02 if name == "logluv.tif" else 0.012)
    assert caplog.messages == [f"{path}: is an ordinary photograph, not HDR"] * (name in ORDINARY)
    assert is_linear(path) == (name not in ORDINARY)
    assert read_preview(path).hdr == (name in FLOATS)


@pytest.mark.parametrize("name", ORDINARY | STATED)
def test_a_frame_has_a_curve_only_where_its_file_states_the_scenes(tmp_path, name):
    photo = read_photo(written(tmp_path / name, (ORDINARY | STATED)[name]()))
    assert (photo.curve is None) == (name in ORDINARY)
    if name in ORDINARY:
        assert (photo.to_bt709 is not None) == (name in ("p3.jpg", "r03.jpg", "prophoto.tif", "chrm.png"))
    if name in STATED and name != "hlg.png":
        light = photo.linear(photo.pixels) @ (np.eye(3) if photo.to_bt709 is None else photo.to_bt709).T
        assert stripe_colours(light) == pytest.approx(COLOURS, abs=0.012)


def test_an_hlg_frames_curve_gives_the_scenes_light(tmp_path):
    photo = read_photo(
        written(tmp_path / "a.png", png(codes(np.array([[[0.25, 0.5, 0.75]]])), cICP=bytes([9, 18, 0, 1])))
    )
    low, middle, white = photo.linear(photo.pixels)[0, 0]
    assert (middle / low, white) == pytest.approx((4, 1), rel=1e-3)


@pytest.mark.parametrize(
    ("encode", "icc"),
    [(linear_to_srgb, imagecodecs.cms_profile("srgb")), (lambda x: x ** (1 / 1.8), profile(gamma=1.8))],
)
def test_encoded_floats_are_decoded_above_white_too(tmp_path, encode, icc):
    assert hdrkit.load(written(tmp_path / "a.tif", tiff(encode(NOISE), iccprofile=icc))) == pytest.approx(
        NOISE, rel=0.01
    )


@pytest.mark.parametrize(
    ("name", "scale"),
    [
        ("untagged.png", "display"),
        ("pq.avif", "display"),
        ("scrgb.jxr", "display"),
        ("linear.tif", "plausible"),
        ("logluv.tif", "plausible"),
    ],
)
def test_what_is_known_of_the_exposure(tmp_path, name, scale):
    assert read_radiance(written(tmp_path / name, (ORDINARY | STATED | FLOATS)[name]())).scale == Scale(scale)


@pytest.mark.parametrize("kind", ["assocalpha", "unassalpha"])
@pytest.mark.parametrize("floats", [False, True])
def test_alpha_is_multiplied_in_once_and_in_linear_light(tmp_path, kind, floats):
    colour = (STRIPES if floats else linear_to_srgb(STRIPES)) * (0.5 if kind == "assocalpha" else 1)
    samples = np.dstack([colour, np.full(colour.shape[:2], 0.5, np.float32)])
    picture = read_radiance(
        written(tmp_path / "a.tif", tiff(samples if floats else codes(samples), extrasamples=[kind]))
    )
    assert picture.pixels == pytest.approx(STRIPES / 2, abs=1e-3)
    assert picture.alpha == pytest.approx(0.5, abs=1e-3)


def test_jpeg_xl_of_half_floats_and_of_ten_bits(tmp_path):
    halves = written(tmp_path / "a.jxl", imagecodecs.jpegxl_encode(NOISE.astype(np.float16), lossless=True))
    assert hdrkit.load(halves) == pytest.approx(NOISE, rel=2e-3)
    ten_bits = imagecodecs.jpegxl_encode(codes(NOISE / 4) >> 6, bitspersample=10, lossless=True)
    assert read_photo(written(tmp_path / "a.jxl", ten_bits)).pixels == pytest.approx(codes(NOISE / 4), abs=65)


def test_grey_forms(tmp_path):
    grey = SRGB[..., 1].copy()
    files = {
        "a.jpg": jpeg(grey),
        "a.png": png(np.dstack([grey, np.full_like(grey, 255)])),
        "white-is-zero.tif": tiff(255 - grey, photometric="miniswhite"),
        "linear.tif": tiff(
            codes(STRIPES[..., 1]), photometric="minisblack", iccprofile=imagecodecs.cms_profile("gray", gamma=1.0)
        ),
    }
    for name, data in files.items():
        assert stripe_colours(hdrkit.load(written(tmp_path / name, data))) == pytest.approx(
            COLOURS[:, [1] * 3], abs=0.01
        )


def test_a_subsampled_ycbcr_tiff(tmp_path):
    blocks = ycbcr().reshape(16, 2, 40, 2, 3).transpose(0, 2, 1, 3, 4).reshape(16, 40, 4, 3)
    packed = np.dstack([blocks[..., 0], blocks[:, :, 0, 1:]]).tobytes()
    path = written(tmp_path / "a.tif", tiff(ycbcr(), photometric="ycbcr", subsampling=(1, 1)))
    with tifffile.TiffFile(path, mode="r+b") as file:
        file.pages.first.tags["YCbCrSubSampling"].overwrite((2, 2))
        file.pages.first.tags["StripByteCounts"].overwrite(len(packed))
        start = file.pages.first.dataoffsets[0]
    path.write_bytes(path.read_bytes()[:start] + packed)
    assert stripe_colours(hdrkit.load(path)) == pytest.approx(COLOURS, abs=0.012)


@pytest.mark.parametrize("factor", ["411", "420", "422", "440"])
def test_jpeg_subsamplings(tmp_path, factor):
    options = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{factor}")]
    cv2.imwrite(str(tmp_path / "a.jpg"), SRGB[..., ::-1], options)
    assert stripe_colours(hdrkit.load(tmp_path / "a.jpg")) == pytest.approx(COLOURS, abs=0.03)


@pytest.mark.parametrize("kind", ["jpg", "png", "tif", "big.tif", "webp", "avif", "heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(tmp_path, kind, orientation):
    picture = Image.fromarray(cv2.resize(codes(NOISE[:2, :3] / 4, np.uint8), (96, 64)))
    picture.getexif()[Tag.Orientation] = orientation
    exif, path = picture.getexif().tobytes(), tmp_path / f"a.{kind}"
    if kind == "big.tif":
        tifffile.imwrite(path, np.asarray(picture), bigtiff=True, extratags=[(Tag.Orientation, "H", 1, orientation)])
    elif kind == "heic":
        pillow_heif.encode("RGB", picture.size, picture.tobytes(), path, exif=exif, quality=95)
    else:
        picture.save(path, exif=exif, quality=95) if kind != "tif" else picture.save(path, exif=exif)
    upright = ImageOps.exif_transpose(picture)
    assert np.abs(read_photo(path).pixels.astype(int) - np.asarray(upright)).mean() < 3
    assert read_preview(path).size == upright.size
    assert np.abs(read_preview(path).thumbnail.astype(int) - np.asarray(upright)).mean() < 3


def test_an_avif_is_cropped_to_its_clean_aperture(tmp_path):
    aperture = b"clap", struct.pack(">8i", 32, 1, 32, 1, 8, 1, 0, 1)
    path = written(tmp_path / "a.avif", heif([heif_item(SRGB, "avif", aperture)]))
    assert stripe_colours(hdrkit.load(path)) == pytest.approx(COLOURS[2:4], abs=0.012)
    assert read_preview(path).size == (32, 32)


def test_a_profile_in_several_segments_in_any_order(tmp_path):
    icc = profile(DISPLAY_P3, 2.2)
    pieces = [
        segment(
            0xE2, b"ICC_PROFILE\0" + bytes([index + 1, 3]) + icc[200 * index : 200 * index + 200 + 999 * (index == 2)]
        )
        for index in (1, 0, 2)
    ]
    data = jpeg(codes(in_space(STRIPES, DISPLAY_P3) ** (1 / 2.2), np.uint8), *pieces)
    assert stripe_colours(hdrkit.load(written(tmp_path / "a.jpg", data))) == pytest.approx(COLOURS, abs=0.012)


def test_premultiplied_light_with_no_alpha_stays(tmp_path):
    flame = np.dstack([STRIPES, np.zeros(STRIPES.shape[:2], np.float32)])
    assert np.array_equal(hdrkit.load(written(tmp_path / "a.tif", tiff(flame, extrasamples=["assocalpha"]))), STRIPES)


def test_a_finished_picture_does_not_inherit_its_merges_scale(tmp_path):
    picture = read_radiance(
        written(tmp_path / "a.jpg", jpeg(SRGB, xmp=xmp("urn:hdrkit:1.0/", "", 'n:Scale="bracket"')))
    )
    assert picture.scale == Scale.display
