"""`plan` and `validate` as a preview that can be trusted."""

import json
import re
from contextlib import closing
from types import SimpleNamespace

import pytest
from rich.console import Console

from gcd.core.model.bulletin import BULLETIN_KEY
from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until
from tests.support.daemon import Gcd
from tests.support.doctor import in_process, paste
from tests.support.helm import Helm
from tests.support.installing import released
from tests.support.scene import GROUP, Scene, name_of


@pytest.fixture
def cli(gcd, tmp_path, monkeypatch, capsys):
    """Commands in this process, which print 80 columns. `gcd` still starts daemons."""
    narrow = lambda **options: Console(**options | {"width": 80})  # noqa: E731
    monkeypatch.setattr("rich.console.Console", narrow)
    with closing(Gcd(tmp_path / "cli", gcd.kubeconfig, gcd.name)) as runner:
        yield in_process(runner, monkeypatch, capsys)


def words(text):
    return " ".join(text.split())


def names(items):
    return {item["name"] for item in items}


def commands(text):
    return re.findall(r"^  (gcd .*)$", text, re.MULTILINE)


def wait_published(api, gcd):
    def has_status():
        state = api.get("v1", "ConfigMap", gcd.name, gcd.namespace) or {}
        return BULLETIN_KEY in state.get("data", {})

    wait_until(has_status, what="the daemon's status")


def lay_out(scene):
    """A lost tenant with three stages, a chain, a child, and one object that an outsider uses."""
    api, home, chain = scene.api, scene.namespace, f"{scene.key}-widget"
    idle = {"spec": {"replicas": 0}}
    web = bodies.deployment("web", home, bodies.pod_spec(config_maps=["mounted"]), **idle)
    web = scene.linked(web | {"kind": "ReplicaSet"}, "lost")
    child = bodies.config_map("child", home)
    child["metadata"]["ownerReferences"] = [bodies.owner_reference(web)]
    api.create(child)
    scene.linked(scene.widget("gadget"), "lost")
    api.create(bodies.config_map("chained", home, labels={chain: "gadget"}))
    scene.config_map("mounted", "lost", labels={"tier": "cache"})
    scene.config_map("borrowed", "lost")
    scene.config_map("wanted", scene.tenant())
    outsider = bodies.deployment("other", home, bodies.pod_spec(config_maps=["borrowed"]), **idle)
    api.create(outsider | {"kind": "ReplicaSet"})
    owner = {"kind": f"Widget.{GROUP}", "name": {"label": chain}}
    tenants = scene.policy("ReplicaSet", f"Widget.{GROUP}", "ConfigMap")
    return {"policies": [tenants, scene.policy(name="widgets", owner=owner)]}


@pytest.fixture(scope="module")
def lost(api, unique):
    scene = Scene(api, name_of(api.create(bodies.namespace(unique("plan")))), unique)
    return SimpleNamespace(config=lay_out(scene), scene=scene, home=scene.namespace)


def test_plan_and_the_log_of_a_report_show_all_that_enforcing_then_deletes(api, scene, gcd, cli):
    config = gcd.config(lay_out(scene), mode="report")
    plan = cli.json("plan", config=config)
    first_hand = names(x for x in plan["items"] if x["wouldGo"]) | names(plan["following"])
    assert names(plan["following"]) == {"chained"} and names(plan["secondHand"]) == {"child"}
    assert [(x["matched"], x["kept"], x["wouldDelete"]) for x in plan["policies"]] == [
        (5, 1, 3),
        (1, 1, 1),
    ]
    later = cli.json("plan", "--after-grace", config=config)
    assert names(x for x in later["items"] if x["wouldGo"]) == first_hand
    assert later["secondHand"] == plan["secondHand"]

    table = cli.run("plan", config=config).stdout
    home, said = scene.namespace, words(table)
    assert f"Kubernetes would then delete: with ReplicaSet/{home}/web: 1 ConfigMap" in said
    assert f"their turn comes: ConfigMap/{home}/borrowed: it is in use by ReplicaSet/" in said
    assert "tenants (report): 5 matched, 1 kept," in said
    assert plan["policies"][0]["sentence"] in said
    assert "enforcing would delete 4 objects, and Kubernetes 1 more with them." in said
    assert max(map(len, table.splitlines())) <= 80

    daemon = gcd.start(config)
    daemon.wait_log("would collect", name="child")
    assert sorted(x["name"] for x in daemon.logs("would collect")) == sorted([*first_hand, "child"])
    daemon.kill()
    config.update({"mode": "enforce"})
    enforcing = gcd.start(config)
    wait_until(lambda: len(enforcing.logs("deleted")) >= len(first_hand), what="the deletions")
    assert names(enforcing.logs("deleted")) == first_hand
    assert api.names("v1", "ConfigMap", home) >= {"borrowed", "wanted"}


def test_one_dry_run_logs_every_stage(lost, gcd):
    done = gcd.run("run", "--once", "--dry-run", lost.config)
    lines = [json.loads(line) for line in done.stderr.splitlines()]
    logged = names(line for line in lines if line["event"] == "would collect")
    assert logged == {"web", "gadget", "mounted", "chained", "child"}


def test_kubectls_flags_narrow_a_plan(lost, cli):
    config, home = cli.config(lost.config), lost.home

    def listed(*flags):
        done = cli.run("plan", *flags, "-o", "name", config=config)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    assert listed("-l", "tier in (cache)") == [f"ConfigMap/{home}/mounted"]
    assert listed("--policy", "widgets") == [f"ConfigMap/{home}/chained"]
    assert listed("-n", "default") == []
    assert f"ReplicaSet.apps/{home}/web" in listed("-n", "default", "-A")
    wide = words(cli.run("plan", "-o", "wide", config=config).stdout)
    assert "owner-gone: owner Tenant/lost is gone" in wide
    assert f"ConfigMap/{home}/child, with ReplicaSet/{home}/web" in wide
    for flags, status, error in (
        (("-n", f"{home}x"), 1, f"there is no namespace {home}x; did you mean {home}?"),
        (("-n", "No/such"), 2, "is not the name of a namespace"),
        (("-l", "a b"), 2, "--selector: 'a b' is not a selector term"),
        (("--policy", "tenant"), 2, "did you mean tenants?"),
    ):
        done = cli.run("plan", *flags, config=config)
        assert (done.returncode, done.stdout) == (status, "") and error in done.stderr


def test_a_mistyped_label_does_not_look_like_a_clean_cluster(lost, cli):
    key = lost.scene.key
    owner = {"kind": f"Tenant.{GROUP}", "name": {"label": key[:-1]}}
    policy = lost.scene.policy({"kind": "ConfigMap", "namespaces": [lost.home]}, owner=owner)
    said = words(cli.run("plan", config=cli.config(policies=[policy])).stdout)
    assert "tenants (enforce): 0 matched" in said
    assert f"It looks for the label {key[:-1]}, and some ConfigMap has the label {key}." in said
    assert said.endswith("Nothing to collect, as no policy matches any object.")


def test_a_fixed_name_that_was_meant_as_a_label_is_warned_of(lost, cli):
    scene, short = lost.scene, lost.scene.key.partition("/")[2]
    entry = {"kind": "ConfigMap", "namespaces": [lost.home]}

    def warnings(command, name):
        policy = scene.policy(entry, owner={"kind": f"Tenant.{GROUP}", "name": name})
        done = cli.run(command, config=cli.config(policies=[policy]))
        assert done.returncode == 0
        return [line for line in done.stderr.splitlines() if "Did you mean" in line]

    [warning] = warnings("plan", short)
    assert f"no Tenant is called {short}" in warning
    assert warning.endswith(f"Did you mean `name: {{label: {scene.key}}}`?")
    assert warnings("validate", short) == [warning]
    assert warnings("validate", "no-such-label") == []
    scene.tenant(short)
    assert warnings("validate", short) == []


def test_helm_orphans_read_well_and_an_excluded_namespace_spares_them_all(
    plane, api, new_namespace, unique, cli, tmp_path
):
    helm, home, release = Helm(plane, tmp_path), new_namespace("old"), unique("app")
    labels = {"labels": {"release": release}}
    role = bodies.cluster_role(release, **labels)
    helm.install(release, home, role, *(bodies.config_map(name, home, **labels) for name in "ab"))
    helm.lose(release, home)
    selector = {"matchLabels": labels["labels"]}
    kinds = [{"kind": kind, "selector": selector} for kind in ("cm", "ClusterRole")]
    preset = {"preset": "helm", "dependents": kinds}
    table = cli.run("plan", config=cli.config(policies=[preset], mode="report")).stdout
    assert table.splitlines()[:5] == [
        f"Helm release {release} is gone from the namespace {home}  policy helm",
        "gcd never saw the owner, so it needs an approval",
        f"├── hold    stage 4  ConfigMap/{home}/a",
        f"├── hold    stage 4  ConfigMap/{home}/b",
        f"└── hold    stage 5  ClusterRole/{release}",
    ]
    assert "owner=helm" not in table and "gcd approve" not in table
    assert "Once policy helm is enforced, it will hold 3 objects for an approval." in table

    sparing = preset | {"excludeNamespaces": [home], "unseenGrace": "0s"}
    items = cli.plan(config=cli.config(policies=[sparing]))
    api.delete(role)
    assert [(x["name"], x["verdict"], x["wouldGo"]) for x in items] == [(release, "keep", False)]


def test_with_a_tripped_breaker_plan_gives_the_daemons_answer_and_its_commands_run(
    api, scene, gcd, cli, tmp_path
):
    tenant = scene.tenant()
    scene.config_maps(22, tenant)
    daemon = gcd.start(scene.config(unseenGrace="1h", breaker={"maxDeletes": 5}))
    api.delete(tenant)
    daemon.wait_log(reason="breaker-tripped")
    wait_published(api, gcd)
    flags = ("plan", "--installed", "--gcd-name", gcd.name, "-n", scene.namespace)
    wait_until(
        lambda: (
            {(x["reason"], x["notBefore"]) for x in cli.plan(*flags[1:])}
            == {("breaker-tripped", None)}
        ),
        what="the daemon's answer",
    )
    table = cli.run(*flags).stdout
    assert " left)" not in table and "sooner" not in table
    approve, everything = (paste(command, tmp_path) for command in commands(table))
    assert "This would let gcd delete 22 objects" in approve.stdout, approve.stderr
    assert everything.stdout.count(f"ConfigMap/{scene.namespace}/") == 22, everything.stderr


def test_plan_shows_a_webhooks_refusal_as_the_daemon_met_it(api, scene, unique, gcd, cli):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"]}
    hook = bodies.webhook(
        "guard.example.com",
        ("absent", scene.namespace),
        rules=[rule | {"resources": ["configmaps"]}],
        objectSelector={"matchLabels": scene.link("lost")},
        failurePolicy="Fail",
    )
    guard = api.create(bodies.webhook_configuration(unique("guard"), hook, mutating=False))
    orphan = scene.config_map("guarded", "lost")
    path = api.path("v1", "ConfigMap", "guarded", scene.namespace) + "?dryRun=All"
    wait_until(lambda: api.request("DELETE", path, check=False).status == 500, what="the webhook")
    gcd.start(scene.config() | {"windows": [{"cron": "* * * * *", "for": "1h"}]})
    wait_published(api, gcd)
    flags = ("--installed", "--gcd-name", gcd.name)
    wait_until(lambda: cli.plan(*flags)[0]["reason"] == "write-failed", what="the refusal")
    said = words(cli.run("plan", *flags).stdout)
    [later] = cli.plan(*flags, "--after-grace")
    api.delete(guard)
    assert re.search(r"delete has failed since \S+Z, and is next tried at \S+Z: ", said)
    assert 'failed calling webhook "guard.example.com"' in said and "would delete" not in said
    assert (later["reason"], later["wouldGo"]) == ("write-failed", False)
    api.wait_gone(orphan)


def test_beside_a_chart_plan_knows_of_its_key_and_of_the_rights_that_it_lacks(
    plane, new_namespace, scene, offline_gcd, cli
):
    scene.linked(bodies.secret("token", scene.namespace), "lost")
    policies = [scene.policy("Secret")]
    with released(plane, new_namespace("gcd"), offline_gcd) as release:
        release.install("-f", release.values_for(f"policies: {json.dumps(policies)}"))
        config = release.gcd.folder / "gcd.yaml"
        for flags in (["--installed"], ["-c", str(config)]):
            done = cli.run("plan", *flags, "--gcd-namespace", release.namespace)
            assert "Secret/" in done.stdout and "restored" not in done.stdout + done.stderr
        said = words(done.stdout).partition("Missing rights, once you enforce")[2]
        assert 'lacks {apiGroups: [""], resources: ["secrets"], verbs: [' in said
        assert '"delete"]}' in said and "Set `mode: enforce`" in said

        config.write_text(f"mode: enforce\n{config.read_text()}")
        flags += ["--gcd-namespace", release.namespace]
        enforcing = cli.run("plan", *flags).stdout
        assert "Missing rights\n" in enforcing
        [grant] = commands(enforcing)
        granted = release.paste(grant)
        assert granted.returncode == 0, granted.stderr
        wait_until(lambda: not cli.json("plan", *flags)["missingRights"], what="the rights")
