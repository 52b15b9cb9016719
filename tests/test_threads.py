import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdrkit.runtime.threads import ahead, beside, strips


@given(st.integers(1, 5000), st.integers(1, 300_000), st.integers(1, 9))
def test_strips_cover_a_picture_once_in_whole_multiples(height, width, multiple):
    bands = strips(height, width, multiple)
    assert [row for band in bands for row in range(band.start, band.stop)] == list(range(height))
    assert all(band.start % multiple == 0 for band in bands)
    assert bands[0].stop <= max(500, multiple)


def test_a_preparation_runs_during_the_work_and_its_failure_is_not_lost():
    meeting = threading.Barrier(2, timeout=30)
    assert beside(meeting.wait, lambda: (meeting.wait(), "done")[1]) == "done"
    with pytest.raises(ZeroDivisionError):
        beside(lambda: 1 / 0, lambda: None)


def test_closing_what_runs_ahead_closes_its_source():
    source = (number for number in range(1, 9))
    items = ahead(source)
    assert next(items) == 1
    items.close()
    assert list(source) == []
