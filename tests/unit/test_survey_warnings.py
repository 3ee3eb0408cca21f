"""A survey warns of its first few problems, and counts the rest."""

import pytest

from gcd.cli.access import cluster_survey


@pytest.mark.parametrize(("count", "tail"), [(0, []), (8, []), (11, ["and 3 more like these"])])
def test_warnings_past_the_eighth_are_counted(monkeypatch, count, tail):
    said = []
    monkeypatch.setattr(cluster_survey, "warn", said.append)
    lines = [f"problem {number}" for number in range(count)]

    cluster_survey.warn_of_first(lines)

    assert said == lines[:8] + tail
