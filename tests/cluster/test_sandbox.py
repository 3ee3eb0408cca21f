"""The control plane, its admin client and the fixtures around them."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import pytest

from gcd.sandbox import binaries, bodies
from gcd.sandbox.api import Api, ApiError
from gcd.sandbox.errors import SandboxError
from gcd.sandbox.processes import is_listening, reserved_port
from gcd.sandbox.waiting import wait_until
from tests.support.daemon import Gcd


def test_objects_are_reached_by_body_or_by_coordinates(api, namespace):
    pod = api.create(bodies.pod("a", namespace, spec={"nodeName": "node"}))
    api.patch("v1", "Pod", "a", namespace, {"metadata": {"labels": {"tier": "x"}}})
    api.patch(pod, [{"op": "add", "path": "/metadata/labels/more", "value": "y"}])
    api.patch_status(pod, {"phase": "Failed"})
    [listed] = api.list("v1", "Pod", namespace, selector="tier=x,more=y")
    assert listed["status"]["phase"] == "Failed"
    assert api.delete(listed) and not api.delete(listed)
    assert api.get("v1", "Pod", "a", namespace) is None
    with pytest.raises(SandboxError, match="No name"):
        api.delete("v1", "Pod", None, namespace)


def test_create_many_keeps_the_order_and_reports_a_refusal(api, namespace):
    names = [f"c{n}" for n in range(100)]
    created = api.create_many(bodies.config_map(name, namespace) for name in names)
    assert [each["metadata"]["name"] for each in created] == names
    assert api.names("v1", "ConfigMap", namespace) == set(names)
    with pytest.raises(ApiError, match="already exists"):
        api.create_many(bodies.config_map(name, namespace) for name in ("new", "c7"))


def test_the_server_accepts_what_every_builder_makes(api, namespace):
    name = namespace
    account, role = bodies.service_account(name, namespace), bodies.role(name, namespace)
    uses = bodies.pod_spec(claims=["a"], secrets=["b"], config_maps=["c"], ephemeral=["d"])
    hook = bodies.webhook("a.example.com", (name, namespace), resources=["pods"])
    for body in (
        account,
        role,
        bodies.binding(name, role, account),
        bodies.binding(name, bodies.cluster_role(name), "someone"),
        bodies.secret(name, namespace),
        bodies.service(name, namespace),
        bodies.deployment(name, namespace, uses),
        bodies.job(name, namespace),
        bodies.pv(name),
        bodies.pvc(name, namespace, volume=name),
        bodies.webhook_configuration(name, hook),
        bodies.webhook_configuration(name, hook, mutating=False),
    ):
        path = api.path(body["apiVersion"], body["kind"], None, body["metadata"].get("namespace"))
        query = {"dryRun": "All", "fieldValidation": "Strict"}
        assert api.request("POST", path, body, query=query).status == 201


def test_a_spare_user_has_only_what_it_is_granted_and_is_audited(plane, api, namespace):
    user = plane.new_user()
    limited = Api(plane.url, user.token, plane.certificate.path)
    since = plane.audit.mark()
    with pytest.raises(ApiError, match="403"):
        limited.create(bodies.config_map("a", namespace))
    role = api.create(bodies.role("r", namespace, rules=[bodies.rule([""], ["secrets"], ["list"])]))
    api.create(bodies.binding("r", role, user.name))
    path = api.path("v1", "Secret", None, namespace)
    wait_until(lambda: limited.request("GET", path, check=False).status == 200)
    writes = plane.audit.writes(since, user=user.name)
    assert [(w.verb, w.resource, w.code) for w in writes] == [("create", "configmaps", 403)]
    assert plane.audit.events(since, user=user.name, verb="list", code=200)


def test_data_outlives_the_api_server_and_the_collector_runs_on_request(private_plane):
    plane = private_plane()
    owner = plane.api.create(bodies.config_map("owner", "default"))
    dependent = plane.api.create(bodies.config_map("dependent", "default", owners=[owner]))
    plane.api.delete(owner)
    plane.kill_apiserver()
    assert not plane.api.is_ready()
    plane.start_apiserver()
    assert plane.api.exists(dependent)
    manager = plane.start_controller_manager(garbage_collector=True)
    plane.api.wait_gone(dependent)
    plane.stop_controller_manager()
    assert not manager.running


def test_a_server_that_cannot_start_says_why(private_plane):
    with pytest.raises(SandboxError, match="unknown flag: --no-such-flag"):
        private_plane(apiserver_flags=["--no-such-flag"])


PARENT = """
import sys, time
from gcd.sandbox.processes import Child, scratch_folder
with scratch_folder() as folder:
    server = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", folder, sys.argv[1]]
    child = Child(server, folder / "log")
    print(folder, flush=True)
    time.sleep(300)
"""


def test_children_and_folders_go_when_their_parent_is_killed():
    with reserved_port() as port:
        command = [sys.executable, "-c", PARENT, str(port)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as parent:
            try:
                folder = Path(parent.stdout.readline().strip())
                wait_until(lambda: is_listening(port))
            finally:
                parent.kill()
        wait_until(lambda: not is_listening(port) and not folder.exists())


def test_envtests_binaries_are_preferred(tmp_path, monkeypatch):
    (tmp_path / "etcd").touch()
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    assert binaries.server("etcd") == tmp_path / "etcd"
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path / "typo"))
    with pytest.raises(SandboxError, match="not a folder"):
        binaries.server("etcd")


def test_a_failed_download_is_retried_and_concurrent_callers_share_one(tmp_path, monkeypatch):
    downloads = []

    def download(command, **_):
        prefix = command[3]
        downloads.append(prefix.exists())
        (prefix / "bin").mkdir(parents=True)
        (prefix / "bin" / "helm").touch()
        return subprocess.CompletedProcess(command, len(downloads) == 1, "no route\n")

    monkeypatch.setenv("GCD_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
    monkeypatch.setattr(subprocess, "run", download)
    with pytest.raises(SandboxError, match="kubernetes-helm from conda-forge: no route"):
        binaries.tool("helm")
    with ThreadPoolExecutor(8) as pool:
        [path] = set(pool.map(binaries.tool, ["helm"] * 8))
    assert path.is_file() and downloads == [False, False]


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("GCD_CACHE_DIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(SandboxError, match=r"pip install 'kube-gcd\[demo\]'"):
        binaries.tool("helm")


def test_boto3_reaches_moto_through_the_environment(moto):
    ec2 = boto3.Session().client("ec2")
    assert ec2.meta.endpoint_url == moto.url
    ec2.create_volume(Size=1, AvailabilityZone="eu-west-1a")
    assert len(moto.client("ec2").describe_volumes()["Volumes"]) == 1
    moto.reset()
    assert ec2.describe_volumes()["Volumes"] == []


ECHO_DAEMON = """
import http.server, json, os, sys
from ruamel.yaml import YAML
config = YAML().load(open(sys.argv[-1]))
print(json.dumps({"event": "started", "args": sys.argv[1:], "config": config}), file=sys.stderr)
os.chdir(os.environ["HOME"])
open("readyz", "w").close()
host, port = config["http"]["listen"].split(":")
http.server.HTTPServer((host, int(port)), http.server.SimpleHTTPRequestHandler).serve_forever()
"""


def test_the_runner_fills_in_flags_and_defaults(tmp_path):
    runner = Gcd(tmp_path, "k", "name", command=(sys.executable, "-c", ECHO_DAEMON))
    try:
        daemon = runner.start({"instance": {"leaderElection": True}, "breaker": None}, "--dry-run")
        started = daemon.wait_log("started")
        assert daemon.stop() == -signal.SIGTERM
    finally:
        runner.close()
    flags = ["--dry-run", "--kubeconfig", "k", "-c", os.fspath(daemon.config)]
    assert started["args"] == ["run", *flags]
    config = started["config"]
    assert config["instance"] == {"name": "name", "namespace": "default", "leaderElection": True}
    assert config["mode"] == "enforce" and "breaker" not in config
