"""Brackets, and folders of them, to merged or finished files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hdrkit.errors import HdrkitError
from hdrkit.io.folders import identity, is_folder
from hdrkit.io.suffixes import DISPLAY_FORMATS, HDR_SUFFIXES, RADIANCE_FORMATS
from hdrkit.shoot.batch import Batch, Facts, Result
from hdrkit.shoot.delivery import Delivery
from hdrkit.shoot.matching import Standard, once
from hdrkit.shoot.merging import Merging
from hdrkit.shoot.naming import Namer
from hdrkit.shoot.plan import Destination, Job, Name, Plan, as_paths

if TYPE_CHECKING:
    from hdrkit.io.pictures import Photo
    from hdrkit.shoot.cards import Bracket

_MOST_PIXELS_AT_ONCE = 300_000_000  # A bracket is read ahead only if it and the one before it stay within this.


def _place_of(path: Path, brackets: "list[Bracket]") -> "tuple[Bracket, Path] | None":
    """The bracket that has this file as a frame, and its name there. A RAW frame also answers to its JPEG's name."""
    frames = [(bracket, frame) for bracket in brackets for frame in bracket.frames]
    file, folder = identity(path), identity(path.parent)
    if not file:
        return None
    exact = (found for found in frames if identity(found[1]) == file)
    twins = (found for found in frames if found[1].stem == path.stem and identity(found[1].parent) == folder)
    return next(exact, None) or (None if path.suffix.lower() in HDR_SUFFIXES else next(twins, None))


@dataclass
class _Work:
    merging: Merging
    delivery: Delivery
    overwrite: bool
    brackets: "dict[Path, Bracket]"  # By output.
    standard: Callable[[], Standard | None]
    _last_pixel_count: int = 0

    def _finish(self, job: Job, photos: "dict[Path, Photo]") -> Facts:
        standard = self.standard()
        picture, reference = self.merging.merge(photos, self.brackets[job.output].reference, standard)
        return self.delivery.write(job.output, picture, self.overwrite, standard) | {"reference": str(reference)}

    def __call__(self, job: Job) -> Callable[[], Facts]:
        bracket = self.brackets[job.output]
        read = partial(self.merging.read, bracket.frames, job.left_out if bracket.found else None)
        before, self._last_pixel_count = self._last_pixel_count, bracket.pixel_count
        if before + bracket.pixel_count > _MOST_PIXELS_AT_ONCE:
            return lambda: self._finish(job, read())
        return partial(self._finish, job, read())


def _standard(match: Path, brackets: "list[Bracket]", merging: Merging, delivery: Delivery, suffix: str) -> Standard:
    """What the merge gets that has this frame or, if none has, what the file gets on its own."""
    from hdrkit.io.read import read_radiance

    if not (found := _place_of(match, brackets)):
        picture = read_radiance(match)
        return Standard.of(picture, delivery.meter(picture, suffix))
    bracket = found[0]
    photos = merging.read(bracket.frames, {} if bracket.found else None)
    sensors = {path: photo.sensor for path, photo in photos.items()}
    picture, reference = merging.merge(photos, bracket.reference, None)
    return Standard.of(picture, delivery.meter(picture, suffix), sensors[reference])


def _choose_references(brackets: "list[Bracket]", reference: Path | None, needed: bool) -> None:
    if reference is not None:
        if len(brackets) > 1 or not (found := _place_of(reference, brackets)):
            raise HdrkitError(f"{reference}: --reference must name one of the frames of a single bracket")
        brackets[0].reference = found[1]
    elif needed:
        for bracket in brackets:
            bracket.reference = bracket.usual_reference()


def plan_brackets(
    inputs: list[Path],
    destination: Destination,
    merging: Merging,
    delivery: Delivery,
    *,
    format: str | None = None,
    group: int | None = None,
    reference: Path | None = None,
    match: Path | None = None,
) -> Batch:
    from hdrkit.shoot.cards import find_brackets

    plan = Plan(destination, many=any(map(is_folder, inputs)) and not destination.names_a_file)
    brackets = find_brackets(inputs, plan, group, len(merging.ev) if merging.ev else None)
    plan.many |= len(brackets) > 1
    if plan.file and not brackets and not plan.failures:
        raise HdrkitError(f"{inputs[0]}: holds no bracket")
    suffix = plan.suffix(format or ("jpg" if delivery.wants_jpeg else "exr"), RADIANCE_FORMATS + DISPLAY_FORMATS)
    delivery.check(suffix, plan.file or f"--format {suffix[1:]}")
    _choose_references(brackets, reference, needed=destination.dry_run or not plan.file)

    name = Namer("fused", (frame for bracket in brackets for frame in bracket.frames), not delivery.is_picture(suffix))
    for bracket in brackets:
        named = bracket.reference or bracket.frames[0]
        # A mark keeps results in a camera's format apart from the camera's files.
        output = plan.file or name(plan.folder_for(named), named.stem, suffix, marked=suffix not in HDR_SUFFIXES)
        plan.jobs.append(Job(bracket.frames, output, {"reference": str(named)}))

    standard = once(match, lambda path: _standard(path, brackets, merging, delivery, suffix))
    by_output = {job.output: bracket for job, bracket in zip(plan.jobs, brackets, strict=True)}
    work = _Work(merging, delivery, destination.overwrite, by_output, standard)
    return Batch(plan, work, [merging.weights, match])


def fuse_files(
    inputs: Name | Iterable[Name],
    output: Name | None = None,
    *,
    format: str | None = None,
    recursive: bool = False,
    overwrite: bool = False,
    dry_run: bool = False,
    group: int | None = None,
    reference: Name | None = None,
    ev: Sequence[float] | None = None,
    color_space: str | None = None,
    match: Name | None = None,
    device: str = "auto",
    weights: Name | None = None,
    **finish: Any,
) -> list[Result]:
    """What `hdrkit fuse` does, for the frames of one bracket or for folders.

    `finish` has the look's options, `bits`, `max_size`, `quality`, `gain_map` and `keep_location`.
    """
    batch = plan_brackets(
        as_paths(inputs),
        Destination(output, recursive, overwrite, dry_run),
        Merging(None if ev is None else list(ev), color_space, device, Path(weights) if weights else None),
        Delivery.of(device=device, **finish),
        format=format,
        group=group,
        reference=Path(reference) if reference else None,
        match=Path(match) if match else None,
    )
    return list(batch.run())
