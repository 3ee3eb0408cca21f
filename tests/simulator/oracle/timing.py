"""Whether a write came too soon: inside a wait, or ahead of an earlier stage."""

from tests.simulator.objects import DEFINITIONS, key_of, references, terminating, uid
from tests.simulator.oracle import needs

ROUNDING = 0.01  # gcd's clock gains a tick each time that it is read
LONGEST_PASS = 30.0  # stages are judged, and deletions counted, when a batch begins


def cut_short(write, store, approved):
    """A wait can't begin before the object had these links, and each owner had been absent."""
    sent, config = write.sent, write.sent.config
    life = store.life_of(write.body)
    began = next(
        change.time
        for change in life
        if needs.links_of(needs.claims_on(config, change.after)) == write.links
    )
    released = approved and any(claim.policy["unseenGrace"] == "never" for claim in write.claims)
    may_be_seen = released or any(_may_be_seen(link, store, sent.witness) for link in write.links)
    history = store.history[life[0].serial :]
    wait = 0.0
    for claim in write.claims:
        grace, unseen = (needs.seconds(claim.policy[name]) for name in ("grace", "unseenGrace"))
        wait = max(wait, min(grace, unseen) if may_be_seen else unseen)
        for link in claim.links:
            absences = (
                c.time for c in history if needs.standing(claim, link, c.objects) != "present"
            )
            began = max(began, next(absences, sent.time), last_shown_alive(link, sent.witness))
    if sent.time + ROUNDING < began + wait:
        yield "wait", f"its wait of {wait:g}s can't have begun before {began:.3f}s"


def out_of_order(write, store):
    """Only what gcd had been shown, and could have no reason to pass over, counts as a blocker."""
    sent, witness = write.sent, write.sent.witness
    stage = needs.stage_of(write.body, write.claims)
    owner_seen_at = max(last_shown_alive(link, witness) for link in write.links)
    known_by = max(owner_seen_at, sent.time - LONGEST_PASS)

    def comes_first(body):
        if body["kind"] not in ("Widget", "Deployment"):  # nothing uses these, so they never move
            return False
        claims = needs.claims_on(sent.config, body)
        return needs.stage_of(body, claims) < stage and _always_plain(body, write, store)

    def blockers(state):
        return {
            f"{key} in an earlier stage is still there"
            for key, body in state.items()
            if witness.first_shown.get(uid(body), sent.time) < known_by and comes_first(body)
            # What it deleted, and a restore of etcd brought back, is news to it.
            if terminating(body) or all(uid(gone) != uid(body) for _, gone in witness.deleted)
        }

    for reason in write.throughout(blockers):
        yield "order", reason

    # Which members went before is kept in memory alone, and only while others remain.
    joined_at = witness.first_shown.get(uid(write.body), sent.time)
    for time, gone in witness.deleted:
        if max(owner_seen_at, joined_at) < time and comes_first(gone):
            if _always_plain(write.body, write, store) and _never_remade(gone, store):
                for key in write.throughout(lambda state, gone=gone: _pods_of(gone, state)):
                    yield "order", f"{key_of(gone)} in an earlier stage still has {key}"


def _pods_of(body, state):
    pods = (child for key, child in state.items() if key.kind == "Pod")
    return {key_of(pod) for pod in pods if any(r["uid"] == uid(body) for r in references(pod))}


def _never_remade(body, store):
    first = store.life_of(body)[0].serial
    later = [change for change in store.by_key[key_of(body)] if change.serial > first]
    return all(change.before for change in later)


def _always_plain(body, write, store):
    for change in store.life_of(body):
        claims = needs.claims_on(write.sent.config, change.after)
        if needs.opts_out(change.after) or references(change.after):
            return False
        if needs.terms(claims) != needs.terms(write.claims):
            return False
    return True


def removals(link, store):
    """The changes by which the CRD of an owner's kind began to go, or went."""
    changes = store.by_key.get(DEFINITIONS.get(link.owner.kind), ())
    return [change for change in changes if not change.after or terminating(change.after)]


def _may_be_seen(link, store, witness):
    """An owner from before a reinstall of its CRD says nothing of its dependents."""
    reinstalled = [
        c.time for c in removals(link, store) if not c.after and c.time < store.now() - 5
    ]
    since = max(reinstalled, default=-1)
    lives = (change for change in store.by_kind[link.owner.kind] if change.time >= since)
    return any(change.after and link.names(change.after) for change in lives)


def last_shown_alive(link, witness):
    times = [
        time
        for time, body in witness.alive.values()
        if link.names(body) and link.uid in ("", uid(body))
    ]
    return max(times, default=0.0)
