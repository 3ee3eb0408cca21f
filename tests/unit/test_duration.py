import random

import pytest

from gcd.policy.duration import NEVER, format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0", 0), ("90s", 90), ("1h30m", 5400), ("1H 30m", 5400), ("1.5d", 129600), ("250ms", 0.25)],
)
def test_go_durations_and_days(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "30", "-1s", "1y", "1,5h", "5M", "h", "4000d", "1e3s", "1h5"])
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match=repr(text)):
        parse_duration(text)


def test_formatting_keeps_the_two_largest_units():
    spelled = [format_duration(seconds) for seconds in (0, 0.25, 5430, 86405, NEVER)]
    assert spelled == ["0s", "250ms", "1h30m", "1d", "never"]


def test_a_formatted_duration_reads_back_within_its_precision():
    rng = random.Random(1)
    for _ in range(500):
        seconds = round(10 ** rng.uniform(0, 8))
        assert seconds * 0.95 <= parse_duration(format_duration(seconds)) <= seconds
