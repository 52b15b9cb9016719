"""A random camera: sensor, in-camera processing and file format."""

from dataclasses import dataclass

import cv2
import numpy as np

from hdrkit.color.primaries import LUMA, brightest_channel
from hdrkit.color.transfer import srgb_to_linear
from hdrkit.fusion.response import Response

_SUBSAMPLING = (
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
)


def random_response(rng: np.random.Generator) -> Response:
    """A plain gamma, sRGB, or sRGB under an S-curve, as picture styles are."""
    codes, style = np.linspace(0, 1, 65536), rng.random()
    if style < 0.35:
        return Response.gamma(rng.uniform(1.9, 2.4))
    if style > 0.45:
        softness, pivot = rng.uniform(0.5, 0.95), rng.uniform(0.9, 1.7)
        bent = codes**softness / (codes**softness + pivot * (1 - codes) ** softness)
        codes = codes + rng.uniform(0.6, 0.95) * (bent - codes)
    return Response(srgb_to_linear(codes).astype(np.float32))


@dataclass
class Camera:
    response: Response
    full_well: float
    read_noise: float
    grain: float
    saturation: float
    bleaching: float
    sharpening: float
    quality: int | None
    subsampling: int

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Camera":
        processed = rng.random() < 0.35
        return cls(
            response=random_response(rng),
            full_well=10 ** rng.uniform(3, 4.6),
            read_noise=rng.uniform(1.5, 4.5),
            grain=rng.uniform(0.3, 0.8) if processed else 0,
            saturation=rng.uniform(1, 1.6) if processed else 1,
            bleaching=rng.uniform(0.3, 1) if processed else 0,
            sharpening=rng.uniform(0, 0.6) if processed else 0,
            quality=int(100 - min(rng.gamma(3, 2.2), 35)) if rng.random() < 0.85 else None,
            subsampling=int(rng.choice(_SUBSAMPLING, p=[0.35, 0.5, 0.15])),
        )

    def sharpened(self, encoded: np.ndarray) -> np.ndarray:
        if not self.sharpening:
            return encoded
        return cv2.addWeighted(
            encoded, 1 + self.sharpening, cv2.GaussianBlur(encoded, (5, 5), 0.9), -self.sharpening, 0
        )

    def shoot(self, light: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Codes in 0..1 of light that clips at 1."""
        # The sensor clips before its colours are made vivid, which tints the edges of highlights.
        vivid = self.saturation * np.eye(3) + (1 - self.saturation) * LUMA
        signal = cv2.transform(light, np.linalg.inv(vivid)).clip(0, 1.5)
        noise: np.ndarray = rng.standard_normal(signal.shape, np.float32)
        if self.grain:
            noise = cv2.GaussianBlur(noise, (3, 3), self.grain)
        signal += noise * np.sqrt(signal / self.full_well + (self.read_noise / self.full_well) ** 2, dtype=np.float32)
        codes = self.sharpened(self.response.encode(cv2.transform(np.minimum(signal, 1), vivid))).clip(0, 1)
        if self.bleaching:  # Picture styles take a clipped colour towards white.
            excess = (brightest_channel(light)[..., None] - 0.8).clip(0, 1)
            codes += self.bleaching * excess * (brightest_channel(codes)[..., None] - codes)
        if self.quality is None:
            return codes
        options = [cv2.IMWRITE_JPEG_QUALITY, self.quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, self.subsampling]
        stored = cv2.imencode(".jpg", cv2.convertScaleAbs(codes[..., ::-1], alpha=255), options)[1]
        return np.asarray(cv2.imdecode(stored, cv2.IMREAD_COLOR_RGB), np.float32) / 255
