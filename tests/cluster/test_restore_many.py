"""Restoring many objects at once, and going on after a restore was cut short."""

import os
import re
import signal
import time
from copy import copy

import pytest

from gcd.cli.render.restores import PROGRESS_OBJECTS
from gcd.sandbox import bodies
from gcd.sandbox.processes import Child
from tests.support.cleaners import controlled_by
from tests.support.daemon import COMMAND
from tests.support.doctor import in_process, paste
from tests.support.records import record_of, write_journal
from tests.support.restoring import collect, references, restore, results

__all__ = ["collect"]


@pytest.fixture
def undo(gcd, monkeypatch, capsys):
    """A gcd that runs in this process, which is quicker, and finds the same journal."""
    quick = in_process(copy(gcd), monkeypatch, capsys)
    monkeypatch.setenv("STATE_DIRECTORY", str(gcd.folder))
    return quick


def cut_short(gcd, stuck, how, *words):
    """Run `restore` until the proxy holds one of its requests, and signal it then."""
    with stuck:
        child = Child([*COMMAND, "restore", *words], gcd.folder / "restore.log", env=os.environ)
        try:
            stuck.wait_hit()
            child.signal(how)
            return child.wait(60), child.log()
        finally:
            child.kill()


def test_a_policys_last_hour_is_undone_though_the_restore_is_cut_short(
    api, gcd, undo, scene, proxy
):
    many = scene.config_maps(PROGRESS_OBJECTS + 5, "acme")
    web = scene.linked(bodies.deployment("web", scene.namespace), "beta")
    other = scene.linked(bodies.service_account("other", scene.namespace), "acme")
    old = bodies.config_map("old", scene.namespace)
    write_journal(gcd.journal, [record_of(old, time=time.time() - 7200)])
    policies = [
        scene.policy("ConfigMap", "Deployment"),
        scene.policy("ServiceAccount", name="rest"),
    ]
    config = gcd.config({"policies": policies, "limits": {"requestsPerSecond": 1000}})
    assert gcd.run("run", "--once").returncode == 0
    api.wait_gone(web, other)
    names = {body["metadata"]["name"] for body in many}

    asked = ("--policy", "tenants", "--since", "1h")
    planned = restore(undo, *asked, "--dry-run")
    assert results(planned) == dict.fromkeys([*names, "web"], "would-restore")
    assert not scene.remaining()

    stuck = proxy.on("GET", f"/{list(planned)[40]}$").hang()
    flags = (f"--config={config}", f"--kubeconfig={proxy.kubeconfig}")
    status, printed = cut_short(gcd, stuck, signal.SIGINT, *asked, *flags)
    assert status == 1 and "stopped with 66 objects to go: it was interrupted" in printed
    assert len(scene.remaining()) == 40
    # Also at the start, for a process that is killed; and with a time that doesn't move.
    first, last = re.findall(r"gcd restore .*", printed)
    assert first == last and re.search(r"--since=\d{4}-.*Z", last)

    again = paste(last, gcd.folder)
    assert again.returncode == 0, again.stderr
    assert "100 of 106: 40 present, 60 restored" in again.stderr
    assert "106 of 106: 40 present, 66 restored" in again.stderr
    assert gcd.run("run", "--once").returncode == 0  # the policy is still as it was
    assert scene.remaining() == names and api.get(web)["spec"] == web["spec"]
    assert not api.exists(old) and not api.exists(other)


def test_a_second_run_finishes_what_a_killed_one_began(
    api,
    gcd,
    undo,
    proxy,
    namespace,
    collect,
):
    role = {"example.com/role": "reader"}
    account = api.create(bodies.service_account("default", namespace, annotations=role))
    parent = api.create(bodies.config_map("parent", namespace, data={"k": "old"}))
    web = api.create(bodies.deployment("web", namespace, owners=[parent]))
    data = api.create(bodies.config_map("data", namespace, data={"k": "v"}, **controlled_by(web)))
    child = api.create(bodies.service("child", namespace, owners=[web]))
    collect(api.get("v1", "Namespace", namespace), account, parent, web, data, child)

    # The account and the Deployment fail, and what the Deployment owns comes back without it.
    with proxy.on("POST", "/(serviceaccounts|deployments)$").fail(403):
        items = restore(undo, "ns", namespace, kubeconfig=proxy.kubeconfig, status=1)
    assert {name for name in items if items[name]["result"] == "failed"} == {"default", "web"}
    assert references(api.get(child)) == references(api.get(data)) == []
    api.create(bodies.service_account("default", namespace))  # as Kubernetes does
    api.patch(parent, {"data": {"k": "changed by its controller"}})

    flags = (f"--journal={gcd.journal}", f"--kubeconfig={proxy.kubeconfig}")
    stuck = proxy.on("PATCH", "/configmaps/data$").hang()
    cut_short(gcd, stuck, signal.SIGKILL, f"ns/{namespace}", *flags)
    assert api.exists(web) and references(api.get(data)) == []

    assert results(restore(undo, "ns", namespace))["data"] == "restored"
    new_parent, new_web = (api.get(body)["metadata"]["uid"] for body in (parent, web))
    assert references(api.get(web)) == [new_parent]
    assert references(api.get(child)) == references(api.get(data)) == [new_web]
    assert api.get(account)["metadata"]["annotations"] == role
    assert api.get(parent)["data"] == {"k": "changed by its controller"}
    assert set(results(restore(undo, "ns", namespace)).values()) == {"present"}


@pytest.fixture
def dozen(gcd, undo, namespace):
    """Runs `restore` on a journal of the ConfigMaps c0 to c11."""
    gone = [bodies.config_map(f"c{n}", namespace) for n in range(12)]
    write_journal(
        gcd.journal, [record_of(body, time=time.time() - n) for n, body in enumerate(gone)]
    )
    return lambda *words, **options: undo.run(
        "restore", *words, f"--journal={gcd.journal}", **options
    )


def test_several_names_come_back_together_or_not_at_all(api, gcd, namespace, dozen):
    typo = dozen("cm", "c0", "nosuch", "-n", namespace)
    assert typo.returncode == 1 and "no deletion of ConfigMap/nosuch" in typo.stderr
    assert not api.exists("v1", "ConfigMap", "c0", namespace)
    assert f"ConfigMap/{namespace}/c11" in paste(typo.stderr.splitlines()[-1], gcd.folder).stdout

    assert dozen("cm", "c0", "c1", "-n", namespace).returncode == 0
    assert dozen(f"cm/{namespace}/c2", f"configmaps/{namespace}/c3").returncode == 0
    assert api.names("v1", "ConfigMap", namespace) - {"kube-root-ca.crt"} == {
        "c0",
        "c1",
        "c2",
        "c3",
    }


def test_a_failure_is_repeated_at_the_end_and_a_lost_server_stops_the_run(proxy, dozen):
    asked = ("--policy=tenants", "--since=1h")
    with proxy.on("POST", where=lambda request: b'"c1"' in request.body).fail(403):
        done = dozen(*asked, kubeconfig=proxy.kubeconfig)
    assert done.returncode == 1 and "12 of 12: 11 restored, 1 failed" in done.stderr
    assert re.search(r"failed: ConfigMap/\S+/c1: 403", done.stderr)

    proxy.on("GET", r"/configmaps/c(?!0$)").fail(401)
    done = dozen(*asked, kubeconfig=proxy.kubeconfig)
    assert done.returncode == 1 and "stopped with 9 objects to go: 401" in done.stderr
    assert "11 of 12 objects could not be restored" in done.stderr
