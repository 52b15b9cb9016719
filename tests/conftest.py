import io
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pytest
import torch
from hypothesis import settings

from hdrkit.cli import app
from hdrkit.errors import HdrkitError, notices
from hdrkit.evaluation.example import sunset

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    yield
    notices.handlers = []


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder. test_process.py starts real processes."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        out, err, code = io.StringIO(), io.StringIO(), 0
        with redirect_stdout(out), redirect_stderr(err):
            try:
                app([str(word) for word in words])
            except SystemExit as stop:
                code = stop.code
            except HdrkitError as error:
                code = 1
                print(f"error: {error}", file=err)
        return Outcome(code, out.getvalue(), err.getvalue())

    return run


@pytest.fixture(scope="session")
def scene():
    pixels = sunset(240, 352)
    pixels.flags.writeable = False
    return pixels
