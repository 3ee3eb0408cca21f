"""Cleaning a deleted object, and the order in which objects come back."""

import copy
import json
import random

import pytest

from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.repair.restore.clashes import exclusives
from gcd.repair.restore.drafts import Surroundings, draft, same_content
from gcd.repair.restore.order import Deleted, restore_order
from gcd.repair.restore.records import in_order
from gcd.sandbox import bodies
from tests.support.records import record_of

OWNER_BACK = Surroundings(owner_present=True)


def reference(uid):
    return {"apiVersion": "v1", "kind": "Pod", "name": f"pod-{uid}", "uid": uid}


def test_what_the_server_and_gcd_set_is_left_out():
    wanted = bodies.config_map("a", "ns", annotations={"a": "b"}, finalizers=["x.io/y"], data={})
    original = copy.deepcopy(wanted) | {"status": {"ready": True}}
    original["metadata"] |= dict.fromkeys(
        ["uid", "resourceVersion", "generation", "managedFields", "deletionTimestamp"], "1"
    )
    original["metadata"]["annotations"] |= {"gcd/orphaned-since": "t", "gcd/orphaned-proof": "p"}
    original["metadata"]["annotations"]["gcd/was-serving"] = "p"
    original["metadata"]["finalizers"] += ["foregroundDeletion", "orphan"]
    untouched = copy.deepcopy(original)
    assert draft(original, OWNER_BACK).body == wanted
    kept = draft(original, Surroundings()).body
    assert kept["metadata"]["annotations"] == {"a": "b", "gcd/keep": "until-owner"}
    assert original == untouched


def test_only_references_to_live_owners_stay():
    original = bodies.config_map("a", "ns", owners=map(reference, ["same", "restored", "gone"]))
    made = draft(original, Surroundings(live_owners={"same": "same", "restored": "new"}))
    assert [each["uid"] for each in made.body["metadata"]["ownerReferences"]] == ["same", "new"]
    assert made.notes == ["without its ownerReference to Pod/pod-gone"]


@pytest.mark.parametrize(
    ("hold", "now", "restored"),
    [
        (json.dumps({"previous": "None"}), "Hold", {"stopPolicy": "None"}),
        (json.dumps({"previous": "Hold"}), "HoldAndDrain", {"stopPolicy": "Hold"}),
        (json.dumps({"previous": None}), "Hold", {}),
        (json.dumps({"previous": "Hold"}), "None", {"stopPolicy": "None"}),
        ("[not json", "Hold", {"stopPolicy": "Hold"}),
    ],
)
def test_a_queue_gets_its_earlier_stop_policy(hold, now, restored):
    queue = bodies.resource("kueue.x-k8s.io/v1beta2", "ClusterQueue", "q", spec={"stopPolicy": now})
    queue["metadata"]["annotations"] = {"gcd/queue-hold": hold}
    body = draft(queue, OWNER_BACK).body
    assert (body["spec"], body["metadata"]) == (restored, {"name": "q"})


def test_a_job_keeps_a_selector_that_its_author_chose():
    job = bodies.job("a", "ns", spec={"manualSelector": True, "selector": {"matchLabels": {}}})
    assert draft(job, OWNER_BACK).body == job


def test_a_token_secret_asks_for_a_new_token():
    account = {"kubernetes.io/service-account.name": "robot"}
    wanted = bodies.secret(
        "t", "ns", annotations=account, type="kubernetes.io/service-account-token"
    )
    original = copy.deepcopy(wanted) | {"data": {"token": "b2xk"}}
    original["metadata"]["annotations"]["kubernetes.io/service-account.uid"] = "1"
    assert draft(original, OWNER_BACK).body == wanted


def test_the_order_is_the_reverse_of_stage_then_time():
    body = bodies.config_map("a", "ns")
    objects = [Deleted(body, stage, at) for stage, at in [(1, 9), (4, 2), (4, 3), (6, 1)]]
    assert restore_order(objects) == [3, 2, 1, 0]


@pytest.mark.parametrize("seed", range(30))
def test_a_namespace_a_crd_and_an_owner_come_first_whatever_their_stage(seed):
    rng = random.Random(seed)
    chain = [bodies.namespace("ns"), bodies.crd("x.io", "Link")]
    for n in range(5):
        link = bodies.resource("x.io/v1", "Link", f"l{n}", "ns", owners=[reference(str(n - 1))])
        link["metadata"]["uid"] = str(n)
        chain.append(link)
    shuffled = rng.sample(chain, len(chain))
    order = restore_order([Deleted(body, rng.randint(1, 6), rng.random()) for body in shuffled])
    assert sorted(order) == list(range(7))
    assert [shuffled[n] for n in order][2:] == chain[2:]


def test_a_cycle_of_owners_comes_back_once_each():
    pair = [bodies.config_map(a, "ns", owners=[reference(b)]) for a, b in ("ab", "ba")]
    for body in pair:
        body["metadata"]["uid"] = body["metadata"]["name"]
    assert sorted(restore_order([Deleted(body, 4, 0) for body in pair])) == [0, 1]


def test_a_token_secret_follows_its_service_account():
    account = bodies.resource("v1", "ServiceAccount", "robot", "ns")
    token = bodies.secret("t", "ns", annotations={"kubernetes.io/service-account.name": "robot"})
    assert restore_order([Deleted(account, 5, 1), Deleted(token, 5, 2)]) == [0, 1]


@pytest.mark.parametrize(
    ("api_version", "kind", "mark"),
    [
        ("scheduling.k8s.io/v1", "PriorityClass", {"globalDefault": True}),
        *(
            (
                group,
                kind,
                {"annotations": {f"{kind.lower()}.kubernetes.io/is-default-class": "true"}},
            )
            for group, kind in [
                ("storage.k8s.io/v1", "StorageClass"),
                ("networking.k8s.io/v1", "IngressClass"),
            ]
        ),
    ],
)
def test_a_default_class_gives_way_only_to_a_newer_default(api_version, kind, mark):
    old, new = (bodies.resource(api_version, kind, name, **mark) for name in ("old", "new"))
    holders = {each.name: Ref(kind, "", "new") for each in exclusives(new)}
    made = draft(old, Surroundings(owner_present=True, holders=holders))
    assert made.body == bodies.resource(api_version, kind, "old") and "/new" in made.notes[0]
    assert draft(old, OWNER_BACK).body == old


def test_what_expired_is_kept_for_a_time_and_loses_gcds_stamps():
    stamps = ["unused-since", "unused-proof", "due-proof", "delete-after", "warning-proof"]
    annotations = {f"gcd/{key}": "x" for key in stamps} | {"gcd/keep-until": "1970-01-01T00:00:01Z"}
    original = bodies.config_map("a", "ns", annotations=annotations)
    made = draft(original, Surroundings(keep_until=60))
    assert made.body["metadata"]["annotations"] == {"gcd/keep-until": "1970-01-01T00:01:00Z"}


def run_of(api_version, kind):
    return bodies.resource(api_version, kind, "a", "ns", spec={"params": []})


ONCE = bodies.pod("a", "ns", spec={"restartPolicy": "Never"})
GATED = {"schedulingGates": [{"name": "gcd/finished"}]}
WORKFLOW = run_of("argoproj.io/v1alpha1", "Workflow")


@pytest.mark.parametrize(
    ("body", "status", "stop"),
    [
        (bodies.job("a", "ns"), {}, {}),
        (bodies.job("a", "ns"), {"active": 1}, {"suspend": True}),
        (
            bodies.job("a", "ns"),
            {"conditions": [{"type": "Complete", "status": "True"}]},
            {"suspend": True},
        ),
        (bodies.pod("a", "ns"), {"phase": "Running"}, {}),
        (bodies.pod("a", "ns"), {"phase": "Failed"}, GATED),
        (ONCE, {"phase": "Pending"}, {}),
        (ONCE, {"phase": "Running"}, GATED),
        (WORKFLOW, {}, {}),
        (WORKFLOW, {"phase": "Succeeded"}, {"suspend": True}),
        (run_of("tekton.dev/v1", "PipelineRun"), {}, {}),
        (
            run_of("tekton.dev/v1", "PipelineRun"),
            {"startTime": "t"},
            {"status": "PipelineRunPending"},
        ),
        (run_of("tekton.dev/v1", "TaskRun"), {"startTime": "t"}, {"status": "TaskRunCancelled"}),
    ],
)
def test_what_had_begun_to_run_does_not_run_again(body, status, stop):
    original = body | {"status": status}
    made = draft(original, OWNER_BACK)
    assert made.body["spec"] == body["spec"] | stop and bool(made.notes) == bool(stop)
    assert same_content(made.body, original)


def test_kueue_cannot_resume_a_job_that_had_run():
    job = bodies.job("a", "ns", labels={"kueue.x-k8s.io/queue-name": "q"}, status={"succeeded": 1})
    body = draft(job, OWNER_BACK).body
    assert "labels" not in body["metadata"] and same_content(body, job)
    assert GATED.items() <= body["spec"]["template"]["spec"].items()


def test_claims_come_before_whatever_could_make_them_anew():
    operator = bodies.resource("x.io/v1", "Database", "db", "ns")
    operator["metadata"]["uid"] = "db"
    owned = {"owners": [operator]}
    objects = [
        Deleted(bodies.namespace("ns"), 6, 0),
        Deleted(bodies.service_account("robot", "ns", **owned), 5, 0, second_hand=True),
        Deleted(operator, 2, 0, second_hand=True),
        Deleted(bodies.pvc("owned", "ns", **owned), 4, 1, second_hand=True),
        Deleted(bodies.pvc("loose", "ns", "disk"), 4, 0, second_hand=True),
        Deleted(bodies.pv("disk"), 1, 0),
    ]
    assert restore_order(objects) == [0, 3, 5, 4, 2, 1]


@pytest.mark.parametrize("seed", range(20))
def test_what_is_used_comes_before_its_user_but_never_before_its_own_owner(seed):
    rng = random.Random(seed)
    web = bodies.deployment("web", "ns")
    web["metadata"]["uid"] = "web"
    web["spec"]["template"]["spec"]["volumes"] = [
        {"name": name, "configMap": {"name": name}} for name in ("free", "owned")
    ]
    owned = bodies.config_map("owned", "ns", owners=[reference("web")])
    wanted = [bodies.config_map("free", "ns"), web, owned]
    shuffled = rng.sample(wanted, 3)
    order = restore_order([Deleted(body, rng.randint(1, 6), rng.random()) for body in shuffled])
    assert [shuffled[n] for n in order] == wanted


def test_a_volume_that_followed_its_disk_is_left_to_the_disk():
    disk = record_of(bodies.pv("vol-1"), subject=Ref("Disk", "", "vol-1"), operation="delete-disk")
    volume = record_of(bodies.pv("pv"), reason=Reason.DISK_DELETED, owner=disk.subject)
    assert in_order([volume, disk]) == [disk] and in_order([volume]) == [volume]
