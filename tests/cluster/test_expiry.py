"""Expiry and disuse in a running daemon: its timers, its breaker and its restarts."""

import time

from gcd.core.model.objects import format_time, parse_time
from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.scene import verdicts

LONG_AGO = "2020-01-01"
TTL = {"after": {"annotation": "ttl"}, "at": {"annotation": "expires"}}


def policy(namespace, name="ttl", selector="!stale", **keys):
    objects = [{"kind": "ConfigMap", "namespaces": [namespace], "selector": selector}]
    return {"name": name, "objects": objects, "grace": "0s", **(keys or {"expire": TTL})}


def marked(namespace, name, **annotations):
    return bodies.config_map(name, namespace, annotations=annotations)


def annotate(api, body, annotations):
    api.patch(body, {"metadata": {"annotations": annotations}})


def deleted_at(gcd):
    return {item["name"]: parse_time(item["time"]) for item in gcd.json("history")["items"]}


def test_timers_warnings_and_windows(api, scene, namespace, gcd):
    closed = [{"cron": f"0 {(time.gmtime().tm_hour + 12) % 24} * * *", "for": "1h"}]
    policies = [
        policy(namespace, selector="!sort"),
        policy(namespace, "warns", "sort=warned", expire=TTL, warn="2s"),
        policy(namespace, "nights", "sort=shut", expire=TTL, windows=closed),
    ]
    daemon = gcd.start({"policies": policies})
    soon = int(time.time()) + 3
    extended = api.create(marked(namespace, "extended", ttl="never", expires="2099-01-01"))
    shortened = api.create(marked(namespace, "shortened", ttl="30d"))
    timed = api.create(marked(namespace, "timed", expires=format_time(soon)))
    until = {"expires": LONG_AGO, "gcd/keep-until": format_time(soon)}
    kept = api.create(marked(namespace, "kept", **until))
    warned, shut = (
        api.create(bodies.config_map(x, namespace, labels={"sort": x}, annotations={"ttl": "1s"}))
        for x in ("warned", "shut")
    )
    promised = wait_until(lambda: scene.annotations(warned).get("gcd/delete-after"))
    annotate(api, shortened, {"ttl": "1s"})
    api.wait_gone(shortened, timed, kept, warned)
    daemon.wait_log("wait", name="shut", reason="outside-window")
    times = deleted_at(gcd)
    assert min(times["timed"], times["kept"]) >= soon
    assert times["warned"] >= parse_time(promised)
    assert scene.untouched(extended, shut)
    left = {"extended": ("wait", "not-due"), "shut": ("collect", "expired")}
    assert verdicts(gcd.plan("--after-grace")) == left


def test_disuse_outlasts_a_restart_and_any_use_starts_it_again(api, scene, namespace, gcd):
    stale, reused = (api.create(bodies.config_map(x, namespace)) for x in ("stale", "reused"))
    config = gcd.config({"policies": [policy(namespace, unused={"after": "30d"})]})
    assert gcd.run("run", "--once", config).returncode == 0
    for each in (stale, reused):
        assert "gcd/unused-since" in scene.annotations(each)
        annotate(api, each, {"gcd/unused-since": format_time(time.time() - 30 * 86400 + 3600)})
    old = scene.annotations(reused)["gcd/unused-since"]
    daemon = gcd.start(config)
    daemon.wait_log("wait", name="reused", reason="not-due")
    assert scene.annotations(reused)["gcd/unused-since"] == old
    used_at = time.time()
    api.delete(api.create(scene.widget("brief", spec={"settings": "reused"})))
    wait_until(
        lambda: (parse_time(scene.annotations(reused).get("gcd/unused-since")) or 0) > used_at
    )
    daemon.stop()
    annotate(api, stale, {"gcd/unused-since": "2020-01-01T00:00:00Z"})
    assert gcd.run("run", "--once").returncode == 0
    assert not api.exists(stale)
    assert scene.untouched(reused)


def test_a_backlog_trips_the_breaker_before_any_of_it_goes(api, scene, namespace, gcd):
    backlog = api.create_many(marked(namespace, f"old-{n}", expires=LONG_AGO) for n in range(40))
    daemon = gcd.start({"policies": [policy(namespace)], "breaker": {"maxDeletes": 30}})
    daemon.wait_log("hold", reason="breaker-tripped")
    assert scene.untouched(*backlog)
    assert gcd.run("approve", "ttl", "--yes").returncode == 0
    api.wait_gone(*backlog)


def test_a_cloud_with_no_credentials_stops_no_other_policy(api, namespace, gcd, tmp_path):
    reach = {"endpoint": f"http://127.0.0.1:{gcd.free_port()}", "tokenFile": str(tmp_path / "none")}
    group = {"subscription": "00000000-0000-0000-0000-000000000000", "resourceGroups": ["a"]}
    clouds = [
        {"name": "gce", "volumes": {"provider": "gce", "project": "my-project", **reach}},
        {"name": "azure", "volumes": {"provider": "azure", **group, **reach}},
    ]
    daemon = gcd.start({"policies": [*clouds, policy(namespace)]})
    api.wait_gone(api.create(marked(namespace, "old", expires=LONG_AGO)))
    for name in ("gce", "azure"):
        daemon.wait_log("failing", source=f"volumes policy {name}")
        [line] = daemon.logs("failing", source=f"volumes policy {name}")
        assert "tokenFile" in str(line)
