"""Training the shipped kind of IVTMNet, through the grid and the film that inference uses."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hdrkit.metrics.tmqi import fidelity
from hdrkit.nets.config import ToneConfig
from hdrkit.nets.ivtmnet import TFR
from hdrkit.tonemapping import film
from hdrkit.tonemapping.mapper import places
from hdrkit.tonemapping.model import GainModel, Prediction
from hdrkit.training.optimizer import quick_optimizers
from hdrkit.training.task import Plan
from hdrkit.training.tone import look_losses as look
from hdrkit.training.tone.material import Material
from hdrkit.training.tone.samples import Sample, clip, of_unknown_exposure, still
from hdrkit.training.tone.task import Outcome, ToneTask

_LOOK_WEIGHTS = {"likeness": 1, "texture": 0.65, "range": 0.4, "pallor": 2, "fidelity": 0.3, "halo": 0.7, "whites": 6}
_LOOK_WEIGHTS |= {"mood": 1.8, "flicker": 10, "key": 0.14, "feature_size": 0.02}
_PAPER_WEIGHTS = {"structure": 0.02, "adversarial": 0.008, "domain": 0.0004, "instance": 0.0003}
_PAPER_WEIGHTS |= {"inter": 0.005, "intra": 0.005, "variation": 0.05}
WEIGHTS = _LOOK_WEIGHTS | _PAPER_WEIGHTS
_RATE = 1.2e-3
_SHAPES = ((256, 384), (256, 384), (192, 448), (384, 256), (320, 320), (192, 320))
_CLIP_SHAPE, _CLIP_SHARE = (192, 320), 0.3
_STILLS, _UNKNOWN, _CLIPS, _HELD_BATCHES = 6, 1, 2, 32
_SCREEN_FLARE, _SCENE_FLARE = 0.004, 0.02  # Of the screen's white, and of the scene's median.
_RENDERED_CALM, _SKIN_CALM = 0.6, 0.7  # The shares of the added clarity that these go without.
_PAIRED_MOOD = 0.4  # What the mood counts for where the finished photograph is known.


@dataclass
class _Pixels:
    """What the losses need of the samples at half size: the tones of their guide, luminance and brightest channel."""

    guide: Tensor
    luminance: Tensor
    brightest: Tensor
    stops: Tensor
    skin: Tensor

    @classmethod
    def of(cls, inset: Tensor, contrast: Tensor) -> "_Pixels":
        level = film.weighted_luminance(inset)
        median = level[..., ::4, ::4].flatten(1).median(1).values[:, None, None, None]
        lights = film.guide_light(inset), level, film.brightest(inset)
        guide, luminance, brightest = (film.tones(light, contrast[:, None, None, None]) for light in lights)
        return cls(guide, luminance, brightest, (level + _SCENE_FLARE * median + 1e-9).log2(), look.skin(inset))

    def gain(self, grid: Tensor) -> Tensor:
        height, width = self.guide.shape[2:]
        rows = F.interpolate(grid.flatten(2).mT, height, mode="linear").mT.reshape(-1, *grid.shape[2:])
        across = torch.from_numpy(places(width, grid.shape[3]) + 1).to(grid)
        return film.sliced(F.pad(rows, (1, 1), "replicate"), across, self.guide.reshape(-1, width)).view(
            self.guide.shape
        )

    def shown(self, gain: Tensor | float) -> Tensor:
        return film.srgb(film.film_curve(self.luminance + gain))


def _unsteadiness(clips: list[Sample], pixels: _Pixels, gain: Tensor) -> Tensor:
    """The mean flicker of those clips whose pan is known."""
    change = pixels.shown(gain) - pixels.shown(0)
    pans = [(index, clip.pan) for index, clip in enumerate(clips) if clip.pan]
    return torch.stack([look.flicker(change[index :: len(clips)], (y // 2, x // 2)) for index, (y, x) in pans]).mean()


class GainTask(ToneTask[Sample]):
    model: GainModel
    discriminator_rate, patch_stride = 3e-4, 4

    def __init__(self, plan: Plan, device: torch.device, material: Material, held: Material) -> None:
        super().__init__(plan, device, ToneConfig(sfe="sfe" not in plan.without), material)
        self.optimizers += quick_optimizers(self.model, _RATE)
        net, self._block_outputs = self.model.net, dict[torch.nn.Module, Tensor]()
        for block in (net.stem, *net.down, net.sfe, *net.up):
            block.register_forward_hook(lambda block, inputs, output: self._block_outputs.update({block: output}))
        rng = np.random.default_rng(0)
        count = min(_HELD_BATCHES, len(held.good))
        self.held = [self._stills(held, _SHAPES[0], rng) for _ in range(count)]
        self.held_clips = [clip(held, _CLIP_SHAPE, rng) for _ in range(count)]

    @staticmethod
    def _stills(material: Material, shape: tuple[int, int], rng: np.random.Generator) -> list[Sample]:
        known = [still(material, shape, rng) for _ in range(_STILLS)]
        return known + [of_unknown_exposure(material, shape, rng) for _ in range(_UNKNOWN)]

    def batch(self, rng: np.random.Generator) -> list[Sample]:
        if rng.random() < _CLIP_SHARE:
            return [clip(self.material, _CLIP_SHAPE, rng) for _ in range(_CLIPS)]
        return self._stills(self.material, _SHAPES[rng.integers(len(_SHAPES))], rng)

    def weights(self, progress: float) -> dict[str, float]:
        return WEIGHTS

    def _predicted(self, samples: list[Sample], model: torch.nn.Module, tfr: bool = True) -> tuple[_Pixels, Prediction]:
        """Clips are interleaved frame by frame, as TFR takes them."""
        light = self.tensor(np.stack([sample.light for sample in samples], 1)).flatten(0, 1).permute(0, 3, 1, 2)
        frames = len(light) // len(samples)
        settings = self.tensor(np.array([(s.contrast, s.key is None, s.rendered) for s in samples] * frames))
        prediction = model(light, settings[:, 0], settings[:, 1:], TFR(len(samples)) if tfr and frames > 1 else None)
        return _Pixels.of(self.model.mixed(F.avg_pool2d(light, 2)), settings[:, 0]), prediction

    def _look_losses(self, samples: list[Sample], pixels: _Pixels, gain: Tensor, prior: Tensor) -> dict[str, Tensor]:
        """Each is a mean over all frames, in which those that it does not apply to count as nothing."""
        frames = len(gain) // len(samples)
        light = film.film_curve(pixels.luminance + gain)
        shown, stops = film.srgb(light), (light + _SCREEN_FLARE).log2()
        plain = pixels.shown(prior)
        aim = look.luminous(plain, pixels.skin)
        nothing = np.zeros(samples[0].light.shape[:3], np.float32)
        wanted = self.tensor(np.stack([nothing if s.wanted is None else s.wanted for s in samples], 1))
        facts = [(sample.key is None, sample.wanted is not None, not sample.rendered) for sample in samples]
        known, paired, of_a_scene = self.tensor(np.array(facts * frames)).T
        # What was rendered for a screen has its look already, and skin is not to look gritty.
        clarity = (1 - _RENDERED_CALM * (1 - of_a_scene[:, None, None, None])) * (1 - _SKIN_CALM * pixels.skin)
        each = {
            "likeness": paired
            * (3 - 2 * of_a_scene)
            * look.likeness(shown, F.avg_pool2d(wanted.flatten(0, 1)[:, None], 2)),
            "mood": (1 - paired + _PAIRED_MOOD * paired * of_a_scene) * look.mood(aim, shown),
            "texture": look.texture(pixels.stops, stops, shown, clarity),
            "range": of_a_scene * look.tonal_range(plain, shown),
            "fidelity": of_a_scene * (1 - fidelity(pixels.stops.exp2(), 255 * shown, range(1, 5), 2)),
            "pallor": of_a_scene * look.pallor(pixels.luminance, pixels.brightest, shown),
            "halo": look.halo(pixels.stops, stops),
            "whites": look.whites(pixels.guide, film.srgb(film.film_curve(pixels.brightest + gain))),
        }
        losses = {name: (known * loss).mean() for name, loss in each.items()}
        if any(sample.pan for sample in samples):
            losses["flicker"] = _unsteadiness(samples, pixels, gain)
        return losses

    def _key_error(self, samples: list[Sample], key: Tensor) -> Tensor:
        wanted, asked = self.tensor(np.array([(s.key or 0, s.key is not None) for s in samples])).T
        return (asked * F.smooth_l1_loss(key[: len(samples)], wanted, reduction="none")).mean()

    def outcome(self, samples: list[Sample]) -> Outcome:
        pixels, prediction = self._predicted(samples, self.generate)
        gain = pixels.gain(prediction.gains)
        losses = self._look_losses(samples, pixels, gain, pixels.gain(prediction.prior))
        losses["key"] = self._key_error(samples, prediction.key)
        losses["feature_size"] = look.feature_size(list(self._block_outputs.values()))
        source, shown = F.avg_pool2d(pixels.shown(0), 2), F.avg_pool2d(pixels.shown(gain), 2)
        return Outcome(source, shown, prediction.features.float(), losses)

    def _flicker(self, tfr: bool) -> float:
        total = 0.0
        for sample in self.held_clips:
            pixels, prediction = self._predicted([sample], self.model, tfr)
            total += _unsteadiness([sample], pixels, pixels.gain(prediction.gains)).item()
        return total

    def validate(self) -> tuple[dict[str, float], np.ndarray]:
        """`merit` is the share of the look's losses that the network removes, and `steadying` of flicker by TFR."""
        totals, key_errors, pictures = np.zeros(2), [], []
        for samples in self.held:
            pixels, prediction = self._predicted(samples, self.model)
            prior, gain = pixels.gain(prediction.prior), pixels.gain(prediction.gains)
            for index, own in enumerate((gain, prior)):
                losses = self._look_losses(samples, pixels, own, prior)
                totals[index] += sum(WEIGHTS[name] * loss.item() for name, loss in losses.items())
            key_errors.append(abs((samples[-1].key or 0) - prediction.key[-1].item()))
            pictures.append(torch.cat([pixels.shown(own)[0, 0] for own in (0, prior, gain)], 1).cpu().numpy())
        scores = {"merit": float(1 - totals[0] / totals[1]), "key_error": float(np.mean(key_errors))}
        scores["steadying"] = 1 - self._flicker(tfr=True) / self._flicker(tfr=False)
        return scores, cv2.convertScaleAbs(np.concatenate(pictures[:6]), alpha=255)
