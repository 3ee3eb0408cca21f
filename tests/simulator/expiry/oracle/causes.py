"""What each policy makes of an object, and what keeps it, in one state of the cluster."""

import math

from tests.simulator.expiry.bodies import CLAIM, TIDY, reclaim_of, volume_of
from tests.simulator.objects import (
    Key,
    key_of,
    labels,
    references,
    referent,
    terminating,
    time_of,
    truth,
)
from tests.simulator.oracle.needs import enforces, seconds


def cause_of(policy):
    return next(cause for cause in ("expire", "unused", "owner") if cause in policy)


def covers(policy, body):
    entry = next((each for each in policy["objects"] if each["kind"] == body["kind"]), None)
    if entry is None or ("selector" in entry and TIDY not in labels(body)):
        return False
    if "owner" in policy:
        return "tenant" in labels(body)
    return not _reads_ttl(policy) or not truth(body).keys().isdisjoint(("ttl", "expires"))


def enforcing(config, body):
    return [p for p in config["policies"] if enforces(config, p) and covers(p, body)]


def tenant_of(config, body):
    """Its owner by a link. A policy that only reports shows whose it is, too."""
    linked = any("owner" in policy and covers(policy, body) for policy in config["policies"])
    return Key("Tenant", "", labels(body)["tenant"]) if linked else None


def is_unreadable(config, body):
    policies = (policy for policy in config["policies"] if covers(policy, body))
    return truth(body).get("ttl") == "bad" and any(map(_reads_ttl, policies))


def deadline(policy, body):
    meaning = truth(body)
    if not covers(policy, body):
        return math.inf
    if not _reads_ttl(policy):
        return _start(policy, body) + seconds(policy["expire"]["after"])
    if meaning.get("ttl") == "bad":
        return math.inf
    return min(_created(body) + meaning.get("ttl", math.inf), meaning.get("expires", math.inf))


def opts_out(body, now):
    return bool(truth(body).get("kept")) or now < truth(body).get("kept_until", -math.inf)


def users_of(key, state, policy=None):
    """The key of each, and the sort of its need."""
    unused = policy and policy.get("unused")
    waived = "child" if not unused else "spare" if unused.get("scaledDown") else ""
    return {
        (user, need.sort)
        for user, body in state.items()
        for need in truth(body).get("needs", ())
        if need.target == key and need.sort != waived
    }


def keepers(config, policy, body, state):
    """Why a policy must leave an object, apart from time, opt-outs and users."""
    despite, timed, found = policy.get("despite", ()), "owner" not in policy, set()
    if tenant_of(config, body) in state and "owner" not in despite:
        found.add(f"its owner {tenant_of(config, body)} is there")
    for reference in references(body):
        role = "controller" if reference["controller"] else "owner"
        if referent(body, reference, state) and role not in despite:
            if timed or role == "controller":
                found.add(f"its {role} {reference['name']} is there")
    if timed and truth(body).get("tracked") and "gitops" not in despite:
        found.add("a GitOps tool would make it again")
    if timed and is_unreadable(config, body):
        found.add("its TTL can't be read")
    if "unused" in policy and body["kind"] == "Secret" and "keyFile" not in config["journal"]:
        found.add("the journal could not restore it")
    return found


def is_among_newest(policy, body, state):
    count = policy.get("expire", {}).get("keepNewest", 0)
    newer = [
        other
        for key, other in (state.items() if count else ())
        if key[:2] == key_of(body)[:2] and covers(policy, other) and not terminating(other)
        if "groupBy" not in policy["expire"] or labels(other).get("app") == labels(body).get("app")
        if (_start(policy, body), _created(body)) < (_start(policy, other), _created(other))
        if _start(policy, other) < math.inf
    ]
    return len(newer) < count


def taken_along(root, state):
    """A Namespace's contents, or an object's children. Nothing ever keeps a grandchild."""
    if root["kind"] == "Namespace":
        return [body for key, body in state.items() if key.namespace == key_of(root).name]
    own = root["metadata"]["uid"]
    return [body for body in state.values() if any(r["uid"] == own for r in references(body))]


def volumes_along(root, state):
    claims = (each for each in (root, *taken_along(root, state)) if each["kind"] == CLAIM)
    return [volume for claim in claims if (volume := volume_of(claim, state))]


def wanted_along(config, policy, root, state, now):
    """Why something that would go with an object must stay."""
    found, inside = set(), root["kind"] == "Namespace"
    for body in taken_along(root, state):
        key = key_of(body)
        remade = inside and "owner" not in policy and "gitops" not in policy.get("despite", ())
        whys = {
            "opts out": opts_out(body, now),
            "has a TTL that can't be read": is_unreadable(config, body)
            and not any(reference["controller"] for reference in references(body)),
            "has an owner": tenant_of(config, body) in state,
            "is in use": not inside and users_of(key, state),
            "would be made again": remade and truth(body).get("tracked"),
        }
        found |= {f"{key} goes with it, and {why}" for why, holds in whys.items() if holds}
    for volume in volumes_along(root, state):
        if reclaim_of(volume) == "Delete" and opts_out(volume, now):
            found.add(f"{key_of(volume)} goes with it, and opts out")
    return found


def _reads_ttl(policy):
    return isinstance(policy.get("expire", {}).get("after"), dict)


def _created(body):
    return time_of(body["metadata"]["creationTimestamp"])


def _start(policy, body):
    if policy["expire"].get("from") == "finished":
        return truth(body).get("finished", math.inf)
    return _created(body)
