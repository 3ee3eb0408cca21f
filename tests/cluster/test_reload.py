import os
import signal
import socket
from contextlib import suppress

import pytest

from gcd.sandbox import bodies
from gcd.sandbox.processes import scratch_folder
from gcd.sandbox.waiting import wait_until
from tests.support.deploying import ELECTED, another_admin, cache, caches, lease


def reload(daemon, changes):
    before = len(daemon.logs("reloaded"))
    daemon.config.update(changes)
    daemon.signal(signal.SIGHUP)
    daemon.wait_for(lambda: len(daemon.logs("reloaded")) > before, "a reload")


def test_a_reload_switches_between_reporting_and_enforcing(plane, api, namespace, gcd):
    user, access = another_admin(plane)
    first = api.create(cache("first", namespace))
    settings = {**ELECTED, "mode": "report", "policies": [caches(namespace)]}
    daemon = gcd.start(settings, kubeconfig=access)
    daemon.wait_log("would collect", name="first")
    assert not plane.audit.writes(user=user)
    assert not plane.audit.events(user=user, resource="leases", name=gcd.name)
    assert not gcd.journal.exists()

    reload(daemon, {"mode": "enforce"})
    api.wait_gone(first)
    assert gcd.journal.exists()

    reload(daemon, {"mode": "report"})
    wait_until(lambda: "holderIdentity" not in lease(api, gcd)["spec"], what="the release")
    second = api.create(cache("second", namespace))
    daemon.wait_log("would collect", name="second")
    assert api.exists(second)

    reload(daemon, {"mode": "enforce"})
    api.wait_gone(second)


def test_dry_run_and_the_fixed_keys_outlast_a_reload(plane, api, namespace, gcd):
    user, access = another_admin(plane)
    api.create(cache("orphan", namespace))
    daemon = gcd.start("--dry-run", {**ELECTED, "policies": []}, kubeconfig=access)
    policies = [caches(namespace, mode="enforce")]
    reload(daemon, {"policies": policies, "http": {"listen": False}, "limits": {"workers": 3}})
    daemon.wait_log("would collect", name="orphan")
    assert daemon.logs("restart needed", keys="http, limits.workers")
    assert daemon.is_ready()
    assert daemon.stop() == 0
    assert not plane.audit.writes(user=user)


def test_an_unchanged_config_is_not_listed_again(api, namespace, gcd, proxy):
    policy = caches(namespace)
    policy["dependents"][0]["where"] = "metadata.name != 'spared'"
    policy["owner"]["name"]["pattern"] = "^(.+)$"
    daemon = gcd.start({"policies": [policy]}, kubeconfig=proxy.kubeconfig)
    api.wait_gone(api.create(cache("before", namespace)))

    def lists():
        return len(proxy.seen("GET", "^/api/v1/(configmaps|services)$", watch=False))

    before = lists()
    reload(daemon, {})
    api.wait_gone(api.create(cache("after", namespace)))
    assert lists() == before


def test_a_bad_config_leaves_the_old_one_running(api, namespace, gcd):
    daemon = gcd.start({"policies": [caches(namespace)]})
    daemon.config.update({"mode": "enforc"})
    daemon.signal(signal.SIGHUP)
    error = daemon.wait_log("failing", source="config")["error"]
    assert "the old one still runs" in error
    assert "enforc" in error
    api.wait_gone(api.create(cache("orphan", namespace)))

    daemon.config.update({"mode": "enforce"})  # with no signal
    daemon.wait_log("recovered", source="config")


def test_a_wait_goes_on_across_a_reload(api, namespace, gcd):
    owner = api.create(bodies.service("app", namespace))
    member = api.create(cache("cache", namespace))
    daemon = gcd.start({"policies": [caches(namespace, grace="50s", unseenGrace="never")]})
    api.delete(owner)
    daemon.wait_log("wait", name="cache", reason="grace")
    # Had gcd forgotten that it saw the owner, the object would now wait for ever.
    reload(daemon, {"policies": [caches(namespace, grace="1s", unseenGrace="never")]})
    api.wait_gone(member, timeout=40)


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_of_each_state(namespace, gcd, unique, abstract):
    heard = []

    def hear(word, count=1):
        def enough():
            with suppress(BlockingIOError):
                while True:
                    heard.append(listener.recv(4096).decode())
            return sum(message.startswith(word) for message in heard) >= count

        wait_until(enough, what=word)

    with scratch_folder() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        address = f"@{unique()}" if abstract else os.fspath(folder / "notify")
        listener.bind("\0" + address[1:] if abstract else address)
        listener.setblocking(False)
        env = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": 6_000_000}
        daemon = gcd.start({"policies": [caches(namespace)]}, env=env, ready=False)
        hear("READY=1")
        assert daemon.is_ready()
        daemon.signal(signal.SIGHUP)
        hear("READY=1", 2)
        hear("WATCHDOG=1", 2)
        assert daemon.stop() == 0
        hear("STOPPING=1")

    states = [message.split("\n") for message in heard if message != "WATCHDOG=1"]
    assert [lines[0] for lines in states] == ["READY=1", "RELOADING=1", "READY=1", "STOPPING=1"]
    assert states[0][1] == "STATUS=Policies: 1 enforcing, 0 reporting"
    assert states[1][1].removeprefix("MONOTONIC_USEC=").isdecimal()
