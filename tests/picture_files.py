"""Picture files of many kinds, built byte by byte where no library writes them."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from PIL import Image

from hdrkit.color.primaries import to_bt709, to_xyz
from hdrkit.color.spaces import BT709
from hdrkit.io.formats.heif import Heif

# Grey, white, red, green and blue, each 16 pixels wide.
COLOURS = np.array([[0.18] * 3, [0.9] * 3, [0.6, 0.05, 0.03], [0.05, 0.4, 0.05], [0.03, 0.06, 0.5]], np.float32)
STRIPES = np.tile(COLOURS.repeat(16, 0), (32, 1, 1))
NOISE = np.random.default_rng(0).uniform(0.2, 4, (12, 16, 3)).astype(np.float32)

XYZ_TO_CAMERA = np.array([[0.70, -0.10, -0.09], [-0.45, 1.25, 0.22], [-0.08, 0.20, 0.60]])
_TO_CAMERA = XYZ_TO_CAMERA @ to_xyz(BT709)
TO_CAMERA = _TO_CAMERA / _TO_CAMERA[1].sum()
RGGB = np.array([[0, 1], [1, 2]])


def stripe_colours(picture):
    return picture[16, 8::16]


def in_space(light, chromaticities):
    return light @ np.linalg.inv(to_bt709(chromaticities)).T


def codes(signal, dtype=np.uint16):
    return (np.clip(signal, 0, 1) * np.iinfo(dtype).max).round().astype(dtype)


def written(path, data):
    path.write_bytes(data)
    return path


def profile(chromaticities=BT709, gamma=1.0, cicp=None):
    xyy = np.column_stack([np.reshape(chromaticities, (4, 2)), np.ones(4)]).ravel().tolist()
    data = imagecodecs.cms_profile("rgb", primaries=xyy[:9], whitepoint=xyy[9:], gamma=gamma)
    if cicp is None:
        return data
    # It takes the place of the copyright in the table of tags.
    at, tag = data.index(b"cprt"), b"cicp" + bytes([0, 0, 0, 0, *cicp, 0, 1])
    data = data[:at] + struct.pack(">4sII", b"cicp", len(data), len(tag)) + data[at + 12 :] + tag
    return struct.pack(">I", len(data)) + data[4:]


def png(samples, **chunks):
    data = imagecodecs.png_encode(samples)
    for name, body in chunks.items():
        body = name.encode() + (b"icc\0\0" + zlib.compress(body) if name == "iCCP" else body)
        data = data[:33] + struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body)) + data[33:]
    return data


def segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def jpeg(samples, *segments, **options):
    Image.fromarray(samples).save(stream := io.BytesIO(), "JPEG", quality=100, subsampling=0, **options)
    return b"\xff\xd8" + b"".join(segments) + stream.getvalue()[2:]


def xmp(namespace, body="", attributes=""):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description xmlns:n="{namespace}" {attributes}>{body}</rdf:Description></rdf:RDF></x:xmpmeta>'
    ).encode()


def two_jpegs(first, second):
    """A multi-picture file, in the byte order that hdrkit does not write."""
    directory = b"II*\0" + struct.pack("<IHHHIII", 8, 1, 0xB002, 7, 32, 26, 0)
    length = len(first) + 8 + len(directory) + 32
    entries = struct.pack("<8I", 0x30000, length, 0, 0, 0, len(second), length - 10, 0)
    return first[:2] + segment(0xE2, b"MPF\0" + directory + entries) + first[2:] + second


def box(name, *parts):
    body = b"".join(parts)
    return struct.pack(">I4s", len(body) + 8, name) + body


def heif_item(samples, codec, *properties):
    """The kind, data and properties of a coded picture."""
    if codec == "avif":
        data = imagecodecs.avif_encode(samples, level=100, speed=10)
    else:
        pillow_heif.from_pillow(Image.fromarray(samples)).save(stream := io.BytesIO(), quality=-1, chroma=444)
        data = stream.getvalue()
    file = Heif(io.BytesIO(data))
    return file._primary.kind, file._data(file._primary), [*file._primary.properties, *properties]


def heif(items, references=()):
    """Items are numbered from 1, and the first is the picture. A reference is its kind, its source and its targets."""
    full, numbered = bytes(4), list(enumerate(items, 1))
    brand = b"avif" if items[0][0] == b"av01" else b"heic"
    infos = [
        box(
            b"infe",
            bytes([2, 0, 0, number > 1]),
            struct.pack(">HH4sx", number, 0, kind),
            b"application/rdf+xml\0" * (kind == b"mime"),
        )
        for number, (kind, _, _) in numbered
    ]
    links = [box(kind, struct.pack(f">HH{len(to)}H", source, len(to), *to)) for kind, source, *to in references]
    properties, associations = [], b""
    for number, (_, _, own) in numbered:
        associations += struct.pack(">HB", number, len(own))
        for name, body in own:
            properties.append(box(name, body))
            associations += bytes([len(properties) | 128 * (name in (b"av1C", b"hvcC", b"irot", b"imir", b"clap"))])

    def start(position):
        places = b""
        for number, (_, data, _) in numbered:
            places += struct.pack(">3H2I", number, 0, 1, position, len(data))
            position += len(data)
        return box(b"ftyp", brand, full, b"mif1", brand, b"miaf") + box(
            b"meta",
            full,
            box(b"hdlr", bytes(8), b"pict", bytes(13)),
            box(b"pitm", full, b"\0\x01"),
            box(b"iloc", full, b"\x44\0", struct.pack(">H", len(items)), places),
            box(b"iinf", full, struct.pack(">H", len(items)), *infos),
            box(b"iref", full, *links),
            box(b"iprp", box(b"ipco", *properties), box(b"ipma", full, struct.pack(">I", len(items)), associations)),
        )

    return start(len(start(0)) + 8) + box(b"mdat", *(data for _, data, _ in items))


def fractions(values):
    return [part for value in np.ravel(values) for part in (round(value * 10**6), 10**6)]


def dng(
    path, light, *tags, pattern=RGGB, dtype=np.uint16, black=512, white=16000, clips_at=None, preview=None, **options
):
    """BT.709 light as a camera would record it, with green's 1 at `white`. Without a `pattern` it is demosaiced."""
    values = light @ TO_CAMERA.T
    own = [(50706, "B", 4, (1, 4, 0, 0)), (50778, "H", 1, 21)]
    count = 3 if pattern is None else 1
    own += [(50714, "I", count, (black,) * count), (50717, "I", count, (white,) * count)]
    own += [(50721, "2i", 9, fractions(XYZ_TO_CAMERA)), (50728, "2I", 3, fractions(TO_CAMERA.sum(1)))]
    own += [(271, "s", 0, "Test"), (272, "s", 0, "Camera")]
    if pattern is not None:
        rows, columns = np.indices(light.shape[:2])
        values = values[rows, columns, pattern[rows % len(pattern), columns % len(pattern)]]
        own += [(33421, "H", 2, pattern.shape), (33422, "B", pattern.size, bytes(pattern.ravel().tolist()))]
    values = black + values * (white - black)
    values = values if np.dtype(dtype).kind == "f" else values.round().clip(0, clips_at or white)
    layout = {"photometric": "cfa"} if pattern is not None else {"photometric": 34892, "planarconfig": "contig"}
    tags = list({tag[0]: tag for tag in [*own, *tags]}.values())
    with tifffile.TiffWriter(path) as file:
        if preview is not None:
            file.write(preview, subfiletype=1, subifds=1, extratags=tags, metadata=None)
        file.write(values.astype(dtype), extratags=tags, metadata=None, **layout, **options)
    return path


def opcodes(tag, *kinds_and_bodies):
    parts = [struct.pack(">4I", kind, 0x01030000, 0, len(body)) + body for kind, body in kinds_and_bodies]
    block = struct.pack(">I", len(parts)) + b"".join(parts)
    return tag, 7, len(block), block
