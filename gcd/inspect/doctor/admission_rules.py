"""Which deletes a webhook's or an admission policy's rules match."""

from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Body, Meta, dig
from gcd.policy.selector import OPERATORS, Requirement


def on_delete(rules: list[Body] | None) -> list[Body]:
    return [rule for rule in rules or () if {"DELETE", "*"} & set(rule.get("operations") or ())]


def resources_of(rules: list[Body]) -> list[str]:
    """As a message names them."""
    names = {name for rule in rules for name in rule.get("resources") or ()}
    return ["any resource"] if names & {"*", "*/*"} else sorted(names)


def selects(selector: Body | None, labels: dict[str, str] | None) -> bool:
    """Whether a LabelSelector matches. A missing one matches everything."""
    terms = [Requirement(k, "in", (v,)) for k, v in (dig(selector, "matchLabels") or {}).items()]
    terms += [
        Requirement(term["key"], OPERATORS[term["operator"]], tuple(term.get("values") or ()))
        for term in dig(selector, "matchExpressions") or ()
        if term["operator"] in OPERATORS
    ]
    return all(term.matches(labels or {}) for term in terms)


def matches_delete(match: Body | None, kind: Kind, meta: Meta, namespace: Meta | None) -> bool:
    """Whether a policy's `matchConstraints`, or a binding's `matchResources`, cover this delete."""

    def any_names_it(key: str) -> bool:
        return any(_names(rule, kind, meta) for rule in on_delete(dig(match, key)))

    return (
        (not dig(match, "resourceRules") or any_names_it("resourceRules"))
        and not any_names_it("excludeResourceRules")
        and selects(dig(match, "objectSelector"), meta.labels)
        and (namespace is None or selects(dig(match, "namespaceSelector"), namespace.labels))
    )


def _names(rule: Body, kind: Kind, meta: Meta) -> bool:
    return (
        not {"*", kind.group}.isdisjoint(rule.get("apiGroups") or ())
        and not {"*", "*/*", kind.plural}.isdisjoint(rule.get("resources") or ())
        and rule.get("scope", "*") in ("*", "Namespaced" if kind.namespaced else "Cluster")
        and meta.name in (rule.get("resourceNames") or [meta.name])
    )
