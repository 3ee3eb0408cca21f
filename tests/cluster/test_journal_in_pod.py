"""`history` and `restore` with only a kubeconfig, through the real API server's pods/exec."""

import base64

import pytest

from gcd.sandbox import bodies
from gcd.sandbox.control_plane import ControlPlane
from tests.support.doctor import in_process, paste
from tests.support.kubelet import Kubelet
from tests.support.records import record_of, write_journal

HOME = "gcd-system"
PASSWORD = base64.b64encode(b"hunter2").decode()
BIG = "x" * 300_000  # many frames


@pytest.fixture(scope="module")
def plane():
    """One of its own, as these tests need a Node and the namespace gcd-system."""
    with ControlPlane() as own:
        yield own


@pytest.fixture(scope="module")
def api(plane):
    return plane.api


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pod")
    (folder / "key").write_text("k" * 32)
    (folder / "gcd.yaml").write_text("journal: {path: journal.db, keyFile: key}\n")
    deleted = [
        bodies.secret("login", "default", data={"k": PASSWORD}),
        bodies.config_map("big", "default", data={"k": BIG}),
        bodies.cluster_role("powerful"),
    ]
    write_journal(folder / "journal.db", list(map(record_of, deleted)), keyFile=str(folder / "key"))
    return folder / "gcd.yaml"


@pytest.fixture(scope="module")
def node(api, config):
    api.create(bodies.namespace(HOME))
    with Kubelet(api, config.parent) as running:
        yield running


@pytest.fixture
def kubelet(node, api):
    node.calls, node.cut_after = [], None
    yield node
    for pod in api.list("v1", "Pod"):
        api.delete(pod)


def test_a_person_needs_exec_to_read_and_their_own_rights_to_create(
    plane, api, gcd, kubelet, config
):
    kubelet.run_pod("a-evicted", HOME, config, phase="Failed")
    kubelet.run_pod("gcd", HOME, config)
    person = plane.new_user()
    gcd.kubeconfig = plane.write_kubeconfig(token=person.token)

    def grant(name, namespace, resources, verbs):
        role = api.create(bodies.role(name, namespace, rules=[bodies.rule([""], resources, verbs)]))
        api.create(bodies.binding(name, role, person.name))

    grant("list", HOME, ["pods"], ["list"])
    denied = gcd.run("history")
    assert denied.returncode == 1 and "403" in denied.stderr and "pods/exec" in denied.stderr
    assert not kubelet.calls

    grant("exec", HOME, ["pods/exec"], ["get", "create"])
    items = gcd.json("history", "--objects")["items"]
    assert [item["name"] for item in items] == ["powerful", "big", "login"]
    assert "data" not in items[2]["object"]
    assert kubelet.calls == [(HOME, "gcd", "main")]

    grant("create", "default", ["secrets", "configmaps"], ["get", "create"])
    done = gcd.run("restore", "--owner", "Tenant/acme")
    assert done.returncode == 1 and "ClusterRole/powerful: 403" in done.stdout
    assert api.get("v1", "Secret", "login", "default")["data"] == {"k": PASSWORD}
    assert api.get("v1", "ConfigMap", "big", "default")["data"] == {"k": BIG}
    assert PASSWORD not in done.stdout + done.stderr


def test_a_look_alike_pod_is_not_trusted(plane, gcd, kubelet, config, namespace):
    kubelet.run_pod("look-alike", namespace, config)
    done = gcd.run("history")
    assert done.returncode == 1 and "no running Pod in gcd-system" in done.stderr

    gcd.kubeconfig = plane.write_kubeconfig(namespace=namespace)
    done = gcd.run("restore", "ClusterRole/powerful")
    assert done.returncode == 1 and f"--gcd-namespace {namespace}" in done.stderr
    assert not kubelet.calls

    assert f"Pod {namespace}/look-alike" in gcd.run("history").stderr
    kubelet.run_pod("gcd", HOME, config)
    assert len(gcd.json("history")["items"]) == 3
    assert [pod for _, pod, _ in kubelet.calls] == ["look-alike", "gcd"]


def test_trouble_in_the_pod_is_named(gcd, kubelet, config, namespace):
    for name, path in (("good", config), ("bad", config.with_name("missing.yaml"))):
        kubelet.run_pod(name, namespace, path, labels={"app.kubernetes.io/instance": name})

    def error(*flags):
        done = gcd.run("history", "--gcd-namespace", namespace, *flags)
        assert (done.returncode, done.stdout) == (1, "")
        return done.stderr

    assert "give --gcd-pod, one of bad, good" in error()
    assert "can't read the config" in error("--gcd-pod", "bad")
    kubelet.cut_after = 100
    assert "lost the connection to the Pod" in error("--gcd-pod", "good")


def install(api, kubelet, namespace, name, config):
    """What the chart leaves in the cluster. The journal that its ConfigMap names is a decoy."""
    labels = {"app.kubernetes.io/name": "gcd", "app.kubernetes.io/instance": f"release-{name}"}
    decoy = {"config.yaml": f"journal: {{path: {config.with_name('journal.db')}}}"}
    chart = api.create(bodies.config_map(f"{name}-config", namespace, labels=labels, data=decoy))
    return chart, kubelet.run_pod(name, namespace, config, labels=labels)


def test_with_no_config_the_installed_gcds_journal_is_found(
    api, gcd, kubelet, config, namespace, monkeypatch, capsys
):
    trial = gcd.folder / "state" / "gcd" / "journal.db"
    write_journal(trial, [record_of(bodies.config_map("trial", "default"))])
    monkeypatch.setenv("XDG_STATE_HOME", str(gcd.folder / "state"))
    in_process(gcd, monkeypatch, capsys)
    assert [item["name"] for item in gcd.json("history")["items"]] == ["trial"]

    chart, pod = install(api, kubelet, namespace, "one", config)
    assert len(gcd.json("history", "--result=done")["items"]) == 3
    done = gcd.run("restore", "--policy=tenants", "--since=1h", "--dry-run")
    assert done.returncode == 1 and len(kubelet.calls) == 1
    trusted = paste(done.stderr.splitlines()[-1], gcd.folder)
    assert trusted.returncode == 0 and "ClusterRole/powerful" in trusted.stdout

    second, _ = install(api, kubelet, namespace, "two", config)
    assert f"Pod {namespace}/two" in gcd.run("history", "--gcd-name=two").stderr
    api.delete(second)
    api.patch_status(pod, {"phase": "Failed"})
    done = gcd.run("history")
    assert (done.returncode, done.stdout) == (1, "") and "give --journal FILE" in done.stderr
    api.delete(chart)
