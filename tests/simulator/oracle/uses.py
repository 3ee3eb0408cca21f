"""Who uses an object, in one state of the cluster."""

from typing import NamedTuple

from tests.simulator.objects import QUEUES, Key, is_finished, key_of, quota_of, terminating, truth


class Use(NamedTuple):
    user: Key
    sort: str  # reference, token or mention

    def __str__(self):
        return f"{self.user} {'mentions' if self.sort == 'mention' else 'uses'} it"


def uses_of(key, objects, *, pending_too=False):
    if key.kind in QUEUES:
        workloads = (item for item in objects.items() if item[0].kind == "Workload")
        return {Use(k, "reference") for k, b in workloads if _queues(b, key, objects, pending_too)}
    if key.kind == "RoleBinding":
        accounts = [n.target for n in _needs(objects.get(key)) if n.sort == "subject"]
        return {use for account in accounts for use in uses_of(account, objects)}
    found = set()
    for user, body in objects.items():
        for sort, target in _needs(body):
            if target != key or user == key or sort == "subject":
                continue
            if sort != "aggregation":
                found.add(Use(user, sort))
            elif _is_bound(user, objects, {key}):
                found.add(Use(user, "reference"))
    return found


def direct_uses(body, claims, objects):
    """Under `drain: idle` pending Workloads count too, until an eviction has begun."""
    gentle = any(claim.policy.get("queues", {}).get("drain") == "idle" for claim in claims)
    evicting = body.get("spec", {}).get("stopPolicy") == "HoldAndDrain"
    pending_too = gentle and not evicting and not terminating(body)
    return uses_of(key_of(body), objects, pending_too=pending_too)


def _needs(body):
    """A Pod that has finished needs only the claims that it mounts."""
    needs = truth(body).get("needs", ()) if body else ()
    if needs and body.get("status", {}).get("phase") == "Succeeded":
        return [
            n for n in needs if (n.sort, n.target.kind) == ("reference", "PersistentVolumeClaim")
        ]
    return needs


def _is_bound(role, objects, visited):
    """Whether a role has a binding, or is part of one that has."""
    visited.add(role)
    return any(
        sort == "reference" or (user not in visited and _is_bound(user, objects, visited))
        for user, body in objects.items()
        for sort, target in _needs(body)
        if target == role
    )


def _queues(workload, queue, objects, pending_too):
    local = Key("LocalQueue", key_of(workload).namespace, workload["spec"]["queueName"])
    counts = quota_of(workload) or (pending_too and not is_finished(workload))
    if queue.kind == "LocalQueue":
        return queue == local and counts
    feeds = local in objects and objects[local]["spec"]["clusterQueue"] == queue.name
    return quota_of(workload) == queue.name or (pending_too and counts and feeds)
