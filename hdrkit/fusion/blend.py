"""The merge itself, pixel by pixel, which is the same on a proxy and at full size.

It begins with the reference, and takes in one frame at a time. Pictures are (batch, channels, height, width).
`usable` is how far the merge so far holds real, unclipped light.
"""

import torch
from torch import Tensor

from hdrkit.fusion.frame import CLIPPED, FADING, FALLBACK, LEAST_BLOWN

_BLOWN_FROM = 0.9
_LEAST_TOLERANCE = 0.1  # Of the light, in the test of each pixel.
_FAR_DARKER = 1 / 40
_FULL_DOUBT = 20.0  # Keeps a weight clear of subnormal numbers, which are slow.


def grey(picture: Tensor) -> Tensor:
    """The mean of the channels, as a product: ONNX Runtime takes several times as long over a reduction."""
    return (picture.new_full((1, 3), 1 / 3) @ picture.flatten(2)).view(-1, 1, *picture.shape[2:])


def unclipped(peak: Tensor) -> Tensor:
    """1 for a pixel whose highest channel is well below its frame's white, falling to 0 near it."""
    ramp = (CLIPPED / (CLIPPED - FADING) - peak * (1 / (CLIPPED - FADING))).clamp(0, 1)
    return ramp * ramp


def blown(light: Tensor) -> Tensor:
    """1 for a sample at its frame's white."""
    return ((light - _BLOWN_FROM) * (1 / (CLIPPED - _BLOWN_FROM))).clamp(0, 1)


def begin(light: Tensor, peak: Tensor, highlight: Tensor) -> tuple[Tensor, Tensor]:
    """The reference as a merge, with its blown channels set to `highlight` in case no frame shows them."""
    return light + blown(light) * (highlight - light), unclipped(peak)


def _agreement(expected: Tensor, excess: Tensor, usable: Tensor, tolerance: Tensor) -> Tensor:
    """1 where a frame's pixel could be the merge's. This draws the outlines that a proxy is too coarse for."""
    # A blown pixel may be any amount brighter than it looks.
    error = torch.maximum(excess * usable, -excess) / (tolerance + _LEAST_TOLERANCE * expected.abs())
    return (-(error * error).clamp_max(_FULL_DOUBT)).exp()


def add(
    merge: Tensor,
    usable: Tensor,
    light: Tensor,
    peak: Tensor,
    gain: Tensor,
    odds: Tensor,
    tolerance: Tensor,
    place: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """The merge with one more frame, how usable it then is, and that frame's share of it.

    `gain` takes the frame's `light` to the merge's scale, and `odds` is its weight against the merge's. `place` is
    (batch, 3): 1 if the frame is darker than those merged, the white of the darkest of them, and the frame's
    exposure relative to that one.
    """
    darker, white, step = place[:, :, None, None].split(1, 1)
    radiance, own = light * gain, unclipped(peak)
    expected = grey(merge).minimum(white)
    excess = grey(radiance) - expected
    # Even clipped, a darker frame knows more than a blown merge. A brighter one knows nothing there.
    weight = odds * own.maximum(darker) * _agreement(expected, excess, usable, tolerance)
    share = weight / (weight + usable.maximum(1 - darker + darker * FALLBACK * step))
    # JPEG's ringing beside a lamp leaves black specks in a far darker frame. A nearer one is right, against any glow.
    shortfall = ((LEAST_BLOWN - 1) * expected - excess).relu() * (1 - usable) * (step < _FAR_DARKER)
    return merge + share * (radiance + shortfall - merge), usable + darker * share * (own - usable), share
