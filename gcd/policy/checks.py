"""Configs that fit the schema, but would delete more than their author meant."""

import re
from collections.abc import Iterator

from gcd.policy.expiry import FINISHING, REFERRED_TO, Expire, places
from gcd.policy.fields import Section
from gcd.policy.known_kinds import known_kind, near_miss
from gcd.policy.links import OwnerLink, Source
from gcd.policy.schema import Config, Controller, Dependents, Journal, Policy, Use
from gcd.policy.selector import is_label_value
from gcd.policy.volumes import Volumes
from gcd.policy.windows import Window

# Left out, each of these means "all" or a looser default. Blank, it is more likely a slip.
NEVER_BLANK: dict[type[Section], tuple[str, ...]] = {
    Dependents: ("selector", "namespaces", "excludeNamespaces", "where", "namePattern"),
    Policy: (
        "mode",
        "ownerKinds",
        "grace",
        "unseenGrace",
        "writtenBy",
        "whenServing",
        "warn",
        "windows",
        "keepData",
    ),
    Expire: ("after", "at", "from", "format", "keepNewest", "groupBy"),
    Window: ("zone",),
    Volumes: ("endpoint", "tokenFile", "snapshotResourceGroup"),
    Config: ("windows",),
    OwnerLink: ("namespace", "uid", "each"),
    Source: ("pattern",),
    Controller: ("namespace",),
    Use: ("namespace",),
    Journal: ("keyFile",),
}

Faults = Iterator[tuple[str, str]]  # the key, and what is wrong with it

_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_NAMESPACE_GLOB = re.compile(r"(?:[-a-z0-9*?]|\[!?[-a-z0-9]+\]){1,253}")
_SUBDOMAIN = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
# RBAC and a few other kinds take any name that is a safe path segment.
_LOOSE_NAME = re.compile(r"(?!\.\.?$)[^/%\s,*{}$]{1,253}")
_SECRET_DATA = re.compile(r"(data|stringData)\b")
_LOOSELY_NAMED = ("rbac.authorization.k8s.io", "certificates.k8s.io", "networking.k8s.io")


def faults_of(section: Section) -> Faults:
    for key, kind in _kinds_in(section):
        if meant := near_miss(kind):
            cause = f"unknown kind {kind!r}; did you mean {meant}?"
            yield key, f"{cause} (write a custom kind as Kind.group)"
        elif kind == "*" and not isinstance(section, Dependents):
            yield key, f'{key} must name a kind; "*" is only for dependents'
    if isinstance(section, OwnerLink) and section.if_served and isinstance(section.kind, Source):
        yield "ifServed", "ifServed needs a literal kind"
    if isinstance(section, OwnerLink | Controller):
        yield from _literal_faults(section)
    elif isinstance(section, Dependents):
        yield from _namespace_faults(section)
    elif isinstance(section, Config):
        yield from _overlap_faults(section)
    elif isinstance(section, Policy):
        yield from _reach_faults(section)
        yield from _expiry_faults(section)
        yield from _disuse_faults(section)


def _kinds_in(section: Section) -> list[tuple[str, str]]:
    if isinstance(section, Policy):
        return [("ownerKinds", kind) for kind in section.owner_kinds or ()]
    values = [(key, getattr(section, key, None)) for key in ("kind", "user")]
    return [(key, value) for key, value in values if isinstance(value, str)]


def _literal(value: str | Source | None) -> str | None:
    return value.default if isinstance(value, Source) else value


def _literal_faults(link: OwnerLink | Controller) -> Faults:
    """A name that no object can have would make its owner absent for ever."""
    kind = known_kind(link.kind) if isinstance(link.kind, str) else None
    grammar = _SUBDOMAIN if kind and kind.group not in _LOOSELY_NAMED else _LOOSE_NAME
    if (name := _literal(link.name)) and not grammar.fullmatch(name):
        yield "name", f"name: no such object can be named {name!r}"
    if (namespace := _literal(link.namespace)) and not _NAMESPACE.fullmatch(namespace):
        yield "namespace", f"namespace: {namespace!r} is not a namespace's name"
    for key, value in (link.match_labels or {}).items():
        if (literal := _literal(value)) and not is_label_value(literal):
            yield "matchLabels", f"matchLabels: {literal!r} is not a label value, under {key}"


def _namespace_faults(entry: Dependents) -> Faults:
    lists = {"namespaces": entry.namespaces or [], "excludeNamespaces": entry.exclude_namespaces}
    for key, globs in lists.items():
        for glob in globs:
            if glob.startswith("!"):
                yield key, f"{key}: a glob can't be negated; use excludeNamespaces, without the !"
            elif not _NAMESPACE_GLOB.fullmatch(glob):
                yield key, f"{key}: {glob!r} is not a namespace's name or a glob such as team-*"


def _reach_faults(policy: Policy) -> Faults:
    if not isinstance(policy.owner, OwnerLink):
        return
    if all(link.if_served for link in policy.owner.alternatives()):
        yield "owner", "ifServed is for a link in anyOf, beside one that always counts"
    if not any(_links_everything(link) for link in policy.owner.alternatives()):
        return
    for entry in policy.dependents:
        if not _is_narrowed(entry):
            everything = "object" if entry.kind == "*" else entry.kind
            cause = f"policy {policy.name} would take every {everything} once its owner is gone"
            fix = "add a selector, where or namespaces, or read the owner's name from the dependent"
            yield "dependents", f"{cause}; {fix}"


def _links_everything(link: OwnerLink) -> bool:
    """True if the link needs nothing from a dependent."""
    naming = [link.name] if link.name is not None else list((link.match_labels or {}).values())
    return link.each is None and all(_literal(value) for value in naming)


def _is_narrowed(entry: Dependents) -> bool:
    some = entry.namespaces and all(glob.strip("*") for glob in entry.namespaces)
    return bool(entry.selector or entry.where or entry.name_pattern or some)


def _expiry_faults(policy: Policy) -> Faults:
    if (expire := policy.expire) is None:
        return
    values = (expire.after, expire.at)
    for_all = any(isinstance(value, float) for value in values) or any(
        source.default for value in values for source in places(value)
    )
    searches = [x for x in (expire.group_by, *(each.field for each in expire.sources)) if x]
    for entry in policy.dependents:
        known = known_kind(entry.kind)
        if known and known.id == "Secret" and any(map(_SECRET_DATA.match, searches)):
            yield "expire", "expire can't read a Secret's data, which would be null on each"
        if entry.kind == "*":
            if for_all and _starts_for_all(expire) and not _is_narrowed(entry):
                cause = f"policy {policy.name} would take every object in the cluster"
                yield "dependents", f"{cause}; name a kind, or add a selector, where or namespaces"
        elif expire.start == "finished" and known and known.id not in FINISHING:
            cause = f"gcd can't tell when a {known.name} has finished"
            yield "expire", f"{cause}; read the time from the object, with from: {{field: …}}"


def _starts_for_all(expire: Expire) -> bool:
    if isinstance(start := expire.start, Source):
        return start.default is not None or "creationTimestamp" in (start.field or "")
    return start == "created"


def _disuse_faults(policy: Policy) -> Faults:
    if policy.unused is None:
        return
    used = {_kind_id(use.kind) for use in policy.uses}
    for kind in (_kind_id(entry.kind) for entry in policy.dependents):
        if kind not in REFERRED_TO and kind not in used:
            what = 'some of "*"' if kind == "*" else f"a {kind.partition('.')[0]}"
            yield (
                "dependents",
                (
                    f"unused is for kinds whose use shows as a reference, and {what} may be in use "
                    "with none; use expire, or say what refers to it under this policy's uses"
                ),
            )


def _kind_id(spelling: str) -> str:
    known = known_kind(spelling)
    return known.id if known else spelling


def _overlap_faults(config: Config) -> Faults:
    """Two policies over one disk would each keep its tags, and the laxer one would win."""
    projects = sorted(
        {x.volumes.project for x in config.policies if x.volumes and x.volumes.project}
    )
    if len(projects) > 1:
        cause = (
            f"an in-tree volume names no project, so {' and '.join(projects)} would both claim it"
        )
        yield "policies", f"{cause}; keep the policy for the cluster's own project"
    first: dict[tuple[str, str], str] = {}
    for policy in config.policies:
        volumes = policy.volumes
        for group in (volumes and volumes.resource_groups) or ():
            place = str(volumes and volumes.subscription).lower(), group.lower()
            if (earlier := first.setdefault(place, policy.name)) != policy.name:
                yield (
                    "policies",
                    f"policies {earlier} and {policy.name} both have the group {group}",
                )
