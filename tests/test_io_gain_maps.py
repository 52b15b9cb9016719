import re
import struct

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from picture_files import (
    COLOURS,
    STRIPES,
    codes,
    heif,
    heif_item,
    in_space,
    jpeg,
    profile,
    segment,
    stripe_colours,
    two_jpegs,
    written,
    xmp,
)
from PIL import Image

import hdrkit
from hdrkit import HdrkitError
from hdrkit.color.primaries import to_bt709
from hdrkit.color.spaces import BT2020, DISPLAY_P3
from hdrkit.color.transfer import linear_to_srgb
from hdrkit.io.gain_maps import APPLE_GAIN_MAP
from hdrkit.io.pictures import Capture
from hdrkit.io.read import is_linear, read_photo
from hdrkit.io.tags.exif import Tag
from hdrkit.io.write import write_display

ADOBE, APPLE = "http://ns.adobe.com/hdr-gain-map/1.0/", "http://ns.apple.com/HDRGainMap/1.0/"
BASE = codes(linear_to_srgb(STRIPES), np.uint8)
FULL = np.full((8, 20), 255, np.uint8)
LEFT_HALF = np.tile(np.repeat(np.uint8([255, 0]), 40), (32, 1))


def xmp_segment(packet):
    return segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0" + packet)


def iso(highs, flags=0x40, headrooms=(0, 2)):
    values = [*headrooms, *(value for high in highs for value in (0, high, 1, 0, 0))]
    return struct.pack(">HHB", 0, 0, flags | 0x80 * (len(highs) == 3)) + b"".join(
        struct.pack(">iI", value, 1) for value in values
    )


def iso_jpeg(block, **options):
    return jpeg(FULL, segment(0xE2, b"urn:iso:std:iso:ts:21496:-1\0" + block), **options)


def apple_exif(headroom, gain):
    entries = struct.pack(">H" + "HHII" * 2 + "I", 2, 33, 10, 1, 44, 48, 10, 1, 52, 0)
    exif = Image.Exif()
    note = b"Apple iOS\0\0\x01MM" + entries + struct.pack(">4i", round(headroom * 1000), 1000, round(gain * 1000), 1000)
    exif[Tag.ExifIFD] = {Tag.MakerNote: note}
    return exif


def colours_of(tmp_path, data):
    return stripe_colours(hdrkit.load(written(tmp_path / "photo", data)))


def test_libultrahdrs_own_file(tmp_path):
    light = np.dstack([STRIPES * 4, np.ones(STRIPES.shape[:2])]).astype(np.float16)
    assert colours_of(tmp_path, imagecodecs.ultrahdr_encode(light)) == pytest.approx(4 * COLOURS, rel=0.1, abs=0.05)


def test_adobes_gains_have_a_gamma_offsets_and_a_value_for_each_channel(tmp_path):
    highs = "<n:GainMapMax><rdf:Seq><rdf:li>2</rdf:li><rdf:li>3</rdf:li><rdf:li>4</rdf:li></rdf:Seq></n:GainMapMax>"
    packet = xmp(ADOBE, highs, 'n:GainMapMin="-1" n:Gamma="0.5" n:OffsetSDR="0.1"')
    stops = -1 + (np.array([2, 3, 4]) + 1) * 0.8**2
    found = colours_of(tmp_path, two_jpegs(jpeg(BASE), jpeg(FULL // 5 * 4, xmp_segment(packet))))
    assert found == pytest.approx((COLOURS + 0.1) * 2**stops - 1 / 64, rel=0.03)


def test_gains_apply_in_the_maps_own_gamut_if_it_says_so(tmp_path):
    base = jpeg(codes(in_space(STRIPES, DISPLAY_P3) ** (1 / 2.2), np.uint8), icc_profile=profile(DISPLAY_P3, 2.2))
    for flags, space in ((0, BT2020), (0x40, DISPLAY_P3)):
        found = colours_of(tmp_path, two_jpegs(base, iso_jpeg(iso([2, 0, 1], flags), icc_profile=profile(BT2020))))
        assert found == pytest.approx(in_space(COLOURS, space) * [4, 1, 2] @ to_bt709(space).T, abs=0.04)


@pytest.mark.parametrize(
    ("stated", "note", "headroom"),
    [("5", (1.5, 0), 5), ("", (1.5, 0), 8), ("", (0.8, 0.005), 2**1.7), ("", (1.2, 1), 4), ("", (0.8, 1), 2**1.5)],
)
def test_apples_headroom(tmp_path, stated, note, headroom):
    packet = xmp(
        APPLE, f"<n:HDRGainMapVersion>65536</n:HDRGainMapVersion><n:HDRGainMapHeadroom>{stated}</n:HDRGainMapHeadroom>"
    )
    data = two_jpegs(jpeg(BASE, exif=apple_exif(*note)), jpeg(FULL // 5 * 3, xmp_segment(packet)))
    assert colours_of(tmp_path, data) == pytest.approx(COLOURS * (1 + (headroom - 1) * 0.366), rel=0.04)


@pytest.mark.parametrize("codec", ["avif", "heic"])
@pytest.mark.parametrize("kind", ["iso", "apple"])
@pytest.mark.parametrize("map_is_turned", [False, True])
def test_a_heifs_gain_map_turns_with_its_picture(tmp_path, codec, kind, map_is_turned):
    turn = b"irot", b"\x01"
    base, gains = (picture.repeat(2, 0) for picture in (BASE, LEFT_HALF))
    own = [(b"auxC", bytes(4) + APPLE_GAIN_MAP + b"\0")] * (kind == "apple") + [turn] * map_is_turned
    items = [heif_item(base, codec, turn), heif_item(gains, codec, *own)]
    if kind == "iso":
        data = heif([*items, (b"tmap", b"\0" + iso([2]), [])], [(b"dimg", 3, 1, 2)])
    else:
        packet = xmp(APPLE, "", 'n:HDRGainMapHeadroom="4"')
        data = heif([*items, (b"mime", packet, [])], [(b"auxl", 2, 1), (b"cdsc", 3, 2)])
    light = np.rot90(hdrkit.load(written(tmp_path / f"a.{codec}", data)), -1)
    assert stripe_colours(light)[[0, 1, 3, 4]] == pytest.approx(COLOURS[[0, 1, 3, 4]] * [[4], [4], [1], [1]], abs=0.04)


def test_a_jpegs_gain_map_turns_with_its_picture(tmp_path):
    exif = Image.Exif()
    exif[Tag.Orientation] = 8
    data = two_jpegs(jpeg(BASE, exif=exif), jpeg(LEFT_HALF, xmp_segment(xmp(ADOBE, "", 'n:GainMapMax="2"'))))
    greys = stripe_colours(np.rot90(hdrkit.load(written(tmp_path / "a.jpg", data)), -1))[[1, 3], 1]
    assert greys == pytest.approx([3.65, 0.4], rel=0.02)


@pytest.mark.parametrize(
    "data",
    [
        jpeg(BASE, xmp_segment(xmp(ADOBE, "", 'n:Version="1.0"'))),
        two_jpegs(jpeg(BASE), iso_jpeg(iso([2])))[: -len(iso_jpeg(iso([2])))],
        two_jpegs(jpeg(BASE), jpeg(FULL)),
        two_jpegs(jpeg(BASE), iso_jpeg(iso([2], headrooms=(2, 0)))),
        two_jpegs(jpeg(BASE), iso_jpeg(iso([2000]))),
    ],
    ids=["only promised", "dropped", "a depth map", "downwards", "absurd"],
)
def test_without_a_usable_gain_map_it_is_an_ordinary_photograph(tmp_path, data):
    assert colours_of(tmp_path, data) == pytest.approx(COLOURS, abs=0.01)
    assert not is_linear(tmp_path / "photo")


def test_a_gain_map_that_is_cut_short_is_damage(tmp_path):
    with pytest.raises(HdrkitError, match="cut short"):
        colours_of(tmp_path, two_jpegs(jpeg(BASE), iso_jpeg(iso([2])))[:-4])


def rendition(light):
    return codes(linear_to_srgb(light / (1 + light)), np.uint8)


def test_a_written_gain_map_gives_back_both_pictures_to_libultrahdr_too(tmp_path):
    light = STRIPES * 6
    write_display(path := tmp_path / "a.jpg", rendition(light), Capture(keywords=("sun",)), hdr=light)
    assert np.abs(stripe_colours(read_photo(path).pixels).astype(int) - stripe_colours(rendition(light))).max() <= 1
    data = path.read_bytes()
    assert 2 ** float(re.search(rb'HDRCapacityMax="(.*?)"', data)[1]) == pytest.approx(light.max(), rel=1e-3)
    # A reader that knows only the XMP must find the same as one that knows ISO 21496-1.
    for form in (data, data.replace(b"urn:iso:std", b"urn:xxx:xxx"), data.replace(b"GainMapMax", b"GainMapXxx")):
        assert colours_of(tmp_path, form) == pytest.approx(6 * COLOURS, rel=0.04)
        assert stripe_colours(imagecodecs.ultrahdr_decode(form))[:, :3] == pytest.approx(6 * COLOURS, rel=0.04)


@given(st.sampled_from([(1, 1), (3, 1), (2, 9000), (33, 17)]), st.sampled_from([0, 0.2, 7]))
def test_a_gain_map_of_any_size_and_level(tmp_path_factory, shape, level):
    light = np.full((*shape, 3), level, np.float32)
    write_display(path := tmp_path_factory.mktemp("map") / "a.jpg", rendition(light), Capture(), hdr=light)
    assert np.allclose(hdrkit.load(path), level, rtol=0.02, atol=1e-3)
