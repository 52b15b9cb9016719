"""IVTMNet's losses (section III-B of its paper), on luminance in 0..1. Each is to be minimised."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hdrkit.metrics.tmqi import naturalness
from hdrkit.metrics.windows import box, joint_moments, local_moments

_STRUCTURE_PATCH, _NATURALNESS_PATCH, _ETA, _FLAT = 5, 11, 0.01, 1e-5


def structure(guide: Tensor, output: Tensor, stride: int = 1) -> Tensor:
    """Equations 3 and 4: one minus the Pearson correlation of 5 px patches, summed over three scales."""
    total = output.new_zeros(())
    for _ in range(3):
        *_, var_g, var_o, covariance = joint_moments(guide, output, box(_STRUCTURE_PATCH), stride)
        total = total + 1 - ((covariance + _FLAT) / ((var_g + _FLAT) * (var_o + _FLAT)).sqrt()).mean()
        guide, output = F.avg_pool2d(guide, 2), F.avg_pool2d(output, 2)
    return total


def _pick_first(first: Tensor, others: Tensor) -> Tensor:
    """-log(e^first / (e^first + the sum of e^others)), in logits, where the printed form would overflow."""
    return F.softplus(others.logsumexp(-1) - first).mean()


def dual_contrastive(high: Tensor, low: Tensor) -> Tensor:
    """Equation 5 with (good, generated) logits, and equation 6 with (generated, good)."""
    return _pick_first(high, low) + _pick_first(-low, -high)


def latent_code(features: Tensor) -> Tensor:
    """The mean and the contrast of each channel."""
    return torch.cat([features.mean((2, 3)), (features.var((2, 3)) + 1e-8).sqrt()], 1)


def log_similarity(u: Tensor, v: Tensor) -> Tensor:
    """The logarithm of equation 9, with c = 1, for every pair of rows."""
    return u @ v.T / (_ETA + (u[:, None] - v).abs().sum(2))


def domain_contrastive(output: Tensor, good: Tensor, hdr: Tensor, poor: Tensor) -> Tensor:
    """Equation 8, on the discriminator's codes: towards good photographs, away from inputs and poor ones."""
    positive = log_similarity(output, good)
    hdr_term, poor_term = (_pick_first(positive, log_similarity(output, codes)[:, None]) for codes in (hdr, poor))
    return hdr_term + poor_term


def instance_contrastive(codes: Tensor, scores: Tensor) -> Tensor:
    """Equation 10, on the generator's codes: towards the batch's best result, away from its worst."""
    best, worst = codes[scores.argmax()][None].detach(), codes[scores.argmin()][None].detach()
    # The worst is left out as an anchor: its similarity to itself is u.u / eta, which would swamp the rest.
    anchors = codes[torch.arange(len(codes), device=codes.device) != scores.argmin()]
    return _pick_first(log_similarity(anchors, best)[:, 0], log_similarity(anchors, worst))


def _patch_statistics(picture: Tensor, stride: int) -> Tensor:
    return torch.cat(local_moments(picture, box(_NATURALNESS_PATCH), stride), 1)


def inter_naturalness(good: Tensor, output: Tensor, stride: int = 1) -> Tensor:
    """Equation 13: the distance in mean and variance of 11 px patches from those of good photographs."""
    return (_patch_statistics(good, stride) - _patch_statistics(output, stride)).abs().mean((0, 2, 3)).sum()


def intra_naturalness(output: Tensor, stride: int = 1) -> Tensor:
    """Equation 14: the distance of each picture's mean statistics from those of its most natural quarter."""
    height, width = output.shape[2] // 2, output.shape[3] // 2
    with torch.no_grad():
        quarters = torch.stack([output[..., y : y + height, x : x + width] for y in (0, height) for x in (0, width)])
        best = naturalness(255 * quarters.flatten(0, 1)).view(4, -1).argmax(0)
        label = _patch_statistics(quarters[best, torch.arange(len(output))], stride).mean((2, 3))
    return (_patch_statistics(output, stride).mean((2, 3)) - label).abs().mean(0).sum()


def total_variation(output: Tensor) -> Tensor:
    """Equation 15, with the gradients' sizes averaged over each picture."""
    return (output.diff(dim=3).abs().mean((1, 2, 3)) + output.diff(dim=2).abs().mean((1, 2, 3))).square().mean()
