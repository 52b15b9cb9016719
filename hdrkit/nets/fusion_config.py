"""The sizes of the fusion networks. A weights file carries its own."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FusionConfig:
    """TransU-Fusion's size. Unless `guided`, it draws the radiance itself, at full size, as in the paper."""

    encoder: tuple[int, ...] = (16, 24, 32)
    decoder: tuple[int, ...] = (32, 48)
    merger: int = 48
    dense_layers: int = 4
    growth: int = 16
    stages: int = 3  # The paper's T.
    swin_layers: int = 2  # The paper's K.
    heads: int = 3
    window: int = 4
    guided: bool = True
    drdb: bool = True
    fdtb: bool = True
    refiner_widths: tuple[int, ...] = (16, 32, 32)  # For each octave, finest first.
    refiner_depths: tuple[int, ...] = (2, 1, 3)


PAPER_FUSION = FusionConfig(
    encoder=(32, 64, 128),
    decoder=(64, 128),
    merger=60,
    dense_layers=6,
    growth=32,
    stages=4,
    swin_layers=6,
    heads=6,
    window=8,
    guided=False,
    refiner_widths=(),
    refiner_depths=(),
)
