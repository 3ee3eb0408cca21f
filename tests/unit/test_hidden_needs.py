"""Wrong deletions by the pure decision. Each first shows that the guard works in a plainer case."""

from gcd.core import breaker
from gcd.core.index.owners import KindState
from gcd.core.model import keys
from gcd.core.model.memos import Memo, memo_key, sightings
from gcd.repair.approve import approve_wave, whole_wave
from gcd.sandbox import bodies
from tests.support.core import POLICY, Table, ref_of, tenant

AT_ONCE = POLICY | {"grace": "0s", "unseenGrace": "0s"}
GONE = {"tenant": "gone"}
KEEP = {keys.KEEP: "true"}


def widget(name, **extra):
    return bodies.resource("example.com/v1", "Widget", name, "ns", **extra)


def controlled_by(owner):
    return [bodies.owner_reference(owner, controller=True)]


def settled(table):
    table.judge()
    return table.judge()


def test_a_claim_does_not_take_its_kept_volume():
    table = Table(AT_ONCE | {"dependents": [{"kind": "pvc"}]})
    claim = table.put(bodies.pvc("data", "ns", "disk", labels=GONE, status={"phase": "Bound"}))
    bound = {"claimRef": {"namespace": "ns", "name": "data", "uid": claim["metadata"]["uid"]}}
    table.put(bodies.pv("disk", reclaim="Delete", labels=KEEP, spec=bound))
    assert settled(table)["data"].outcome != "collect"


def test_a_controller_reference_does_not_hide_a_childs_hold():
    def parents_verdict(owners):
        table = Table(AT_ONCE)
        parent = table.put(widget("parent", labels=GONE))
        restored = {"tenant": "yet-to-come", keys.VELERO_RESTORE: "nightly"}
        table.put(bodies.secret("child", "ns", labels=restored, owners=owners(parent)))
        return settled(table)["parent"]

    assert parents_verdict(lambda parent: [parent]).reason == "cascade-reaches-kept"
    assert parents_verdict(controlled_by).outcome != "collect"


def test_a_childs_longer_grace_under_another_policy_counts():
    def parents_verdict(childs_tenant):
        data = POLICY | {"name": "data", "dependents": [{"kind": "pvc"}]}
        table = Table(AT_ONCE, data | {"grace": "7d", "unseenGrace": "7d"})
        parent = table.put(widget("parent", labels=GONE))
        table.put(bodies.pvc("data", "ns", labels={"tenant": childs_tenant}, owners=[parent]))
        verdicts = settled(table)
        assert verdicts["data"].reason == "grace"
        return verdicts["parent"]

    assert parents_verdict("other").reason == "cascade-reaches-kept"
    assert parents_verdict("gone").outcome != "collect"


def test_a_user_that_survives_is_not_taken_for_doomed():
    def roots_verdict(nested):
        table = Table(AT_ONCE)
        root = table.put(widget("root", labels=GONE))
        table.put(bodies.secret("password", "ns", owners=[root]))
        above = [table.put(widget("platform"))] if nested else []
        live = table.put(widget("live", owners=above))
        template = bodies.pod_spec(secrets=["password"])
        table.put(bodies.deployment("shared", "ns", template, owners=[root, live]))
        return settled(table)["root"]

    assert roots_verdict(nested=False).reason == "cascade-reaches-kept"
    assert roots_verdict(nested=True).outcome != "collect"


def test_a_user_that_a_kept_resource_holds_back_is_no_fellow():
    table = Table(AT_ONCE)
    certificate = table.put(widget("certificate", labels=GONE))
    table.put(bodies.secret("tls", "ns", owners=[certificate]))
    table.put(bodies.deployment("operator", "ns", bodies.pod_spec(secrets=["tls"]), labels=GONE))
    table.put(widget("database", labels=GONE | KEEP, finalizers=["example.com/cleanup"]))
    verdicts = settled(table)
    assert verdicts["certificate"].outcome != "collect"


def test_the_operator_above_does_stay():
    table = Table(AT_ONCE)
    table.put(bodies.deployment("operator", "ns", bodies.pod_spec(secrets=["tls"]), labels=GONE))
    table.put(widget("database", labels=GONE | KEEP, finalizers=["example.com/cleanup"]))
    assert "still needs its operator" in settled(table)["operator"].message


def test_a_mention_by_a_dependent_that_will_stay_counts():
    by_secret = AT_ONCE | {
        "name": "widgets",
        "dependents": [{"kind": "Widget"}],
        "owner": {"kind": "Secret", "name": {"label": "secret"}},
    }
    table = Table(AT_ONCE, by_secret)
    secret = table.put(bodies.secret("password", "ns", labels=GONE))
    owners = controlled_by(table.put(widget("live")))
    table.put(widget("db", spec={"secretName": "password"}, owners=owners))
    assert settled(table)["password"].reason == "mentioned"
    linked = {"secret": "password"}
    table.put(widget("db", labels=linked, spec={"secretName": "password"}, owners=owners))
    before = settled(table)["password"]
    table.delete(secret)
    assert settled(table)["db"].reason == "live-controller"
    assert before.outcome != "collect"


def test_nothing_in_kube_system_goes_at_second_hand():
    def roots_verdict(labels):
        table = Table(AT_ONCE)
        root = table.put(bodies.cluster_role("root", labels=GONE))
        table.put(bodies.deployment("dns", "kube-system", labels=labels, owners=[root]))
        return settled(table)["root"]

    assert roots_verdict(GONE).reason == "cascade-reaches-kept"
    assert roots_verdict({}).outcome != "collect"


def test_a_service_does_not_hide_kept_endpoints_from_their_real_owner():
    table = Table(AT_ONCE)
    root = table.put(widget("root", labels=GONE))
    table.put(bodies.resource("v1", "Endpoints", "db", "ns", labels=KEEP, owners=[root]))
    assert settled(table)["root"].reason == "cascade-reaches-kept"
    table.put(bodies.service("db", "ns"))
    assert settled(table)["root"].outcome != "collect"


def test_a_second_owner_of_a_failing_kind_does_not_surely_stay():
    table = Table(AT_ONCE | {"dependents": [{"kind": "ConfigMap"}]})
    root, other = table.put(bodies.config_map("root", "ns", labels=GONE)), table.put(widget("w"))
    table.put(bodies.secret("kept", "ns", labels=KEEP, owners=[root, other]))
    table.index.set_kind("Widget.example.com", KindState("failing", 0.0, "forbidden", True))
    del table.server[ref_of(other)]
    assert settled(table)["root"].outcome != "collect"


def test_a_hand_made_endpoint_slice_is_journaled_with_its_namespace():
    table = Table(AT_ONCE | {"dependents": [{"kind": "Namespace", "contents": "delete"}]})
    table.put(bodies.namespace("ns", labels=GONE))
    table.put(bodies.service("external-db", "ns"))
    labels = {keys.SERVICE_NAME: "external-db", "endpointslice.kubernetes.io/managed-by": "staff"}
    table.put(bodies.resource("discovery.k8s.io/v1", "EndpointSlice", "db-1", "ns", labels=labels))
    along = settled(table)["ns"].action.along
    assert {ref.name for ref, _ in along} == {"external-db", "db-1"}


def test_an_approval_does_not_cover_a_later_incarnation_of_a_followed_owner():
    top = AT_ONCE | {"dependents": [{"kind": "Secret"}], "unseenGrace": "never"}
    apps = AT_ONCE | {
        "name": "apps",
        "dependents": [{"kind": "Deployment"}],
        "owner": {"kind": "Secret", "name": {"label": "release"}},
        "whenServing": "hold",
    }

    def after_a_later_loss(approved):
        table = Table(top, apps)
        release = table.put(bodies.secret("release", "ns", labels=GONE))
        ready = {"readyReplicas": 3}
        table.put(bodies.deployment("web", "ns", labels={"release": "release"}, status=ready))
        table.judge()
        world = table.world
        if approved:
            wave = whole_wave(world, "tenants")
            world.controls = approve_wave(
                world.controls, world.rules.config, "tenants", wave, table.now
            )
        table.put(tenant("gone"))  # the wave is called off
        table.delete(release)
        release = table.put(bodies.secret("release", "ns", labels=GONE))
        assert table.judge()["web"].reason == "owner-present"
        table.now += 20 * 3600
        table.delete(release)
        return table.judge()["web"]

    assert after_a_later_loss(approved=False).outcome == "hold"
    assert after_a_later_loss(approved=True).outcome != "collect"


def test_a_note_does_not_cover_an_object_made_after_it():
    policy = POLICY | {
        "dependents": [{"kind": "ConfigMap"}],
        "owner": {"kind": "Secret", "name": {"label": "tenant"}},
    }
    old, new = Table(policy), Table(policy)
    owner = old.put(bodies.secret("gone", "ns"))
    entry = old.index.get(ref_of(old.put(bodies.config_map("c", "ns", labels=GONE))))
    old.delete(owner)
    memo = Memo(sightings([(entry, entry.linkage, old.now, True)]))

    new.now += 86400  # a new cluster, whose versions are lower
    labels = GONE | {keys.VELERO_RESTORE: "nightly"}
    body = bodies.config_map("c", "ns", labels=labels)
    body["metadata"]["uid"] = "another"
    new.index.get(ref_of(new.put(body))).created = int(new.now)
    assert new.judge()["c"].reason == "needs-approval"
    new.world.controls = breaker.State(memos={memo_key(ref_of(owner)): memo})
    new.now += 31
    assert new.judge()["c"].outcome != "collect"


def test_a_serving_app_stays_held_when_its_pods_stop_being_ready():
    table = Table(AT_ONCE | {"whenServing": "hold"})
    web = table.put(bodies.deployment("web", "ns", labels=GONE, status={"readyReplicas": 3}))
    held = settled(table)["web"]
    assert held.outcome == "hold"
    if held.action:
        web["metadata"]["annotations"] = held.action.patch["metadata"]["annotations"]
    table.put(web | {"status": {"readyReplicas": 0}})
    assert table.judge()["web"].outcome == "hold", f"it was held as {held.reason}: {held.message}"
