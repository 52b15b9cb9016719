"""Random cameras. Each turns light that clips at 1 into the codes of a JPEG or of a demosaiced RAW file."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from hdrkit.color.primaries import LUMA, brightest_channel, luminance
from hdrkit.color.transfer import srgb_to_linear
from hdrkit.io.demosaic import bayer_to_rgb
from hdrkit.training.chance import Among, Between, Normal, happens

_CODES = np.linspace(0, 1, 65536, dtype=np.float32)
_NOISE_BANK = 1 << 23  # Drawing fresh noise for each frame would cost as much as all the rest.

_ELECTRONS = Among({Between(3.2, 4.2): 0.65, Between(2.7, 3.2): 0.1, Between(4.2, 4.8): 0.25})  # At white, log10.
_READ_NOISE = Between(1.5, 4.5)
_RAW_SHARE, _PROCESSED_SHARE = 0.18, 0.26

_GAMMA = Between(1.9, 2.4)
_S_CURVE = {"softness": Between(0.5, 0.95), "pivot": Between(0.9, 1.7), "strength": Between(0.6, 0.95)}
_SHOULDER = {"power": Between(0.65, 1.1), "knee": Between(0.15, 0.8)}
_QUALITY = Among({Between(93, 99): 0.6, Between(85, 93): 0.3, Between(70, 85): 0.1})
_SUBSAMPLING = Among(
    {
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420: 0.35,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422: 0.5,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444: 0.15,
    }
)
_UNCOMPRESSED_SHARE = 0.08
_FIT_ERROR = Normal(1, 0.004)  # Of the exponent of a fitted response.

_GRAIN, _CHROMA_SMOOTHING, _CHROMA_LEFT = Between(0.3, 0.9), Between(1, 3), Between(0.3, 1)
_VIVIDNESS, _BLEACHING, _SHARPENING = Between(1, 1.6), Between(0, 1), Between(0, 0.7)
_CRUSHED = Among({0: 0.3, Between(0, 0.001): 0.4, Between(0.001, 0.003): 0.3})  # The light that shows as black.
_DRAINED = Among({0: 0.35, Between(0.02, 0.15): 0.65})  # The code at which shadows keep half their colour.
_SMEARING = Among({0: 0.35, Between(0.5, 3): 0.65})  # Detail below this many deviations of the noise is smoothed.
_SMEARING_RADIUS = Between(1, 2.5)
_BLEACHED_FROM = 0.8
_SHARPENING_RADIUS = 0.9

_RED_GAIN, _BLUE_GAIN = Between(1.4, 2.7), Between(1.2, 2.4)
_CROSSTALK = np.array([[0, 0.75, -0.08], [0.18, 0, 0.45], [-0.02, 0.55, 0]])  # What a typical matrix subtracts.
_CROSSTALK_SPREAD = Between(0.6, 1.5)
_RAW_BLACK, _RAW_RANGE = 2048, 61440
_RGGB = np.array([[0, 1], [1, 2]])


@cache
def _noise_bank() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(_NOISE_BANK, np.float32)


def white_noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    size = int(np.prod(shape))
    if size > _NOISE_BANK // 2:
        return rng.standard_normal(shape, np.float32)
    start = rng.integers(_NOISE_BANK - size)
    return _noise_bank()[start : start + size].reshape(shape)


@dataclass
class Sensor:
    electrons: float
    read_noise: float

    def deviation(self, signal: np.ndarray) -> np.ndarray:
        return cv2.sqrt(signal.clip(0, 2) / self.electrons + (self.read_noise / self.electrons) ** 2)


def _random_response(rng: np.random.Generator) -> np.ndarray:
    """The light of each of _CODES: a plain gamma, a film-like shoulder, or sRGB under a picture style's S-curve."""
    style = rng.choice(["gamma", "shoulder", "s-curve"], p=[0.25, 0.35, 0.4])
    if style == "gamma":
        return _CODES ** _GAMMA(rng)
    if style == "shoulder":
        power, knee = (draw(rng) for draw in _SHOULDER.values())
        return (knee * _CODES / (1 + knee - _CODES)) ** (1 / power)
    softness, pivot, strength = (draw(rng) for draw in _S_CURVE.values())
    bent = _CODES**softness / (_CODES**softness + pivot * (1 - _CODES) ** softness)
    return srgb_to_linear(_CODES + strength * (bent - _CODES))


@dataclass
class Processing:
    """What a camera does to a JPEG beyond its curve. The defaults do nothing."""

    grain: float = 0
    chroma_smoothing: float = 0
    chroma_left: float = 1
    vividness: float = 1
    bleaching: float = 0
    sharpening: float = 0
    crushed: float = 0
    drained: float = 0
    smearing: float = 0
    smearing_radius: float = 0

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Processing":
        draws = _GRAIN, _CHROMA_SMOOTHING, _CHROMA_LEFT, _VIVIDNESS, _BLEACHING, _SHARPENING, _CRUSHED, _DRAINED
        return cls(*(draw(rng) for draw in (*draws, _SMEARING, _SMEARING_RADIUS)))

    def noise(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """Noise reduction leaves a coarse grain, and blotches of colour."""
        noise = white_noise(shape, rng)
        if not self.grain:
            return noise
        grey = cv2.GaussianBlur(white_noise(shape[:2], rng), (5, 5), self.grain)[..., None]
        return cv2.GaussianBlur(noise, (0, 0), self.chroma_smoothing) * self.chroma_left + grey * LUMA[1]

    def smeared(self, signal: np.ndarray, deviation: np.ndarray) -> np.ndarray:
        """Noise reduction also takes faint texture away, the more the darker the frame."""
        if not self.smearing:
            return signal
        detail = signal - cv2.GaussianBlur(signal, (0, 0), self.smearing_radius)
        strength = cv2.blur(luminance(np.square(detail / deviation)), (5, 5))
        return signal - detail / (1 + strength / self.smearing**2)[..., None]

    def sharpened(self, encoded: np.ndarray) -> np.ndarray:
        if not self.sharpening:
            return encoded
        soft = cv2.GaussianBlur(encoded, (5, 5), _SHARPENING_RADIUS)
        return cv2.addWeighted(encoded, 1 + self.sharpening, soft, -self.sharpening, 0)


class JpegCamera:
    """`table` is the response as a fit would find it, which is never exact."""

    mosaic = False
    to_bt709 = np.eye(3, dtype=np.float32)

    def __init__(self, sensor: Sensor, rng: np.random.Generator) -> None:
        self.sensor, response = sensor, _random_response(rng)
        self.processing = Processing.random(rng) if happens(_PROCESSED_SHARE, rng) else Processing()
        self._encoding = np.interp(_CODES**2, response, _CODES).astype(np.float32)
        self.quality = None if happens(_UNCOMPRESSED_SHARE, rng) else int(_QUALITY(rng))
        self.subsampling = int(_SUBSAMPLING(rng))
        # The fit finds the light that was crushed, but not in the lowest codes.
        light, crushed = response[::257], self.processing.crushed
        light = (light + crushed * light / (light + crushed + 1e-9) * (1 - light)) ** _FIT_ERROR(rng)
        self.table = light.astype(np.float32)[:, None].repeat(3, 1)

    def ideal(self, light: np.ndarray) -> np.ndarray:
        """The light as a flawless merge would show it, which is as sharp as the camera makes it."""
        if not self.processing.sharpening:
            return light
        shown = cv2.sqrt(light.clip(0, 1))
        return (light + self.processing.sharpened(shown).clip(0, 1) ** 2 - shown**2).clip(0)

    def shoot(self, light: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        processing = self.processing
        # The sensor clips before its colours are made vivid, which tints the edges of highlights.
        vivid = processing.vividness * np.eye(3) + (1 - processing.vividness) * LUMA
        signal = cv2.transform(light, np.linalg.inv(vivid))
        deviation = self.sensor.deviation(signal)
        signal = processing.smeared(signal + processing.noise(light.shape, rng) * deviation, deviation)
        shown = (cv2.transform(np.minimum(signal, 1), vivid) - processing.crushed) / (1 - processing.crushed)
        roots = (cv2.sqrt(shown.clip(0, 1)) * (len(_CODES) - 1)).astype(np.uint16)
        codes = processing.sharpened(cv2.LUT(roots, self._encoding))
        if processing.bleaching:  # Picture styles take a clipped colour towards white.
            excess = (brightest_channel(light)[..., None] - _BLEACHED_FROM).clip(0, 1)
            codes += processing.bleaching * excess * (brightest_channel(codes)[..., None] - codes)
        if processing.drained:  # Noise reduction takes the colour out of shadows.
            grey = luminance(codes)[..., None]
            codes += (grey - codes) / (1 + np.square(grey / processing.drained))
        codes = cv2.convertScaleAbs(codes.clip(0, 1), alpha=255)
        if self.quality is None:
            return codes
        options = [cv2.IMWRITE_JPEG_QUALITY, self.quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, self.subsampling]
        stored = cv2.imencode(".jpg", cv2.cvtColor(codes, cv2.COLOR_RGB2BGR), options)[1]
        return np.asarray(cv2.imdecode(stored, cv2.IMREAD_COLOR_RGB))


class RawCamera:
    """Its light is in white-balanced camera colours, which `to_bt709` converts."""

    mosaic = True

    def __init__(self, sensor: Sensor, rng: np.random.Generator) -> None:
        self.sensor, self.gains = sensor, np.array([_RED_GAIN(rng), 1, _BLUE_GAIN(rng)], np.float32)
        crosstalk = _CROSSTALK * [[_CROSSTALK_SPREAD(rng) for _ in range(3)] for _ in range(3)]
        self.to_bt709 = (np.diag(1 + crosstalk.sum(1)) - crosstalk).astype(np.float32)
        light = (np.arange(len(_CODES), dtype=np.float32) - _RAW_BLACK) / _RAW_RANGE
        self.table = np.minimum(light[:, None] * self.gains, 1)

    def ideal(self, light: np.ndarray) -> np.ndarray:
        return light

    def shoot(self, light: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        signal = cv2.transform(light, np.linalg.inv(self.to_bt709))
        sites, gains = signal[..., 1].copy(), np.ones(light.shape[:2], np.float32)
        for first, channel in ((0, 0), (1, 2)):
            sites[first::2, first::2] = signal[first::2, first::2, channel]
            gains[first::2, first::2] = self.gains[channel]
        sites = sites / gains
        sites = np.minimum(sites + white_noise(sites.shape, rng) * self.sensor.deviation(sites), 1)
        balanced = bayer_to_rgb(sites * gains, _RGGB)
        codes = cv2.transform(balanced, np.diag(_RAW_RANGE / self.gains)) + (_RAW_BLACK + 0.5)
        return codes.clip(0, len(_CODES) - 1).astype(np.uint16)


Camera = JpegCamera | RawCamera


def random_camera(rng: np.random.Generator, raw: bool | None = None) -> Camera:
    sensor = Sensor(10 ** _ELECTRONS(rng), _READ_NOISE(rng))
    return (RawCamera if (happens(_RAW_SHARE, rng) if raw is None else raw) else JpegCamera)(sensor, rng)
