"""kube-janitor's rules as policies.

There, the first rule that matches decides. Here each policy acts on its own, so its `where` rules
out the objects of the rules before it. Where that can't be said exactly, it rules out more.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from gcd.policy.duration import LONGEST, NEVER
from gcd.policy.expression import LONGEST_EXPRESSION
from gcd.policy.kube_janitor.conditions import Clause, Condition, all_of, negated
from gcd.policy.kube_janitor.rules_file import JanitorRule
from gcd.policy.kube_janitor.scope import CLAIMS, Scope, Target

PRESET = "kube-janitor"

_HAS_NO_TTL = '!(metadata.annotations."janitor/ttl")'
_Earlier = Sequence[tuple[JanitorRule, Condition]]


@dataclass
class Translated:
    """What became of a rule, or of the annotations. `notes` say where the meaning differs."""

    subject: str
    policy: dict[str, Any] | None = None
    shields: bool = False
    notes: list[str] = field(default_factory=list)


def translate(
    rules: Sequence[JanitorRule], scope: Scope, *, deployed_at: str = "", warn: int = 0
) -> list[Translated]:
    """`deployed_at` is the key of the deployment time's annotation, and `warn` is in seconds."""
    start = {"from": {"annotation": deployed_at, "default": "created"}} if deployed_at else {}
    warning = {"warn": f"{warn}s"} if warn else {}
    results = [_of_annotations(scope, ({"expire": start} if start else {}) | warning)]
    pairs = [(rule, Condition(rule.jmespath)) for rule in rules]
    names = {PRESET}
    for position, (rule, condition) in enumerate(pairs):
        result = Translated(f"rule {rule.id}", shields=rule.seconds == NEVER)
        if objects := _objects(rule, condition, pairs[:position], scope, result.notes):
            names.add(name := _unused_name(rule.id, names))
            # The format makes a deployment time count only if it is later than the creation.
            expire = {"after": rule.ttl} | ({**start, "format": PRESET} if start else {})
            keys = {"name": name, "objects": objects, "expire": expire, "despite": ["owner"]}
            result.policy = keys | warning
        result.notes = list(dict.fromkeys(result.notes))
        results.append(result)
    return results


def _of_annotations(scope: Scope, overrides: dict[str, Any]) -> Translated:
    result, usual = Translated("janitor/ttl and janitor/expires"), Scope()
    covered = ([*scope.include_resources], {*scope.exclude_resources})
    if covered == ([*usual.include_resources], {*usual.exclude_resources}):
        keys: dict[str, Any] = dict(scope.namespace_keys())
    else:
        result.notes += _about_resources(["*"], scope)
        entries = [_entry(each, [scope.filter_of(each)], scope) for each in scope.targets(["*"])]
        keys = {"objects": entries}
    if keys.get("objects") != []:
        result.policy = {"preset": PRESET, **keys, **overrides}
    if unknown := list(filter(scope.lacks_kind, scope.exclude_resources)):
        result.notes += [_may_be_any_custom_kind(unknown)] * ("*" in scope.plurals(["*"]))
    return result


def _objects(
    rule: JanitorRule, condition: Condition, earlier: _Earlier, scope: Scope, notes: list[str]
) -> list[dict[str, Any]]:
    if condition.fault:
        notes.append(f"not carried over: {condition.fault}")
        return []
    if condition.reads("kind", "apiVersion"):
        notes.append("check it: gcd sees every object's kind and apiVersion; kube-janitor may not")
    if rule.seconds == NEVER:
        return []
    if rule.seconds > LONGEST:
        notes.append("not carried over: its ttl is over the limit of 3650d")
        return []
    notes += _about_resources(rule.resources, scope)
    if condition.reads("_context"):
        notes.append("_context counts each claim as free, since gcd keeps any that is in use")
    entries = []
    for target in scope.targets(rule.resources):
        if (own := condition.clause(of_claims=target.plural == CLAIMS)) is False:
            continue
        # A rule with a shorter TTL removes its objects first anyway, so it may go unsaid.
        longer = [each for each in earlier if each[0].seconds > rule.seconds]
        for rivals in (earlier, longer):
            shields = list(_not_matched_by(rivals, rule, target, scope, notes))
            clauses = [_HAS_NO_TTL, scope.filter_of(target), *shields, own]
            if False in shields:
                break
            if len((entry := _entry(target, clauses, scope))["where"]) <= LONGEST_EXPRESSION:
                entries.append(entry)
                break
        else:
            cause = f"with the rules before it, its where is over {LONGEST_EXPRESSION} characters"
            notes.append(f"not carried over for {target.plural}: {cause}")
    if not entries and not any(note.startswith("not carried over") for note in notes):
        notes.append("not carried over: it can decide for no object")
    return entries


def _not_matched_by(
    rivals: _Earlier, rule: JanitorRule, target: Target, scope: Scope, notes: list[str]
) -> Iterator[Clause]:
    """For each earlier rule, what is true only of objects that it does not shield."""
    for rival, condition in rivals:
        if (among := scope.is_among(target, rival.resources)) is False:
            continue
        unknown = [x for x in rival.resources if isinstance(among, str) and scope.lacks_kind(x)]
        if (condition.fault or unknown) and rival.seconds <= rule.seconds:
            continue
        if unknown:
            notes.append(f"narrowed by rule {rival.id}: {_may_be_any_custom_kind(unknown)}")
        if condition.fault:
            what = ", ".join(rival.resources) if target.plural == "*" else target.plural
            notes.append(f"not carried over for {what}: rule {rival.id} may shield any of them")
        matches = True if condition.fault else condition.clause(of_claims=target.plural == CLAIMS)
        yield negated(all_of(among, matches))


def _entry(target: Target, clauses: Sequence[Clause], scope: Scope) -> dict[str, Any]:
    where = "\n&& ".join(dict.fromkeys(each for each in clauses if isinstance(each, str)))
    return scope.entry(target) | ({"where": where} if where else {})


def _about_resources(resources: Sequence[str], scope: Scope) -> Iterator[str]:
    for plural in scope.plurals(resources):
        if why := scope.why_left_out(plural):
            yield f"not carried over for {plural}: {why}"
        elif scope.lacks_kind(plural):
            yield f"check that {plural} is a kind's plural, or give --kind {plural}=KIND.GROUP"


def _may_be_any_custom_kind(plurals: Sequence[str]) -> str:
    flags = " ".join(f"--kind {plural}=KIND.GROUP" for plural in plurals)
    return f"any kind with a dot in its group is taken for {', '.join(plurals)}; give {flags}"


def _unused_name(wanted: str, taken: set[str]) -> str:
    """Rules may share an id, and have a longer one than a policy's name may be."""
    if len(wanted) <= 63 and wanted not in taken:
        return wanted
    return next(name for n in count(2) if (name := f"{wanted[:59]}-{n}") not in taken)
