"""Opening any picture by its content. A format's libraries are imported only when a file of it is met."""

import importlib
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hdrkit.errors import HdrkitError
from hdrkit.io.failures import reading
from hdrkit.io.formats.base import PictureFile, unread
from hdrkit.io.pictures import check_size
from hdrkit.io.suffixes import RAW_SUFFIXES

_START = 4096
_TIFF = rb"II[*+]\0|MM\0[*+]"
# The module and class that read the files which start so.
_READERS = {
    rb"\xff\xd8\xff": "jpeg.Jpeg",
    rb"v/1\x01": "exr.Exr",
    rb"\x89PNG": "png.Png",
    _TIFF: "tiff.Tiff",
    rb"P[Ff]\s": "pfm.Pfm",
    rb"\xff\x0a|\0\0\0\x0cJXL ": "jpeg_xl.JpegXl",
    rb"II\xbc": "jpeg_xr.JpegXr",
    rb"RIFF.{4}WEBP|BM.{4}\0{4}": "plain.Plain",
    rb".{4}ftyp(.{4}){0,12}?(mif1|hei[cx]|avi[fs])": "heif.Heif",
    rb"#\?|([\t\r -~]*\n)*?FORMAT=32-bit_rle_": "rgbe.Rgbe",
}
_OTHER_PICTURES = {
    rb"GIF8": "a GIF",
    rb"8BPS": "a Photoshop document",
    rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51": "JPEG 2000",
    rb"SDPX|XPDS": "a DPX file",
    rb"DDS ": "a DDS texture",
    rb"\xabKTX": "a KTX texture",
    rb"P[1-7]\s": "a Netpbm picture",
    rb"%PDF": "a PDF",
}
_CLIPS = rb".{4}(ftyp|moov|mdat|wide)|\x1a\x45\xdf\xa3|RIFF"


def _reader_for(start: bytes, suffix: str) -> str:
    def starts(pattern: bytes) -> bool:
        return re.match(pattern, start, re.DOTALL) is not None

    if not start:
        raise HdrkitError("the file is empty")
    found = next((reader for pattern, reader in _READERS.items() if starts(pattern)), None)
    # Most RAW formats start as a TIFF does.
    if suffix in RAW_SUFFIXES and found in (None, "tiff.Tiff"):
        return "dng.Dng" if suffix == ".dng" and found else "libraw.LibRaw"
    if found:
        return found
    for pattern, name in _OTHER_PICTURES.items():
        if starts(pattern):
            raise unread(f"is {name}")
    raise HdrkitError("is a video or a sound, not a picture" if starts(_CLIPS) else "not a picture that hdrkit reads")


def _regular(path: Path) -> Path:
    """Opening a pipe would wait for a writer."""
    mode = path.stat().st_mode
    if not stat.S_ISREG(mode):
        raise HdrkitError("is a folder" if stat.S_ISDIR(mode) else "is a pipe or a device, not a file")
    return path


@contextmanager
def opened(path: Path) -> Iterator[PictureFile]:
    """The file with its header read. Whatever goes wrong in the block is put down to it, by name."""
    with reading(path), _regular(path).open("rb") as file:
        module, name = _reader_for(file.read(_START), path.suffix.lower()).split(".")
        picture: PictureFile = getattr(importlib.import_module(f"hdrkit.io.formats.{module}"), name)(file)
        check_size(*picture.size)
        yield picture
