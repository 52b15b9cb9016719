"""Running a model in torch: on a GPU, or with weights that have no exported graphs."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from hdrkit.runtime.model import Model
from hdrkit.runtime.threads import STRIP_PIXELS
from hdrkit.runtime.weights import load_model

_GPU_TILE_PIXELS = 2_000_000  # Leaves 2 kB a pixel on a GPU of 4 GB.


class TorchNetwork:
    def __init__(self, cls: type[Model], weights: Path | None, device: str) -> None:
        model = load_model(cls, weights).eval().requires_grad_(False)
        self.model: Model = model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.model.low_precision = torch.float16 if device == "cuda" else None
        self.config = asdict(model.config)
        self.tile_pixels = _GPU_TILE_PIXELS if device == "cuda" else STRIP_PIXELS

    def run(self, stage: str, *arrays: np.ndarray) -> list[np.ndarray]:
        try:
            with torch.inference_mode():
                tensors = (
                    torch.from_numpy(np.require(x, requirements=("C", "W"))).to(self.model.device) for x in arrays
                )
                results = getattr(self.model, stage)(*tensors)
                return [x.contiguous().cpu().numpy() for x in (results if isinstance(results, tuple) else [results])]
        except RuntimeError as error:
            if "can't allocate memory" in str(error):  # The CPU's allocator has no exception of its own.
                raise MemoryError from error
            raise
