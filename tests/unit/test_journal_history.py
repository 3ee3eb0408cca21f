"""`gcd history` on a local journal, with no cluster."""

import json
import shutil
import time

import pytest
from ruamel.yaml import YAML

from gcd.cli.arguments.options import Format
from gcd.cli.commands.history import history
from gcd.cli.errors import CommandError
from gcd.cli.journals import journal_source
from gcd.cli.journals.journal_flags import parse_name
from gcd.core.model.objects import format_time
from gcd.core.model.refs import Ref, Selection
from gcd.inspect.shell import Shell
from gcd.ports.journal import StoredOwner
from gcd.sandbox import bodies
from tests.support.records import RELEASED_JOURNAL, record_of, write_journal

PASSWORD = "aHVudGVyMi1odW50ZXIy"
RELEASE = StoredOwner("Secret", "", "", "app.io/name=x,owner=helm")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, now = tmp_path_factory.mktemp("history"), time.time()
    (folder / "key").write_text("k" * 32)
    login = {"data": {"k": PASSWORD}, "annotations": {"copy": PASSWORD}}
    records = [
        record_of(bodies.config_map("old", "a"), time=now - 7200, policy="caches"),
        record_of(bodies.cluster_role("role\x1b[2J"), time=now - 30, owner=RELEASE),
        record_of(bodies.config_map("busy", "b"), time=now - 20, result="conflict"),
        record_of(bodies.secret("lost", "b", **login), time=now - 10),
    ]
    write_journal(folder / "journal.db", records)
    sealed = [record_of(bodies.secret("sealed", "b", **login))]
    write_journal(folder / "journal.db", sealed, keyFile=str(folder / "key"))
    (folder / "gcd.yaml").write_text("journal: {path: journal.db, keyFile: key}\n")
    return folder


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ({"until": "1h"}, ["old"]),
        ({"since": "1h", "kind": "cm"}, ["busy"]),
        ({"since": format_time(time.time() + 86400)}, []),
        ({"policy": "caches"}, ["old"]),
        ({"owner": str(RELEASE)}, ["role\x1b[2J"]),
        ({"owner": "tenant/acme", "namespace": "b", "limit": 2}, ["sealed", "lost"]),
        ({"name": "busy", "limit": 0}, ["busy"]),
        ({"result": ["Conflict"], "limit": 1}, ["busy"]),
        ({"result": ["refused,done"], "until": "1h"}, ["old"]),
    ],
)
def test_filters(folder, capsys, filters, names):
    history(Shell(), journal=str(folder / "journal.db"), output=Format.JSON, **filters)
    assert [item["name"] for item in json.loads(capsys.readouterr().out)["items"]] == names


def test_no_secrets_data_is_printed_even_with_the_key(folder, capsys):
    history(Shell(config=folder / "gcd.yaml"), output=Format.YAML, objects=True)
    printed = capsys.readouterr().out
    assert PASSWORD not in printed and "gcd/sealed" not in printed
    items = YAML(typ="safe", pure=True).load(printed)["items"]
    assert [item["object"]["metadata"]["name"] for item in items[:2]] == ["sealed", "lost"]
    assert [item["restorable"] for item in items] == [True, False, False, True, True]


def test_the_table_says_what_cannot_be_restored(folder, offline_gcd):
    done = offline_gcd.run("history", env={"STATE_DIRECTORY": folder})
    assert done.returncode == 0
    assert [row.split()[-1] for row in done.stdout.splitlines()[1:]] == [
        "yes",
        "no",
        "-",
        "yes",
        "yes",
    ]
    assert "ClusterRole/role\\x1b[2J" in done.stdout
    assert "1 Secret can't be restored" in done.stderr


def test_a_fault_elsewhere_in_the_config_does_not_hide_the_journal(folder, capsys):
    (folder / "bad.yaml").write_text("journal: {path: journal.db}\nmode: enforc\n")
    history(Shell(config=folder / "bad.yaml"), name="old")
    printed = capsys.readouterr()
    assert "ConfigMap/a/old" in printed.out and "has faults" in printed.err


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ({"since": "yesterday"}, 2, "--since: 'yesterday' is not a duration"),
        ({"since": "1h", "until": "2h"}, 2, "is later than"),
        ({"owner": "acme"}, 2, "is not KIND/NAME"),
        ({"result": ["denied"]}, 2, "'denied' is not one of .*refused"),
        ({"objects": True}, 2, "needs -o"),
        ({"journal": "a.db", "in_cluster": True}, 2, "drop --journal"),
        ({}, 1, "(?s)there is no journal at .*kubeconfig"),
    ],
)
def test_bad_usage_names_its_cause(flags, status, cause):
    with pytest.raises(CommandError, match=cause) as raised:
        history(Shell(), **flags)
    assert raised.value.status == status


def test_a_selected_owner_in_a_namespace_is_read_as_it_is_printed():
    printed = str(Selection("Secret", "ns", RELEASE.selector))
    assert parse_name(printed) == Ref("Secret", "ns", RELEASE.selector)


def test_what_went_at_second_hand_is_shown_with_what_took_it(tmp_path, capsys):
    inside = record_of(bodies.config_map("inside", "shop"), went_with="u", reason="second-hand")
    write_journal(tmp_path / "j.db", [inside, record_of(bodies.namespace("shop"), uid="u")])
    history(Shell(), journal=str(tmp_path / "j.db"))
    _, parent, child = map(str.split, capsys.readouterr().out.splitlines())
    assert parent[-1] == "yes" and child[2] == "ConfigMap/shop/inside" and "Namespace/shop" in child
    history(Shell(), journal=str(tmp_path / "j.db"), went_with="u", output=Format.JSON)
    (item,) = json.loads(capsys.readouterr().out)["items"]
    assert (item["name"], item["wentWith"]) == ("inside", "u")


def test_a_namespace_from_the_last_release_is_said_to_come_back_empty(tmp_path, capsys):
    path = str(shutil.copy(RELEASED_JOURNAL / "journal.db", tmp_path))
    history(Shell(), journal=path, kind="ns")
    assert capsys.readouterr().out.split()[-1] == "without-contents"
    history(Shell(), journal=path, kind="ns", output=Format.JSON)
    assert "contents were not kept" in json.loads(capsys.readouterr().out)["items"][0]["detail"]


def test_the_table_shows_what_had_no_owner(tmp_path, capsys):
    reclaim = {"operation": "reclaim-volume", "reason": "data-expired"}
    records = [
        record_of(bodies.pvc("data", "a"), time=time.time() - 9, owner=None, reason="unused"),
        record_of(bodies.pv("disk"), owner=None, **reclaim),
    ]
    write_journal(tmp_path / "journal.db", records)
    history(Shell(), journal=str(tmp_path / "journal.db"))
    assert [" ".join(row.split()[1:]) for row in capsys.readouterr().out.splitlines()[1:]] == [
        "reclaim-volume PersistentVolume/disk - tenants data-expired done no",
        "delete PersistentVolumeClaim/a/data - tenants unused done yes",
    ]


def test_the_last_releases_journal_is_filtered_by_result(tmp_path, capsys):
    path = str(shutil.copy(RELEASED_JOURNAL / "journal.db", tmp_path))
    stored = json.loads((RELEASED_JOURNAL / "records.json").read_text())
    for result in {record["result"] for record in stored}:
        history(Shell(), journal=path, result=[result], output=Format.JSON)
        found = {item["id"] for item in json.loads(capsys.readouterr().out)["items"]}
        assert found == {record["id"] for record in stored if record["result"] == result}


@pytest.mark.parametrize("config", ["journal: {path: state/journal.db}", "version: 1"])
def test_on_a_systemd_host_the_services_journal_is_found(tmp_path, capsys, monkeypatch, config):
    (tmp_path / "config.yaml").write_text(config)
    journal = tmp_path / "state" / "journal.db"
    write_journal(journal, [record_of(bodies.config_map("cache", "a"))])
    monkeypatch.setattr(journal_source, "SYSTEM_CONFIG", tmp_path / "config.yaml")
    if "path" not in config:
        monkeypatch.setattr(journal_source, "SYSTEM_JOURNAL", journal)
    history(Shell())
    printed = capsys.readouterr()
    assert "ConfigMap/a/cache" in printed.out and str(journal) in printed.err


def test_an_owner_may_be_two_words(folder, offline_gcd):
    def run(*words):
        return offline_gcd.run("history", *words, env={"STATE_DIRECTORY": folder})

    joined = run("--owner", "tenant/acme")
    assert "ConfigMap/a/old" in joined.stdout
    assert run("--owner", "tenant", "acme").stdout == joined.stdout
    assert run("old").returncode == 2
