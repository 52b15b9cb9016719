"""HDR pictures, and folders of them, to tone-mapped files."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hdrkit.errors import HdrkitError
from hdrkit.io.folders import files_in, is_folder, without_twins
from hdrkit.io.suffixes import DISPLAY_FORMATS, HDR_SUFFIXES, JPEG, PHOTO_SUFFIXES, RAW_SUFFIXES
from hdrkit.runtime.threads import CORES, beside
from hdrkit.shoot.batch import Batch, Facts, Result
from hdrkit.shoot.delivery import Delivery
from hdrkit.shoot.matching import Standard, once
from hdrkit.shoot.naming import Namer
from hdrkit.shoot.plan import Destination, Job, Name, Plan, as_paths, counted

if TYPE_CHECKING:
    from hdrkit.io.pictures import Radiance

_SMALL_FILE = 8_000_000  # Bytes. Such pictures are too small to keep every core busy, so several run side by side.
_MOST_WORKERS = 8


def _is_hdr(path: Path) -> bool:
    """A JPEG or PNG must prove it. Any other file that cannot be read is taken, so that its fault is reported."""
    from hdrkit.io.read import is_linear

    if path.suffix.lower() in HDR_SUFFIXES | RAW_SUFFIXES:
        return True
    try:
        return is_linear(path)
    except HdrkitError:
        return path.suffix.lower() not in (*JPEG, ".png")


def _pictures_in(folder: Path, plan: Plan) -> list[Path]:
    """A folder's HDR pictures. Of files with one stem, an HDR format comes first, and then RAW."""
    from hdrkit.io.preview import is_own_result

    found = files_in(folder, HDR_SUFFIXES | PHOTO_SUFFIXES)
    # hdrkit's linear results are there to be tone mapped. Its gain-map JPEGs already are.
    found = [path for path in found if not (path.suffix.lower() in (*JPEG, ".png") and is_own_result(path))]
    pictures = [path for path in found if _is_hdr(path)]
    taken = without_twins(without_twins(pictures, HDR_SUFFIXES), HDR_SUFFIXES | RAW_SUFFIXES)
    if twins := len(pictures) - len(taken):
        plan.pass_over(f"{folder}: passed over {counted(twins, 'picture')} that another format holds too", twins)
    if ordinary := sum(not is_own_result(path) for path in set(found) - set(pictures)):
        plan.pass_over(f"{folder}: passed over {counted(ordinary, 'ordinary photograph')}", ordinary)
    return taken


def _workers(sources: list[Path]) -> int:
    with suppress(OSError):
        if all(path.stat().st_size < _SMALL_FILE for path in sources):
            return min(CORES, _MOST_WORKERS)
    return 1


def plan_pictures(
    inputs: list[Path],
    destination: Destination,
    delivery: Delivery,
    *,
    format: str | None = None,
    layer: str | None = None,
    color_space: str | None = None,
    match: Path | None = None,
) -> Batch:
    plan = Plan(destination, many=len(inputs) > 1 or is_folder(inputs[0]))
    delivery = replace(delivery, bits=delivery.bits or 8)
    suffix = plan.suffix(format or ("jpg" if delivery.wants_jpeg else "png"), DISPLAY_FORMATS)
    delivery.check(suffix, plan.file or f"--format {suffix[1:]}")
    find = partial(_pictures_in, plan=plan)
    sources = [
        source for path in inputs for source in (plan.search(path, find, "HDR pictures") if is_folder(path) else [path])
    ]
    name = Namer("tonemapped", sources, linear_results=False)
    plan.jobs = [Job([path], plan.file or name(plan.folder_for(path), path.stem, suffix)) for path in sources]

    def read(path: Path) -> "Radiance":
        from hdrkit.io.read import read_radiance

        return read_radiance(path, layer, color_space)

    def measure(path: Path) -> Standard:
        picture = read(path)
        return Standard.of(picture, delivery.meter(picture, suffix))

    standard = once(match, measure)

    def work(job: Job) -> Callable[[], Facts]:
        picture = beside(delivery.load_network, partial(read, job.inputs[0]))
        return lambda: delivery.write(job.output, picture, destination.overwrite, standard())

    return Batch(plan, work, [delivery.weights, match], _workers(sources))


def tonemap_files(
    inputs: Name | Iterable[Name],
    output: Name | None = None,
    *,
    format: str | None = None,
    recursive: bool = False,
    overwrite: bool = False,
    dry_run: bool = False,
    layer: str | None = None,
    color_space: str | None = None,
    match: Name | None = None,
    weights: Name | None = None,
    **finish: Any,
) -> list[Result]:
    """What `hdrkit tonemap` does, for files and folders.

    `finish` has the look's options, `bits`, `max_size`, `quality`, `gain_map`, `keep_location` and `device`.
    """
    batch = plan_pictures(
        as_paths(inputs),
        Destination(output, recursive, overwrite, dry_run),
        Delivery.of(weights=Path(weights) if weights else None, **finish),
        format=format,
        layer=layer,
        color_space=color_space,
        match=Path(match) if match else None,
    )
    return list(batch.run())
