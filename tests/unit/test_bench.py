"""The benchmark still runs, and its large cluster is the one that the docs describe."""

import sys
from collections import Counter

import pytest

from bench.large import populations
from bench.replay import runs
from bench.rig.contenders import GCD


def test_the_large_cluster_has_its_stated_size():
    counts = Counter()
    for series in populations.large(2000, 300):
        counts[series.kind.name] += len(series.teams)
    named = [counts.pop(kind) for kind in ("Namespace", "CustomResourceDefinition", "Pod")]
    assert (*named, counts.total()) == (2000, 300, 30_000, 100_000)


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")
def test_gcd_starts_relists_and_deletes_on_the_replay_server(tmp_path):
    figures = runs.size(tmp_path, GCD, teams=2)
    population = [*populations.large(2, 300), *populations.wave(2)]
    assert figures["objects at ready"] == sum(len(series.teams) for series in population)
    assert figures["wave: s"] >= 2  # the policy's grace
