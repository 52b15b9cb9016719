"""The fusion network behind a numpy face. Importing this imports torch."""

from pathlib import Path

import numpy as np
import torch

from hdrkit.fusion.model import FusionModel, classical_merge
from hdrkit.runtime.device import Runner


class FusionNetwork:
    def __init__(self, weights: Path | None, device: str) -> None:
        self._runner = Runner(FusionModel, weights, device)
        self.takes_proxy: bool = self._runner.model.config.guided

    def __call__(
        self, planes: np.ndarray, exposures: np.ndarray, learned: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        def work(model: FusionModel) -> tuple[np.ndarray, np.ndarray]:
            merge = model if learned else classical_merge
            radiance, shares = merge(*(torch.from_numpy(x)[None].to(model.device) for x in (planes, exposures)))
            return radiance[0].clamp_min(0).permute(1, 2, 0).contiguous().cpu().numpy(), shares[0].cpu().numpy()

        return self._runner.run(work)
