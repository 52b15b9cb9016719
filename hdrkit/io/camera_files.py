"""An old name, until its users have moved to `hdrkit.io.suffixes`."""

from hdrkit.io.suffixes import RAW_SUFFIXES

__all__ = ["RAW_SUFFIXES"]
