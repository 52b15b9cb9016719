"""The tools that hdrkit is compared with, as command lines. Those that are not installed are left out."""

import os
import shutil
import subprocess

import imageio_ffmpeg

FFMPEG = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-y"]
LUMINANCE = shutil.which("luminance-hdr-cli")
ENVIRONMENT = os.environ | {"QT_QPA_PLATFORM": "offscreen"}

_HABLE = [
    *("zscale=transfer=linear:npl=100", "format=gbrpf32le", "zscale=primaries=bt709", "tonemap=hable:desat=0"),
    "zscale=transfer=bt709:matrix=bt709:range=limited",
]


def run(command):
    subprocess.run([str(word) for word in command], env=ENVIRONMENT, capture_output=True, check=True)


def fusers(frames, stops, output):
    """Each writes the Radiance file `output`."""
    aligners = {"Luminance HDR, MTB": "MTB"} if LUMINANCE else {}
    aligners |= {"Luminance HDR, Hugin": "AIS"} if LUMINANCE and shutil.which("align_image_stack") else {}
    options = ["--hdrResponseCurve", "srgb", "--ev=" + ",".join(f"{stop:.3f}" for stop in stops), "--save", output]
    return {name: [LUMINANCE, "--align", aligner, *options, *frames] for name, aligner in aligners.items()}


def tone_mappers(scene, output):
    operators = ("mantiuk08", "durand", "mai") if LUMINANCE else ()
    return {
        f"Luminance HDR, {name}": [LUMINANCE, "--load", scene, "--tmo", name, "--output", output] for name in operators
    }


def converters(clip, output):
    encoder = ["-c:v", "libx264", "-crf", 18, "-preset", "veryfast", output]
    filters = {"ffmpeg, Hable": _HABLE, "ffmpeg, no tone mapping": []}
    return {
        name: [*FFMPEG, "-i", clip, "-vf", ",".join([*chain, "format=yuv420p"]), *encoder]
        for name, chain in filters.items()
    }
