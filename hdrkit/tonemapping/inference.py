"""The tone mapping network behind a numpy face, for stills and video alike. Importing this imports torch."""

from pathlib import Path

import numpy as np
import torch

from hdrkit.nets.ivtmnet import TFR
from hdrkit.runtime.device import Runner
from hdrkit.tonemapping.model import ToneModel


class ToneNetwork:
    def __init__(self, weights: Path | None, device: str) -> None:
        self._runner = Runner(ToneModel, weights, device)
        self.takes_proxy: bool = self._runner.model.config.knots > 0

    @staticmethod
    def new_buffer() -> TFR:
        return TFR()

    def curves(self, cells: np.ndarray, span: float, buffer: TFR | None = None) -> np.ndarray:
        """(frame, row, knot, column) curves from (frame, 2, row, column) `proxy.cell_statistics`."""

        def work(model: ToneModel) -> np.ndarray:
            curves = model.curves(
                torch.from_numpy(cells).to(model.device), torch.full((len(cells),), span, device=model.device), buffer
            )
            return curves[0].transpose(1, 2).contiguous().cpu().numpy()

        return self._runner.run(work)

    def draw(self, guide: np.ndarray, buffer: TFR | None = None) -> np.ndarray:
        """The display luminance of a whole guide, from a network of the paper's kind."""

        def work(model: ToneModel) -> np.ndarray:
            return (
                model(torch.from_numpy(guide)[None, None].to(model.device), torch.zeros(1), buffer)[0][0, 0]
                .cpu()
                .numpy()
            )

        return self._runner.run(work)
