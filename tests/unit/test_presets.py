"""What the presets promise, and how keys beside one change it."""

import re

import pytest

from gcd.policy.duration import NEVER
from gcd.policy.errors import ConfigError
from gcd.policy.expression import expression
from gcd.policy.known_kinds import known_kind
from gcd.policy.links import OwnerLink, Source
from gcd.policy.loader import parse_config, preset_config
from gcd.policy.pattern import fits
from gcd.policy.preset_files import preset_names
from gcd.sandbox import bodies
from tests.support.config_schema import schema_errors
from tests.support.core import Table
from tests.support.deploying import ROOT

ALL = preset_config(preset_names()).policies


def entry(text, top=""):
    return parse_config(f"{top}\npolicies: [{{{text}}}]")


def links_of(policy):
    return policy.owner.alternatives() if isinstance(policy.owner, OwnerLink) else []


def test_risky_presets_report_until_their_own_entry_enforces():
    for name in preset_names():
        config = entry(f"preset: {name}", top="mode: enforce")
        assert config.writes is (name not in ("argocd", "flux", "webhooks"))
        config = entry(f"preset: {name}, mode: enforce")
        assert all(config.enforces(policy) for policy in config.policies)


def test_owners_that_may_live_out_of_sight_need_approval():
    never = {policy.name for policy in ALL if policy.unseen_grace == NEVER}
    assert never == {"helm", "applyset", "argocd", "flux", "flux-helm"}


def test_presets_over_every_kind_read_only_metadata():
    for policy in (policy for policy in ALL if policy.dependents[0].kind == "*"):
        values = [
            value
            for link in links_of(policy)
            for value in (link.kind, link.name, link.namespace, *(link.match_labels or {}).values())
        ]
        texts = [value.field for value in values if isinstance(value, Source)]
        texts += [dependents.where for dependents in policy.dependents]
        assert not any(expression(text).reads_body for text in texts if text), policy.name


def test_every_kind_in_a_preset_is_known_offline():
    named = [part.kind for policy in ALL for part in (*policy.dependents, *links_of(policy))]
    assert [k for k in named if isinstance(k, str) and k != "*" and not known_kind(k)] == []


def test_name_renames_or_prefixes():
    assert [policy.name for policy in entry("preset: arc, name: ci").policies] == ["ci"]
    assert [p.name for p in entry("preset: flux, name: cd").policies] == ["cd", "cd-helm"]


def test_keys_reach_every_policy_of_the_preset():
    policies = entry("Preset: OLM, Grace: 1s, excludeNamespaces: [prod]").policies
    found = [(policy.grace, policy.dependents[0].exclude_namespaces) for policy in policies]
    assert found == [(1, ["prod"])] * 2


def test_mappings_merge():
    config = entry("preset: ephemeral_volumes, breaker: {maxDeletes: 7}")
    breaker = config.breaker_of(config.policies[0])
    assert (breaker.max_deletes, breaker.max_owners_percent) == (7, 100)

    [shipped] = preset_config(["argocd"]).policies
    [moved] = entry("preset: argocd, owner: {namespace: {default: cd}}").policies
    assert moved.owner.name == shipped.owner.name
    assert moved.owner.namespace == shipped.owner.namespace.model_copy(update={"default": "cd"})


def test_a_whole_link_replaces_the_presets():
    [policy] = entry("preset: flyte, owner: {kind: Namespace, name: flyte}").policies
    assert policy.owner == OwnerLink(kind="Namespace", name="flyte")
    with pytest.raises(ConfigError, match="several policies"):
        entry("preset: flux, owner: gcd-labels")


@pytest.mark.parametrize("blank", ["", "''"])
def test_a_blank_key_does_not_undo_the_preset(blank):
    assert entry(f"preset: helm, unseenGrace: {blank}") == preset_config(["helm"])
    for key in ("mode", "namespaces", "ownerKinds"):
        with pytest.raises(ConfigError, match=f"{key} is blank"):
            entry(f"preset: argocd, {key}: {blank}")


def test_other_kinds_keep_the_presets_filters():
    [shipped] = preset_config(["helm"]).policies[0].dependents
    kinds = "[{kind: pvc}, {kind: cm, selector: a=b, where: immutable}]"
    claims, maps = entry(f"preset: helm, dependents: {kinds}").policies[0].dependents
    assert claims == shipped.model_copy(update={"kind": "pvc"})
    assert maps.selector == f"{shipped.selector},a=b"
    assert maps.where == f"({shipped.where}) && (immutable)"

    [roles] = entry("preset: arc, dependents: [{kind: roles}]").policies[0].dependents
    assert roles.selector == "auto-scaling-listener-name"


@pytest.mark.parametrize("kind", ["'*'", "Secret"])
def test_a_kind_that_the_preset_lacks_gets_all_of_its_filters(kind):
    [added] = entry(f"preset: arc, dependents: [{{kind: {kind}}}]").policies[0].dependents
    assert added.selector == "auto-scaling-listener-name"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("excludeNamespaces: [a], exclude_namespaces: [b]", "duplicate key"),
        ("excludeNamespaces: [a], dependents: [{kind: cm, excludeNamespaces: b}]", "be a list"),
        ("dependents: [{kind: cm, selector: a, Selector: b}]", "duplicate key"),
        ("namespaces: ['*', '!prod']", "use excludeNamespaces"),
        ("excludeNamespaces: ['prod-[0-9']", "not a namespace's name"),
    ],
)
def test_a_filter_is_never_silently_lost(keys, cause):
    with pytest.raises(ConfigError, match=cause):
        entry(f"preset: helm, {keys}")


def test_a_glob_may_hold_a_set():
    [policy] = entry("preset: helm, namespaces: ['team-[!a-c]?']").policies
    assert policy.dependents[0].namespaces == ["team-[!a-c]?"]


TTL_PRESETS = ("gcd-ttl", "kube-janitor", "kyverno-ttl", "ttl-controller")


def only(text):
    [policy] = entry(text).policies
    return policy


def test_a_time_beside_a_preset_changes_only_that_time():
    jobs = only("preset: finished-jobs, expire: {after: 1h, keepNewest: 2}, warn: 1d")
    assert (jobs.expire.after, jobs.expire.start, jobs.expire.keep_newest) == (3600, "finished", 2)
    assert jobs.warn == 86400
    claims = only("preset: statefulset-claims, unused: {after: 2s}")
    assert (claims.unused.after, claims.unused.scaled_down) == (2, True)


@pytest.mark.parametrize("name", TTL_PRESETS)
def test_despite_replaces_a_ttl_presets_own(name):
    assert only(f"preset: {name}").despite == ["owner"]
    assert only(f"preset: {name}, despite: [gitops]").despite == ["gitops"]
    assert only(f"preset: {name}, despite: []").despite == []


@pytest.mark.parametrize("name", TTL_PRESETS)
@pytest.mark.parametrize(
    "keys",
    [
        "expire: {after: 1h}",
        "expire: {at: 2030-01-01}",
        "expire: {after: [{label: ttl, default: 1h}]}",
        "expire: {after: {annotation: ttl, default: 1h}}, objects: [{kind: '*'}]",
    ],
)
def test_one_time_for_every_object_is_refused(name, keys):
    with pytest.raises(ConfigError, match="would take every object"):
        entry(f"preset: {name}, {keys}")


def test_a_namespace_in_a_new_list_still_goes_with_its_contents():
    kinds = "[{kind: ns, selector: env=preview}, {kind: Namespace, contents: wait}]"
    policy = only(f"preset: gcd-ttl, objects: {kinds}, expire: {{after: 7d}}")
    assert [(e.contents, e.where) for e in policy.dependents] == [("delete", None), ("wait", None)]


def test_namespaces_beside_kube_janitor_replace_its_glob():
    policy = only("preset: kube-janitor, namespaces: [dev]")
    assert [each.namespaces for each in policy.dependents] == [["dev"]] * 3
    with pytest.raises(ConfigError, match="not both"):
        entry("preset: kube-janitor, namespaces: [a], objects: [{kind: cm, namespaces: [b]}]")


@pytest.mark.parametrize(
    ("own", "taken"),
    [("", ["web-7b2m9hk4tc", "db-7b2m9hk4tc"]), (", namePattern: 'x|web.*'", ["web-7b2m9hk4tc"])],
)
def test_a_new_list_keeps_the_presets_name_pattern(own, taken):
    [maps] = only(f"preset: hashed-config, objects: [{{kind: cm{own}}}]").dependents
    names = ("web-7b2m9hk4tc", "db-7b2m9hk4tc", "web", "x", "web-7b2m9hk4tc-copy")
    assert [name for name in names if fits(maps.name_pattern, name)] == taken


def test_a_new_list_keeps_each_kinds_own_filter():
    shipped = only("preset: finished-jobs").dependents
    policy = only("preset: finished-jobs, objects: [{kind: Job}, {kind: TaskRun.tekton.dev}]")
    assert policy.dependents == [shipped[0], shipped[-1]]
    with pytest.raises(ConfigError, match="namePattern is blank"):
        entry("preset: hashed-config, objects: [{kind: cm, namePattern: }]")


def test_a_certificate_keeps_its_secret_without_mentions():
    policy = only("preset: cert-manager, unused: {after: 0s}, grace: 0s")
    table = Table(policy, use={"mentions": False}, journal={"keyFile": "key"})
    for name in ("named", "left"):
        marks = {"cert-manager.io/certificate-name": "gone"}
        table.put(bodies.secret(name, "apps", annotations=marks))
    spec = {"secretName": "named"}
    table.put(bodies.resource("cert-manager.io/v1", "Certificate", "web", "apps", spec=spec))
    table.judge()
    table.now += 2
    assert {name: v.outcome for name, v in table.judge().items()} == {
        "named": "keep",
        "left": "collect",
    }


GUIDES = ("expire-previews", "finished-jobs", "find-unused", "moving-from-*")


@pytest.mark.parametrize("pattern", GUIDES)
def test_the_configs_in_the_guides_load(pattern):
    texts = [page.read_text() for page in (ROOT / "docs").glob(f"{pattern}.md")]
    blocks = re.findall(r"```yaml\n(.*?)```", "".join(texts), re.DOTALL)
    assert blocks
    for block in blocks:
        assert parse_config(block).policies
        assert schema_errors(block) == []
