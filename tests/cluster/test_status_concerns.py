"""`concerns` in /api/status, from real daemons, beside what `gcd status` says."""

import json
import shlex
from urllib.request import urlopen

from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.status_page import policy, start


def concerns_at(url):
    with urlopen(f"{url}api/status") as answer:
        return json.load(answer)["concerns"]


def wait_for_codes(url, *codes):
    wait_until(lambda: [each["code"] for each in concerns_at(url)] == list(codes))
    return concerns_at(url)


def test_leader_standby_and_command_agree_and_the_remedy_runs(gcd, api, namespace):
    labels = {f"{namespace}/a": "shop"}
    owner = api.create(bodies.secret("shop", namespace))
    api.create_many(bodies.role(f"r{n}", namespace, labels=labels) for n in range(3))
    policies = [policy("a", namespace, "Role", breaker={"maxDeletes": 2})]
    settings = {"instance": {"leaderElection": True}, "policies": policies}
    _, leader = start(gcd, settings)
    api.delete(owner)
    wait_for_codes(leader, "tripped")
    _, standby = start(gcd, settings)
    assert gcd.run("pause", "--reason", "moving house").returncode == 0

    pause, trip = wait_for_codes(leader, "paused", "tripped")
    assert "moving house" in pause["detail"]
    wait_until(lambda: _said(concerns_at(standby)) == _said([pause, trip]))
    told = json.loads(gcd.run("status", "-o", "json").stdout)["concerns"]
    assert _said(told) == _said([pause, trip])

    assert gcd.run(*shlex.split(pause["command"])[1:]).returncode == 0
    wait_for_codes(standby, "tripped")


def test_a_daemon_that_can_use_neither_its_lease_nor_its_state_says_so(gcd, proxy, namespace):
    proxy.on("GET", "/leases").fail(403)
    proxy.on("GET", "/configmaps").fail(403)
    settings = {"instance": {"leaderElection": True}, "policies": [policy("a", namespace, "Role")]}
    _, url = start(gcd, settings, kubeconfig=proxy.kubeconfig, ready=False)
    wait_until(lambda: _codes(url) >= {"no-leader", "state"})


def test_report_mode_has_concerns_too(gcd, namespace):
    policies = [policy("typo", namespace, "Missing.example.com")]
    _, url = start(gcd, {"mode": "report", "policies": policies})
    [concern] = wait_for_codes(url, "policy")
    assert concern["command"].startswith("kubectl api-resources")


def test_what_is_in_use_or_not_yet_due_has_a_verdict_too(gcd, api, namespace):
    def objects(name):
        return [{"kind": "ConfigMap", "selector": f"{namespace}/{name}"}]

    for name in ("used", "young"):
        api.create(bodies.config_map(name, namespace, labels={f"{namespace}/{name}": "x"}))
    api.create(bodies.job("reader", namespace, bodies.pod_spec(config_maps=["used"])))
    policies = [
        {"name": "idle", "objects": objects("used"), "unused": {"after": "7d"}},
        {"name": "aged", "objects": objects("young"), "expire": {"after": "7d"}},
    ]
    _, url = start(gcd, {"mode": "report", "policies": policies})

    def why(name):
        with urlopen(f"{url}api/object?object=ConfigMap/{namespace}/{name}") as answer:
            return json.load(answer)

    used, young = why("used"), why("young")
    assert (used["object"]["reason"], young["object"]["reason"]) == ("still-used", "not-due")
    assert [(each["name"], each["role"]) for each in used["users"]] == [("reader", "uses")]
    assert young["object"]["expiresAt"] < young["object"]["goesAt"]  # its grace comes after


def _codes(url):
    try:
        return {each["code"] for each in concerns_at(url)}
    except OSError:
        return set()


def _said(concerns):
    """Each process has a config file of its own, which its commands name."""
    return [each | {"command": each["command"].partition(" --config")[0]} for each in concerns]
