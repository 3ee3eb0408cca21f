import json
from pathlib import Path

import pytest

from gcd.core.references.table import BUILT_IN_USERS
from gcd.core.rules import Rules
from gcd.inspect.config.offline_catalog import offline_catalog
from gcd.inspect.config.rights import CHART_READS, Rights, link_keys, ttl_keys
from gcd.policy.errors import ConfigError
from gcd.policy.loader import parse_config, preset_config
from gcd.policy.preset_files import preset_names
from tests.support.deploying import caches, documents
from tests.support.rights import READ, WATCH, rights_of, verbs

ALL = READ | {"patch", "delete"}


@pytest.mark.parametrize("preset", preset_names())
def test_report_mode_only_reads_and_has_no_wildcard(preset):
    rights = rights_of(preset_config([preset]).as_report())
    assert rights.home_rules() == []
    assert {verb for rule in rights.cluster_rules() for verb in rule["verbs"]} == READ
    assert "*" not in json.dumps(rights.cluster_rules())


def test_only_an_enforcing_policys_dependents_can_be_deleted():
    granted = verbs(caches("a"), caches("a", "Ingress", name="other", mode="report"))
    assert [plural for plural in granted if "delete" in granted[plural]] == ["configmaps"]
    assert (granted["services"], granted["ingresses"]) == (READ, WATCH)
    assert granted["pods"] == granted["cronjobs"] == WATCH
    assert granted["events"] == {"create"}
    assert granted["secrets"] == WATCH


def test_every_stored_kind_is_watched_since_any_may_be_a_user_or_a_child():
    granted = verbs(caches("a", "Role"), events=False)
    assert {granted[p] == WATCH for p in ("pods", "ingresses", "leases", "httproutes")} == {True}
    assert "events" not in granted


def test_disks_alone_need_no_users():
    assert not {"pods", "secrets"} & verbs({"name": "disks", "volumes": {}}).keys()


def test_any_kind_grants_only_list_and_watch_by_wildcard():
    config = parse_config(json.dumps({"mode": "enforce", "policies": [caches("a")]}))
    rights = Rights(Rules(config, offline_catalog([])[0]), any_kind=True)
    [wild] = [rule for rule in rights.cluster_rules() if "*" in json.dumps(rule)]
    assert wild == {"apiGroups": ["*"], "resources": ["*"], "verbs": ["list", "watch"]}


def test_the_chart_grants_the_reads_that_its_values_leave_out():
    [rules] = documents((Path(__file__).parents[2] / "config/chart/reads.yaml").read_text())
    assert {tuple(rule["verbs"]) for rule in rules} == {("list", "watch")}
    granted = {(*rule["apiGroups"], plural) for rule in rules for plural in rule["resources"]}
    assert granted == CHART_READS
    catalog = offline_catalog([])[0]
    users = [catalog.kinds[user] for user in BUILT_IN_USERS if "kueue" not in user]
    assert {(kind.group, kind.plural) for kind in users} <= granted


def test_a_policys_own_uses_and_controllers_are_read():
    use = {"user": "Ingress", "kind": "Secret", "name": "spec.tls[].secretName"}
    finalizer = {"name": "example.com/f", "controller": {"kind": "StatefulSet", "name": "op"}}
    granted = verbs(caches("a", "Secret", uses=[use], finalizers=[finalizer]))
    assert (granted["ingresses"], granted["statefulsets"]) == (WATCH, READ)


def test_owner_kinds_narrows_what_a_dependent_can_make_gcd_read():
    policy = caches("a", "Ingress", owner="gcd-labels")
    assert verbs(policy)["secrets"] == READ
    narrowed = verbs(policy | {"ownerKinds": ["Deployment"]})
    assert narrowed["deployments"] == READ
    assert narrowed["secrets"] == WATCH


def test_disks_need_volumes_their_users_and_the_clusters_identity():
    granted = verbs({"name": "disks", "volumes": {"region": "eu-west-1"}})
    assert granted["persistentvolumes"] == ALL
    assert granted["persistentvolumeclaims"] == granted["volumeattachments"] == WATCH
    assert granted["namespaces/kube-system"] == {"get"}


def test_the_state_and_the_lease_are_reached_by_name():
    config = parse_config("mode: enforce\ninstance: {name: mine, leaderElection: false}\n")
    named, unnamed = rights_of(config).home_rules()
    assert (named["resources"], named["resourceNames"]) == (["configmaps"], ["mine"])
    assert unnamed["verbs"] == ["create"]


@pytest.mark.parametrize(
    ("spelling", "resource"),
    [
        ("Gateway.example.com", "gateways.example.com"),
        ("Policy.v1beta1.example.com", "policies.example.com"),
        ("Mesh.example.com", "meshes.example.com"),
        ("tenants.example.com", "tenants.example.com"),
    ],
)
def test_an_unknown_plural_is_guessed(spelling, resource):
    catalog, guesses = offline_catalog([spelling])
    assert catalog.resolve(spelling).resource == guesses[spelling].resource == resource


def test_an_unknown_kind_without_a_group_is_refused():
    with pytest.raises(ConfigError, match="--kubeconfig"):
        offline_catalog(["Tenant"])


def test_link_keys_take_in_selectors():
    policy = caches("a", dependents=[{"kind": "Secret", "selector": "tier=cache,!pinned"}])
    config = parse_config(json.dumps({"policies": [policy]}))
    assert link_keys(config) == ["owner", "pinned", "tier"]


def test_link_keys_take_in_the_labels_that_an_owner_or_a_controller_is_found_by():
    owner = {"kind": "Secret", "matchLabels": {"role": "release", "name": {"label": "app"}}}
    controller = {"kind": "Deployment", "matchLabels": {"operator": "mine"}}
    policy = caches("a", owner=owner, finalizers=[{"name": "a.io/f", "controller": controller}])
    config = parse_config(json.dumps({"policies": [policy]}))
    assert link_keys(config) == ["app", "name", "operator", "role"]


def test_a_namespace_needs_the_outside_users_of_its_contents():
    use = {"user": "IngressClass", "kind": "Secret", "name": "spec.parameters.name"}
    use["namespace"] = "spec.parameters.namespace"
    assert verbs(caches("a", "Namespace", uses=[use]))["ingressclasses"] == WATCH


def timed(kind, **more):
    cause = {} if "unused" in more else {"expire": {"after": "1d"}}
    return {"name": "timed", "objects": [{"kind": kind}], **cause, **more}


def beyond_watching(policy, mode):
    """The verbs that a policy adds to what any config needs."""
    base, granted = verbs(caches("a", "Ingress", mode=mode)), verbs(policy | {"mode": mode})
    return {
        plural: " ".join(sorted(own - WATCH))
        for plural, own in granted.items()
        if own - base.get(plural, set())
    }


COLLECTS = "delete get patch"
KEEPS_DATA = {"persistentvolumeclaims": "get", "persistentvolumes": "get patch"}


@pytest.mark.parametrize(
    ("policy", "mode", "expected"),
    [
        (timed("ConfigMap"), "report", {}),
        (timed("ConfigMap"), "enforce", {"configmaps": COLLECTS}),
        (timed("cm", expire={"after": "1d", "keepNewest": 1}), "report", {"configmaps": "get"}),
        (timed("Job"), "report", {"cronjobs": "get"}),
        (timed("Job", despite=["owner", "controller"]), "report", {}),
        (timed("RoleBinding", unused={"after": "1d"}), "report", {"serviceaccounts": "get"}),
        (timed("Namespace"), "report", {}),
        (timed("Namespace"), "enforce", {"namespaces": COLLECTS, **KEEPS_DATA}),
        (timed("Namespace", keepData=0), "enforce", {"namespaces": COLLECTS}),
        (timed("Widget.example.com"), "enforce", {"widgets": COLLECTS, **KEEPS_DATA}),
        (caches("a", "sts", keepData="1d"), "enforce", {"statefulsets": COLLECTS, **KEEPS_DATA}),
    ],
)
def test_a_cause_adds_only_what_it_asks_the_server(policy, mode, expected):
    assert beyond_watching(policy, mode) == expected


def test_a_ttl_that_can_be_taken_off_to_bring_an_expiry_forward_counts_as_a_link():
    config = preset_config(["ttl-controller", "kyverno-ttl"])
    assert link_keys(config) == ["k8s-ttl-controller.twin.sh/refreshed-at"]
    assert ttl_keys(config) == ["cleanup.kyverno.io/ttl", "k8s-ttl-controller.twin.sh/ttl"]
    policy = timed("Job", expire={"after": {"label": "ttl", "default": "1h"}})
    assert link_keys(parse_config(json.dumps({"policies": [policy]}))) == ["ttl"]


def test_unused_is_told_that_it_needs_every_kind(offline_gcd):
    settings = {"policies": [{"preset": "dangling-bindings"}]}
    told = offline_gcd.run("rbac", settings).stderr
    assert "one kind that gcd can't read holds every object" in told
    assert "holds every object" not in offline_gcd.run("rbac", settings, "--any-kind").stderr


def test_the_command_marks_a_guess_and_reads_what_it_is_told_to(offline_gcd):
    settings = {"policies": [caches("a", "Widget.example.com")]}
    done = offline_gcd.run("rbac", settings, "--also-read", "Job")
    assert done.stdout.startswith("# GUESS: Widget.example.com is the resource widgets.example.com")
    role = next(body for body in documents(done.stdout) if body["kind"] == "ClusterRole")
    granted = {plural: set(rule["verbs"]) for rule in role["rules"] for plural in rule["resources"]}
    assert (granted["widgets"], granted["jobs"]) == (ALL, READ)
    assert granted["pods"] == granted["admissionchecks"] == WATCH  # for either scope
