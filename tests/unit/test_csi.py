"""The `csi` provider: which volumes go back to their driver."""

import pytest

from gcd.core.model.objects import format_time
from gcd.policy.errors import ConfigError
from gcd.policy.loader import parse_config
from gcd.sandbox import bodies
from tests.support.core import START
from tests.support.timed import DAY, TimedTable

DRIVER = "ebs.csi.aws.com"
POLICY = {
    "name": "csi",
    "volumes": {"provider": "csi", "drivers": [DRIVER], "collect": {"retained": "30d"}},
}


def released(table, patch=None, days=0):
    volume = bodies.pv(
        "old",
        "vol-1",
        annotations={"pv.kubernetes.io/provisioned-by": DRIVER},
        spec={"claimRef": {"namespace": "shop", "name": "data", "uid": "gone"}},
        status={"phase": "Released", "lastPhaseTransitionTime": format_time(START - days * DAY)},
    )
    return table.patch(table.create(volume), patch or {})


def test_it_goes_back_after_its_wait_with_its_claim_ref():
    table = TimedTable(POLICY)
    volume = released(table, days=1)
    assert table.reasons(29 * DAY - 1) == {}
    assert table.reasons(1) == {"old": "grace"}
    assert table.reasons(31) == {}
    assert table.writes == [("reclaim-volume", "old")]
    spec = table.current(volume)["spec"]
    assert (spec["persistentVolumeReclaimPolicy"], spec["claimRef"]["uid"]) == ("Delete", "gone")


def written(at, **fields):
    return {"manager": "someone", "time": format_time(at), **fields}


SAVED = [
    written(START - 99 * DAY, subresource="status"),
    written(START - DAY, fieldsV1={"f:spec": {"f:persistentVolumeReclaimPolicy": {}}}),
]


@pytest.mark.parametrize(
    ("patch", "reason"),
    [
        ({"status": {"phase": "Failed"}}, None),
        ({"status": {"phase": "Bound"}}, None),
        ({"spec": {"claimRef": {"uid": None}}}, None),
        ({"spec": {"csi": {"driver": "other.example.com"}}}, None),
        ({"metadata": {"annotations": {"gcd/data-hold": '{"version": 2}'}}}, None),
        ({"metadata": {"managedFields": SAVED}}, None),
        ({"metadata": {"annotations": None}}, "not-provisioned"),
        ({"metadata": {"labels": {"gcd/keep": "true"}}}, "opted-out"),
        ({"metadata": {"deletionTimestamp": format_time(START)}}, "terminating"),
        ({"status": {"lastPhaseTransitionTime": None}}, "malformed-expiry"),
    ],
)
def test_what_stays(patch, reason):
    table = TimedTable(POLICY)
    released(table, patch, days=99)
    table.settle()
    assert table.reasons(DAY).get("old") == reason
    assert table.writes == []


def test_gcds_own_writes_do_not_move_the_start_on():
    table = TimedTable(POLICY)
    released(table, {"metadata": {"managedFields": [SAVED[0], SAVED[1] | {"manager": "gcd"}]}}, 99)
    assert table.reasons() == {"old": "grace"}


IN_TREE = {"csi": None, "awsElasticBlockStore": {"volumeID": "aws://eu-west-1a/vol-1"}}
ATTACHED = {"source": {"persistentVolumeName": "old"}}


@pytest.mark.parametrize("watched", [True, False])
@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (lambda: bodies.pv("twin", "vol-1"), "several-volumes"),
        (lambda: bodies.pv("twin", spec=IN_TREE), "several-volumes"),
        (lambda: bodies.pvc("data", "shop", "old"), "in-use"),
        (
            lambda: bodies.resource("storage.k8s.io/v1", "VolumeAttachment", "a", spec=ATTACHED),
            "in-use",
        ),
    ],
)
def test_whatever_names_its_storage_keeps_it(other, reason, watched):
    table = TimedTable(POLICY)
    released(table, days=99)
    table.put(other(), watched=watched)
    table.settle()
    assert table.reasons(31) == {"old": reason}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("provider: csi", "needs drivers"),
        ("provider: csi, drivers: [a], collect: {stray: 1h}", "only retained"),
        ("provider: csi, drivers: [a], snapshot: true", "snapshot is not for provider csi"),
        ("provider: gce", "needs project"),
        ("provider: gce, project: my-project, region: a", "region is not for provider gce"),
        ("provider: gce, project: my-project, tokenFile: ", "tokenFile is blank"),
        ("provider: azure, resourceGroups: [a]", "needs subscription"),
        ("endpoint: 'http://127.0.0.1:1'", "endpoint is not for provider ebs"),
    ],
)
def test_each_provider_takes_its_own_keys(keys, cause):
    with pytest.raises(ConfigError, match=cause):
        parse_config(f"policies: [{{name: p, volumes: {{{keys}}}}}]")


def test_two_policies_cannot_share_a_resource_group():
    azure = "provider: azure, subscription: 00000000-0000-0000-0000-000000000000, resourceGroups"
    policies = (
        f"{{name: a, volumes: {{{azure}: [x, MC]}}}}, {{name: b, volumes: {{{azure}: [mc]}}}}"
    )
    with pytest.raises(ConfigError, match="a and b both have the group mc"):
        parse_config(f"policies: [{policies}]")


def test_a_config_has_one_gce_project():
    policies = (f"{{name: {x}, volumes: {{provider: gce, project: project-{x}}}}}" for x in "ab")
    with pytest.raises(ConfigError, match="project-a and project-b would both claim it"):
        parse_config(f"policies: [{', '.join(policies)}]")
