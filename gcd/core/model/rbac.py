"""RBAC rules, and the words for those that gcd lacks."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from gcd.core.model.catalog import Kind

RbacRule = dict[str, Any]

WATCH = ("list", "watch")
READ = ("get", *WATCH)
_VERBS = (*READ, "create", "patch", "delete")
_MOST_NAMED_RULES = 6


def missing_rule(unreadable: Iterable[Kind], *, whole: bool = False) -> str:
    """The words that say which rules let gcd watch these kinds, as YAML that can be pasted."""
    rules = grouped_rules({(kind.group, kind.plural): set(WATCH) for kind in unreadable})
    shown = rules if whole else rules[:_MOST_NAMED_RULES]
    text = ", ".join(
        "{" + ", ".join(f"{key}: {json.dumps(value)}" for key, value in rule.items()) + "}"
        for rule in shown
    )
    more = f" and {len(rules) - len(shown)} more from `gcd rbac`" if shown != rules else ""
    return f"the ClusterRole lacks {text}{more}"


def grouped_rules(verbs: dict[tuple[str, str], set[str]]) -> list[RbacRule]:
    grouped: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    for (group, plural), own in sorted(verbs.items()):
        grouped[group, tuple(verb for verb in _VERBS if verb in own)].append(plural)
    return [rbac_rule(group, plurals, own) for (group, own), plurals in grouped.items()]


def rbac_rule(group: str, plurals: list[str], verbs: Iterable[str], name: str = "") -> RbacRule:
    named = {"resourceNames": [name]} if name else {}
    return {"apiGroups": [group], "resources": plurals, **named, "verbs": list(verbs)}
