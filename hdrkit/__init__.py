"""Fuse exposure brackets, and tone map HDR pictures and video.

Arrays are (height, width, channel), RGB and upright. Linear light is float32 with BT.709 primaries.
"""

# Nothing is imported here, not even `typing`: the command line can catch Ctrl-C only once this file has run.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from hdrkit.errors import HdrkitError
    from hdrkit.evaluation.score import score
    from hdrkit.fusion.api import fuse
    from hdrkit.io.arrays import load, save
    from hdrkit.shoot.batch import Result
    from hdrkit.shoot.brackets import fuse_files
    from hdrkit.shoot.clips import convert_videos
    from hdrkit.shoot.pictures import tonemap_files
    from hdrkit.tonemapping.still import tonemap
    from hdrkit.video.convert import convert_video
    from hdrkit.video.mapper import VideoToneMapper

__version__ = "0.2.0"
__all__ = [
    "HdrkitError",
    "Result",
    "VideoToneMapper",
    "convert_video",
    "convert_videos",
    "fuse",
    "fuse_files",
    "load",
    "save",
    "score",
    "tonemap",
    "tonemap_files",
]

_HOMES = {
    "HdrkitError": "errors",
    "Result": "shoot.batch",
    "VideoToneMapper": "video.mapper",
    "convert_video": "video.convert",
    "convert_videos": "shoot.clips",
    "fuse": "fusion.api",
    "fuse_files": "shoot.brackets",
    "load": "io.arrays",
    "save": "io.arrays",
    "score": "evaluation.score",
    "tonemap": "tonemapping.still",
    "tonemap_files": "shoot.pictures",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> "Any":
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module 'hdrkit' has no attribute {name!r}")
    return getattr(import_module(f"hdrkit.{_HOMES[name]}"), name)
