"""hdrkit's benchmark. It prints the tables of docs/benchmarks.md for any folder of scenes or brackets."""

import argparse
import logging
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import quality
import speed

SUITES = {
    suite.__name__: suite
    for suite in (quality.rendered, quality.brackets, quality.tonemap, quality.video, speed.speed, speed.variants)
}


def main():
    listing = "\n".join(f"{name:10}{suite.__doc__}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("folder", type=lambda name: Path(name).absolute())
    parser.add_argument("--compare", action="store_true", help="also run the peers, and hdrkit with parts left out")
    parser.add_argument("--cases", type=int, help="at most this many cases; for speed, the runs of each command")
    parser.add_argument("--weights", type=Path)
    options = parser.parse_args()
    logging.disable()

    table = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        for tool, scores in SUITES[options.suite](options):
            for measure, value in scores.items():
                table[tool][measure].append(value)
    measures = list(dict.fromkeys(measure for row in table.values() for measure in row))
    print("| |", " | ".join(measures), "|\n|---|" + "---|" * len(measures))
    for tool, row in table.items():
        print(f"| {tool} |", " | ".join(f"{fmean(row[name]):.4g}" if name in row else "" for name in measures), "|")


if __name__ == "__main__":
    main()
