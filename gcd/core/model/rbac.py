"""RBAC rules, and the words for those that gcd lacks."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from gcd.core.model.catalog import Kind

RbacRule = dict[str, Any]

WATCH = ("list", "watch")
READ = ("get", *WATCH)
_VERBS = (*READ, "create", "patch", "delete")
_MOST_NAMED_RULES = 6


class Right(NamedTuple):
    group: str
    plural: str
    verb: str
    name: str = ""  # empty for every object


def missing_rule(unreadable: Iterable[Kind], *, whole: bool = False) -> str:
    """The words that say which rules let gcd watch these kinds, as YAML that can be pasted."""
    rules = grouped_rules({(kind.group, kind.plural): set(WATCH) for kind in unreadable})
    shown = rules if whole else rules[:_MOST_NAMED_RULES]
    more = f" and {len(rules) - len(shown)} more from `gcd rbac`" if shown != rules else ""
    return f"the ClusterRole lacks {_as_yaml(shown)}{more}"


def spelled_rules(rights: Iterable[Right]) -> str:
    """The rules that grant these rights, as YAML that can be pasted."""
    by_name: dict[str, dict[tuple[str, str], set[str]]] = defaultdict(lambda: defaultdict(set))
    for right in rights:
        by_name[right.name][right.group, right.plural].add(right.verb)
    return _as_yaml(
        rbac_rule(rule["apiGroups"][0], rule["resources"], rule["verbs"], name)
        for name, verbs in sorted(by_name.items())
        for rule in grouped_rules(verbs)
    )


def _as_yaml(rules: Iterable[RbacRule]) -> str:
    return ", ".join(
        "{" + ", ".join(f"{key}: {json.dumps(value)}" for key, value in rule.items()) + "}"
        for rule in rules
    )


def grouped_rules(verbs: dict[tuple[str, str], set[str]]) -> list[RbacRule]:
    grouped: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    for (group, plural), own in sorted(verbs.items()):
        grouped[group, tuple(verb for verb in _VERBS if verb in own)].append(plural)
    return [rbac_rule(group, plurals, own) for (group, own), plurals in grouped.items()]


def rbac_rule(group: str, plurals: list[str], verbs: Iterable[str], name: str = "") -> RbacRule:
    named = {"resourceNames": [name]} if name else {}
    return {"apiGroups": [group], "resources": plurals, **named, "verbs": list(verbs)}
