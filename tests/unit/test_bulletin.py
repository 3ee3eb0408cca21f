"""What a daemon publishes, and what commands conclude from it."""

import json

import pytest

from gcd.core.model.bulletin import (
    MOST_BYTES,
    Bulletin,
    FailingWrite,
    Problem,
    decode_bulletin,
)
from gcd.core.model.home import Home
from gcd.core.model.refs import Ref
from gcd.inspect.installed.bulletins import within_bounds
from gcd.inspect.installed.health import concerns
from gcd.inspect.installed.installation import SILENT_FOR, Installation, Lease
from gcd.inspect.shell import Shell
from gcd.policy.loader import parse_config, preset_config
from gcd.policy.preset_files import preset_names
from gcd.policy.published import publishable, read_published

NOW = 1_800_000_000.0
FULL = (Problem("journal", "the journal is full"),)
PRIVATE = """
mode: enforce
journal: {path: /private/journal.db, keyFile: /private/key}
notify: [{url: "https://private.example.com/hook"}]
policies:
  - name: disks
    volumes: {provider: gce, project: my-project, endpoint: "https://private.example.com"}
"""


def test_every_preset_is_published_as_it_is():
    config = preset_config(preset_names())
    published = read_published(publishable(config), "the test")
    assert [p.model_dump() for p in published.policies] == [p.model_dump() for p in config.policies]


def test_no_path_or_address_is_published_or_taken_from_the_cluster():
    assert "private" not in publishable(parse_config(PRIVATE, "the test"))
    assert "private" not in repr(read_published(PRIVATE, "the test"))


@pytest.mark.parametrize(
    ("bulletin", "lease", "codes"),
    [
        (Bulletin(at=NOW - 9999, identity="a", problems=FULL), Lease("a", NOW, 15), ["journal"]),
        (Bulletin(at=NOW, identity="a", problems=FULL), Lease("b", NOW, 15), []),
        (Bulletin(at=NOW, identity="a", problems=FULL), Lease("a", NOW - 16, 15), ["not-running"]),
        (Bulletin(at=NOW, elects=False, problems=FULL), Lease(), ["journal"]),
        (Bulletin(at=NOW - SILENT_FOR, elects=False, problems=FULL), Lease(), ["not-running"]),
        (Bulletin(at=NOW, elects=False, stopped=True), Lease(), ["not-running"]),
        (Bulletin(at=NOW, elects=False, stopped=True, once=True), Lease(), []),
        (Bulletin(at=NOW, leads=False), Lease(), ["no-leader"]),
    ],
)
def test_a_bulletin_counts_only_while_its_writer_runs(bulletin, lease, codes):
    found = Installation(Home("gcd-system", "gcd"), NOW, bulletin=bulletin, lease=lease)
    assert [each.code for each in concerns(found, Shell())] == codes


def test_a_bulletin_is_cut_to_its_size_and_keeps_its_problems():
    write = FailingWrite(Ref("ConfigMap", "n", "x"), "uid", "p", "delete", "é" * 500, NOW, NOW)
    large = Bulletin(config="c" * MOST_BYTES, problems=FULL, failing_writes=(write,) * 1000)
    text = within_bounds(large)
    assert len(text.encode()) <= MOST_BYTES
    assert decode_bulletin(text).problems == FULL
    assert decode_bulletin(text).failing_writes


def test_a_later_releases_bulletin_is_not_guessed_at():
    with pytest.raises(ValueError, match="later release"):
        decode_bulletin(json.dumps({"version": 2, "problems": "anything"}))


def test_an_outage_is_one_concern():
    problems = (*FULL, *(Problem(f"Kind{n}", "can't be watched: 503") for n in range(40)))
    bulletin = Bulletin(at=NOW, elects=False, problems=problems)
    journal, outage = concerns(Installation(Home("n", "gcd"), NOW, bulletin=bulletin), Shell())
    assert (outage.title, journal.code) == ("40 or more kinds can't be read", "journal")
