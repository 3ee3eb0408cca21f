"""What gcd still owes the cluster: garbage to delete, and holds to undo."""

from tests.simulator.objects import (
    KINDS,
    MENTIONABLE,
    QUEUES,
    Key,
    annotations,
    finalizers,
    orphaning,
    parents,
    references,
    terminating,
    truth,
)
from tests.simulator.oracle import needs
from tests.simulator.oracle.second_hand import fallout
from tests.simulator.oracle.uses import direct_uses, uses_of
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
        if self._is_used(key) or self._is_generated(key) or self._would_take_wanted(key):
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

    def _is_used(self, key):
        """An account and its token, or two that mention each other, must not wait for ever."""
        uses = direct_uses(self._objects[key], self._claims[key], self._objects)
        return any(use.sort == "reference" or not self._goes_along(use.user, key) for use in uses)

    def _is_generated(self, key):
        """Whether it is the child of a live custom resource, which counts as a mention."""
        if key.kind == "RoleBinding":  # it stays for as long as one of its accounts is in use
            needed = truth(self._objects[key]).get("needs", ())
            accounts = [n.target for n in needed if n.sort == "subject"]
            return any(each in self._objects and self._is_generated(each) for each in accounts)
        linked = {link.owner for link in needs.links_of(self._claims[key])}
        owners = set(parents(self._objects[key], self._objects)) - linked
        return key.kind in MENTIONABLE and any(KINDS[owner.kind].custom for owner in owners)

    def _goes_along(self, user, key):
        """Whether a user is plain garbage on the same terms, which only `key` needs."""
        body, objects = self._objects[user], self._objects
        if user.kind not in MENTIONABLE or needs.opts_out(body) or references(body):
            return False
        if any(user in parents(each, objects) for each in objects.values()):
            return False
        if any(self._blocks(other, user) and self._stays(other) for other in objects):
            return False
        alike = needs.terms(self._claims[user]) == needs.terms(self._claims[key])
        return alike and all(use.user == key for use in uses_of(user, objects))

    def _stays(self, key):
        """Whether more keeps an object than the tokens and mentions of garbage like itself."""
        if self.is_kept(key) or "unclear" in self._standings(key) or self._would_take_wanted(key):
            return True
        terms = needs.terms(self._claims[key])
        return any(
            use.sort == "reference"
            or use.user.kind not in MENTIONABLE
            or self.is_kept(use.user)
            or needs.terms(self._claims[use.user]) != terms
            for use in direct_uses(self._objects[key], self._claims[key], self._objects)
        )

    def _would_take_wanted(self, root):
        doomed = fallout([root], self._objects, enough=any)
        for key in doomed:
            claims = self._claims[key]
            if key.kind == "Namespace" and any(each.namespace == key.name for each in doomed):
                if not claims or any(c.entry.get("contents") != "delete" for c in claims):
                    return True
        return any(self._may_be_wanted(key, root, doomed) for key in doomed - {root})

    def _may_be_wanted(self, key, root, doomed):
        body, claims, objects = self._objects[key], self._claims[key], self._objects
        if needs.opts_out(body) or not doomed.issuperset(parents(body, objects)):
            return True
        if any(use.user not in doomed for use in uses_of(key, objects)):
            return True
        if any(map(self._was_orphaned, needs.links_of(claims))) or "unclear" in self._standings(
            key
        ):
            return True
        if any(claim.doubt and claim.doubt != needs.COPIED for claim in claims):
            return True
        never = any(claim.policy["unseenGrace"] == "never" for claim in claims)
        if never and not any(claim.enforced for claim in claims):
            return True  # it may wait for an approval, which a policy in report mode can't have
        links = [link for link in needs.links_of(claims) if link.owner != root]
        return any(link.candidates(objects) for link in links)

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
        users = [use.user for use in uses_of(key, self._objects)]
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
