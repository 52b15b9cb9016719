"""OpenCV's merge as a command: alignment by median threshold bitmaps, then Debevec's response and weights."""

import argparse

import cv2
import numpy as np

_SRGB = (2.4, 12.92)


def _read(name):
    """OpenCV reads no RAW, so LibRaw develops it."""
    if not name.endswith(".dng"):
        return cv2.imread(name)
    import rawpy

    with rawpy.imread(name) as raw:
        developed = raw.postprocess(use_camera_wb=True, no_auto_bright=True, adjust_maximum_thr=0, gamma=_SRGB)
    return cv2.cvtColor(developed, cv2.COLOR_RGB2BGR)


def _srgb_response():
    """A developed frame's curve is known, and need not be fitted. The merge takes its logarithm, so it has no zero."""
    signal, (gamma, slope) = np.arange(256, dtype=np.float32).clip(0.5) / 255, _SRGB
    light = np.where(signal <= 0.04045, signal / slope, ((signal + 0.055) / 1.055) ** gamma)
    return light[:, None, None].repeat(3, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ev", required=True)
    parser.add_argument("output")
    parser.add_argument("frames", nargs="+")
    options = parser.parse_args()
    frames, times = [_read(name) for name in options.frames], np.exp2(np.array(options.ev.split(","), np.float32))
    cv2.createAlignMTB(cut=False).process(frames, frames)
    raw = options.frames[0].endswith(".dng")
    response = _srgb_response() if raw else cv2.createCalibrateDebevec().process(frames, times)
    cv2.imwrite(options.output, cv2.createMergeDebevec().process(frames, times, response))


if __name__ == "__main__":
    main()
