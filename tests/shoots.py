"""Generated shoots: views that differ, and a camera that writes frames of them."""

from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from hdrkit.color.transfer import linear_to_srgb

Tag = ExifTags.Base
MARGIN = 12


@cache
def view(number):
    """A room of about 10 stops, with a window."""
    rng = np.random.default_rng(number)
    size = (144 + 2 * MARGIN, 96 + 2 * MARGIN)
    stops = sum(
        cv2.resize(rng.normal(size=(size[1] // cell, size[0] // cell)), size, interpolation=cv2.INTER_CUBIC) * depth
        for cell, depth in ((3, 0.3), (8, 0.6), (30, 0.8))
    )
    left, top = rng.integers(20, 70, 2)
    stops[top : top + 30, left : left + 50] += 4
    return (0.12 * 2 ** stops[..., None] * rng.uniform(0.7, 1.1, 3)).astype(np.float32)


class Camera:
    """Writes numbered JPEGs to a folder. Its clock moves on by `pause` before each."""

    def __init__(self, folder, model="Box", prefix="IMG_", counter=1, tags=True, shake=0, aperture=4.0):
        self.folder, self.model, self.prefix, self.counter = Path(folder), model, prefix, counter
        self.tags, self.shake, self.aperture = tags, shake, aperture
        self.time = datetime(2024, 5, 6, 10)
        self.rng = np.random.default_rng(counter)

    def exif(self, stop):
        exif = Image.Exif()
        if self.tags:
            exif[Tag.Model] = self.model
            exif.get_ifd(ExifTags.IFD.Exif).update(
                {
                    Tag.ExposureTime: 2.0**stop / 256,
                    Tag.ISOSpeedRatings: 100,
                    Tag.FNumber: self.aperture,
                    Tag.DateTimeOriginal: f"{self.time:%Y:%m:%d %H:%M:%S}",
                }
            )
        return exif

    def shoot(self, number, stop=0, pause=1, light=0, tagged=None):
        """`light` brightens the view itself, in stops. `tagged` is a false exposure for the tags."""
        self.time += timedelta(seconds=pause)
        top, left = MARGIN + self.rng.integers(-self.shake, self.shake + 1, 2)
        seen = view(number)[top : top + 96, left : left + 144] * 2.0 ** (stop + light)
        seen = seen + self.rng.normal(size=seen.shape) * 1e-4
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{self.prefix}{self.counter:04}.JPG"
        codes = (255 * linear_to_srgb(seen.clip(0, 1))).round().astype(np.uint8)
        Image.fromarray(codes).save(path, quality=95, exif=self.exif(stop if tagged is None else tagged))
        self.counter = self.counter % 9999 + 1
        return path

    def bracket(self, number, stops=(0, -2, 2), pause=20, between=1, light=0):
        pauses = [pause, *(between if isinstance(between, list) else [between] * (len(stops) - 1))]
        return [self.shoot(number, stop, wait, light) for stop, wait in zip(stops, pauses, strict=True)]
