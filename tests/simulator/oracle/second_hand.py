"""What Kubernetes would delete after an object, and why some of that is still wanted."""

from tests.simulator.objects import (
    KINDS,
    MENTIONABLE,
    Key,
    annotations,
    key_of,
    merged,
    parents,
    references,
)
from tests.simulator.oracle import needs
from tests.simulator.oracle.uses import uses_of


def fallout(keys, objects, *, enough=all):
    """These keys and all that follows them. A child goes once `enough` of its parents have."""
    doomed = set(keys)
    owners = {key: parents(body, objects) for key, body in objects.items() if references(body)}
    while more := {
        key
        for key in objects.keys() - doomed
        if Key("Namespace", "", key.namespace) in doomed
        or (owners.get(key) and enough(owner in doomed for owner in owners[key]))
    }:
        doomed |= more
    return doomed


def is_remade(body):
    """Whether a restored controller would make it again, so that it needs no record."""
    makers = [each["kind"] for each in references(body) if each["controller"]]
    workload = body["kind"] in ("Pod", "ReplicaSet")
    return workload and not {"Deployment", "ReplicaSet", "Widget"}.isdisjoint(makers)


class Aftermath:
    """One deletion's reach. A reason counts if it is true in `state`, and gcd could know it.

    gcd must prove built-in references and a Namespace's built-in contents. For all else it
    answers only as far as `known` goes.
    """

    def __init__(self, config, root, state, known):
        self._config = config
        self._root = root
        self._key = key = key_of(root)
        self._state = state = state | {key: root}
        truly, known = fallout([key], state), known | {key: root}
        emptied = {each.name for each in truly & fallout([key], known) if each.kind == "Namespace"}
        proven = (k for k in state if k.namespace in emptied and not KINDS[k.kind].custom)
        self._known = known = known | {k: state[k] for k in proven}
        seemingly = fallout([key], known)
        self.taken = sorted(truly & seemingly - {key})
        self._doomed = truly | seemingly

    def weak_uses(self, known):
        """A token or a mention keeps nothing if it is itself sure to go with the object."""
        uses = uses_of(self._key, self._state)
        return {
            str(use)
            for use in uses
            if use.sort == "token" or (use.sort == "mention" and use in uses_of(self._key, known))
            if use.user not in self._doomed
            if use.user.kind not in MENTIONABLE or not self._is_going(use.user)
        }

    def wanted(self):
        reasons = {
            f"{key} would go with it, and {why}" for key in self.taken for why in self._why(key)
        }
        for namespace in (key for key in (self._key, *self.taken) if key.kind == "Namespace"):
            if not any(self._may_empty(each[namespace]) for each in (self._state, self._known)):
                inside = (key for key in self.taken if key.namespace == namespace.name)
                reasons |= {f"{namespace} holds {key}" for key in inside}
        return reasons

    def _may_empty(self, namespace):
        claims = needs.claims_on(self._config, namespace)
        claims = claims or needs.claims_on(self._config, self._root)
        return all(claim.entry.get("contents") == "delete" for claim in claims)

    def _why(self, key):
        yield from self._own_reasons(self._state[key]) & self._own_reasons(self._known[key])
        for use in uses_of(key, self._state):
            if use.sort != "mention" or use in uses_of(key, self._known):
                if use.user not in self._doomed and not self._is_going(use.user):
                    yield str(use)

    def _own_reasons(self, body):
        claims = needs.claims_on(self._config, body)
        if not claims and annotations(body).get("gcd/keep") == "until-owner":  # it has no owner
            body = merged(body, {"metadata": {"annotations": {"gcd/keep": None}}})
        return (
            {"it opts out"}
            if needs.opts_out(body)
            else {
                f"its owner {link} is not known to be gone"
                for claim in claims
                if claim.doubt != needs.COPIED
                for link in claim.links
                if link.owner not in self._doomed
                if needs.standing(claim, link, self._state) != "absent"
            }
        )

    def _is_going(self, key):
        return any(key in self._cascade(objects) for objects in (self._state, self._known))

    def _cascade(self, objects):
        """Garbage with the root's own links, and what follows it, if nothing else uses it."""
        links = needs.links_of(needs.claims_on(self._config, self._root))
        members = [
            key
            for key, body in objects.items()
            if needs.links_of(claims := needs.claims_on(self._config, body)) == links
            if not needs.opts_out(body) and not any(claim.doubt for claim in claims)
        ]
        going = fallout([self._key, *members], objects)
        while used := {
            key
            for key in going - self._doomed
            for use in uses_of(key, objects)
            if use.sort == "reference" and use.user not in going | self._doomed
        }:
            going -= used
        return going
