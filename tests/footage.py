"""Clips that the video tests build, and what they read back from results."""

import struct
import tempfile
from functools import cache
from pathlib import Path

import av
import numpy as np
from material import decoded, ffmpeg

import hdrkit
from hdrkit.evaluation.example import sunset, write_hdr10

_FOLDER = tempfile.TemporaryDirectory()
HLG_TAGS = "setparams=color_primaries=bt2020:color_trc=arib-std-b67:colorspace=bt2020nc:range=tv"
HEVC = "-c:v libx265 -preset ultrafast -x265-params log-level=none:keyint=10:min-keyint=10:scenecut=0"


def run(command, *first):
    """ffmpeg, with words that need no quoting in one string."""
    ffmpeg(*first, *command.split())


@cache
def master():
    """12 frames of a pan in PQ, 160x96 at 30 a second."""
    wide = 150 * sunset(96, 200)
    write_hdr10(path := Path(_FOLDER.name, "master.mp4"), (wide[:, 3 * index :][:, :160] for index in range(12)))
    return path


@cache
def converted():
    hdrkit.convert_video(master(), path := Path(_FOLDER.name, "converted.mp4"), crf=6)
    return path


@cache
def expected():
    return frames(converted())


@cache
def broadcast(name="a.ts", video=HEVC):
    """Two seconds of HLG at 25 frames a second, with a flash and a beep that both start at 1.2 s."""
    picture = "testsrc2=96x64:25:2,drawbox=0:0:96:24:black:t=fill,drawbox=0:0:96:24:white:t=fill:enable=gte(n\\,30)"
    beep = "aevalsrc=sin(3000*t)*gte(t\\,1.2):d=2:s=48000"
    path = Path(_FOLDER.name, name)
    run(f"-f lavfi -i {picture} -f lavfi -i {beep} -vf format=yuv420p10le,{HLG_TAGS} {video} -c:a aac {path}")
    return path


def frames(path):
    return decoded(path)[0].astype(np.float32)


def times(path):
    with av.open(str(path)) as file:
        return [frame.time for frame in file.decode(video=0)]


def planes(path):
    """Each frame's luma, as it is coded."""
    with av.open(str(path)) as file:
        return np.stack([frame.to_ndarray()[: frame.height] for frame in file.decode(video=0)]).astype(np.float32)


def codecs(path):
    with av.open(str(path)) as file:
        return [stream.codec_context.codec.canonical_name for stream in file.streams if stream.codec_context]


def _onsets(moments, on):
    return [time for time, now, before in zip(moments[1:], on[1:], on, strict=False) if now and not before]


def flashes(path):
    pictures, moments = decoded(path)
    return _onsets(moments, pictures[:, 4:16].mean((1, 2, 3)) > 128)


def beeps(path):
    """The times at which silence turns into sound, to a few milliseconds."""
    as_floats = av.AudioResampler("fltp")
    with av.open(str(path)) as file:
        parts = [
            (sound.time + start / sound.sample_rate, np.abs(samples[start : start + 128]).max() > 0.3)
            for sound in file.decode(audio=0)
            for samples in as_floats.resample(sound)[0].to_ndarray()[:1]
            for start in range(0, sound.samples, 128)
        ]
    return _onsets(*zip(*parts, strict=True))


def lag(path):
    """The seconds by which the first beep follows the first flash."""
    return beeps(path)[0] - flashes(path)[0]


def box(kind, *contents):
    body = b"".join(contents)
    return struct.pack(">I4s", 8 + len(body), kind) + body


def with_boxes(boxes, name):
    """The master, with more boxes in its video's sample entry."""
    data = bytearray(master().read_bytes())
    at = data.rindex(b"hvcC") - 4
    for parent in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"hev1"):
        size = data.rindex(parent, 0, at) - 4
        struct.pack_into(">I", data, size, struct.unpack_from(">I", data, size)[0] + len(boxes))
    Path(name).write_bytes(data[:at] + boxes + data[at:])
