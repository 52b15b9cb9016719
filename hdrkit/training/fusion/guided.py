"""Training the small preset, through the whole merge: the proxy's weights, the full-size blend and the refiner."""

import numpy as np
import torch
from torch import Tensor, nn

from hdrkit.fusion.model import GuidedFusion, Weighing, corrected, merged_triple, places
from hdrkit.nets.fusion_config import FusionConfig
from hdrkit.training.chance import Among
from hdrkit.training.fusion.examples import Crop, Example
from hdrkit.training.fusion.losses import PERCEPTUAL_WEIGHT, compressed, decibel_loss
from hdrkit.training.fusion.render import Bracket, render_bracket
from hdrkit.training.fusion.task import FusionTask, contact_sheet, psnr
from hdrkit.training.fusion.views import Material
from hdrkit.training.optimizer import quick_optimizers

_LEARNING_RATE = 1e-3
_FACTOR = Among({1: 0.48, 2: 0.1, 3: 0.1, 4: 0.25, 5: 0.03, 6: 0.02, 7: 0.02})
_PROXY_SHAPES = {1: (192, 256), 2: (128, 176)}  # By factor. Larger ones cost too much to render.
_SMALLEST_PROXY = (96, 128)
_SIDE, _MULTIPLE = 80, 8
_PROXY_WEIGHT = 0.5  # The full-size crop covers little of the proxy's, so that has a loss too.
_PERCEPTUAL_FROM = 0.8  # As in the paper, the perceptual loss comes in late.
_PERCEPTUAL_PART = np.s_[:1, :, 16:64, 16:64]  # VGG costs five times the network, so it sees one part of one crop.
_HELD_CROPS = 4


class WholeMerge(nn.Module):
    """From a batch of `Crop` to its radiance on the proxy and at full size, by the steps that `fuse` takes."""

    def __init__(self, model: GuidedFusion) -> None:
        super().__init__()
        self.model = model

    def forward(self, *fields: Tensor) -> tuple[Tensor, Tensor]:
        *triple, gains, _, light, _, enlargers, facts, to_bt709, _ = fields
        planes, _, _, exposures, widenings, _ = triple

        def enlarged(maps: Tensor) -> Tensor:
            return enlargers[:, None, 0] @ maps @ enlargers[:, None, 1].mT

        def converted(radiance: Tensor) -> Tensor:
            return (to_bt709 @ radiance.flatten(2)).view_as(radiance)

        weighing, steps = Weighing(*self.model.weigh(*triple)), places(exposures, widenings)
        radiance, peak, variances, _ = planes.split([3, 1, 1, 1], 2)
        proxy, _, shares = merged_triple(radiance, peak, steps, weighing)
        variance = variances[:, 1]
        for share, own in zip(shares, variances[:, ::2].unbind(1), strict=True):
            variance = (1 - share).square() * variance + share.square() * own
        correction, deviation = self.model.prepare(proxy, weighing.correction, variance, facts)

        levelled = light * enlarged(gains.flatten(1, 2)).view_as(light)
        full = Weighing(*map(enlarged, weighing._replace(correction=correction)))
        merge, _, _ = merged_triple(levelled, light.amax(2, keepdim=True), steps, full)
        refined = self.model.refine(merge, full.correction, enlarged(deviation), merge.new_zeros(()), facts)
        return converted(corrected(proxy, correction)), converted(refined)


class GuidedTask(FusionTask[Example]):
    model: GuidedFusion
    preset = FusionConfig()
    default_steps = 200_000
    pool_size = 400  # 2 GB.
    batch = 6
    renewal = 0.22

    def new_optimizers(self) -> list[torch.optim.Optimizer]:
        return quick_optimizers(self.model, _LEARNING_RATE)

    def new_pipeline(self) -> nn.Module:
        return WholeMerge(self.model)

    def rendered(self, material: Material, rng: np.random.Generator) -> Bracket:
        factor = int(_FACTOR(rng))
        height, width = _PROXY_SHAPES.get(factor, _SMALLEST_PROXY)
        return render_bracket(material, (height * factor, width * factor), factor, rng)

    def example(self, bracket: Bracket) -> Example:
        return Example.of(bracket)

    def crops(self, examples: list[Example], rng: np.random.Generator) -> list[Crop]:
        side = min(_SIDE, *(example.proxy_side for example in examples)) // _MULTIPLE * _MULTIPLE
        return [example.crop(side, side, rng) for example in examples]

    def loss(self, batch: list[Tensor], progress: float) -> Tensor:
        crop = dict(zip(Crop._fields, batch, strict=True))
        toe = crop["toe"][:, :, None, None]
        pictures = *self.pipeline(*batch), crop["proxy_truth"], crop["truth"]
        proxy, result, proxy_truth, truth = (compressed(x, toe) for x in pictures)
        loss = decibel_loss(result, truth) + _PROXY_WEIGHT * decibel_loss(proxy, proxy_truth)
        if self.perceptual and progress >= _PERCEPTUAL_FROM:
            share = result[_PERCEPTUAL_PART].numel() / result.numel()
            loss = loss + PERCEPTUAL_WEIGHT * share * self.perceptual(result[_PERCEPTUAL_PART], truth[_PERCEPTUAL_PART])
        return loss

    def validate(self) -> tuple[dict[str, float], np.ndarray]:
        with torch.random.fork_rng(devices=[]):
            merges = WholeMerge(self.model), WholeMerge(GuidedFusion(self.model.config).to(self.device))
        rng, scores, rows = np.random.default_rng(0), [], []
        for example in self.held:
            batch = self.stacked(self.crops([example] * _HELD_CROPS, rng))
            pictures = *(merge(*batch)[1] for merge in merges), batch[Crop._fields.index("truth")]
            learned, classical, truth = (compressed(x, example.toe) for x in pictures)
            scores.append([psnr(learned, truth), psnr(classical, truth)])
            rows.append([classical[0], learned[0], truth[0]])
        with_network, without = np.mean(scores, 0).tolist()
        return {"psnr_mu": with_network, "psnr_mu_without_network": without}, contact_sheet(rows)
