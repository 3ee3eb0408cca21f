"""What gcd still owes the cluster: garbage to delete, and holds to undo."""

from tests.simulator.objects import (
    KINDS,
    QUEUES,
    Key,
    annotations,
    finalizers,
    key_of,
    orphaning,
    references,
    terminating,
)
from tests.simulator.oracle import needs
from tests.simulator.oracle.writes import QUEUE_HOLD
from tests.simulator.scenario import FIRST_STOP_POLICY


def leftovers(config, store):
    """Each is a promise and a description. What waits behind one of them is not listed."""
    if not any(needs.enforces(config, policy) for policy in config["policies"]):
        return []
    cluster = _Cluster(config, store)
    found = []
    for key, body in store.objects.items():
        if cluster.is_due(key):
            found.append(("no-leak", f"{key} is garbage, and still there"))
        elif key.kind in QUEUES and not terminating(body) and cluster.is_kept(key):
            own = annotations(body)
            if QUEUE_HOLD in own or body["spec"].get("stopPolicy") != own[FIRST_STOP_POLICY]:
                found.append(("unhold", f"{key} is wanted, and still held"))
    return found


class _Cluster:
    def __init__(self, config, store):
        self._config = config
        self._store = store
        self._objects = store.objects
        self._claims = {key: needs.claims_on(config, body) for key, body in store.objects.items()}

    def is_kept(self, key):
        body, claims = self._objects[key], self._claims[key]
        if not any(claim.enforced for claim in claims) or needs.opts_out(body):
            return True
        standings = self._standings(key)
        controlled = needs.controllers_of(body, self._objects)
        return "present" in standings or (controlled and "unclear" not in standings)

    def is_due(self, key):
        body, claims = self._objects[key], self._claims[key]
        if self.is_kept(key) or "unclear" in self._standings(key):
            return False
        if needs.used_by(body, claims, self._objects) or self._would_take_wanted(body):
            return False
        if any(self._was_orphaned(link) for link in needs.links_of(claims)):
            return False
        if terminating(body):
            return any(
                claim.enforced
                and finalizer["name"] in finalizers(body)
                and Key(**finalizer["controller"]) not in self._objects
                for claim in claims
                for finalizer in claim.policy.get("finalizers", ())
            )
        return not any(self._blocks(other, key) for other in self._objects if other != key)

    def _standings(self, key):
        return [needs.standing(c, x, self._objects) for c in self._claims[key] for x in c.links]

    def _would_take_wanted(self, body):
        parent = key_of(body)
        return any(
            needs.opts_out(child)
            or any(user != parent for user, *_ in needs.users_of(key_of(child), self._objects))
            or any(map(self._was_orphaned, needs.links_of(self._claims[key_of(child)])))
            or any(
                link.owner != parent and (link.candidates(self._objects) or state == "unclear")
                for claim in self._claims[key_of(child)]
                for link in claim.links
                if (state := needs.standing(claim, link, self._objects))
            )
            for child in needs.children_of(body, self._objects)
        )

    def _was_orphaned(self, link):
        """Whether gcd may have seen --cascade=orphan."""
        changes = self._store.by_kind[link.owner.kind]
        return any(c.after and orphaning(c.after) and link.names(c.after) for c in changes)

    def _blocks(self, other, key):
        body, claims = self._objects[other], self._claims[other]
        if not claims:
            return False
        if self.is_kept(other) and not (KINDS[other.kind].custom and finalizers(body)):
            return False
        if other.kind == "LocalQueue" and key == ("ClusterQueue", "", body["spec"]["clusterQueue"]):
            return True
        stage = needs.stage_of(self._objects[key], self._claims[key])
        owners = _owners(self._claims[key])
        if _owners(claims) & owners and self._stage(other) < stage:
            return True
        return any(self._went_before(owner, owners, stage, set()) for owner, _ in _owners(claims))

    def _stage(self, key):
        """Use outranks the stages."""
        body = self._objects[key]
        users = [chain[0] for chain in needs.users_of(key, self._objects)]
        if self.is_kept(key) or "unclear" in self._standings(key) or references(body):
            users = []
        return max(needs.stage_of(self._objects[k], self._claims[k]) for k in (key, *users))

    def _went_before(self, key, owners, stage, visited):
        """Whether a departed object was a member in an earlier stage, or descends from one."""
        if key in self._objects or key in visited:
            return False
        visited.add(key)
        for change in self._store.by_key.get(key, ()):
            claims = needs.claims_on(self._config, change.after) if change.after else []
            if _owners(claims) & owners and needs.stage_of(change.after, claims) < stage:
                return True
            if any(self._went_before(each, owners, stage, visited) for each, _ in _owners(claims)):
                return True
        return False


def _owners(claims):
    return {(link.owner, link.labels) for link in needs.links_of(claims)}
