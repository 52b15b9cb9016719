"""hdrkit's benchmark. It prints the tables of docs/benchmarks.md for any folder of scenes, brackets or clips."""

import argparse
import logging
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from bench import Bench
from brackets import finish, ghosts, stacks
from rendered import rendered
from speed import speed
from stills import tonemap
from variants import variants
from video import clips, steadiness

# A suite takes a Bench, and yields (case, row, scores). The table has each row's mean over the cases.
SUITES = {suite.__name__: suite for suite in (tonemap, stacks, ghosts, finish, rendered, clips, steadiness)}
SUITES |= {suite.__name__: suite for suite in (speed, variants)}


def _absolute(name):
    return Path(name).absolute()


def _names(text):
    return tuple(text.lower().split(","))


def _arguments():
    listing = "\n".join(f"{name:12}{suite.__doc__}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("suite", choices=SUITES)
    add("folder", type=_absolute)
    add("--only", type=_names, default=("",), metavar="A,B", help="the cases or jobs with one of these in their name")
    add("--tools", type=_names, default=("",), metavar="A,B", help="the tools whose names start so")
    add("--cases", type=int, metavar="N", help="at most this many cases")
    add("--cache", type=_absolute, metavar="FOLDER", help="keeps generated inputs and peers' pictures for later runs")
    add("--prepare", action="store_true", help="only fill the cache")
    add("--unknown-exposure", action="store_true", help="tonemap: the pictures' scale means nothing")
    add("--device", default="cpu", choices=("cpu", "cuda"))
    add("--weights", type=_absolute, metavar="FILE", help="in place of the shipped ones, for the suites of quality")
    add("--ffmpeg", default=os.environ.get("FFMPEG8"), metavar="FILE", help="version 8 or later, for swscale; $FFMPEG8")
    return vars(parser.parse_args())


def _figure(value):
    return f"{value:.4g}" if value >= 10 else f"{value:.3g}"


def _print_table(table):
    measures = list(dict.fromkeys(measure for row in table.values() for measure in row))
    print("| |", " | ".join(measures), "| Cases |\n|---|" + "---|" * (len(measures) + 1))
    for name, row in table.items():
        cells = (_figure(fmean(row[measure])) if measure in row else "" for measure in measures)
        print(f"| {name} |", " | ".join(cells), f"| {max(map(len, row.values()))} |")


def main():
    options = _arguments()
    suite, cache = SUITES[options.pop("suite")], options.pop("cache")
    logging.disable()
    table = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as scratch:
        for case, row, scores in suite(Bench(scratch=Path(scratch), cache=cache or Path(scratch), **options)):
            figures = (f"{measure} {_figure(value)}" for measure, value in scores.items())
            print(*filter(None, (case, row)), *figures, sep=" | ", file=sys.stderr)
            for measure, value in scores.items():
                table[row][measure].append(value)
    if not table and not options["prepare"]:
        sys.exit("nothing was measured: see the folder, --only and --tools")
    if table:
        _print_table(table)


if __name__ == "__main__":
    main()
