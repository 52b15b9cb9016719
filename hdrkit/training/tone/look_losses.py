"""Losses that hdrkit adds to IVTMNet's, for a look that the paper's do not pin down. Luminance is in 0..1."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hdrkit.metrics.tmqi import NATURAL_CONTRAST, NATURAL_MEAN, block_contrast, fidelity, log_naturalness
from hdrkit.metrics.windows import box, local_moments


def quality(hdr: Tensor, guide: Tensor, output: Tensor, span: Tensor, anchored: bool) -> Tensor:
    """One minus a TMQI that weighs fidelity more, so that naturalness is not bought with a flat picture."""
    mean, contrast = 255 * output.mean((1, 2, 3)), block_contrast(255 * output)
    # A bare sky is not pushed to the contrast of a busy scene, nor is a sunlit forest flattened to it.
    own = block_contrast(255 * guide)
    reachable = (own * (1.5 if anchored else 2.2) + 0.5).minimum((0.9 * own).clamp_min(NATURAL_CONTRAST))
    # A clip keeps its own brightness. A long range means lamps in the dark, which is to stay darker than day.
    mean = torch.full_like(mean, NATURAL_MEAN) if anchored else mean + 10 * ((span - 6) / 4).clamp(0, 1)
    log_n = log_naturalness(mean, contrast * NATURAL_CONTRAST / reachable)
    return 0.9 * (1 - fidelity(hdr, 255 * output, (4, 3, 2, 1, 1)).mean()) + 0.2 * (1 - log_n).log().mean()


def halo(guide: Tensor, output: Tensor) -> Tensor:
    """How far differences between pixels leave the corridor from zero to a few times the guide's difference.

    A halo is a difference that the scene does not have, and a reversal is one of the wrong sign.
    """
    total = output.new_zeros(())
    guide, output = guide[..., ::2, ::2], output[..., ::2, ::2]
    roughness = (guide - F.avg_pool2d(guide, 3, 1, 1, count_include_pad=False)).abs()
    smooth = (F.avg_pool2d((roughness < 0.0005).to(guide), 3, 1, 1) > 0.6).to(guide)
    for step, steepest in ((2, 4.0), (8, 3.0), (32, 2.0)):
        for axis in (2, 3):
            length = guide.shape[axis] - step
            wanted, got = (x.narrow(axis, step, length) - x.narrow(axis, 0, length) for x in (guide, output))
            # Texture hides half a code and a slow drift. A bare wall or sky hides nothing.
            bare = smooth.narrow(axis, step, length) * smooth.narrow(axis, 0, length)
            slack, gentlest = (0.002 + step / 1600) * (1 - bare), 0.2 + 0.4 * bare
            excess = (got - 0.5 * (steepest + gentlest) * wanted).abs() - 0.5 * (steepest - gentlest) * wanted.abs()
            excess = (excess - slack).relu()
            total = total + (excess * (1 + bare * (3 + 500 * excess.clamp_max(0.04)))).mean()
    return total / 6


def tonal_ends(guide: Tensor, output: Tensor) -> Tensor:
    """Keeps the deepest shadows dark and the lamps bright, without crushing or burning what lies near them."""
    guide, output = guide[..., ::2, ::2].flatten(1), output[..., ::2, ::2].flatten(1)
    count = guide.shape[1] // 100
    dark, bright = guide.topk(count, largest=False, sorted=False), guide.topk(count, sorted=False)
    milky = (output.gather(1, dark.indices) - dark.values.clamp_max(0.08).maximum(0.6 * dark.values)).relu().mean()
    # A lamp stands out from the rest of the picture. An overcast sky does not, and may darken to show its clouds.
    prominence = (5 * (bright.values - guide.kthvalue(92 * count, keepdim=True).values)).clamp(0, 1)
    grey = (prominence * (bright.values - output.gather(1, bright.indices)).relu()).mean()
    milky = milky + 3 * ((output - 1.15 * guide).relu() * (guide < 0.2)).mean()
    lost = (0.4 * guide - output).relu().mean() + (0.4 * (1 - guide) - (1 - output)).relu().mean()
    return milky + grey + 10 * lost


def haze(guide: Tensor, output: Tensor) -> Tensor:
    """The contrast that busy shadows and mid-tones have lost. Foliage turns milky without it."""
    (level, wanted), (_, got) = (local_moments(x[..., ::2, ::2], box(12), 6) for x in (guide, output))
    return ((0.85 * (wanted + 1e-5).sqrt() - (got + 1e-5).sqrt()).relu() * (level < 0.6)).mean()


def mood(guide: Tensor, output: Tensor) -> Tensor:
    """The change of brightness of large regions, relative to their own, which a graded clip must not have."""
    level, change = (F.avg_pool2d(x, 64, 32) for x in (guide, output - guide))
    # Diffuse white, near 0.8, is held more tightly.
    greyed = ((guide - output - 0.015).relu() * (guide > 0.7)).mean()
    return (change / (level + 0.1)).square().mean() + 0.1 * greyed


def flicker(output: Tensor, shifts: list[tuple[int, int]]) -> Tensor:
    """The change of small patches as they are tracked through a clip whose view moves by each (down, right)."""
    changes = []
    for before, after, (down, right) in zip(output, output[1:], shifts, strict=False):
        height, width = before.shape[1] - abs(down), before.shape[2] - abs(right)
        seen = before[:, max(down, 0) :, max(right, 0) :][:, :height, :width]
        again = after[:, max(-down, 0) :, max(-right, 0) :][:, :height, :width]
        changes.append(F.avg_pool2d(again - seen, 8).abs().mean())
    return torch.stack(changes).mean()
