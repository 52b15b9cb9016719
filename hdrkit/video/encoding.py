"""The choice of a video encoder, and its settings."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction

import av
from av.codec.codec import UnknownCodecError

from hdrkit.errors import HdrkitError
from hdrkit.video.geometry import Size
from hdrkit.video.signal import BT709_CODE, LIMITED_RANGE

CODECS = {"h264": "libx264", "hevc": "libx265", "av1": "libsvtav1", "prores": "prores_aw"}
# x264's names, and SVT-AV1's numbers for about the same effort.
PRESETS = {
    "ultrafast": 12,
    "superfast": 11,
    "veryfast": 10,
    "faster": 9,
    "fast": 8,
    "medium": 6,
    "slow": 5,
    "slower": 4,
    "veryslow": 2,
}
DEFAULT_CRF, _HIGHEST_CRF = 18, 51
_AV1_CRF_SCALE = 63 / _HIGHEST_CRF
# For an encoder that takes no quality: the bits a pixel at the default CRF, and the CRF steps that halve them.
_BITS_PER_PIXEL, _CRF_PER_HALVING = 0.2, 6
_PRORES_HQ = "3"
_INTERLEAVED_FORMATS = {"yuv420p": "nv12", "yuv420p10le": "p010le"}  # All that some hardware takes.


@contextmanager
def _scheduling_kept() -> Iterator[None]:
    """For root, SVT-AV1 makes its caller a real-time thread, and then any thread that it starts can starve the rest."""
    if sys.platform != "linux":
        yield
        return
    policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
    try:
        yield
    finally:
        if os.sched_getscheduler(0) != policy:
            os.sched_setscheduler(0, policy, priority)


@dataclass(frozen=True)
class Encoding:
    """`encoder` is FFmpeg's name for one, and implies its codec. ProRes has 10 bits, and the others 8 by default."""

    codec: str | None = None
    encoder: str | None = None
    bits: int | None = None
    crf: float = DEFAULT_CRF
    preset: str = "veryfast"

    def __post_init__(self) -> None:
        if self.codec not in (None, *CODECS):
            raise HdrkitError(f"the codec is one of {', '.join(CODECS)}, not {self.codec}")
        if self.preset not in PRESETS:
            raise HdrkitError(f"the preset is one of {', '.join(PRESETS)}, not {self.preset}")
        if not 0 <= self.crf <= _HIGHEST_CRF:
            raise HdrkitError(f"the CRF must be 0 to {_HIGHEST_CRF}, not {self.crf}")
        if self.family not in CODECS or self.codec not in (None, self.family):
            raise HdrkitError(f"the encoder {self.encoder} does not write {self.codec or ' or '.join(CODECS)}")
        if self.bits not in ((None, 10) if self.family == "prores" else (None, 8, 10)):
            raise HdrkitError(f"{self.family} is not written with {self.bits} bits")

    @property
    def _implementation(self) -> av.Codec:
        name = self.encoder or CODECS[self.codec or "h264"]
        try:
            return av.Codec(name, "w")
        except UnknownCodecError:
            raise HdrkitError(f"there is no encoder {name} in this build of FFmpeg (the av package)") from None

    @property
    def family(self) -> str:
        return self._implementation.canonical_name

    @property
    def depth(self) -> int:
        return self.bits or (10 if self.family == "prores" else 8)

    @property
    def subsampling(self) -> int:
        return 422 if self.family == "prores" else 420

    @property
    def pixel_format(self) -> str:
        """That of the pictures to be encoded."""
        return f"yuv{self.subsampling}p{'10le' if self.depth > 8 else ''}"

    def _format_inside(self) -> str:
        offered = [format.name for format in self._implementation.video_formats or ()]
        for name in (self.pixel_format, _INTERLEAVED_FORMATS.get(self.pixel_format)):
            if name in offered:
                return name
        raise HdrkitError(
            f"the encoder {self._implementation.name} does not take {self.depth}-bit pictures from memory"
        )

    def _options(self, pixels_per_second: float) -> dict[str, str]:
        name = self._implementation.name
        if self.family == "prores":
            return {"profile": _PRORES_HQ}
        if name == "libsvtav1":
            return {"crf": str(max(round(self.crf * _AV1_CRF_SCALE), 1)), "preset": str(PRESETS[self.preset])}
        if name in ("libx264", "libx265"):
            silence = {"x265-params": "log-level=none"} if name == "libx265" else {}
            return {"crf": str(self.crf), "preset": self.preset} | silence
        if name.endswith("_nvenc"):
            return {"rc": "vbr", "cq": str(max(self.crf, 1)), "b": "0"}
        return {
            "b": str(round(pixels_per_second * _BITS_PER_PIXEL * 2 ** ((DEFAULT_CRF - self.crf) / _CRF_PER_HALVING)))
        }

    @property
    def name(self) -> str:
        return self._implementation.name

    def start(self, stream: av.VideoStream, size: Size, aspect: Fraction, rate: Fraction, time_base: Fraction) -> None:
        """Sets up and opens a new stream's encoder, so that one which cannot run is found before any work."""
        codec = stream.codec_context
        codec.width, codec.height = size
        codec.pix_fmt, codec.sample_aspect_ratio = self._format_inside(), aspect
        codec.framerate, codec.time_base = rate, time_base
        codec.color_primaries = codec.color_trc = codec.colorspace = BT709_CODE
        codec.color_range, codec.thread_type = LIMITED_RANGE, "FRAME"
        codec.options = {**self._options(float(size[0] * size[1] * rate))}
        try:
            with _scheduling_kept():
                codec.open()
        except av.FFmpegError as error:
            cause = "its hardware or driver is missing, or it refuses" if self.encoder else "it refuses"
            raise HdrkitError(f"the encoder {self.name} cannot start: {cause} {size[0]}x{size[1]}") from error
