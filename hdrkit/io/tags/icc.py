"""ICC profiles, which Little CMS evaluates and builds."""

import struct
from dataclasses import dataclass
from functools import cache, lru_cache

import imagecodecs
import numpy as np

from hdrkit.color.h273 import Transfer
from hdrkit.color.spaces import BT709

_TAG_TABLE = 128
_SPACE = slice(16, 20)
_DATE = slice(24, 36)
_FIXED_DATE = struct.pack(">6H", 2000, 1, 1, 0, 0, 0)
_RELATIVE_COLORIMETRIC = 1
CURVE_SIGNALS = np.linspace(0, 1, 4097, dtype=np.float32)

# Profiles from before the cicp tag tell their HDR curve by their name alone.
_HDR_NAMES = {b"PQ": Transfer.PQ, b"2084": Transfer.PQ, b"HLG": Transfer.HLG}


@dataclass(frozen=True, eq=False)
class Profile:
    to_bt709: np.ndarray
    curves: np.ndarray  # Each channel's light at `CURVE_SIGNALS`.
    primaries: int | None  # H.273's codes, if the profile names them.
    transfer: int | None


def _tags(profile: bytes) -> dict[bytes, bytes]:
    (count,) = struct.unpack_from(">I", profile, _TAG_TABLE)
    entries = struct.iter_unpack(">4sII", profile[_TAG_TABLE + 4 :][: 12 * count])
    return {name: profile[offset : offset + size] for name, offset, size in entries if name in (b"cicp", b"desc")}


def _codes(profile: bytes) -> tuple[int | None, int | None]:
    tags = _tags(profile)
    if b"cicp" in tags:
        return struct.unpack_from("8xBB", tags[b"cicp"])
    name = tags.get(b"desc", b"").replace(b"\0", b"")
    return None, next((code for word, code in _HDR_NAMES.items() if word in name), None)


def _in_bt709(colours: np.ndarray, profile: bytes, space: str) -> np.ndarray:
    """In floats Little CMS clips nothing, so colours outside BT.709 come out with negative parts."""
    return imagecodecs.cms_transform(
        colours[None], profile, linear_profile(), colorspace=space, outcolorspace="rgb", intent=_RELATIVE_COLORIMETRIC
    )[0]


@lru_cache(16)
def read_profile(profile: bytes) -> Profile | None:
    """None for a profile of inks, which says nothing of the RGB that a decoder makes of them."""
    imagecodecs.cms_profile_validate(profile)
    space = profile[_SPACE]
    if space == b"GRAY":
        matrix, greys = np.eye(3, dtype=np.float32), _in_bt709(CURVE_SIGNALS, profile, "gray")
    elif space == b"RGB ":
        matrix = _in_bt709(np.eye(3, dtype=np.float32), profile, "rgb").T
        greys = _in_bt709(CURVE_SIGNALS[:, None].repeat(3, 1), profile, "rgb")
    else:
        return None
    curves = greys @ np.linalg.inv(matrix).T
    if not (np.isfinite(curves).all() and (curves[-1] > curves[0]).all()):
        raise ValueError("the curves do not rise")
    return Profile(matrix / matrix.sum(1, keepdims=True), curves, *_codes(profile))


def _dated(profile: bytes) -> bytes:
    """With a fixed date of creation, so that the same input gives the same file."""
    return profile[: _DATE.start] + _FIXED_DATE + profile[_DATE.stop :]


@cache
def srgb_profile() -> bytes:
    return _dated(imagecodecs.cms_profile("srgb"))


@cache
def linear_profile() -> bytes:
    """BT.709's primaries, and no curve."""
    xy = np.reshape(BT709, (4, 2))
    red_green_blue_white = np.column_stack([xy, np.ones(4)]).ravel().tolist()
    return _dated(
        imagecodecs.cms_profile("rgb", primaries=red_green_blue_white[:9], whitepoint=red_green_blue_white[9:], gamma=1)
    )


def is_own_profile(profile: bytes) -> bool:
    return profile[_DATE] == _FIXED_DATE and profile[4:8] == b"lcms"
