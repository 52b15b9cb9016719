"""What a clip's codes mean, and the exact formulas from them to a globally graded SDR picture."""

from dataclasses import dataclass

import cv2
import numpy as np

from hdrkit.color.primaries import BT2020, LUMA, luminance, to_bt709
from hdrkit.color.transfer import hlg_to_nits, pq_to_nits
from hdrkit.tonemapping.colour import reproduce
from hdrkit.tonemapping.curve import anchored_curve

TRANSFERS = ("pq", "hlg", "sdr")
# The shares of red and blue in luma.
MATRIX_601, MATRIX_709, MATRIX_2020 = (0.299, 0.114), (float(LUMA[0]), float(LUMA[2])), (0.2627, 0.0593)


def to_ycbcr(matrix: tuple[float, float]) -> np.ndarray:
    """From R'G'B' to luma in 0..1 and chroma in -0.5..0.5 (ITU-T H.273)."""
    red, blue = matrix
    luma = np.array([red, 1 - red - blue, blue])
    return np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)], np.float32)


def graded(nits: np.ndarray) -> np.ndarray:
    """BT.709 light through the anchored curve and the colour rule, as R'G'B' in 0..1."""
    level = luminance(nits)
    # Phones put whole walls and skies above reference white, and those must not turn pastel.
    return cv2.merge(reproduce(list(cv2.split(nits)), level, anchored_curve(level), whitening=0.3))


@dataclass(frozen=True)
class Signal:
    transfer: str
    primaries: tuple[float, ...] = BT2020
    matrix: tuple[float, float] = MATRIX_2020
    bits: int = 10
    full_range: bool = False

    def normalised(self, codes: np.ndarray) -> np.ndarray:
        """Y'CbCr codes on the last axis, as luma in 0..1 and chroma around 0."""
        step = 2 ** (self.bits - 8)
        zero = np.array([0 if self.full_range else 16, 128, 128], np.float32) * step
        span = np.array([2**self.bits - 1] * 3 if self.full_range else [219 * step, 224 * step, 224 * step], np.float32)
        return (codes - zero) / span

    def light(self, codes: np.ndarray) -> np.ndarray:
        """(height, width, 3) codes as linear BT.709: nits for HDR, and 0..1 for SDR."""
        signal = cv2.transform(self.normalised(codes), np.linalg.inv(to_ycbcr(self.matrix)))
        decode = {"pq": pq_to_nits, "hlg": hlg_to_nits, "sdr": lambda x: x.clip(0, 1) ** 2.4}[self.transfer]
        return cv2.transform(decode(signal), to_bt709(self.primaries)).clip(0)

    def display(self, codes: np.ndarray) -> np.ndarray:
        """(height, width, 3) codes as BT.709 R'G'B' in 0..1."""
        light = self.light(codes)
        return light.clip(0, 1) ** (1 / 2.4) if self.transfer == "sdr" else graded(light)
