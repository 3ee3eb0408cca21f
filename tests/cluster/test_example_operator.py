"""`gcd.adopt` and the example operator, on the real API server."""

import os
import sys

from ruamel.yaml import YAML

from gcd import adopt
from gcd.sandbox import bodies
from gcd.sandbox.processes import Child
from tests.support.deploying import ROOT
from tests.support.doctor import in_process

EXAMPLE = ROOT / "examples" / "operator"


def shipped(name):
    return YAML(typ="safe", pure=True).load(EXAMPLE / name)


def test_gcd_collects_the_operators_child_in_another_namespace(
    api, proxy, gcd, new_namespace, tmp_path
):
    home, shared = new_namespace(), new_namespace()
    crd = api.serve_crd(shipped("crd.yaml"))
    leaving, staying = (
        api.create(shipped("workspace.yaml") | {"metadata": {"name": name, "namespace": home}})
        for name in ("leaving", "staying")
    )
    orphan, kept = (bodies.config_map(f"{home}.{name}", shared) for name in ("leaving", "staying"))
    config = shipped("gcd.yaml")
    config["policies"][0]["grace"] = "0s"
    config["policies"][0]["dependents"][0]["namespaces"] = [shared]
    command = [sys.executable, str(EXAMPLE / "workspaces.py"), shared]
    env = os.environ | {"KUBECONFIG": str(proxy.kubeconfig)}
    # A server answers so for a CRD that was only just made.
    refusals = [proxy.on("GET", "/workspaces", times=1).fail(code) for code in (429, 504)]
    operator = Child(command, tmp_path / "operator.log", env=env, name="the operator")
    try:
        operator.wait_for(lambda: api.exists(orphan) and api.exists(kept), "both children", 60)
        for refusal in refusals:
            refusal.wait_hit()
        gcd.start(config)
        api.delete(leaving)
        api.wait_gone(orphan)
        assert api.exists(kept) and api.exists(staying) and operator.running
    finally:
        operator.kill()
        gcd.close()
        api.delete(crd)


def test_adopt_writes_what_link_writes(api, gcd, namespace, new_namespace, monkeypatch, capsys):
    run = in_process(gcd, monkeypatch, capsys).run
    owner = api.create(bodies.secret("x" * 100, new_namespace()))  # too long for a label
    target = "Secret/{namespace}/{name}".format_map(owner["metadata"])
    for name, flags in (("plain", []), ("pinned", ["--uid"])):
        linked = api.create(bodies.config_map(name, namespace, labels={"app": "web"}))
        assert run("link", f"cm/{namespace}/{name}", "--owner", target, *flags).returncode == 0
        assert adopt(linked, owner, uid=bool(flags))["metadata"]["annotations"]
        for field in ("labels", "annotations"):
            assert linked["metadata"][field] == api.get(linked)["metadata"][field]
        api.delete(linked)
