"""Someone on call, with a kubeconfig and no config file, beside a gcd that the chart installed."""

import base64
import json
import os
import re
import shlex
from contextlib import closing, contextmanager
from functools import partial

import pytest
import urllib3

from gcd.sandbox import bodies
from gcd.sandbox.control_plane import ControlPlane
from gcd.sandbox.waiting import wait_until
from tests.support import manual
from tests.support.daemon import Gcd
from tests.support.installing import Release
from tests.support.kubelet import Kubelet

GROUP = "example.com"
CONFIG = """\
mode: enforce
policies:
  - name: tenants
    dependents: [{kind: ConfigMap, namespaces: [shared]}, {kind: Widget}%s]
    owner: {kind: Tenant, name: {label: tenant}}
    grace: 0s
    unseenGrace: 0s
    breaker: {maxDeletes: 3}
"""


@pytest.fixture(scope="module")
def own_plane():
    """With the names that the manual uses, and with no other gcd."""
    with ControlPlane() as plane:
        plane.start_controller_manager(wait=False)
        plane.api.install_crd(GROUP, "Tenant", False)
        plane.api.install_crd(GROUP, "Widget", versions=["v1beta1", "v1"])
        plane.api.create(bodies.namespace("gcd-system"))
        yield plane


def typed(release, command, kubeconfig, expect=0):
    """Paste a command, and answer y if it asks."""
    done = release.paste(f"export KUBECONFIG={shlex.quote(str(kubeconfig))}; exec <<< y\n{command}")
    assert done.returncode == expect, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def test_the_quick_start_works_as_it_is_written(own_plane, offline_gcd, monkeypatch):
    api, folder, daemon = own_plane.api, offline_gcd.folder, None
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))  # where its journal goes
    shell = Release(own_plane, "default", offline_gcd)
    (config,) = manual.blocks("quick-start.md", "yaml")
    (folder / "gcd.yaml").write_text(config + "http: {listen: false, ui: false}\n")
    printed = {}
    for command in manual.commands("quick-start.md"):
        if command == "gcd run -c gcd.yaml":
            words = ("-c", folder / "gcd.yaml")
            daemon = offline_gcd.start(*words, kubeconfig=own_plane.kubeconfig, ready=False)
            daemon.wait_log("ready")
        else:
            output = typed(shell, f"cd {shlex.quote(str(folder))}; {command}", own_plane.kubeconfig)
            printed[command.partition(" -")[0].partition("  ")[0]] = output
    assert "shop-cache" in printed["gcd explain namespace/shop"]
    assert "is running" in printed["gcd status"]
    assert "shop-cache" in printed["gcd history"]
    daemon.stop()
    assert api.delete("v1", "ConfigMap", "shop-cache", "shared")
    assert api.delete("v1", "ConfigMap", "gcd", "default")
    assert api.delete("coordination.k8s.io/v1", "Lease", "gcd", "default")


class Ward:
    """The installed gcd, and the responder who looks after it."""

    def __init__(self, release):
        self.release, self.api, self.admin = release, release.api, release.plane.kubeconfig
        if not self.api.exists("v1", "Namespace", "shared"):
            self.api.create(bodies.namespace("shared"))
        release.install("-f", release.values_for(CONFIG % "", "--any-kind"))
        self.access = release.responder()
        self.daemon = release.start()

    def type(self, command, expect=0):
        return typed(self.release, command, self.access, expect)

    def administer(self, command):
        return typed(self.release, command, self.admin)

    def status(self):
        return json.loads(self.type("gcd status -o json"))

    def on_the_page(self):
        document = urllib3.request("GET", f"{self.release.status_page}/api/status").json()
        return [each for each in document["concerns"] if each["needsPerson"]]

    def agreed(self, code):
        """The concern with this code, once `status`, `doctor` and the page all show it alike."""

        def among(concerns):
            return next((each for each in concerns if each["code"] == code), None)

        on_page = self.daemon.running and wait_until(lambda: among(self.on_the_page()), what=code)
        concern = wait_until(lambda: among(self.status()["concerns"]), what=f"{code} in status")
        findings = json.loads(self.type("gcd doctor --exit-code -o json", expect=3))["items"]
        assert any(
            each["reason"] == code and concern["title"] in each["message"]
            and each["fix"] == concern["command"]
            for each in findings
        )  # fmt: skip
        assert concern["needsPerson"]
        if on_page:
            assert (on_page["title"], on_page["remedy"]) == (concern["title"], concern["remedy"])
        return concern

    def wait_well(self):
        wait_until(lambda: not self.on_the_page(), what="the page to show no concern")
        wait_until(lambda: not self.status()["needsPerson"], what="status to show no concern")

    def tenant(self, name, *objects):
        """A live Tenant and its ConfigMaps, all of which gcd has seen."""
        owner = self.api.create(bodies.resource(f"{GROUP}/v1", "Tenant", name))
        return owner, [self.config_map(each, name) for each in objects]

    def config_map(self, name, tenant, **extra):
        body = bodies.config_map(name, "shared", labels={"tenant": tenant}, **extra)
        return self.api.create(body)

    def trip(self, **tenants):
        """Lose these Tenants at once. Return each one's ConfigMaps, which the breaker holds."""
        made = {name: self.tenant(name, *objects) for name, objects in tenants.items()}
        self.type("gcd pause")
        wait_until(lambda: any(each["code"] == "paused" for each in self.on_the_page()))
        for owner, _ in made.values():
            self.api.delete(owner)
        wait_until(lambda: any(each["code"] == "tripped" for each in self.on_the_page()))
        self.type("gcd resume")
        return [objects for _, objects in made.values()]

    @contextmanager
    def dead_webhook(self, operation, target):
        """Refuse one operation on the objects that have a target's kind and labels."""
        rule = {"apiGroups": ["*"], "apiVersions": ["v1"], "operations": [operation]}
        hook = bodies.webhook(
            "guard.example.com",
            ("nobody", "shared"),
            rules=[rule | {"resources": [f"{target['kind'].lower()}s"]}],
            objectSelector={"matchLabels": target["metadata"]["labels"]},
            failurePolicy="Fail",
        )
        webhook = self.api.create(bodies.webhook_configuration("guard", hook, mutating=False))
        call = ("DELETE", None) if operation == "DELETE" else ("PUT", target)
        dry_run = partial(self.api.request, call[0], self.api.path(target), call[1], check=False)
        wait_until(lambda: dry_run(query={"dryRun": "All"}).status == 500)
        yield
        self.api.delete(webhook)

    def restart(self):
        self.daemon.stop()
        self.daemon = self.release.start()


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    with closing(Gcd(tmp_path_factory.mktemp("on-call") / "gcd", None, "gcd")) as gcd:
        yield gcd


@pytest.fixture(scope="module")
def ward(own_plane, runner):
    return Ward(Release(own_plane, "gcd-system", runner))


def test_an_incident_from_the_trip_to_the_resume(ward):
    api, responder = ward.api, ward.release.responder_name
    one, other = ward.trip(one=["one-a", "one-b"], other=["other-a", "other-b"])
    tripped = ward.agreed("tripped")
    assert f"Tenant.{GROUP}/one (2)" in tripped["detail"]
    assert "has tripped" in ward.type("gcd status --exit-code", expect=3)
    preview = ward.type(tripped["command"])
    assert "would let gcd delete 4 objects" in preview

    why = json.loads(ward.type("gcd explain cm one-a -A -o json"))
    assert (why["reason"], why["notBefore"]) == ("breaker-tripped", None)
    assert "Approved 2 deletions" in ward.type(why["next"]["command"] + " --reason 'it has left'")
    api.wait_gone(*one)
    assert (
        "holds no objects"
        in ward.release.paste(
            f"KUBECONFIG={ward.access} gcd approve tenants --owner tenant/one --yes"
        ).stderr
    )

    ward.type("gcd pause --policy tenants --for 2h --reason migration")
    ward.type("gcd pause --reason 'a second pause'")
    why = json.loads(ward.type("gcd explain cm/other-a -n shared -o json"))
    assert sorted(each["code"] for each in why["concerns"]) == ["paused", "paused", "tripped"]
    assert "Nothing goes yet" in ward.type(preview.rpartition("To do that: ")[2])
    assert "Still in force" in ward.type("gcd resume")
    paused = ward.agreed("paused")
    assert paused["detail"] == f"{responder} paused it: migration"
    assert all(map(api.exists, other))
    ward.type(paused["command"])
    api.wait_gone(*other)
    ward.wait_well()
    acts = [(each["by"], each["what"].split()[0], each["why"]) for each in ward.status()["acts"]]
    assert acts[5] == (responder, "approved", "it has left")
    assert [what for _, what, _ in acts[:5]] == [
        "resumed",
        "resumed",
        "approved",
        "paused",
        "paused",
    ]


def test_a_webhook_refuses_every_delete(ward):
    owner, (guarded,) = ward.tenant("guarded", "guarded")
    with ward.dead_webhook("DELETE", guarded):
        ward.api.delete(owner)
        refused = ward.agreed("refused")
        assert "guard.example.com" in refused["detail"] and refused["since"]
        assert "guard.example.com" in ward.type(refused["command"])
    ward.api.wait_gone(guarded)
    ward.wait_well()


def test_a_policy_needs_a_right_that_the_role_lacks(ward):
    config = ward.release.gcd.folder / "wider.yaml"
    config.write_text(CONFIG % ", {kind: LimitRange}")
    ward.release.install("--reuse-values", f"--set-file=config={config}")
    ward.release.mount()
    lacking = ward.agreed("missing-rights")
    assert "limitranges" in lacking["detail"]
    ward.administer(lacking["command"])
    ward.wait_well()


def test_a_kind_fails(ward):
    api = ward.api
    widget = api.create(bodies.resource(f"{GROUP}/v1beta1", "Widget", "old", "shared"))
    definition = ("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"widgets.{GROUP}")
    service = {"name": "converter", "namespace": "shared"}
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}}
    api.patch(*definition, {"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}})
    failing = ward.agreed("failing-kind")
    assert "Widget" in failing["title"]
    findings = json.loads(ward.type(failing["command"] + " -o json"))["items"]
    (finding,) = (each for each in findings if each["name"] == f"widgets.{GROUP}")
    ward.administer(f"cd {ward.release.gcd.folder}; {finding['fix']}")
    ward.wait_well()
    api.delete(widget)


def test_the_runbook_works_as_it_is_written(ward):
    api, access = ward.api, ward.access
    shop, blog = ward.trip(shop=["shop-cache", "shop-a"], blog=["blog-a", "blog-b"])
    api.create(bodies.config_map("settings", "shared"))
    ward.access = ward.release.responder(exec=True, keep=True, restore=True)
    first = ("GcdBreakerTripped", "gcd deleted something that it should not have")
    waves = [manual.commands("runbook.md", heading) for heading in first]
    (granting,) = manual.commands("runbook.md", "Granting missing rights")
    try:
        for command in waves[0]:
            ward.type(command)
        api.wait_gone(*shop, *blog)
        with Kubelet(api, ward.release.gcd.folder) as kubelet:
            pod = ward.release.show_pod(kubelet)
            for command in waves[1]:
                ward.type(command)
            assert all(
                api.exists("v1", "ConfigMap", name, "shared") for name in ("shop-a", "blog-b")
            )
            api.request("DELETE", api.path(pod), query={"gracePeriodSeconds": 0})
        done = {*waves[0], *waves[1], granting}
        for command in dict.fromkeys(manual.commands("runbook.md")):
            if command not in done:
                ward.type(command)
        ward.administer(granting)
    finally:
        ward.access = ward.release.responder() or access


def test_the_journal_is_full(ward):
    ward.release.install("--reuse-values", "--set=journal.maxSizeMiB=1")
    ward.restart()
    data = [{"blob": base64.b64encode(os.urandom(700_000)).decode()} for _ in range(2)]
    large = [ward.config_map(f"large-{n}", "nobody", data=each) for n, each in enumerate(data)]
    full = ward.agreed("journal")
    assert "journal.maxSizeMiB" in full["detail"]
    assert any(map(ward.api.exists, large))
    ward.type(full["command"])
    ward.release.install("--reuse-values", "--set=journal.maxSizeMiB=100")
    ward.restart()
    ward.api.wait_gone(*large)
    ward.wait_well()


def test_gcd_is_stopped_and_then_may_not_take_its_lease(ward):
    ward.daemon.stop()
    stopped = ward.agreed("not-running")
    ward.type(stopped["command"])
    assert re.search("These counts are old", ward.type("gcd status"))
    done = ward.release.paste(f"KUBECONFIG={ward.access} gcd explain namespace/shared")
    assert "gcd is not running" in done.stderr

    with ward.dead_webhook("UPDATE", ward.release.get("Lease", "gcd", "coordination.k8s.io/v1")):
        ward.daemon = ward.release.start(ready=False)
        ward.daemon.wait_log(source="lease")
        leaderless = ward.agreed("no-leader")
        assert "guard.example.com" in leaderless["detail"]
        assert "guard.example.com" in ward.type(leaderless["command"])
    ward.wait_well()
