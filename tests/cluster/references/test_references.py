"""Every sort of reference, on a real API server beside the built-in collector.

The cluster lives one story, and the tests read its record. Each row has a target, a twin and a
user. The owners go, and with them the twins. Then the users go, and with them the targets.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from types import SimpleNamespace

import pytest

from gcd.core.model.catalog import BUILT_IN_GROUPS
from gcd.sandbox import bodies
from gcd.sandbox.control_plane import ControlPlane
from gcd.sandbox.errors import WaitTimeout
from gcd.sandbox.waiting import wait_until
from tests.cluster.references.rows import CLUSTER_SCOPED, LINK, NAMESPACES, TENANT, Row, load
from tests.support.daemon import Gcd
from tests.support.scene import identity, listed

GATES = (
    *("ClusterTrustBundle", "ClusterTrustBundleProjection", "MutatingAdmissionPolicy"),
    *("CrossNamespaceVolumeDataSource", "DRAExtendedResource", "DRAPartitionableDevices"),
)
FLAGS = [
    f"--feature-gates={','.join(f'{gate}=true' for gate in GATES)}",
    "--runtime-config=certificates.k8s.io/v1beta1=true,admissionregistration.k8s.io/v1beta1=true",
    # These would write one row's default class into another's user.
    "--disable-admission-plugins=Priority,DefaultStorageClass,DefaultIngressClass",
]
# They remove the finalizers that the server adds.
CONTROLLERS = ("pvc-protection", "pv-protection", "volumeattributesclass-protection-controller")
NAMED_ONLY = ("pvc", "pv", "Node", "crd", "VolumeSnapshot")
CONFIG = {
    "use": {"ignore": ["Inventory.example.com"]},
    "policies": [
        {
            "name": "tenants",
            "dependents": [{"kind": kind} for kind in ("*", *NAMED_ONLY)],
            "owner": {"kind": "Tenant", "name": {"label": LINK}},
            "grace": "1s",
        }
    ],
}

_numbers = count()
IN_USE, MENTIONED, UNNEEDED, UNNAMED = (
    {name: Row(next(_numbers), spec) for name, spec in load(file).items()}
    for file in ("in_use", "mentioned", "unneeded", "unnamed")
)
KEPT = [*IN_USE.values(), *MENTIONED.values(), *UNNAMED.values()]
ROWS = [*KEPT, *UNNEEDED.values()]


def each(function, items):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(function, items))


def install_custom_kinds(api):
    parts = [TENANT, *(part for row in ROWS for part in row.parts)]
    kinds = {(*part["apiVersion"].rpartition("/")[::2], part["kind"]) for part in parts}
    definitions = [
        bodies.crd(group, kind, kind not in CLUSTER_SCOPED, versions=[version])
        for group, version, kind in kinds
        if group not in BUILT_IN_GROUPS
    ]
    each(api.serve_crd, definitions)


def left_of(api, objects):
    """Wait for objects to go, and give those that don't, so that only their rows fail."""
    left = list(objects)

    def all_gone():
        while left and not api.exists(left[-1]):
            left.pop()
        return not left

    with suppress(WaitTimeout):
        wait_until(all_gone)
    return {identity(body) for body in left if api.exists(body)}


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    with (
        ControlPlane(apiserver_flags=FLAGS) as plane,
        closing(Gcd(tmp_path_factory.mktemp("gcd"), plane.kubeconfig, "gcd")) as gcd,
    ):
        api, pem = plane.api, plane.certificate.path.read_text()
        install_custom_kinds(api)
        api.create_many(map(bodies.namespace, NAMESPACES))
        plane.start_controller_manager(garbage_collector=True, controllers=CONTROLLERS)
        daemon = gcd.start(CONFIG)
        each(lambda row: row.build(api, pem), ROWS)

        def plan(**settings):
            policy = CONFIG["policies"][0] | {"unseenGrace": "0s"}
            return listed(gcd.plan("--all", "--after-grace", {"policies": [policy], **settings}))

        api.request("DELETE", api.path(*TENANT.values()))
        garbage = [twin for row in ROWS for twin in row.twins]
        leaked = left_of(api, [*garbage, *(row.target for row in UNNEEDED.values())])
        plans = plan(), plan(use={"mentions": False})
        found = each(api.get, [row.target for row in KEPT])
        intact = {identity(b) for b in found if b and "deletionTimestamp" not in b["metadata"]}
        each(Row.end_use, KEPT)
        leaked |= left_of(api, [row.target for row in KEPT])
        errors = daemon.logs(level="error")
    return SimpleNamespace(
        leaked=leaked, plan=plans[0], without_mentions=plans[1], intact=intact, errors=errors
    )


def kept_until_its_use_ends(story, row):
    """Check the row's whole story, and give the target's item in the plan."""
    assert not story.leaked & {identity(twin) for twin in row.twins}, "a twin stayed"
    assert identity(row.target) in story.intact, "it went while in use"
    assert identity(row.target) not in story.leaked, "it outlasted its use"
    return story.plan[identity(row.target)]


def assert_waits_for_its_user(item, reason, row):
    assert (item["verdict"], item["reason"]) == ("wait", reason)
    assert {key: user.get("field") for key, user in listed(item["blockers"]).items()} == {
        identity(row.user): row.field
    }
    assert f"{row.user['metadata']['name']} ({row.field})" in item["message"]


@pytest.mark.parametrize("row", IN_USE.values(), ids=IN_USE)
def test_an_object_stays_while_it_is_in_use(story, row):
    assert_waits_for_its_user(kept_until_its_use_ends(story, row), "in-use", row)
    assert_waits_for_its_user(story.without_mentions[identity(row.target)], "in-use", row)


@pytest.mark.parametrize("row", MENTIONED.values(), ids=MENTIONED)
def test_an_object_stays_while_it_is_mentioned(story, row):
    assert_waits_for_its_user(kept_until_its_use_ends(story, row), "mentioned", row)
    assert story.without_mentions[identity(row.target)]["verdict"] == "collect"


@pytest.mark.parametrize("row", UNNAMED.values(), ids=UNNAMED)
def test_an_object_stays_while_it_is_used_without_being_named(story, row):
    item = kept_until_its_use_ends(story, row)
    assert item["reason"] == row.spec.get("reason", "in-use")
    assert (row.field or f"Service/here/{row.user['metadata']['name']}") in item["message"]


@pytest.mark.parametrize("row", UNNEEDED.values(), ids=UNNEEDED)
def test_an_object_goes_despite(story, row):
    assert identity(row.target) not in story.leaked


def test_the_daemon_logs_no_error(story):
    assert story.errors == []
