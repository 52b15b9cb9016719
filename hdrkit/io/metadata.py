"""Old names, until their users have moved to `hdrkit.io.tags`."""

from hdrkit.io.tags.exif import Tag
from hdrkit.io.tags.icc import srgb_profile

__all__ = ["Tag", "srgb_profile"]
