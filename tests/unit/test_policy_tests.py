"""`gcd test` and `plan -f`: the verdicts on files, with no cluster."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import msgspec
import pytest

from gcd.cli.access.file_survey import Files
from gcd.cli.commands.test import checked
from gcd.cli.errors import CommandError
from gcd.core.model.state import STATE_KEY, Pause, State
from gcd.policy.errors import ConfigError
from gcd.policy.loader import parse_config
from gcd.sandbox import binaries, bodies
from tests.support.deploying import ROOT
from tests.support.scene import verdicts

EXAMPLE = ROOT / "examples/policy-tests"
TENANTS = {
    "name": "tenants",
    "dependents": [{"kind": "*"}],
    "owner": {"kind": "Tenant.example.com", "name": {"label": "tenant"}},
}
GONE = {"tenant": "gone"}
DUMPED_CRD = bodies.crd("example.com", "Widget")
DUMPED_CRD["metadata"]["uid"] = "1"


def thing(kind, name, expect=None, namespace=None, **extra):
    kind, _, group = kind.partition(".")
    annotations = extra.pop("annotations", {}) | ({"gcd/expect": expect} if expect else {})
    version = f"{group}/v1" if group else "v1"
    return bodies.resource(version, kind, name, namespace, annotations=annotations, **extra)


def with_metadata(body, **fields):
    return body | {"metadata": body["metadata"] | fields}


@pytest.fixture
def judge(tmp_path):
    """The reason for each expectation, all of which must be met."""

    async def run(*objects, policy=TENANTS, at=None, namespace=None, **settings):
        (path := tmp_path / "f.json").write_text("\n".join(map(json.dumps, objects)))
        config = parse_config(json.dumps({"policies": [policy], **settings}))
        results = await checked(Files([str(path)], config, None, namespace, at))
        assert [each.document() for each in results if not each.passed] == []
        return {each.subject.name: each.reason for each in results}

    return run


def test_the_example_passes_and_fails_as_the_manual_shows(offline_gcd, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLE, tmp_path / "example"))
    page = (ROOT / "docs/test-policies.md").read_text()
    command, shown = re.search(r"```console\n\$ gcd (.*?)\n(.*?)```", page, re.DOTALL).groups()
    done = offline_gcd.run(*shlex.split(command), "-o", "json")
    found = json.loads(done.stdout)
    assert (done.returncode, done.stderr, found["passed"], found["failed"]) == (0, "", 7, 0)
    assert found["items"][1] == {
        "file": "cases/previews.yaml",
        "line": 10,
        "document": 2,
        "item": None,
        "apiVersion": "v1",
        "kind": "Secret",
        "namespace": "pr-41",
        "name": "database",
        "expected": "collect",
        "verdict": "collect",
        "passed": True,
        "policy": "previews",
        "reason": "goes-along",
        "message": "Kubernetes deletes it along with Namespace/pr-41",
    }

    path = Path("cases/tenants.yaml")
    path.write_text(path.read_text().replace("expect: wait", "expect: collect"))
    done = offline_gcd.run(*shlex.split(command))
    assert (done.returncode, done.stdout) == (1, shown)


def test_plan_judges_what_helm_template_prints(offline_gcd, tmp_path):
    def helm(*words):
        command, env = [binaries.tool("helm"), *words], {"HOME": str(tmp_path)}
        return subprocess.check_output(command, env=env, cwd=tmp_path, text=True)

    helm("create", "web")
    rendered = helm("template", "shop", "./web", "--set", "ingress.enabled=true")
    link = {"kind": "Tenant.example.com", "name": {"label": "app.kubernetes.io/instance"}}
    offline_gcd.config(policies=[TENANTS | {"owner": link}])
    flags = ("-f", "-", "-n", "apps", "--after-grace", "-o", "json")
    done = offline_gcd.run("plan", *flags, input=rendered)
    assert "taking the 5 objects in the files as the whole cluster" in done.stderr
    items = json.loads(done.stdout)["items"]
    assert {(x["namespace"], x["owner"]["name"], x["verdict"]) for x in items} == {
        ("apps", "shop", "collect")
    }
    stages = {item["kind"]: item["stage"] for item in items}
    assert stages == {"Deployment": 3, "Pod": 3, "Ingress": 4, "Service": 4, "ServiceAccount": 5}

    (tenant := tmp_path / "tenant.json").write_text(json.dumps(thing("Tenant.example.com", "shop")))
    assert offline_gcd.plan("-f", "-", "-f", tenant, input=rendered) == []


def test_plan_lists_no_namespace_or_crd_that_the_files_only_imply(offline_gcd):
    dependents = [{"kind": "Namespace"}, {"kind": "crd"}, {"kind": "ConfigMap"}]
    policy = {"name": "all", "objects": dependents, "expire": {"after": "1d"}}
    old = with_metadata(thing("ConfigMap", "old", None, "a"), creationTimestamp="2030-01-01T00:00Z")
    text = json.dumps([old, thing("Widget.example.com", "w")])
    flags = ("-f", "-", "--at", "2030-01-03", "--after-grace")
    items = offline_gcd.plan(*flags, {"policies": [policy]}, input=text)
    assert verdicts(items) == {"old": ("collect", "expired")}


def test_plan_with_no_config_uses_the_presets(offline_gcd):
    text = json.dumps(thing("ConfigMap", "a", annotations={"janitor/expires": "2020-01-01"}))
    assert [item["policy"] for item in offline_gcd.plan("-f", "-", input=text)] == ["kube-janitor"]


async def test_later_stages_and_what_goes_along_are_counted(judge):
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    assert await judge(
        thing("Deployment.apps", "web", "collect", labels=GONE),
        thing("Pod", "pod", "collect", owners=[owner], spec=bodies.pod_spec(secrets=["key"])),
        thing("Secret", "key", " Collect", labels=GONE),
        thing("Secret", "kept", "keep", labels=GONE, annotations={"gcd/keep": "true"}),
        thing("Secret", "unlinked", "keep"),
    ) == {
        "web": "owner-gone",
        "pod": "goes-along",
        "key": "owner-gone",
        "kept": "opted-out",
        "unlinked": "no-policy",
    }


async def test_an_owner_and_a_reference_to_it_share_whichever_uid_is_given(judge):
    def child(name, expect, owner, **uid):
        reference = {"apiVersion": "v1", "kind": "Service", "name": owner, **uid}
        return thing("Secret", name, expect, owners=[reference])

    reasons = await judge(
        thing("Service", "bare"),
        with_metadata(thing("Service", "dumped"), uid="7"),
        child("a", "keep", "bare", uid="5"),
        child("b", "keep", "dumped"),
        child("c", "collect", "dumped", uid="6"),
        child("d", "collect", "missing"),
        policy=TENANTS | {"owner": "ownerReferences"},
    )
    assert list(reasons.values()) == ["owner-present"] * 2 + ["owner-gone"] * 2


async def test_a_crd_gives_its_kind_a_scope_and_its_short_names(judge):
    assert await judge(
        thing("Tenant.example.com", "shop"),
        bodies.crd("example.com", "Tenant", short_names=["tn"]),
        thing("Secret", "beside", "keep", "mine", labels={"tenant": "shop"}),
        thing("Secret", "elsewhere", "collect", "other", labels={"tenant": "shop"}),
        policy=TENANTS | {"owner": {"kind": "tn", "name": {"label": "tenant"}}},
        namespace="mine",
    ) == {"beside": "owner-present", "elsewhere": "owner-gone"}


async def test_a_kind_with_no_crd_is_served_unless_the_crds_were_dumped(judge, capsys):
    role = "ClusterRole.rbac.authorization.k8s.io"
    assert await judge(thing(role, "a", "collect", labels=GONE)) == {"a": "owner-gone"}
    assert "no Tenant.example.com and no CRD of it" in capsys.readouterr().err
    assert await judge(thing(role, "a", "hold", labels=GONE), DUMPED_CRD) == {"a": "owner-unknown"}
    assert "does not serve kind Tenant.example.com" in capsys.readouterr().err


async def test_a_namespace_exists_if_something_is_in_it(judge):
    assert await judge(
        thing("Secret", "a", "keep", "shop", labels={"tenant": "shop"}),
        thing("Secret", "b", "collect", "shop", labels=GONE),
        policy=TENANTS | {"owner": {"kind": "Namespace", "name": {"label": "tenant"}}},
    ) == {"a": "owner-present", "b": "owner-gone"}


async def test_a_ttl_runs_to_the_time_that_is_given(judge):
    policy = {"name": "old", "objects": [{"kind": "Secret"}], "expire": {"after": "7d"}}
    for at, expect in (("2020-01-07T23:00Z", "wait"), ("2020-01-08T01:00Z", "collect")):
        old = with_metadata(thing("Secret", "old", expect), creationTimestamp="2020-01-01T00:00Z")
        assert (await judge(old, thing("Secret", "new", "wait"), policy=policy, at=at))["new"]


async def test_the_annotation_is_no_mention_of_an_object_of_that_name(judge):
    policy = {"name": "idle", "objects": [{"kind": "ConfigMap"}], "unused": {"after": "7d"}}
    assert await judge(
        thing("ConfigMap", "keep", "collect"),
        thing("ConfigMap", "mounted", "keep"),
        thing("Pod", "pod", "keep", spec=bodies.pod_spec(config_maps=["mounted"])),
        policy=policy,
    ) == {"keep": "unused", "mounted": "still-used", "pod": "no-policy"}


async def test_written_by_is_checked_only_where_the_files_have_managed_fields(judge, capsys):
    policy = TENANTS | {"writtenBy": ["operator*"]}
    assert await judge(thing("Secret", "a", "collect", labels=GONE), policy=policy)
    assert "writtenBy is taken to pass for 1 object" in capsys.readouterr().err
    marked = thing("Secret", "a", "hold", labels=GONE)
    copy = with_metadata(marked, managedFields=[{"manager": "kubectl"}])
    unmanaged = with_metadata(marked, name="b", uid="2")
    assert await judge(copy, unmanaged, policy=policy) == {"a": "copied-marks", "b": "copied-marks"}


async def test_a_selector_that_a_server_would_refuse_proves_nothing(judge):
    role = "ClusterRole.rbac.authorization.k8s.io"
    rule = {"clusterRoleSelectors": [{"matchLabels": {"a": "not a value"}}]}
    reasons = await judge(
        thing(role, "part", "wait", labels=GONE),
        thing(role, "whole", aggregationRule=rule),
        bodies.binding("user", thing(role, "whole"), "alice"),
    )
    assert reasons == {"part": "use-unknown"}


async def test_an_enforcing_breaker_holds_a_large_wave(judge):
    wave = [thing("Secret", f"s{n}", "hold", labels=GONE) for n in range(3)]
    reasons = await judge(*wave, mode="enforce", breaker={"maxDeletes": 2})
    assert set(reasons.values()) == {"breaker-tripped"}


async def test_no_cloud_is_called_and_no_volume_passes_untested(judge, capsys):
    policy = {"name": "disks", "volumes": {"provider": "ebs", "region": "eu-west-1"}}
    assert await judge(thing("Secret", "a", "keep"), policy=policy) == {"a": "no-policy"}
    assert "no cloud is called for files, so this leaves out: disks" in capsys.readouterr().err
    with pytest.raises(ConfigError, match="PersistentVolume/a can't be tested"):
        await judge(thing("PersistentVolume", "a", "keep"), policy=policy)


SLIPS = {
    "has gcd/expect: 'colect'; write keep, wait, hold or": thing("Secret", "b", "colect"),
    "has gcd/expect: ''": thing("Secret", "b", annotations={"gcd/expect": None}),
    "has gcd/expects; did you mean": thing("Secret", "b", annotations={"gcd/expects": "keep"}),
    "has GCD/Expect; did you mean": thing("Secret", "b", annotations={"GCD/Expect": "keep"}),
    "but not in metadata.annotations": thing("Secret", "b", labels={"gcd/expect": "keep"}),
    "did you mean ConfigMap in v1": thing("Configmap", "b"),
    "did you mean Deployment in apps/v1": thing("Deployment", "b"),
    "did you mean StatefulSet in apps/v1": thing("StatefullSet.apps", "b"),
    "a custom kind's apiVersion has its group": thing("Tenant", "b"),
    "a CRD needs spec.group": thing("CustomResourceDefinition.apiextensions.k8s.io", "b"),
    r"is also at .*f\.json:1: document 1, and differs": thing("Secret", "a", "collect"),
    "has the uid of Secret/default/a": with_metadata(thing("Secret", "b"), uid="1"),
}


@pytest.mark.parametrize("fault", SLIPS)
async def test_a_slip_is_an_error_and_no_pass(judge, fault):
    with pytest.raises(ConfigError, match=rf"f\.json:2: document 2: .*{fault}"):
        await judge(with_metadata(thing("Secret", "a", "keep"), uid="1"), SLIPS[fault])


async def test_files_with_no_expectation_are_an_error(judge):
    with pytest.raises(CommandError, match="nothing is tested") as caught:
        await judge(thing("Secret", "a"))
    assert caught.value.status == 2


async def test_a_failing_expression_shows_none_of_a_secret(tmp_path):
    secret = thing("Secret", "a", "hold", labels=GONE, stringData={"key": "hunter2"})
    (path := tmp_path / "f.json").write_text(json.dumps(secret))
    policy = TENANTS | {"dependents": [{"kind": "Secret", "where": "abs(stringData.key)"}]}
    config = parse_config(json.dumps({"policies": [policy]}))
    (result,) = await checked(Files([str(path)], config, None, None, None))
    assert result.reason == "where-failed" and "hunter2" not in result.message


async def test_a_pause_in_a_dump_of_the_state_holds(judge):
    labels = {"app.kubernetes.io/name": "gcd", "app.kubernetes.io/component": "state"}
    data = {STATE_KEY: msgspec.json.encode(State(pause=Pause(at=1.0))).decode()}
    state = thing("ConfigMap", "gcd", None, "tools", labels=labels, data=data)
    reasons = await judge(state, thing("Secret", "a", "hold", labels=GONE), mode="enforce")
    assert reasons == {"a": "paused"}
