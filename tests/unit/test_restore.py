"""Cleaning a deleted object, and the order in which objects come back."""

import copy
import json
import random

import pytest

from gcd.core.model.refs import Ref
from gcd.repair.restore.clashes import exclusives
from gcd.repair.restore.drafts import Surroundings, draft
from gcd.repair.restore.order import Deleted, restore_order
from gcd.sandbox import bodies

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
