"""TransU-Fusion's losses (section 3.3 of its paper), on radiance where the reference's white is 1."""

import math

import safetensors.torch
from torch import Tensor, nn

from hdrkit.color.transfer import MU
from hdrkit.errors import HdrkitError

PERCEPTUAL_WEIGHT = 0.01
_CLEAN = 0.01  # An error of 40 dB.
_IMAGENET = [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]  # The mean and the deviation that VGG expects.


def compressed(radiance: Tensor, toe: Tensor | float) -> Tensor:
    """Equation 6, the mu-law, of radiance whose white is `MU` times `toe`. It goes on gently below zero."""
    level = radiance / toe
    return (level.relu().log1p() + level.clamp(-MU, 0) / (1 - level.clamp(-MU, 0)).sqrt()) / math.log1p(MU)


def pixel_loss(result: Tensor, truth: Tensor) -> Tensor:
    """Equation 8: the L2 norm of each picture's error. The floor keeps clean crops from outweighing ghosts."""
    return ((result - truth).square().mean((1, 2, 3)) + _CLEAN**2).sqrt().mean() - _CLEAN


def decibel_loss(result: Tensor, truth: Tensor) -> Tensor:
    """Between `pixel_loss` and PSNR: pictures that nothing could mend do not drown out the others."""
    return (((result - truth).square().mean((1, 2, 3)) / _CLEAN**2 + 0.5) ** 0.2).mean() * 2.5 * _CLEAN


class Perceptual(nn.Module):
    """Equation 9, on the first two blocks of VGG-16. Layers are numbered as in the published weights."""

    def __init__(self) -> None:
        super().__init__()
        first = [nn.Conv2d(3, 64, 3, padding=1), nn.ReLU(), nn.Conv2d(64, 64, 3, padding=1), nn.ReLU()]
        second = [nn.Conv2d(64, 128, 3, padding=1), nn.ReLU(), nn.Conv2d(128, 128, 3, padding=1), nn.ReLU()]
        self.features = nn.Sequential(*first, nn.MaxPool2d(2), *second).requires_grad_(False)

    @classmethod
    def pretrained(cls) -> "Perceptual":
        from huggingface_hub import hf_hub_download

        try:
            path = hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors")
        except Exception as error:  # The client's errors have no common base.
            raise HdrkitError("cannot fetch VGG-16 from huggingface.co; --no-perceptual trains without it") from error
        loss = cls()
        with safetensors.safe_open(path, "pt") as file:
            loss.load_state_dict({name: file.get_tensor(name) for name in loss.state_dict()})
        return loss

    def forward(self, result: Tensor, truth: Tensor) -> Tensor:
        mean, deviation = result.new_tensor(_IMAGENET)[..., None, None]
        a, b, total = (result - mean) / deviation, (truth - mean) / deviation, result.new_zeros(())
        for block in (self.features[:4], self.features[4:]):
            a, b = block(a), block(b)
            total = total + (a - b).abs().mean()
        return total
