"""Waits, stages and waves that a restart or a reinstall cuts across."""

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.scene import GROUP
from tests.support.stored import stored_state


def test_a_restart_keeps_a_short_grace_short_for_what_gcd_had_seen(api, scene, gcd):
    tenant = scene.tenant()
    seen = scene.config_map("seen", tenant)
    relinked = api.create(bodies.config_map("relinked", scene.namespace))
    daemon = gcd.start(scene.config(grace="50s", unseenGrace="1h"))
    api.delete(tenant)
    wait_until(lambda: stored_state(api, gcd).get("memos"), what="the wait to be noted")
    daemon.kill()

    api.patch(relinked, {"metadata": {"labels": scene.link(tenant)}})
    daemon = gcd.start(scene.config(grace="1s", unseenGrace="1h"))
    api.wait_gone(seen)
    assert "never saw it" in daemon.wait_log("wait", name="relinked")["message"]
    wait_until(lambda: not stored_state(api, gcd)["memos"], what="the note to be dropped")


def test_a_restart_between_two_stages_remembers_the_first(api, scene, gcd):
    tenant = scene.tenant()
    job = scene.linked(bodies.job("job", scene.namespace), tenant)
    pod = api.create(bodies.pod("pod", scene.namespace, owners=[job]))
    later = scene.config_map("later", tenant)
    daemon = gcd.start(scene.config("Job", "ConfigMap", unseenGrace="1h"))
    api.delete(tenant)
    api.wait_gone(job)
    daemon.kill()

    daemon = gcd.start()
    assert "/pod" in daemon.wait_log("wait", name="later", reason="earlier-stage")["message"]
    api.delete(pod)
    api.wait_gone(later)


def test_one_approval_after_a_restart_releases_every_level_of_a_wave(api, scene, gcd):
    def level(name, kind, owner, key):
        link = {"kind": owner, "name": {"label": key}}
        return scene.policy(kind, name=name, owner=link, grace="1s", unseenGrace="1h")

    second, third = scene.key + "-2", scene.key + "-3"
    policies = [
        scene.policy(f"Widget.{GROUP}", grace="1s", unseenGrace="1h"),
        level("accounts", "ServiceAccount", f"Widget.{GROUP}", second),
        level("maps", "ConfigMap", "ServiceAccount", third),
    ]
    tenant, wave, here = scene.tenant(), [], scene.namespace
    for n in range(4):
        wave.append(scene.linked(scene.widget(f"w{n}"), tenant))
        wave.append(api.create(bodies.service_account(f"a{n}", here, labels={second: f"w{n}"})))
        wave.append(api.create(bodies.config_map(f"m{n}", here, labels={third: f"a{n}"})))
    daemon = gcd.start({"policies": policies, "breaker": {"maxDeletes": 3}})
    api.delete(tenant)
    daemon.wait_log("breaker tripped")
    wait_until(lambda: stored_state(api, gcd).get("memos"), what="the wait to be noted")
    daemon.kill()

    daemon = gcd.start()
    assert "Approved 12 deletions" in gcd.run("approve", "tenants", "--yes").stdout
    api.wait_gone(*wave)
    tenant = scene.tenant()
    small = scene.linked(scene.widget("small"), tenant)
    daemon.wait_for(lambda: gcd.plan() == [], "gcd to have nothing left")
    api.delete(tenant)
    api.wait_gone(small)
    assert not daemon.logs("breaker tripped")


def test_a_reinstall_of_the_owners_crd_is_no_deletion_of_the_owners(api, scene, unique, gcd):
    group = f"{unique()}.example.com"
    definition = bodies.crd(group, "Team", namespaced=False)
    api.serve_crd(definition)
    api.create(bodies.resource(f"{group}/v1", "Team", "blue"))
    dependent = scene.config_map("dependent", "blue")
    owner = {"kind": f"Team.{group}", "name": {"label": scene.key}}
    daemon = gcd.start(scene.config(owner=owner, unseenGrace="1h"))

    api.delete(definition)
    api.wait_gone(definition)
    api.serve_crd(definition)
    assert "the wait is 1h" in daemon.wait_log("wait", name="dependent", reason="grace")["message"]
    assert scene.untouched(dependent)
    api.delete(definition)
