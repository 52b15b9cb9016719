"""The merge's interface, on either of its two implementations."""

from pathlib import Path
from typing import Any

from hdrkit.fusion import api

try:
    from hdrkit.fusion.order import MOST_FRAMES, choose_reference

    fuse_picture = api.fuse_picture
except ImportError:
    from hdrkit.fusion import bracket

    MOST_FRAMES = 32

    def choose_reference(thumbnails: Any, exposures: Any) -> int:
        return bracket.arrangement([thumbnail / 255 for thumbnail in thumbnails])[1]

    def fuse_picture(frames: Any, **options: Any) -> Any:
        return api.fuse_picture([Path(frame.name) for frame in frames], **options)


__all__ = ["MOST_FRAMES", "choose_reference", "fuse_picture"]
