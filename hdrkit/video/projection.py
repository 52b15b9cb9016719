"""Carrying a clip's 360 and stereo tags over to its new video track.

FFmpeg's binding cannot set these on a track, but it can copy a track's parameters from another. So they are written
as the header of a Matroska file in memory, which then serves as the pattern.
"""

import io
import struct

import av

from hdrkit.video.matroska import CLUSTER, EBML, SEGMENT, element

KINDS = {"spherical": "360", "stereo_3d": "stereo"}

_DOC_TYPE, _TRACKS, _TRACK_ENTRY, _VIDEO = 0x4282, 0x1654AE6B, 0xAE, 0xE0
_TRACK_NUMBER, _TRACK_TYPE, _CODEC_ID, _CODEC_PRIVATE = 0xD7, 0x83, 0x86, 0x63A2
_PIXEL_WIDTH, _PIXEL_HEIGHT, _STEREO_MODE = 0xB0, 0xBA, 0x53B8
_PROJECTION, _PROJECTION_TYPE, _PROJECTION_PRIVATE, _YAW_PITCH_ROLL = 0x7670, 0x7671, 0x7672, (0x7673, 0x7674, 0x7675)
_CODEC_IDS = {"h264": b"V_MPEG4/ISO/AVC", "hevc": b"V_MPEGH/ISO/HEVC", "av1": b"V_AV1", "prores": b"V_PRORES"}
# From FFmpeg's AVStereo3DType to Matroska's modes, with the left eye first and with the right eye first.
_STEREO_MODES = {1: (1, 11), 2: (3, 2), 3: (13, 14), 4: (5, 4), 6: (7, 6), 7: (9, 8)}
_EQUIRECTANGULAR, _CUBEMAP, _TILE, _HALF_EQUIRECTANGULAR = range(4)  # FFmpeg's AVSphericalProjection.
_QUARTER, _DEGREE = 1 << 30, 1 << 16  # Its bounds and angles are in fixed point.


def _stereo(data: bytes) -> bytes:
    kind, flags = struct.unpack_from("2i", data)
    return element(_STEREO_MODE, bytes([_STEREO_MODES[kind][flags & 1]])) if kind in _STEREO_MODES else b""


def _spherical(data: bytes) -> bytes:
    kind, *angles, left, top, right, bottom, padding = struct.unpack_from("4i5I", data)
    if kind == _HALF_EQUIRECTANGULAR:
        left = right = _QUARTER
    if kind == _CUBEMAP:
        shape, details = 2, struct.pack(">3I", 0, 0, padding)
    elif kind in (_EQUIRECTANGULAR, _TILE, _HALF_EQUIRECTANGULAR):
        shape, details = 1, struct.pack(">5I", 0, top, bottom, left, right)
    else:
        return b""
    pose = (element(name, struct.pack(">d", x / _DEGREE)) for name, x in zip(_YAW_PITCH_ROLL, angles, strict=True))
    return element(_PROJECTION, element(_PROJECTION_TYPE, bytes([shape])), element(_PROJECTION_PRIVATE, details), *pose)


def carry_projection(source: av.VideoStream, target: av.VideoStream, container: str) -> list[str]:
    """Call it before the target's encoder is set up. Returns the names of the tags that it could not carry."""
    side_data = source.codec_context.coded_side_data
    stereo = side_data.get("stereo_3d", b"")
    tags = {"stereo_3d": _stereo(stereo)} if any(stereo[:4]) else {}  # Type 0 says that the clip is not stereo.
    tags |= {"spherical": _spherical(side_data["spherical"])} if "spherical" in side_data else {}
    if container == "mov":
        tags = dict.fromkeys(tags, b"")
    if any(tags.values()):
        family = target.codec_context.codec.canonical_name
        size = element(_PIXEL_WIDTH, b"\x10"), element(_PIXEL_HEIGHT, b"\x10")
        track = element(
            _TRACK_ENTRY,
            element(_TRACK_NUMBER, b"\x01"),
            element(_TRACK_TYPE, b"\x01"),
            element(_CODEC_ID, _CODEC_IDS[family]),
            element(_CODEC_PRIVATE, b"apch") if family == "prores" else b"",
            element(_VIDEO, *size, *tags.values()),
        )
        header = element(EBML, element(_DOC_TYPE, b"matroska"))
        with av.open(io.BytesIO(header + element(SEGMENT, element(_TRACKS, track), element(CLUSTER))), "r") as pattern:
            av.BitStreamFilterContext("null", pattern.streams.video[0], target)
    return [KINDS[kind] for kind, written in tags.items() if not written]
