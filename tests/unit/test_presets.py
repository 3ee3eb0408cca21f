"""What the presets promise, and how keys beside one change it."""

import pytest

from gcd.policy.duration import NEVER
from gcd.policy.errors import ConfigError
from gcd.policy.expression import expression
from gcd.policy.known_kinds import known_kind
from gcd.policy.links import OwnerLink, Source
from gcd.policy.loader import parse_config, preset_config
from gcd.policy.preset_files import preset_names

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
