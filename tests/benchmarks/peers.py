"""The tools that hdrkit is compared with, if they are installed. Each is a function from an output to its commands."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import imageio_ffmpeg

from hdrkit.video.encoding import DEFAULT_CRF

FFMPEG = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-nostdin", "-y"]
ENVIRONMENT = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
OPENCV, NO_TONE_MAPPING = "OpenCV", "decode and encode alone"

_LUMINANCE, _HUGIN, _ENFUSE = map(shutil.which, ("luminance-hdr-cli", "align_image_stack", "enfuse"))
_HABLE = [
    *("zscale=transfer=linear:npl=100", "format=gbrpf32le", "zscale=primaries=bt709", "tonemap=hable:desat=0"),
    "zscale=transfer=bt709:matrix=bt709:range=limited",
]
_SWSCALE = ["scale=intent=perceptual:out_primaries=bt709:out_transfer=bt709:out_color_matrix=bt709:out_range=limited"]
_ENCODER = ["-an", "-fps_mode", "passthrough", "-c:v", "libx264", "-preset", "veryfast"]  # As hdrkit's.


def run(*commands):
    for command in commands:
        subprocess.run([str(word) for word in command], env=ENVIRONMENT, capture_output=True, check=True)


def writers(tools):
    """The same tools, as functions that write their output."""
    return {name: lambda output, tool=tool: run(*tool(output)) for name, tool in tools.items()}


def mergers(frames, stops):
    """To a Radiance file. Neither removes ghosts by default."""
    exposures = "--ev=" + ",".join(f"{stop:.3f}" for stop in stops)
    script = [sys.executable, Path(__file__).with_name("opencv_merge.py"), exposures]
    tools = {OPENCV: lambda output: [[*script, output, *frames]]}
    if _LUMINANCE and _HUGIN:
        luminance = [_LUMINANCE, "--align", "AIS", "--hdrResponseCurve", "srgb", exposures]
        tools["Luminance HDR with Hugin"] = lambda output: [[*luminance, "--save", output, *frames]]
    return tools


def finishers(frames, scratch):
    """From a bracket to a picture."""
    prefix = Path(tempfile.mkdtemp(dir=scratch), "aligned")
    aligned = [f"{prefix}{index:04}.tif" for index in range(len(frames))]
    align = [_HUGIN, "--use-given-order", "-a", prefix, *frames[::-1]]
    return {"enfuse": lambda output: [align, [_ENFUSE, "-o", output, *aligned]]} if _HUGIN and _ENFUSE else {}


def finishing_writers(frames, scratch):
    """Hugin can lose the frames of a dark bracket. enfuse then gets them unaligned, as its user would give them."""

    def write(output, aligning):
        try:
            aligning(output)
        except subprocess.CalledProcessError:
            run([_ENFUSE, "-o", output, *frames])

    return {name: partial(write, aligning=aligning) for name, aligning in writers(finishers(frames, scratch)).items()}


def tone_mappers(scene):
    """Two of Luminance HDR's operators."""
    operators = {"Mantiuk 08": "mantiuk08", "Mai": "mai"} if _LUMINANCE else {}
    return {
        name: lambda output, operator=operator: [[_LUMINANCE, "--load", scene, "--tmo", operator, "--output", output]]
        for name, operator in operators.items()
    }


def converters(clip, newer_ffmpeg, seconds=None, floor=False, crf=DEFAULT_CRF):
    """ffmpeg's two tone mappers, of which swscale needs version 8. With `floor`, also ffmpeg with neither."""

    def converter(program, filters):
        part = ["-t", seconds] if seconds else []
        chain = ",".join([*filters, "format=yuv420p"])
        return lambda output: [[program, *FFMPEG[1:], "-i", clip, *part, "-vf", chain, *_ENCODER, "-crf", crf, output]]

    tools = {"swscale": converter(newer_ffmpeg, _SWSCALE)} if newer_ffmpeg else {}
    tools["Hable"] = converter(FFMPEG[0], _HABLE)
    return tools | ({NO_TONE_MAPPING: converter(FFMPEG[0], [])} if floor else {})
