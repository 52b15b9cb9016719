"""Output files: whole or absent, and never over a user's file."""

import errno
import os

import pytest

from hdrkit.errors import HdrkitError
from hdrkit.io.output import atomic, check_target, clear_leftovers


@pytest.fixture(params=["links", "no links"])
def target(request, tmp_path, monkeypatch):
    def refuse(*paths):
        raise OSError(errno.EPERM, "Operation not permitted")

    if request.param == "no links":
        monkeypatch.setattr(os, "link", refuse)
    return tmp_path / "a.png"


def test_a_free_name_is_written_and_nothing_else_stays(target):
    with atomic(target, overwrite=False) as partial:
        partial.write_text("result")
    assert [path.read_text() for path in target.parent.iterdir()] == ["result"]


def test_a_file_that_appears_meanwhile_is_kept(target):
    with pytest.raises(HdrkitError, match="--overwrite"), atomic(target, overwrite=False) as partial:
        partial.write_text("result")
        target.write_text("mine")
    assert [path.read_text() for path in target.parent.iterdir()] == ["mine"]


def test_leftovers_of_a_dead_run_are_cleared_but_not_those_of_a_live_one(tmp_path):
    names = (".hdrkit-0123456789ab.partial", ".hdrkit-0123456789ab.lock", ".hdrkit-ba9876543210.partial")
    with atomic(tmp_path / "a.png", overwrite=False) as partial:
        partial.write_text("result")
        for name in (*names, ".hdrkit-notes.partial"):
            (tmp_path / name).touch()
        clear_leftovers(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"a.png", ".hdrkit-notes.partial"}


def test_a_name_that_is_too_long_is_found_before_the_work(tmp_path):
    with pytest.raises(HdrkitError, match="too long"):
        check_target(tmp_path / ("n" * 300 + ".png"), [], False)
