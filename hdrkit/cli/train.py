"""`hdrkit train`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hdrkit.cli.options import Device, DeviceName, Json, Overwrite, Quiet
from hdrkit.cli.report import Report

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Train either network on your own data.")


class Preset(StrEnum):
    small = "small"
    paper = "paper"


Target = Annotated[Path, typer.Option("--output", "-o", help="The .safetensors file to write.")]
Minutes = Annotated[float | None, typer.Option(min=0.001, help="Stop after this long.")]
Steps = Annotated[int | None, typer.Option(min=1, help="Stop after this many steps.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint beside the output.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds the first weights and the samples.")]
Size = Annotated[Preset | None, typer.Option(help="small, the default, is what ships; paper has the paper's size.")]
MicroBatch = Annotated[int | None, typer.Option(min=1, help="Samples at a time, to need less memory for a batch.")]
StartFrom = Annotated[Path | None, typer.Option(help="Weights to fine-tune.")]


@app.command()
def fuse(
    hdr: Annotated[Path, typer.Option(help="A folder of HDR scenes, or of sets in Kalantari's layout.")],
    ldr: Annotated[Path | None, typer.Option(help="A folder of large photographs, for their fine detail.")] = None,
    output: Target = Path("fuse.safetensors"),
    minutes: Minutes = None,
    steps: Steps = None,
    resume: Resume = False,
    seed: Seed = 0,
    preset: Size = None,
    micro_batch: MicroBatch = None,
    start_from: StartFrom = None,
    perceptual: Annotated[bool, typer.Option(help="Use the VGG-16 loss, which fetches VGG-16 once.")] = True,
    without: Annotated[list[str] | None, typer.Option(help="Leave out fdtb or drdb, to see what it earns.")] = None,
    overwrite: Overwrite = False,
    device: Device = DeviceName.auto,
    quiet: Quiet = False,
    json: Json = False,
) -> None:
    """Train TransU-Fusion."""
    from hdrkit.training.fusion.api import train_fusion
    from hdrkit.training.task import Plan

    report = Report(quiet, json)
    paper, parts = None if preset is None else preset == Preset.paper, tuple(without or ())
    plan = Plan(output, minutes, steps, seed, paper, parts, start_from, resume, overwrite, device, micro_batch)
    report.result(train_fusion(plan, hdr, perceptual, progress_bar=not quiet, ldr=ldr))


@app.command()
def tonemap(
    hdr: Annotated[Path, typer.Option(help="A folder of HDR scenes, and of PQ or HLG clips if there are any.")],
    ldr: Annotated[Path, typer.Option(help="A folder of well-exposed photographs.")],
    clips: Annotated[Path | None, typer.Option(help="Another folder of PQ or HLG clips.")] = None,
    poor: Annotated[Path | None, typer.Option(help="A folder of poorly exposed photographs.")] = None,
    output: Target = Path("tonemap.safetensors"),
    minutes: Minutes = None,
    steps: Steps = None,
    resume: Resume = False,
    seed: Seed = 0,
    preset: Size = None,
    micro_batch: MicroBatch = None,
    start_from: StartFrom = None,
    without: Annotated[
        list[str] | None, typer.Option(help="Leave out sfe or contrastive, to see what it earns.")
    ] = None,
    overwrite: Overwrite = False,
    device: Device = DeviceName.auto,
    quiet: Quiet = False,
    json: Json = False,
) -> None:
    """Train IVTMNet, for stills and video."""
    from hdrkit.training.task import Plan
    from hdrkit.training.tone.api import train_tone_mapper

    report = Report(quiet, json)
    paper, parts = None if preset is None else preset == Preset.paper, tuple(without or ())
    plan = Plan(output, minutes, steps, seed, paper, parts, start_from, resume, overwrite, device, micro_batch)
    report.result(train_tone_mapper(plan, hdr, ldr, clips, poor, progress_bar=not quiet))
