"""One policy in a few words."""

from datetime import UTC, datetime
from typing import Literal

from gcd.policy.duration import format_duration
from gcd.policy.expiry import Expire, Unused, places
from gcd.policy.known_kinds import known_kind
from gcd.policy.links import OwnerLink, Source
from gcd.policy.schema import Config, Policy
from gcd.policy.windows import Window

# Each is the word in the config that makes something garbage. `volumes` is for a cloud's disks.
Cause = Literal["owner", "expire", "unused", "volumes", "csi", "loadBalancers", "keepData"]

_LATEST = 253_402_300_799  # the last second that a datetime can hold
# The built-in kinds that are, hold or usually own claims.
_FREE_CLAIMS = {
    *("PersistentVolumeClaim", "Namespace", "StatefulSet.apps"),
    "CustomResourceDefinition.apiextensions.k8s.io",
}


def cause_of(policy: Policy) -> Cause:
    if policy.is_timed:
        return "expire" if policy.expire else "unused"
    if policy.volumes:
        return "volumes" if policy.volumes.is_cloud else "csi"
    return "loadBalancers" if policy.load_balancers else "owner"


def may_free_claims(kind: str) -> bool:
    """Whether deleting an object of this kind may delete a claim. Any custom resource may."""
    known = known_kind(kind)
    return known is None or not known.built_in or known.id in _FREE_CLAIMS


def summarize(policy: Policy, config: Config) -> dict[str, str]:
    """`when` says what makes an object garbage, and `then` what comes before and after its end."""
    kinds = dict.fromkeys("any kind" if e.kind == "*" else e.kind for e in policy.dependents)
    dependents, owner, grace = ", ".join(kinds), "", format_duration(policy.grace)
    if (volumes := policy.volumes) and not volumes.is_cloud:
        dependents = f"PersistentVolume of {', '.join(volumes.drivers or ())}"
        when = "it is Released, with Retain"
        if (retained := volumes.collect.get("retained")) is not None:
            when = f"it has been Released, with Retain, for {format_duration(retained)}"
        else:
            grace = "never"
    elif balancers := policy.load_balancers:
        dependents = f"{balancers.provider} load balancers of cluster {balancers.cluster_name}"
        owner = "Service, Ingress or Gateway"
        when = f"its {owner} is gone"
        grace = "never" if balancers.after is None else format_duration(balancers.after)
    elif volumes:
        waits = [f"{name} {format_duration(wait)}" for name, wait in volumes.collect.items()]
        dependents, owner = f"{volumes.provider} disks", "PersistentVolume"
        when, grace = "it has leaked", ", ".join(waits) or "never"
    elif policy.expire:
        when = _expiry(policy.expire)
    elif policy.unused:
        when = _disuse(policy.unused)
    else:
        owner = _owner(policy)
        when = f"its owner is gone: {owner}"
        grace += f", unseen {format_duration(policy.unseen_grace)}"
    return {
        "policy": policy.name,
        "mode": "enforce" if config.enforces(policy) else "report",
        "dependents": dependents,
        "owner": owner,
        "grace": grace,
        "cause": cause_of(policy),
        "when": when + f"; despite {', '.join(policy.despite)}" * bool(policy.despite),
        "then": "; ".join([f"grace {grace}", *_precautions(policy, config)]),
    }


def origin(source: Source) -> str:
    """Where a value is read from."""
    return source.label or source.annotation or source.field or ""


def spell_window(window: Window) -> str:
    return f"'{window.cron}' for {format_duration(window.length)} ({window.zone})"


def _precautions(policy: Policy, config: Config) -> list[str]:
    found = [f"warn {format_duration(policy.warn)}"] * bool(policy.warn)
    found += [f"window {spell_window(window)}" for window in config.windows_of(policy)]
    if policy.keeps_data_for and any(may_free_claims(e.kind) for e in policy.dependents):
        found.append(f"keep data {format_duration(policy.keeps_data_for)}")
    if policy.volumes and policy.hands_back_volumes and policy.volumes.collect:
        found.append("its driver deletes it, with no snapshot")
    return found


def _expiry(expire: Expire) -> str:
    ends = []
    if expire.after is not None and expire.after != []:
        after = expire.after
        length = format_duration(after) if isinstance(after, float) else f"<{_in(after)}>"
        ends.append(f"{length} after {_start(expire)}")
    if expire.at is not None and expire.at != []:
        at = expire.at
        moment = spell_moment(at) if isinstance(at, float) else f"<{_in(at)}>"
        ends.append(f"at {moment}")
    text = f"it expires {', or '.join(ends)}"
    if expire.keep_newest:
        text += f"; the newest {expire.keep_newest}"
        text += f" of each {expire.group_by}" * bool(expire.group_by) + " stay"
    return text


def spell_moment(seconds: float) -> str:
    return datetime.fromtimestamp(min(max(seconds, 0), _LATEST), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _start(expire: Expire) -> str:
    if isinstance(expire.start, Source):
        return origin(expire.start) + " or its creation" * (expire.start.default == "created")
    return "it finishes" if expire.start == "finished" else "its creation"


def _in(value: object) -> str:
    return " or ".join(dict.fromkeys(map(origin, places(value))))


def _disuse(unused: Unused) -> str:
    text = f"nothing has referred to it for {format_duration(unused.after)}"
    return text + ", scaled-down claims included" * unused.scaled_down


def _owner(policy: Policy) -> str:
    if isinstance(policy.owner, OwnerLink):
        links = [link for link in policy.owner.alternatives() if not link.if_served]
        owner = " or ".join(dict.fromkeys(_kind(link) for link in links))
    else:
        owner = str(policy.owner)
    return f"{owner} ({', '.join(policy.owner_kinds)})" if policy.owner_kinds else owner


def _kind(link: OwnerLink) -> str:
    return f"the kind in {origin(link.kind)}" if isinstance(link.kind, Source) else str(link.kind)
