"""`hdrkit.score`: the papers' measures for a pair of files."""

import os
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

import cv2
import numpy as np
import torch

from hdrkit.color.primaries import luminance
from hdrkit.errors import HdrkitError, notices
from hdrkit.io.preview import read_preview
from hdrkit.io.read import is_linear, read_photo, read_radiance
from hdrkit.metrics.reference import mu_law, psnr, relative_warping_error, ssim
from hdrkit.metrics.tmqi import SMALLEST_SIDE, tmqi
from hdrkit.tonemapping.curve import LogCurve
from hdrkit.tonemapping.repair import repaired
from hdrkit.video.source import CLIP_SUFFIXES, open_source

Scores = dict[str, float]
_TMQI_EVERY = 6
_SSIM_WINDOW = 11
_SAMPLE_STEP = 3
_MID_TONES = (0.3, 0.9)  # As quantiles of the reference's luminance.
_LARGEST = 1e18  # Its square still fits a 32-bit float.
_WIDEST_RANGE = 1e7  # From a picture's median to its peak. The sun stands about this far above a dim landscape.
_FAR_OVER_WHITE = 2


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


def _at_scale_of(truth: np.ndarray, result: np.ndarray) -> np.ndarray:
    """The result, times the one factor that brings it to the truth's mid-tones."""
    wanted, got = luminance(truth), luminance(result)
    low, high = np.quantile(wanted[::_SAMPLE_STEP, ::_SAMPLE_STEP], _MID_TONES)
    usable = (wanted >= low) & (wanted <= high) & (wanted > 0) & (got > 0)
    return result * np.median(wanted[usable] / got[usable]) if usable.any() else result


def radiance_scores(
    truth: np.ndarray, result: np.ndarray, match_scale: bool = True, name: str = "the result"
) -> Scores:
    """PSNR and SSIM, with and without the mu-law. The truth's white is 1, or its peak if that is higher."""
    _check_sizes(truth, result, _SSIM_WINDOW)
    white = max(truth.max(), 1)
    truth, result = truth / white, (_at_scale_of(truth, result) if match_scale else result) / white
    if over := np.count_nonzero(result > _FAR_OVER_WHITE):
        notices.warning(
            "%s: %d samples, up to %.3g times the reference's white, count as white", name, over, result.max()
        )
    result = np.minimum(result, 1)
    shown = mu_law(truth), mu_law(result)
    return {
        "psnr_mu": psnr(*shown),
        "psnr_l": psnr(truth, result),
        "ssim_mu": ssim(*shown),
        "ssim_l": ssim(truth, result),
    }


def _measurable(pixels: np.ndarray, path: Path) -> np.ndarray:
    """With its colours in gamut. No measure means anything once infinity or NaN has been given some other value."""
    if bad := pixels.size - np.count_nonzero(np.isfinite(pixels)):
        raise HdrkitError(f"{path}: cannot be scored, as {bad} of its samples are infinite or NaN")
    if (peak := float(np.abs(pixels).max())) > _LARGEST:
        raise HdrkitError(f"{path}: cannot be scored, as it holds values as large as {peak:.3g}")
    return repaired(pixels)


def _light(path: Path) -> np.ndarray:
    pixels = _measurable(read_radiance(path).pixels, path)
    sample = pixels[::_SAMPLE_STEP, ::_SAMPLE_STEP]
    if sample.any() and (ratio := float(pixels.max()) / float(np.median(sample[sample > 0]))) > _WIDEST_RANGE:
        notices.warning("%s: its peak is %.3g times its median, so the measures may see little else", path, ratio)
    return pixels


def _luminances(path: Path, hdr: bool) -> Iterator[np.ndarray]:
    """Each frame of an HDR clip or folder as linear luminance, or of an SDR clip as luma."""
    with open_source(path) as source:
        if source.hdr != hdr:
            raise HdrkitError(f"{path}: the reference must be an HDR clip, and the result an SDR one")
        for frame in source.frames():
            yield luminance(_measurable(frame.light(), path)) if hdr else frame.luma()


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


def _still_scores(truth: np.ndarray, result: Path, match_scale: bool) -> Scores:
    """A gain-map photograph is scored as the ordinary picture that it holds."""
    photo = None if read_preview(result, picture=False).hdr else read_photo(result)
    if photo is None or photo.curve is not None:
        return radiance_scores(truth, _light(result), match_scale, str(result))
    shown = luminance(photo.pixels.astype(np.float32)) / np.iinfo(photo.pixels.dtype).max
    return picture_scores(luminance(truth), shown)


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
        return _still_scores(_light(reference), result, match_scale)
    except HdrkitError as error:
        named = str(error).startswith((str(reference), str(result)))
        raise (error if named else HdrkitError(f"{result}: {error}")) from None
