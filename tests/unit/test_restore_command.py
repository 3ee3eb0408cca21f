import shlex

import pytest

from gcd.cli.journals.journal_flags import parse_names, parse_period
from gcd.core.model.refs import Ref
from gcd.daemon.status.undo import restore_command
from gcd.inspect.shell import Shell
from gcd.ports.journal import Record

PLAIN = Ref("ConfigMap", "shop", "cache")


def record(subject=PLAIN, **fields):
    given = {"time": 1_800_000_000.25, "operation": "delete", "result": "done"} | fields
    blank = dict.fromkeys(
        ("id", "policy", "api_version", "uid", "reason", "message", "trace_id"), ""
    )
    return Record(subject=subject, owner=None, stage=0, body=None, **blank, **given)


@pytest.mark.parametrize(
    "subject",
    [
        PLAIN,
        Ref("Service.serving.knative.dev", "shop", "web"),
        Ref("ClusterRole.rbac.authorization.k8s.io", "", "a b;$(c)'"),
        Ref("ClusterRole.rbac.authorization.k8s.io", "", "a[b]"),
    ],
)
def test_the_command_names_the_object_and_ends_just_after_its_deletion(subject):
    command = restore_command(Shell(context="prod", gcd_namespace="ops"), record(subject))
    gcd, verb, name, until, *flags = shlex.split(command)
    assert (gcd, verb, flags) == ("gcd", "restore", ["--gcd-namespace=ops", "--context=prod"])
    assert parse_names([name]) == [subject]
    assert parse_period(None, until.removeprefix("--until=")) == (None, 1_800_000_001)


@pytest.mark.parametrize(
    ("fields", "offered"),
    [
        ({"result": "unknown"}, True),
        ({"result": "pending"}, True),
        ({"result": "refused"}, False),
        ({"result": "failed"}, False),
        ({"restorable": False}, False),
        ({"operation": "release"}, False),
    ],
)
def test_only_what_may_be_gone_and_was_kept_has_a_command(fields, offered):
    assert (restore_command(Shell(), record(**fields)) is not None) == offered
