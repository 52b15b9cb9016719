"""XMP packets, as lists of texts under names such as "dc:subject"."""

import re
from collections.abc import Mapping, Sequence
from xml.etree import ElementTree

Xmp = dict[str, list[str]]

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "GPano": "http://ns.google.com/photos/1.0/panorama/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
    "HDRGainMap": "http://ns.apple.com/HDRGainMap/1.0/",
    "Container": "http://ns.google.com/photos/1.0/container/",
    "Item": "http://ns.google.com/photos/1.0/container/item/",
    "hdrkit": "urn:hdrkit:1.0/",
}
_PREFIXES = {address: prefix for prefix, address in _NAMESPACES.items()}
_ARRAYS = {"dc:creator": "Seq", "dc:subject": "Bag", "dc:rights": "Alt", "dc:description": "Alt"}
_PACKET = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>{}<?xpacket end="w"?>'
_NOT_XML = re.compile("[\0-\b\v\f\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

Structure = Mapping[str, str]


def parse_xmp(packet: bytes) -> Xmp:
    """The properties of the namespaces that hdrkit knows, whether they are written as elements or as attributes."""
    root = ElementTree.Element("packet")
    root.append(ElementTree.fromstring(packet[packet.index(b"<") : packet.rindex(b">") + 1]))
    found: Xmp = {}
    for description in root.iterfind(f".//{{{_RDF}}}RDF/{{{_RDF}}}Description"):
        values = {name: [text] for name, text in description.attrib.items()}
        for element in description:
            values[element.tag] = [item.text or "" for item in list(element.iter(f"{{{_RDF}}}li")) or [element]]
        for name, texts in values.items():
            address, _, local = name[1:].partition("}")
            if address in _PREFIXES and (texts := [text.strip() for text in texts if text.strip()]):
                found[f"{_PREFIXES[address]}:{local}"] = texts
    return found


def _add(parent: ElementTree.Element, name: str, text: str | None = None) -> ElementTree.Element:
    element = ElementTree.SubElement(parent, name)
    element.text = text and _NOT_XML.sub(" ", text)
    return element


def xmp_packet(properties: Mapping[str, Sequence[str]], container: Sequence[Structure] = ()) -> bytes:
    """`container` lists the pictures of a file that holds several, as Ultra HDR asks."""
    root = ElementTree.Element("x:xmpmeta", {"xmlns:x": "adobe:ns:meta/"})
    description = _add(ElementTree.SubElement(root, "rdf:RDF", {"xmlns:rdf": _RDF}), "rdf:Description")
    description.set("rdf:about", "")
    prefixes = {name.partition(":")[0] for name in properties} | ({"Container", "Item"} if container else set())
    description.attrib |= {f"xmlns:{prefix}": _NAMESPACES[prefix] for prefix in sorted(prefixes)}
    for name, texts in properties.items():
        if name not in _ARRAYS:
            description.set(name, _NOT_XML.sub(" ", texts[0]))
            continue
        array = _add(_add(description, name), f"rdf:{_ARRAYS[name]}")
        for text in texts:
            _add(array, "rdf:li", text).attrib = {"xml:lang": "x-default"} if _ARRAYS[name] == "Alt" else {}
    if container:
        directory = _add(_add(description, "Container:Directory"), "rdf:Seq")
        for item in container:
            entry = ElementTree.SubElement(directory, "rdf:li", {"rdf:parseType": "Resource"})
            ElementTree.SubElement(entry, "Container:Item", dict(item))
    return _PACKET.format(ElementTree.tostring(root, "unicode")).encode()
