"""gcd and its commands on hosts whose clocks are hours off. The API server's is right."""

import json
import re
import time

import pytest

from gcd.core.model.objects import parse_time
from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.deploying import ELECTED, cache, caches, lease
from tests.support.host import on_a_host

HOURS = 5 * 3600


def is_recent(seconds):
    return abs(seconds - time.time()) < 300


def test_a_wrong_clock_shortens_no_wait(api, namespace, gcd, scene):
    orphan = api.create(cache("orphan", namespace))
    config = gcd.config({**ELECTED, "policies": [caches(namespace, unseenGrace="1h")]})
    behind = gcd.start(config, env=on_a_host(gcd, clock=-HOURS))
    since = wait_until(lambda: scene.annotations(orphan).get("gcd/orphaned-since"), what="a mark")
    assert is_recent(parse_time(since))
    assert is_recent(parse_time(lease(api, gcd)["spec"]["renewTime"]))
    assert behind.stop() == 0

    ahead = on_a_host(gcd, clock=HOURS)
    assert gcd.run("run", "--once", env=ahead).returncode == 0
    assert api.exists(orphan)


@pytest.mark.parametrize("command", [["plan"], ["explain", "cm/orphan"]], ids=lambda c: c[0])
def test_the_time_left_is_the_servers(api, namespace, gcd, command):
    api.create(cache("orphan", namespace))
    config = {"policies": [caches(namespace, unseenGrace="50m")]}
    done = gcd.run(*command, "-n", namespace, config, env=on_a_host(gcd, clock=HOURS))
    assert re.search(r"\((49m|50m).*\s+left\)", done.stdout), done.stdout


def test_an_approval_a_pause_and_the_journal_have_the_servers_time(api, namespace, gcd):
    orphan = api.create(cache("orphan", namespace))
    behind = on_a_host(gcd, clock=-HOURS)
    daemon = gcd.start({"policies": [caches(namespace, unseenGrace="never")]})
    daemon.wait_log("hold", name="orphan")
    assert gcd.run("approve", "caches", "--yes", env=behind).returncode == 0
    api.wait_gone(orphan, timeout=20)
    daemon.stop()

    # A host that is far ahead must not prune the young record either.
    owner = api.create(bodies.service("app", namespace))
    second = api.create(cache("second", namespace))
    gcd.start(env=on_a_host(gcd, clock=400 * 86400))
    api.delete(owner)
    api.wait_gone(second)
    times = {item["name"]: parse_time(item["time"]) for item in gcd.json("history")["items"]}
    assert is_recent(times["orphan"]) and is_recent(times["second"])

    assert gcd.run("pause", env=behind).returncode == 0
    state = api.get("v1", "ConfigMap", gcd.name, gcd.namespace)["data"]["state.json"]
    assert is_recent(json.loads(state)["pause"]["at"])
