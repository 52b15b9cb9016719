"""The texts and numbers of tags, which real files write in many ways."""

import math
from datetime import datetime
from typing import Any

SOFTWARE = "hdrkit"  # Every file that hdrkit writes names it, and so is known for a result.


def text_of(value: object) -> str:
    """A tag's text. Tags that the standards call ASCII hold UTF-8 as often as Latin-1, and padding."""
    if isinstance(value, tuple) and value:
        value = value[0]
    if isinstance(value, str):
        value = value.encode("latin-1", "replace")  # Back to the file's bytes, from how Pillow decodes them.
    if not isinstance(value, bytes):
        return ""
    value = value.replace(b"\0", b" ").strip()
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("cp1252", "replace")


def number_of(value: Any) -> float | None:
    """A tag's first number, if it is finite."""
    try:
        number = float(value[0] if isinstance(value, tuple | list) else value)
    except (TypeError, ValueError, IndexError):
        return None
    return number if math.isfinite(number) else None


def positive(value: Any) -> float | None:
    """Cameras write zero for what they do not know."""
    number = number_of(value)
    return number if number and number > 0 else None


def time_text(time: datetime | None) -> str:
    return time.strftime("%Y:%m:%d %H:%M:%S") if time else ""


def parse_time(text: str, fraction: str = "") -> datetime | None:
    """From EXIF's form, and the digits that follow the second."""
    try:
        time = datetime.fromisoformat(f"{text[:10].replace(':', '-')}T{text[11:19]}").replace(tzinfo=None)
    except ValueError:
        return None
    return time.replace(microsecond=int(fraction[:6].ljust(6, "0"))) if fraction.isdecimal() else time
