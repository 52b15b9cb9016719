"""`hdrkit.score`: the papers' measures for a pair of files."""

import os
from collections.abc import Iterator
from contextlib import closing
from itertools import zip_longest
from pathlib import Path

import cv2
import numpy as np
import torch

from hdrkit.color.primaries import luminance
from hdrkit.errors import HdrkitError
from hdrkit.io.folders import files_in
from hdrkit.io.read import HDR_SUFFIXES, is_linear, read_photo, read_radiance
from hdrkit.metrics.reference import mu_law, psnr, relative_warping_error, ssim
from hdrkit.metrics.tmqi import SMALLEST_SIDE, tmqi
from hdrkit.tonemapping.curve import LogCurve
from hdrkit.tonemapping.repair import repaired
from hdrkit.video.encoder import turned
from hdrkit.video.source import CLIP_SUFFIXES, Clip, even

Scores = dict[str, float]
_TMQI_EVERY = 6


def _check_sizes(reference: np.ndarray, result: np.ndarray, smallest: int) -> None:
    sizes = [f"{x.shape[1]}x{x.shape[0]}" for x in (reference, result)]
    if sizes[0] != sizes[1]:
        raise HdrkitError(f"its size is {sizes[1]}, but the reference is {sizes[0]}")
    if min(result.shape[:2]) < smallest:
        raise HdrkitError(f"{sizes[1]} is too small to score; the measure needs {smallest} pixels a side")


def picture_scores(hdr: np.ndarray, shown: np.ndarray) -> Scores:
    """TMQI of display luma in 0..1 against linear luminance."""
    _check_sizes(hdr, shown, SMALLEST_SIDE)
    scores = tmqi(torch.from_numpy(hdr)[None, None], 255 * torch.from_numpy(shown)[None, None])
    return dict(zip(("tmqi", "fidelity", "naturalness"), map(float, scores), strict=True))


def radiance_scores(truth: np.ndarray, result: np.ndarray, match_scale: bool = True) -> Scores:
    """PSNR and SSIM, with and without the mu-law. The truth's white is 1, or its peak if that is higher."""
    _check_sizes(truth, result, 11)
    if match_scale:
        wanted, got = luminance(truth), luminance(result)
        low, high = np.quantile(wanted[::3, ::3], [0.3, 0.9])
        if (usable := (wanted >= low) & (wanted <= high) & (wanted > 0) & (got > 0)).any():
            result = result * np.median(wanted[usable] / got[usable])
    white = max(truth.max(), 1)
    truth, result = truth / white, np.minimum(result / white, 1)
    shown = mu_law(truth), mu_law(result)
    return {
        "psnr_mu": psnr(*shown),
        "psnr_l": psnr(truth, result),
        "ssim_mu": ssim(*shown),
        "ssim_l": ssim(truth, result),
    }


def _luminances(path: Path, hdr: bool) -> Iterator[np.ndarray]:
    """Each upright frame of an HDR clip or folder as linear luminance, or of an SDR clip as luma."""
    if path.is_dir():
        yield from (
            even(luminance(repaired(read_radiance(file).pixels))) for file in files_in(path, HDR_SUFFIXES, "frames")
        )
        return
    with closing(Clip(path)) as clip:
        if (clip.signal.transfer != "sdr") != hdr:
            raise HdrkitError(f"{path}: the reference must be an HDR clip, and the result an SDR one")
        for frame in clip.frames():
            luma, *chroma = clip.planes(frame)
            codes = np.dstack([luma, *(cv2.resize(plane, luma.shape[::-1]) for plane in chroma)])
            yield turned(
                luminance(clip.signal.light(codes)) if hdr else clip.signal.normalised(codes)[..., 0].clip(0, 1),
                clip.turn,
            )


def _clip_scores(reference: Path, result: Path) -> Scores:
    qualities, errors, last = [], [], None
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    for index, (hdr, shown) in enumerate(zip_longest(_luminances(reference, True), _luminances(result, False))):
        if hdr is None or shown is None:
            raise HdrkitError(f"has {'more' if hdr is None else 'fewer'} frames than the reference")
        if index % _TMQI_EVERY == 0:
            qualities.append(picture_scores(hdr, shown)["tmqi"])
        _check_sizes(hdr, shown, SMALLEST_SIDE)
        if last is not None:
            # The flow comes from the reference, so that every result is held to the same motion.
            curve = LogCurve.fit(hdr)
            before, after = (cv2.convertScaleAbs(curve(x), alpha=255) for x in (last[0], hdr))
            errors.append(relative_warping_error(last[1], shown, search.calc(before, after, None)))  # type: ignore[call-overload]
        last = hdr, shown
    return {"tmqi": float(np.mean(qualities))} | ({"rwe": 100 * float(np.mean(errors))} if errors else {})


def score(reference: str | os.PathLike[str], result: str | os.PathLike[str], *, match_scale: bool = True) -> Scores:
    """The measures for this kind of pair: HDR and a picture, HDR and HDR, or an HDR clip and an SDR one.

    With `match_scale`, an HDR result is first brought to its reference's mid-tones by one factor.
    """
    reference, result = Path(reference), Path(result)
    try:
        if result.suffix.lower() in CLIP_SUFFIXES:
            return _clip_scores(reference, result)
        if not is_linear(reference):
            raise HdrkitError(f"{reference}: the reference comes first, and must be an HDR picture")
        truth = repaired(read_radiance(reference).pixels)
        if is_linear(result):
            return radiance_scores(truth, repaired(read_radiance(result).pixels), match_scale)
        codes = read_photo(result).pixels
        return picture_scores(luminance(truth), luminance(codes.astype(np.float32)) / np.iinfo(codes.dtype).max)
    except HdrkitError as error:
        named = str(error).startswith((str(reference), str(result)))
        raise (error if named else HdrkitError(f"{result}: {error}")) from None
