"""Whether a cascade's app is running, for `whenServing: hold`."""

from tests.simulator.objects import (
    annotations,
    has_condition,
    parents,
    terminating,
    time_of,
)
from tests.simulator.oracle import needs, timing

WAS_SERVING = "gcd/was-serving"


def serving_members(write, store, state, known):
    """A reason for each workload of the write's cascade that has, or had, a Ready Pod."""
    found = set()
    for key, body in state.items():
        if key.kind == "Deployment" or (key.kind == "Widget" and known.get(key) == body):
            claims = needs.claims_on(write.sent.config, body)
            if not claims or not needs.links_of(claims) <= write.links or terminating(body):
                continue
            if any(claim.doubt for claim in claims):
                continue
            if _has_ready_pod(key, state):
                found.add(f"{key} has a Ready Pod")
            elif _is_marked(body, write, store):
                found.add(f"{key} has had a Ready Pod since its owner went")
    return found


def _has_ready_pod(key, state):
    return any(
        _has_ready_pod(child, state)
        if child.kind == "ReplicaSet"
        else has_condition(body, "Ready") and not terminating(body)
        for child, body in state.items()
        if child.kind in ("ReplicaSet", "Pod") and parents(body, state) == [key]
    )


def _is_marked(body, write, store):
    """Whether gcd noted a Ready Pod, and nothing has happened that starts a new wait."""
    own, witness = annotations(body), write.sent.witness
    if WAS_SERVING not in own or "gcd/orphaned-since" not in own:
        return False
    since = time_of(own["gcd/orphaned-since"]) - 1
    owners = [
        change
        for link in write.links
        for change in store.by_kind[link.owner.kind]
        if link.names(change.after or change.before)
    ]
    links = [needs.links_of(needs.claims_on(witness.config, c.after)) for c in store.life_of(body)]
    return (
        all(each == links[0] for each in links)
        and all(change.time <= since + 1 for change in owners)
        and all(timing.last_shown_alive(link, witness) < since for link in write.links)
        and not any(timing.removals(link, store) for link in write.links)
        and not witness.was_reloaded
    )
