"""The sizes of IVTMNet. A weights file carries its own."""

from dataclasses import dataclass


def replaced_channels(channels: int, share: float) -> int:
    return max(int(channels * share), 1)


@dataclass(frozen=True)
class ToneConfig:
    """IVTMNet's size. With no `knots` it draws the picture itself, at full size, as in the paper."""

    widths: tuple[int, ...] = (16, 24, 32, 48, 48)
    knots: int = 16
    merge_kernel: int = 1
    sfe: bool = True
    replaced: float = 1 / 8  # TFR's beta.

    def held_shapes(self, height: int, width: int) -> list[tuple[int, int, int, int]]:
        """The shapes of what TFR holds before each block, for an input whose sides halve evenly at every level."""
        levels = len(self.widths) - 1
        down = [(self.widths[level], level + 1) for level in range(levels)]
        up = [(self.widths[level], level) for level in range(levels, 0, -1)]
        return [(1, replaced_channels(own, self.replaced), height >> level, width >> level) for own, level in down + up]


PAPER_TONE = ToneConfig(widths=(32, 64, 128, 256, 256), knots=0, merge_kernel=3, replaced=1 / 32)
