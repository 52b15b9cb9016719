"""Tone mapping whole frames in torch, so that a GPU gets a frame's planes once and gives the result's back once."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hdrkit.runtime.weights import load_model
from hdrkit.tonemapping.mapper import places
from hdrkit.tonemapping.model import GainModel, ToneModel
from hdrkit.video import tables
from hdrkit.video.frames import CodedFrame, Frame
from hdrkit.video.grading import Grade
from hdrkit.video.libav import plane_views

_STRIP_PIXELS = 4_000_000  # Its temporaries stay under 1 GB.


class DevicePainter:
    """Does what `loops.py` does on a CPU, with the tone mapper's own arithmetic at every pixel."""

    def __init__(self, weights: Path | None, device: str) -> None:
        self._device = device
        model = load_model(ToneModel, weights).requires_grad_(False).to(device)
        assert isinstance(model, GainModel)
        self._model = model

    def _sent(self, array: np.ndarray) -> Tensor:
        array = array.view(np.int16) if array.dtype == np.uint16 else array.astype(np.float32, copy=False)
        return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(self._device)

    def _codes(self, frame: CodedFrame) -> Tensor:
        luma, *chroma = (self._sent(plane).float() for plane in plane_views(frame.picture))
        return torch.stack([luma, *F.interpolate(torch.stack(chroma)[None], luma.shape, mode="bilinear")[0]], 2)

    def _light(self, codes: Tensor, frame: CodedFrame) -> Tensor:
        decoding = tables.decoding(frame.signal)
        to_curve, curve = self._sent(decoding.to_curve), self._sent(decoding.curve)
        light = curve[(codes @ to_curve[:, :3].T + to_curve[:, 3]).clamp(0, len(curve) - 1).long()]
        if decoding.system_gamma != 1:
            light = light * (light @ self._sent(decoding.luminance_weights))[..., None] ** float(
                decoding.system_gamma - 1
            )
        return (light @ self._sent(tables.primaries_matrix(frame.signal)).T).clamp_min(0)

    @torch.inference_mode()
    def planes(self, frame: Frame, grade: Grade, grid: np.ndarray, chroma_rows: int, bits: int) -> list[Tensor]:
        """Y', Cb and Cr, still on the device."""
        samples = self._codes(frame) if isinstance(frame, CodedFrame) else self._sent(frame.pixels)
        height, width, _ = samples.shape
        bordered = self._sent(np.pad(grid, ((0, 0), (0, 0), (1, 1)), "edge"))
        at_rows = F.interpolate(bordered.permute(1, 2, 0), height, mode="linear").permute(2, 0, 1)
        others = places(width, grid.shape[2]) + 1, grade.metering.matrix, grade.mapper.film_settings
        across, matrix, settings, to_codes = map(self._sent, (*others, tables.to_sdr_codes(bits)))

        strips, rows = [], max(_STRIP_PIXELS // width, 1)
        for strip, gains in zip(samples.split(rows), at_rows.split(rows), strict=True):
            light = self._light(strip, frame) if isinstance(frame, CodedFrame) else strip
            shown = self._model.render(light, gains, across, matrix, settings).clamp(0, 1)
            strips.append(shown @ to_codes[:, :3].T + to_codes[:, 3])
        codes = torch.cat(strips).permute(2, 0, 1)
        planes = codes[0], *F.avg_pool2d(codes[1:], (height // chroma_rows, 2))
        return [plane.round().to(torch.uint8 if bits == 8 else torch.int16) for plane in planes]

    def __call__(self, frame: Frame, grade: Grade, grid: np.ndarray, out: list[np.ndarray], bits: int) -> None:
        for plane, result in zip(out, self.planes(frame, grade, grid, len(out[1]), bits), strict=True):
            plane[:] = result.cpu().numpy()
