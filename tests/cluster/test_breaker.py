"""The breaker, approvals and the pause."""

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.scene import name_of, verdicts
from tests.support.stored import stored_policy


def populate(scene, owners):
    tenants = [scene.tenant() for _ in range(owners)]
    for tenant in tenants:
        scene.config_map(name_of(tenant), tenant)
    return tenants


def test_forty_owners_deleted_at_once_lose_nothing_until_approved(api, scene, gcd):
    tenants = populate(scene, 40)
    daemon = gcd.start(scene.config(grace="5s") | {"breaker": None})
    for tenant in tenants:
        api.delete(tenant)
    daemon.wait_log("breaker tripped", policy="tenants")
    daemon.kill()

    assert gcd.run("run", "--once").returncode == 0
    items = gcd.plan()
    assert {(item["verdict"], item["reason"]) for item in items} == {("hold", "breaker-tripped")}
    assert "owners are missing" in items[0]["message"]
    declined = gcd.run("approve", "tenants", input="n\n")
    assert declined.returncode == 1
    assert name_of(tenants[0]) in declined.stdout
    assert gcd.run("run", "--once").returncode == 0
    assert len(scene.remaining()) == 40

    assert gcd.run("approve", "tenants", input="y\n").returncode == 0
    assert gcd.run("run", "--once").returncode == 0
    assert scene.remaining() == set()


def test_a_policy_that_names_the_wrong_label_deletes_nothing(api, scene, gcd):
    wrong = f"{scene.key}-app"
    for n in range(40):
        scene.config_map(f"c{n}", scene.tenant(), labels={wrong: f"app-{n}"})
    owner = scene.policy()["owner"] | {"name": {"label": wrong}}
    config = scene.config(owner=owner) | {"breaker": None}
    assert set(verdicts(gcd.plan(config)).values()) == {("hold", "breaker-tripped")}
    assert gcd.run("run", "--once").returncode == 0
    assert len(scene.remaining()) == 40
    assert "of 40 owners are missing" in stored_policy(api, gcd)["trip"]["why"]


def test_a_trip_clears_only_when_all_its_owners_are_back(api, scene, gcd):
    names = [scene.unique("tenant") for _ in range(12)]
    for name in names:
        scene.config_map(name, name)
    daemon = gcd.start(scene.config() | {"breaker": None})
    daemon.wait_log("breaker tripped")
    for name in names[:-1]:
        scene.tenant(name)
    assert verdicts(gcd.plan()) == {names[-1]: ("hold", "breaker-tripped")}
    scene.tenant(names[-1])
    wait_until(lambda: "trip" not in stored_policy(api, gcd))
    scene.catch_up()
    assert scene.remaining() == set(names)


def test_an_approval_covers_its_wave_and_no_later_one(api, scene, gcd):
    scene.config_maps(8, "first")
    later = scene.tenant()
    second = scene.config_maps(8, later, "second")
    daemon = gcd.start(scene.config() | {"breaker": {"maxDeletes": 5}})
    daemon.wait_log("breaker tripped")
    assert gcd.run("approve", "tenants", "--yes").returncode == 0
    wait_until(lambda: len(scene.remaining()) == 8)
    api.delete(later)
    daemon.wait_log("hold", name="second-0", reason="breaker-tripped")
    assert scene.untouched(*second)


def test_the_count_outlives_each_run_and_a_wave_at_the_limit_goes(api, scene, gcd):
    config = gcd.config(scene.config() | {"breaker": {"maxDeletes": 30}})
    for n in range(6):
        scene.config_maps(5, f"nobody-{n}", f"wave-{n}")
    assert gcd.run("run", "--once").returncode == 0
    assert scene.remaining() == set()
    scene.config_map("one-more", "nobody")
    config.update({"journal": {"path": str(gcd.folder / "second-replica.db")}})
    assert gcd.run("run", "--once").returncode == 0
    assert scene.remaining() == {"one-more"}


def test_rejected_deletes_do_not_use_up_the_limit(api, scene, proxy, gcd):
    scene.config_maps(2, "nobody")
    proxy.on("DELETE", times=4).fail(403)
    daemon = gcd.start(scene.config() | {"breaker": {"maxDeletes": 2}}, kubeconfig=proxy.kubeconfig)
    scene.wait_empty()
    assert not daemon.logs("breaker tripped")


def test_never_waits_for_approval(api, scene, gcd):
    old = scene.config_map("old", "nobody")
    daemon = gcd.start(scene.config(unseenGrace="never"))
    daemon.wait_log("hold", name="old", reason="needs-approval")
    assert gcd.run("approve", "tenants", "--yes").returncode == 0
    api.wait_gone(old)
    new = scene.config_map("new", "nobody")
    daemon.wait_log("hold", name="new", reason="needs-approval")
    assert scene.untouched(new)


def test_pause_stops_every_write_until_resume(api, plane, scene, gcd):
    config = gcd.config(scene.config(unseenGrace="1h"))
    tenant = scene.tenant()
    dependent, unseen = scene.config_map("dependent", tenant), scene.config_map("unseen", "nobody")
    assert gcd.run("pause", "--reason", "an incident").returncode == 0
    since = plane.audit.mark()
    daemon = gcd.start(config)
    api.delete(tenant)
    daemon.wait_log("hold", name="dependent", reason="paused")
    # It still publishes its status, in its own ConfigMap.
    assert [w for w in plane.audit.writes(since, user="admin") if w.name != gcd.name] == []
    assert gcd.run("resume").returncode == 0
    api.wait_gone(dependent)
    wait_until(lambda: scene.annotations(unseen))


def test_pause_does_not_guess_where_gcd_lives(gcd):
    done = gcd.run("pause", "--gcd-name", gcd.name, config=False)
    assert done.returncode == 1
    assert "-c" in done.stderr


def test_a_state_that_cannot_be_understood_stops_all_writes(api, scene, gcd):
    orphan = scene.config_map("orphan", "nobody")
    data = {"state.json": '{"version": 99}'}
    state = api.create(bodies.config_map(gcd.name, gcd.namespace, data=data))
    done = gcd.run("run", "--once", scene.config())
    assert done.returncode == 1
    assert "a later release" in done.stderr.splitlines()[-1]
    assert scene.untouched(orphan)
    assert api.get(state)["data"]["state.json"] == data["state.json"]


def test_a_trip_outlasts_its_objects_being_in_use(api, scene, gcd):
    names = [f"c{n}" for n in range(12)]
    for name in names:
        scene.config_map(name, f"nobody-{name}")
    pod = api.create(bodies.pod("user", scene.namespace, spec=bodies.pod_spec(config_maps=names)))
    daemon = gcd.start(scene.config(unseenGrace="1m") | {"breaker": None})
    daemon.wait_log("breaker tripped")
    daemon.stop()
    assert gcd.run("run", "--once", scene.config() | {"breaker": None}).returncode == 0
    assert "trip" in stored_policy(api, gcd)
    api.delete(pod)
    assert set(verdicts(gcd.plan()).values()) == {("hold", "breaker-tripped")}


def test_a_pause_holds_behind_a_silent_watch_and_still_honours_an_orphaning(api, scene, proxy, gcd):
    tenant = scene.tenant()
    dependent = scene.config_map("dependent", tenant)
    daemon = gcd.start(scene.config(), kubeconfig=proxy.kubeconfig)
    proxy.on(watch=True, query={"fieldSelector": gcd.name}).hold()
    assert gcd.run("pause").returncode == 0
    orphan = scene.config_map("orphan", "nobody")
    daemon.wait_log("hold", name="orphan", reason="paused")
    api.delete(tenant, propagation="Orphan")
    wait_until(lambda: scene.annotations(dependent) == {"gcd/keep": "until-owner"})
    assert scene.untouched(orphan)


def test_pause_does_not_miss_a_daemon_in_another_namespace(api, scene, gcd):
    gcd.start(scene.config() | {"instance": {"namespace": scene.namespace, "leaderElection": True}})
    wait_until(lambda: api.exists("coordination.k8s.io/v1", "Lease", gcd.name, scene.namespace))
    done = gcd.run("pause", scene.config() | {"instance": {"namespace": None}})
    assert f"Paused, in the state ConfigMap {scene.namespace}/{gcd.name}" in done.stdout
    assert not api.exists("v1", "ConfigMap", gcd.name, "default")
    assert "Resumed" in gcd.run("resume", "-n", scene.namespace).stdout
