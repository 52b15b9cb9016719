"""`hdrkit score`."""

import sys
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

from hdrkit.cli.options import Json
from hdrkit.cli.report import Report, print_error
from hdrkit.errors import HdrkitError, blaming
from hdrkit.io.folders import is_folder


def _print_table(rows: dict[str, dict[str, float]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    table = Table(Column("result", overflow="fold"), *(Column(name, justify="right") for name in names), box=None)
    for label, row in rows.items():
        table.add_row(label, *(f"{row[name]:.4f}" if name in row else "" for name in names))
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 1000).print(table)


def score(
    reference: Annotated[Path, typer.Argument(help="An HDR picture or clip, or a folder of them.", readable=False)],
    result: Annotated[Path, typer.Argument(help="What was made from it, or a folder of those.", readable=False)],
    match_scale: Annotated[bool, typer.Option(help="Bring an HDR result to its reference's scale first.")] = True,
    json: Json = False,
) -> None:
    """Score results against references by the papers' measures."""
    from hdrkit.evaluation.pairs import find_pairs
    from hdrkit.evaluation.score import score as score_pair

    report = Report(False, json)
    if not is_folder(result):
        with report.progress(None), blaming(result):
            rows = {str(result): score_pair(reference, result, match_scale=match_scale)}
        return report.result(rows[str(result)]) if json else _print_table(rows)
    pairs, rows, failures = find_pairs(reference, result), {}, {}
    with report.progress("scoring") as advance:
        for done, (truth, made) in enumerate(pairs, 1):
            try:
                with blaming(made):
                    rows[made.name] = score_pair(truth, made, match_scale=match_scale)
            except HdrkitError as error:
                failures[made.name] = str(error)
                print_error(str(error))
            advance(done, len(pairs))
    names = dict.fromkeys(name for row in rows.values() for name in row)
    mean = {name: fmean(row[name] for row in rows.values() if name in row) for name in names}
    report.result({"results": rows, "mean": mean, "failed": failures})
    if not json:
        _print_table(rows | {"mean": mean})
    raise typer.Exit(bool(failures))
