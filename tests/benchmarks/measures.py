"""Measures of faults that the papers' own do not see. docs/benchmarks.md defines each."""

import itertools

import cv2
import numpy as np

from hdrkit.color.primaries import luminance
from hdrkit.evaluation.score import picture_scores
from hdrkit.metrics.reference import mu_law, psnr, relative_warping_error


def _stops(linear, sigma):
    level = luminance(linear.clip(0))
    return cv2.GaussianBlur(np.log2(level + 1e-4 * np.median(level) + 1e-12), (0, 0), sigma)


def against_truth(result, truth):
    """`truth` has the shortest exposure's white at 1."""
    middle = (truth > np.quantile(truth, 0.3)) & (truth < np.quantile(truth, 0.8))
    result, truth = mu_law((result / np.median(result[middle] / truth[middle])).clip(0, 1)), mu_law(truth.clip(0, 1))
    blocks = cv2.boxFilter(np.square(result - truth).mean(2), -1, (32, 32))
    return {"PSNR-mu": psnr(result, truth), "worst block": -10 * np.log10(blocks.max())}


def against_frames(result, reference, shortest):
    """A real bracket has no truth, but where its reference is well exposed the result must follow it."""
    sigma = max(reference.shape) / 700
    codes, stops = cv2.GaussianBlur(luminance(reference.astype(np.float32)), (0, 0), sigma), _stops(result, sigma)
    well_exposed = cv2.erode(cv2.inRange(reference, (0, 30, 0), (235, 235, 235)), np.ones((5, 5))) > 0
    codes, known = codes[well_exposed], stops[well_exposed]
    ranks = np.linspace(0, 1, 200)
    expected = np.interp(codes, np.quantile(codes, ranks), np.quantile(known, ranks))
    scores = {"ghosts %": 100 * np.mean(np.abs(known - expected) > 0.5)}
    blown = cv2.erode(cv2.inRange(reference, (250,) * 3, (255,) * 3), np.ones((5, 5))) > 0
    if blown.mean() > 0.002:
        pictures = result, (shortest.astype(np.float32) / 255) ** 2.2
        kept, there = (np.abs(_stops(x, 1) - _stops(x, 4))[blown].mean() for x in pictures)
        scores["highlights %"] = 100 * min(kept / there, 1)
    return scores


def of_picture(hdr, shown):
    luma = luminance(shown.astype(np.float32))
    scores = picture_scores(luminance(hdr), luma / 255)
    stops, luma = _stops(hdr, 1), cv2.GaussianBlur(luma, (0, 0), 1)
    wrong = []
    for shift in [(0, gap) for gap in (4, 16, 64)] + [(gap, 0) for gap in (4, 16, 64)]:
        scene, picture = ((x - np.roll(x, shift, (0, 1)))[shift[0] :, shift[1] :] for x in (stops, luma))
        wrong.append((picture * np.sign(scene) < -2)[np.abs(scene) >= 1])
    return {
        "TMQI": scores["tmqi"],
        "fidelity": scores["fidelity"],
        "reversals %": 100 * np.concatenate(wrong).mean(),
        "clipped %": 100 * np.mean((shown <= 2).all(2) | (shown >= 253).all(2)),
    }


def of_pan(source, frames, speed):
    """`source` is in nits, `frames` are 8-bit RGB, and the view moves right by `speed` pixels a frame."""
    lumas = [luminance(frame.astype(np.float32)) / 255 for frame in frames]
    pairs, flow = list(itertools.pairwise(lumas)), np.full((*lumas[0].shape, 2), (-speed, 0), np.float32)
    return {
        "TMQI": np.mean(
            [picture_scores(luminance(a), b)["tmqi"] for a, b in zip(source[::12], lumas[::12], strict=True)]
        ),
        "RWE x 100": 100 * np.mean([relative_warping_error(*pair, flow) for pair in pairs]),
        "flicker": 255
        * np.mean([np.abs(cv2.boxFilter(b[:, :-speed] - a[:, speed:], -1, (24, 24))).mean() for a, b in pairs]),
    }
