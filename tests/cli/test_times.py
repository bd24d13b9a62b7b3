import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipsplit.cli.options import seconds


@given(st.integers(0, 9), st.integers(0, 59), st.integers(0, 5999))
def test_times_are_read_as_a_clock_shows_them(hours, minutes, hundredths):
    total = 3600 * hours + 60 * minutes + hundredths / 100
    assert seconds(f"{hours}:{minutes:02}:{hundredths / 100:05.2f}") == pytest.approx(total)
    assert seconds(f"{total:.2f}") == pytest.approx(total)
