"""Runs the examples of the README and the manual, and follows their links."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from hdrkit.evaluation.example import write_example

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "weights/README.md"]


def examples(page):
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    commands = [line for kind, text in blocks if kind == "sh" for line in re.split(r"\n| && ", text)]
    return [line for line in commands if line.startswith("hdrkit ")], [
        text for kind, text in blocks if kind == "python"
    ]


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return write_example(tmp_path_factory.mktemp("example"))[0].parent


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_the_examples_run(cli, example, page):
    commands, programs = examples(page)
    if "hdrkit example" not in commands:
        shutil.copytree(example, "example")
    before = set(Path().rglob("*"))
    for command in commands:
        words = shlex.split(command, comments=True)[1:]
        outcome = cli(*(name for word in words for name in (sorted(Path().glob(word)) if "?" in word else [word])))
        assert outcome.code == 0, outcome.err
    for program in programs:
        exec(program, {})
    assert set(Path().rglob("*")) > before


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
