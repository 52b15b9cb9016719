"""Which of an EXR's channels are the picture."""

import re
from dataclasses import dataclass

from hdrkit.errors import HdrkitError
from hdrkit.io.formats.exr_header import Part

_LETTERS = {"RED": "R", "GREEN": "G", "BLUE": "B", "ALPHA": "A"}
_FINISHED = re.compile(r"(combined|image|beauty|rgba?|composite|colou?r|c)([_. ]?(left|right))?", re.IGNORECASE)
_UTILITY = re.compile(
    r"crypto|normal|depth|position|motion|vector|velocity|albedo|denois|mist|mask|matte|index|occlusion|disparity"
    r"|(^|[._ ])(ao|uv|id|[npz])($|[._ ])",
    re.IGNORECASE,
)


@dataclass
class Layer:
    name: str
    part: int
    channels: dict[str, str]  # Each channel's whole name, by its letter.

    @property
    def colour(self) -> list[str]:
        """The letters of the channels that make its picture."""
        for letters, fewest in ((["Y", "RY", "BY"], 3), (["R", "G", "B"], 2), (["X", "Y", "Z"], 3)):
            if len(self.channels.keys() & letters) >= fewest:
                return letters
        return [max(self.channels, key=lambda letter: (letter == "Y", letter != "A"))]

    @property
    def has_alpha(self) -> bool:
        return "A" in self.channels and "A" not in self.colour

    def _rank(self) -> tuple[bool, ...]:
        last = self.name.rpartition(".")[2]
        is_picture = self.colour in (["R", "G", "B"], ["Y", "RY", "BY"], ["Y"])
        bare = all("." not in name for name in self.channels.values())
        return is_picture, not self.name, bool(_FINISHED.fullmatch(last)), not _UTILITY.search(last), bare


def layers_of(parts: list[Part]) -> list[Layer]:
    """A part's name is that of the layer of its bare channels."""
    layers: dict[tuple[str, int], Layer] = {}
    for index, part in enumerate(parts):
        own_name = part.string("name").decode(errors="replace") if len(parts) > 1 else ""
        for channel in part.channels():
            prefix, _, last = channel.rpartition(".")
            layer = layers.setdefault((prefix, index), Layer(prefix or own_name, index, {}))
            layer.channels[_LETTERS.get(last.upper(), last.upper())] = channel
    return list(layers.values())


def finished_layer(layers: list[Layer]) -> Layer:
    """The render itself, and not one of the passes that it is made of."""
    return max(layers, key=Layer._rank)


def named_layer(layers: list[Layer], name: str) -> Layer:
    """By its whole name, or by the end of it if no other layer's ends so."""
    found = [layer for layer in layers if layer.name == name][:1]
    found = found or [layer for layer in layers if layer.name.endswith(f".{name}")]
    if len(found) != 1:
        names = ", ".join(dict.fromkeys(layer.name for layer in layers if layer.name)) or "none but the main picture"
        raise HdrkitError(f"has {'several layers' if found else 'no layer'} called {name}; its layers: {names}")
    return found[0]
