"""Matching a folder of results to a folder of references, by name."""

from pathlib import Path

from hdrkit.errors import HdrkitError, notices
from hdrkit.io.folders import files_in
from hdrkit.io.suffixes import HDR_SUFFIXES, PHOTO_SUFFIXES
from hdrkit.video.source import CLIP_SUFFIXES


def find_pairs(references: Path, results: Path) -> list[tuple[Path, Path]]:
    """A result has its reference's stem, perhaps followed by `.sdr`. A set in Kalantari's layout has its folder's."""
    known = HDR_SUFFIXES | PHOTO_SUFFIXES | CLIP_SUFFIXES
    # Of files with one stem, the HDR one is the reference.
    files = sorted(files_in(references, known), key=lambda path: path.suffix.lower() in HDR_SUFFIXES)
    by_stem = {path.stem: path for path in files} | {path.parent.name: path for path in references.glob("*/HDRImg.hdr")}
    pairs = []
    for result in files_in(results, known, "pictures or clips"):
        if (reference := by_stem.get(result.stem.removesuffix(".sdr"))) is None:
            notices.warning("%s: has no reference in %s", result, references)
        elif not reference.samefile(result):
            pairs.append((reference, result))
    if not pairs:
        raise HdrkitError(f"{results}: nothing here has the name of a reference in {references}")
    return pairs
