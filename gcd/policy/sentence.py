"""One policy as one plain sentence, for a person to hold against what they meant."""

from collections.abc import Iterable

from gcd.policy.balancers import LoadBalancers
from gcd.policy.duration import NEVER, format_duration
from gcd.policy.expiry import Expire, places
from gcd.policy.known_kinds import known_kind
from gcd.policy.links import OwnerLink, Source, Value
from gcd.policy.schema import Config, Dependents, Policy
from gcd.policy.summary import may_free_claims, origin, spell_moment, spell_window
from gcd.policy.volumes import Volumes

# Anything longer is only mentioned.
_LONGEST_CONDITION = 60
_MOST_LINKS = 2
_KEEPERS = {"owner": "a live owner", "controller": "a live controller", "gitops": "a GitOps tool"}
_DISKS = {
    "released": "released with Delete",
    "retained": "released with Retain",
    "stray": "without ever having a PersistentVolume",
}


def sentence(policy: Policy, config: Config) -> str:
    enforces = config.enforces(policy)
    if policy.volumes:
        what, when = _volumes(policy.volumes)
    elif policy.load_balancers:
        what, when = _balancers(policy.load_balancers)
    else:
        what, when = _objects(policy), _cause(policy)
    if not when:
        return f"Lists {what}, and deletes none."
    clauses = [f"{'Deletes' if enforces else 'Would delete'} {what}", when]
    return ", ".join([*clauses, *_conditions(policy, config)]) + "."


def is_helm_release(link: OwnerLink) -> bool:
    """Whether a link leads to the records in which Helm stores a release."""
    labels = link.match_labels or {}
    return labels.get("owner") == "helm" and "name" in labels


def _listed(words: Iterable[str], joint: str = "and") -> str:
    *first, last = dict.fromkeys(words)
    return f"{', '.join(first)} {joint} {last}" if first else last


def _kind(spelling: str) -> str:
    known = known_kind(spelling)
    return known.name if known else spelling.partition(".")[0]


def _short(text: str) -> str:
    """The text on one line, or nothing if it is too long to read in a sentence."""
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_CONDITION else ""


def _place(source: Source) -> str:
    if source.field:
        return f"its field {source.field}" if _short(source.field) else "one of its fields"
    return f"its {'label' if source.label else 'annotation'} {origin(source)}"


def _objects(policy: Policy) -> str:
    by_filter: dict[str, list[str]] = {}
    for entry in policy.dependents:
        kind = "object of any kind" if entry.kind == "*" else _kind(entry.kind)
        kind += " (with all that is in it)" * (entry.contents == "delete")
        by_filter.setdefault(_filters(entry, policy), []).append(kind)
    return ", and ".join(f"each {_listed(kinds)}{words}" for words, kinds in by_filter.items())


def _filters(entry: Dependents, policy: Policy) -> str:
    words = f" labelled {entry.selector}" * bool(entry.selector)
    if entry.name_pattern:
        words += f" named like {_short(entry.name_pattern) or 'its namePattern'}"
    if entry.namespaces:
        everywhere = entry.namespaces == ["*"]
        words += " in any namespace" if everywhere else f" in {_listed(entry.namespaces, 'or')}"
    if entry.exclude_namespaces:
        words += f" outside {_listed(entry.exclude_namespaces)}{_owners_place(policy)}"
    if entry.where:
        where = _short(entry.where)
        words += f" where {where}" if where else " that passes the policy's `where`"
    return words


def _owners_place(policy: Policy) -> str:
    """An excluded namespace spares what its owners left, where a dependent tells of it."""
    if policy.owner is None:
        return ""
    links = policy.owner.alternatives() if isinstance(policy.owner, OwnerLink) else []
    if links and not any(map(_tells_namespace, links)):
        return " (wherever its owner is)"
    return " (unless its owner was there)"


def _tells_namespace(link: OwnerLink) -> bool:
    is_namespace = isinstance(link.kind, str) and _kind(link.kind) == "Namespace"
    return isinstance(link.name if is_namespace else link.namespace, Source)


def _cause(policy: Policy) -> str:
    if policy.expire:
        return _expiry(policy.expire)
    if unused := policy.unused:
        scaled = " (a StatefulSet's claims beyond its replicas count as unused)"
        length = format_duration(unused.after)
        return f"once nothing has referred to it for {length}{scaled * unused.scaled_down}"
    state = "gone or being deleted" if policy.when == "terminating" else "gone"
    soon = f"{format_duration(policy.grace)} after" if policy.grace else "as soon as"
    unseen = ""
    if policy.unseen_grace != policy.grace:
        never = policy.unseen_grace == NEVER
        wait = "only with an approval" if never else format_duration(policy.unseen_grace)
        unseen = f" ({wait} if gcd never saw that owner)"
    return f"{soon} {_owners(policy)} {state}{unseen}"


def _owners(policy: Policy) -> str:
    """The words for a policy's owners, with their verb, as in "the Tenant named ... is"."""
    sorts = _listed(map(_kind, policy.owner_kinds or ["owner"]), "or")
    if policy.owner == "gcd-labels":
        return f"the {sorts} named in its gcd/owner-name label is"
    if not isinstance(policy.owner, OwnerLink):
        return f"every {sorts} in its ownerReferences is"
    links = policy.owner.alternatives()
    if is_helm_release(links[0]):
        return "its Helm release is"
    spelled = list(dict.fromkeys(_link(link, sorts) for link in links))
    if len(spelled) > _MOST_LINKS:
        kinds = (_kind(link.kind) if isinstance(link.kind, str) else sorts for link in links)
        return f"every {_listed(kinds)} that it names is"
    return f"{_listed(spelled)} {'are' if len(spelled) > 1 else 'is'}"


def _link(link: OwnerLink, sorts: str) -> str:
    kind = _kind(link.kind) if isinstance(link.kind, str) else sorts
    where = f" in the namespace {link.namespace}" * isinstance(link.namespace, str)
    if link.each:
        return f"every {kind}{where} named in its {_short(link.each) or 'list'}"
    if link.match_labels:
        labels = (f"{key}={_value(value)}" for key, value in link.match_labels.items())
        return f"every {kind}{where} labelled {','.join(labels)}"
    if isinstance(link.name, Source):
        default = f' (or else "{link.name.default}")' * bool(link.name.default)
        return f"the {kind}{where} named in {_place(link.name)}{default}"
    return f'the one {kind}{where} that is called "{link.name}"'


def _value(value: Value) -> str:
    return value if isinstance(value, str) else f"<{_place(value)}>"


def _expiry(expire: Expire) -> str:
    start = "it finishes" if expire.start == "finished" else "its creation"
    if isinstance(expire.start, Source):
        start = f"the time in {_place(expire.start)}"
        start += " (or else its creation)" * (expire.start.default == "created")
    ends = []
    if isinstance(expire.after, float):
        ends.append(f"{format_duration(expire.after)} after {start}")
    elif sources := places(expire.after):
        ends.append(f"once the TTL in {_places(sources)} has passed since {start}")
    if isinstance(expire.at, float):
        ends.append(f"at {spell_moment(expire.at)}")
    elif sources := places(expire.at):
        ends.append(f"at the time in {_places(sources)}")
    text = " or ".join(ends)
    if expire.keep_newest:
        group = f" for each value of {expire.group_by}" * bool(expire.group_by)
        text += f", but keeps the newest {expire.keep_newest}{group}"
    return text


def _places(sources: list[Source]) -> str:
    words = _listed(map(_place, sources), "or")
    default = next((each.default for each in sources if each.default), None)
    return words + f" (or else {default})" * bool(default)


def _volumes(volumes: Volumes) -> tuple[str, str]:
    waits = {name: format_duration(wait) for name, wait in volumes.collect.items()}
    if not volumes.is_cloud:
        drivers = _listed(volumes.drivers or (), "or")
        what = f"each PersistentVolume of {drivers} that is Released with Retain"
        when = "once it has been so for {}, through its driver and with no snapshot"
        return what, when.format(waits["retained"]) if waits else ""
    what = f"each {volumes.provider} disk that this cluster has leaked"
    if not waits:
        return what, ""
    states = _listed((f"{_DISKS[name]} for {wait}" for name, wait in waits.items()), "or")
    kept = f"after a snapshot that is kept for {format_duration(volumes.keep_snapshots)}"
    return what, f"once it has been {states}, {kept if volumes.snapshot else 'with no snapshot'}"


def _balancers(balancers: LoadBalancers) -> tuple[str, str]:
    what = (
        f"each {balancers.provider} load balancer of the cluster {balancers.cluster_name} "
        "whose Service, Ingress or Gateway is gone"
    )
    after = balancers.after
    return what, "" if after is None else f"once that has lasted {format_duration(after)}"


def _conditions(policy: Policy, config: Config) -> list[str]:
    clauses = []
    if policy.despite:
        keepers = _listed((_KEEPERS[each] for each in policy.despite), "or")
        clauses.append(f"even if {keepers} has it")
    if policy.when_serving == "hold":
        clauses.append("with an approval if its app is still running")
    if policy.warn:
        clauses.append(f"with a warning {format_duration(policy.warn)} before")
    if windows := config.windows_of(policy):
        clauses.append(f"only in the window {_listed(map(spell_window, windows), 'or')}")
    if policy.keeps_data_for and any(may_free_claims(e.kind) for e in policy.dependents):
        clauses.append(f"and keeps a claim's data for {format_duration(policy.keeps_data_for)}")
    return clauses
