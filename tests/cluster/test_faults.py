"""Lists, watches and writes that fail, behind a proxy that makes them."""

import signal
import time

import pytest

from gcd.engine.runtime import METADATA_PAGE
from gcd.engine.sources.feed import PATIENCE
from gcd.engine.sources.proofs import FACT_LIFETIME
from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.scene import TENANTS, name_of, verdicts

OWNERS = f"{TENANTS}$"


@pytest.mark.parametrize("status", [500, 403])
def test_owners_that_cannot_be_listed_are_unknown(api, scene, proxy, gcd, status):
    orphan = scene.config_map("orphan", "nobody")
    with proxy.on("GET", OWNERS).fail(status):
        daemon = gcd.start(scene.config(), kubeconfig=proxy.kubeconfig)
        daemon.wait_log("hold", name="orphan", reason="owner-unknown")
        assert daemon.logs("failing", source="Tenant.scene.example.com")
        assert scene.untouched(orphan)
    api.wait_gone(orphan)


def test_a_relist_that_fails_on_its_second_page_changes_nothing(api, scene, proxy, gcd):
    accounts = api.create_many(
        bodies.service_account(f"owner-{n:04}", scene.namespace) for n in range(METADATA_PAGE + 10)
    )
    last, lost = scene.config_map("last", accounts[-1]), scene.config_map("lost", accounts[-2])
    owner = {"kind": "ServiceAccount", "name": {"label": scene.key}}
    daemon = gcd.start(scene.config(owner=owner), kubeconfig=proxy.kubeconfig)
    with proxy.on("GET", "/serviceaccounts$", page=2, watch=False).fail(500):
        with proxy.on(path="/serviceaccounts$", watch=True).drop():
            api.delete(accounts[-2])
            proxy.expire_watches("/serviceaccounts$")
            daemon.wait_log("failing", source="ServiceAccount")
        assert not proxy.seen("DELETE")
        assert not daemon.logs("hold")  # the old index still has every owner
    api.wait_gone(lost)
    assert scene.untouched(last)
    api.request("DELETE", f"/api/v1/namespaces/{scene.namespace}/serviceaccounts")


@pytest.mark.parametrize("answer", [{}, {"text": "404 page not found"}])
def test_a_404_that_names_no_object_proves_nothing(api, scene, proxy, gcd, answer):
    orphan = scene.config_map("orphan", "nobody")
    with proxy.on("GET", f"{TENANTS}/nobody").fail(404, **answer):
        daemon = gcd.start(scene.config(), kubeconfig=proxy.kubeconfig)
        daemon.wait_log("hold", name="orphan", reason="owner-unknown")
        assert not proxy.seen("DELETE")
    api.wait_gone(orphan)


def test_an_owner_made_again_behind_delayed_events_keeps_its_new_dependent(api, scene, proxy, gcd):
    tenant = scene.tenant()
    old = scene.config_map("data", tenant)
    gcd.start(scene.config(), kubeconfig=proxy.kubeconfig)
    proxy.on(path=OWNERS, watch=True).drop(lambda event: event["type"] == "ADDED")
    with proxy.on(watch=True).hold():
        api.delete(tenant)
        api.delete(old)
        scene.tenant(name_of(tenant))
        new = scene.config_map("data", tenant)
    proxy.wait_seen("GET", f"{TENANTS}/{name_of(tenant)}")
    scene.catch_up()
    assert api.get(new)["metadata"]["uid"] == new["metadata"]["uid"]


def test_a_dependent_that_changes_just_before_its_delete_survives(api, scene, proxy, gcd):
    alive = scene.tenant()
    names = ("replaced", "relabelled", "kept")
    replaced, relabelled, kept = (scene.config_map(name, "nobody") for name in names)

    def replace(_):
        api.delete(replaced)
        scene.config_map("replaced", alive)

    changes = {
        "replaced": replace,
        "relabelled": lambda _: api.patch(relabelled, {"metadata": {"labels": scene.link(alive)}}),
        "kept": lambda _: api.patch(kept, {"metadata": {"labels": {"gcd/keep": "true"}}}),
    }
    for name, change in changes.items():
        proxy.on("DELETE", f"/configmaps/{name}$", times=1).before(change)
    assert gcd.run("run", "--once", scene.config(), kubeconfig=proxy.kubeconfig).returncode == 0
    assert [request.status for request in proxy.seen("DELETE")] == [409] * 3
    assert scene.remaining() == set(names)


def test_an_owner_that_returns_unseen_stops_a_long_cascade(api, scene, proxy, gcd):
    name = scene.unique("tenant")
    scene.config_maps(200, name)
    proxy.on(path=OWNERS, watch=True).hold()
    proxy.on("DELETE", times=1).before(lambda _: scene.tenant(name))
    config = scene.config() | {"limits": {"requestsPerSecond": 20}}
    gcd.start(config, kubeconfig=proxy.kubeconfig)
    wait_until(lambda: any(r.status == 200 for r in proxy.seen("GET", f"{TENANTS}/{name}")))
    scene.catch_up()
    left = scene.remaining()
    scene.catch_up()
    assert scene.remaining() == left
    assert len(left) >= 150


@pytest.mark.parametrize("comes", ["owner", "user"])
def test_what_comes_during_a_slow_read_of_a_body_keeps_it(api, scene, proxy, gcd, comes):
    name = scene.unique("tenant")
    dependent = scene.config_map("data", name)

    def arrive(_):
        for path in (f"{TENANTS}/{name}", "/pods$"):
            wait_until(lambda path=path: any(r.status for r in proxy.seen("GET", path)))
        if comes == "owner":
            scene.tenant(name)
        else:
            spec = bodies.pod_spec(config_maps=["data"])
            api.create(bodies.pod("user", scene.namespace, spec=spec))
        time.sleep(2 * FACT_LIFETIME)

    proxy.on(path=OWNERS, watch=True).hold()
    slow = proxy.on("GET", "/configmaps/data$", times=1).before(arrive)
    assert gcd.run("run", "--once", scene.config(), kubeconfig=proxy.kubeconfig).returncode == 0
    assert slow.hits
    assert api.exists(dependent)


def test_a_user_behind_a_silent_watch_is_found_in_a_run_of_deletions(api, scene, proxy, gcd):
    tenants = [scene.tenant() for _ in range(4)]
    *free, used = [scene.config_map(f"c{n}", tenant) for n, tenant in enumerate(tenants)]
    daemon = gcd.start(scene.config(), kubeconfig=proxy.kubeconfig)
    proxy.silence_watches("/pods$")
    for tenant, dependent in zip(tenants, free, strict=False):
        api.delete(tenant)
        api.wait_gone(dependent)
    api.create(bodies.pod("user", scene.namespace, spec=bodies.pod_spec(config_maps=["c3"])))
    api.delete(tenants[-1])
    daemon.wait_log("wait", name="c3", reason="in-use")
    assert scene.untouched(used)


def test_an_owner_that_only_left_the_selector_is_not_gone(api, scene, gcd):
    boss = scene.config_map("boss", scene.tenant(), labels={"tier": "cache"})
    secret = api.create(
        bodies.secret("secret", scene.namespace, labels={f"{scene.key}-boss": "boss"})
    )
    owner = {"kind": "ConfigMap", "name": {"label": f"{scene.key}-boss"}}
    secrets = scene.policy("Secret", name="secrets", owner=owner)
    gcd.start({"policies": [scene.policy(), secrets]})
    api.patch(boss, {"metadata": {"labels": None}})
    scene.catch_up()
    assert scene.untouched(secret)
    api.delete(boss)
    api.wait_gone(secret)


def test_an_owner_that_comes_and_goes_in_a_gap_is_noticed(api, scene, proxy, gcd):
    gcd.start(scene.config(), kubeconfig=proxy.kubeconfig)
    with proxy.on(path=OWNERS, watch=True).drop():
        tenant = scene.tenant()
        dependent = scene.config_map("dependent", tenant)
        proxy.wait_seen("GET", f"{TENANTS}/{name_of(tenant)}")
        api.delete(tenant)
        api.wait_gone(dependent)


def test_streams_outlast_cuts_throttling_expiry_and_huge_objects(api, scene, proxy, gcd):
    proxy.on("GET", OWNERS, times=2).fail(429, retry_after=1)
    tenants = [scene.tenant() for _ in range(3)]
    daemon = gcd.start(
        scene.config({"kind": "ConfigMap", "where": "data"}, unseenGrace="never"),
        kubeconfig=proxy.kubeconfig,
    )
    huge = {"data": {"text": "<" * 1_000_000}}  # 6 MB as JSON
    dependents = [scene.config_map(f"huge-{n}", t, **huge) for n, t in enumerate(tenants)]
    scene.config_map("marker", "nobody", data={"a": "b"})
    daemon.wait_log("hold", name="marker")

    proxy.cut_watches()
    api.delete(tenants[0])
    api.wait_gone(dependents[0])
    with proxy.on(path=OWNERS, watch=True).hold():
        api.delete(tenants[1])
        proxy.expire_watches(OWNERS)
    api.wait_gone(dependents[1])
    assert scene.untouched(dependents[2])
    api.delete(dependents[2])


def test_one_kind_that_fails_or_hangs_delays_no_other(api, scene, proxy, gcd):
    proxy.on("GET", "/widgets$").fail(500)
    proxy.on("GET", "/services$").fail(403)
    proxy.on("GET", "/roles$").hang()
    orphan = scene.config_map("orphan", "nobody")
    config = scene.config("ConfigMap", "Widget.scene.example.com", "Service", "Role")
    daemon = gcd.start(config | {"breaker": {"maxDeletes": 5}}, kubeconfig=proxy.kubeconfig)
    api.wait_gone(orphan)
    failing = {entry["source"]: entry["error"] for entry in daemon.logs("failing")}
    assert failing.keys() == {"Widget.scene.example.com", "Service", "rights"}
    assert '"services"' in failing["rights"]  # the rule for the 403, and none for the 500
    assert "widgets" not in failing["rights"]


def test_a_rejected_delete_is_retried_and_its_message_shown(api, scene, proxy, gcd):
    denial = {"kind": "Status", "code": 403, "message": 'webhook "freeze" denied it: not today'}
    refused, other = scene.config_map("refused", "nobody"), scene.config_map("other", "nobody")
    with proxy.on("DELETE", "/refused$").fail(403, body=denial):
        done = gcd.run("run", "--once", scene.config(), kubeconfig=proxy.kubeconfig)
        assert done.returncode == 1
        assert "not today" in done.stderr.splitlines()[-1]
        assert not api.exists(other)
        daemon = gcd.start(kubeconfig=proxy.kubeconfig)
        assert "not today" in daemon.wait_log("wait", reason="write-failed")["message"]
    api.wait_gone(refused)


def test_throttled_and_unanswered_deletes_all_finish(api, scene, proxy, gcd):
    scene.config_maps(60, "nobody")
    proxy.on("DELETE", times=20).fail(429, retry_after=1)
    proxy.on("DELETE", times=5).fail(500, forward=True)
    proxy.on("DELETE", times=5).cut()
    gcd.start(scene.config(), kubeconfig=proxy.kubeconfig)
    scene.wait_empty()


def test_sigterm_finishes_what_is_in_flight(api, scene, proxy, gcd):
    orphan = scene.config_map("orphan", "nobody")
    with proxy.on("DELETE").hang() as stuck:
        daemon = gcd.start(scene.config(), kubeconfig=proxy.kubeconfig)
        stuck.wait_hit()
        daemon.signal(signal.SIGTERM)
        daemon.wait_log("stopping")
    assert daemon.wait() == 0
    assert not api.exists(orphan)
    assert [record["result"] for record in gcd.json("history")["items"]] == ["done"]


def test_no_access_is_one_clear_line(plane, scene, tmp_path, gcd):
    gcd.config(scene.config() | {"mode": "report"})
    cases = {
        tmp_path / "absent": "absent",
        plane.write_kubeconfig(server=f"https://127.0.0.1:{gcd.free_port()}"): "127.0.0.1",
        plane.write_kubeconfig(token=plane.new_user().token): "forbidden",
    }
    for kubeconfig, cause in cases.items():
        done = gcd.run("plan", kubeconfig=kubeconfig)
        assert done.returncode == 1
        [line] = done.stderr.splitlines()
        assert cause in line


def test_plan_holds_what_it_cannot_confirm(scene, proxy, gcd):
    scene.config_map("orphan", "nobody")
    proxy.on("GET", "/pods$").fail(403)
    planned = verdicts(gcd.plan(scene.config(), kubeconfig=proxy.kubeconfig))
    assert planned == {"orphan": ("wait", "use-unknown")}


def test_once_waits_for_a_slow_list(api, scene, proxy, gcd):
    orphan = scene.config_map("orphan", "nobody")
    proxy.on("GET", "/v1/configmaps$", watch=False).delay(PATIENCE + 1)
    assert gcd.run("run", "--once", scene.config(), kubeconfig=proxy.kubeconfig).returncode == 0
    assert not api.exists(orphan)
