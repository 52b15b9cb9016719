"""Fuse exposure brackets, and tone map HDR pictures and video.

Arrays are (height, width, channel), RGB and upright. Linear light is float32 with BT.709 primaries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hdrkit.errors import HdrkitError

if TYPE_CHECKING:
    from hdrkit.evaluation.score import score
    from hdrkit.fusion.api import fuse
    from hdrkit.io.arrays import load, save
    from hdrkit.tonemapping.still import tonemap
    from hdrkit.video.convert import convert_video
    from hdrkit.video.mapper import VideoToneMapper

__version__ = "0.1.0"
__all__ = ["HdrkitError", "VideoToneMapper", "convert_video", "fuse", "load", "save", "score", "tonemap"]

# Loaded on first use, so that `hdrkit --help` imports neither torch nor OpenCV.
_HOMES = {
    "VideoToneMapper": "video.mapper",
    "convert_video": "video.convert",
    "fuse": "fusion.api",
    "load": "io.arrays",
    "save": "io.arrays",
    "score": "evaluation.score",
    "tonemap": "tonemapping.still",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hdrkit' has no attribute {name!r}")
    return getattr(import_module(f"hdrkit.{_HOMES[name]}"), name)
