"""`keepData`: no disk goes early, and gcd gives back only a reclaim policy that it took."""

import json

from tests.simulator.expiry.bodies import (
    CLAIM,
    HOLD,
    claim_of,
    claim_uid,
    reclaim_of,
    twins_of,
)
from tests.simulator.expiry.oracle import causes
from tests.simulator.objects import annotations, key_of, terminating, uid
from tests.simulator.oracle.needs import seconds
from tests.simulator.oracle.timing import ROUNDING


class Data:
    def __init__(self, store):
        self._store = store
        self._holds = {}  # by a volume's UID: the annotation that gcd last wrote on it
        self._promises = {}  # by the UIDs of a volume and of the claim that gcd deleted: seconds
        self._ours = set()  # the serials of gcd's changes to volumes

    def is_held(self, volume):
        return (
            HOLD in annotations(volume)
            and self._holds.get(uid(volume)) == annotations(volume)[HOLD]
        )

    def holder(self, volume):
        return json.loads(annotations(volume)[HOLD])["policy"]

    def deleting(self, policy, write):
        """The volumes that a deletion frees must have Retain by now."""
        if not (keep_for := seconds(policy["keepData"])):
            return

        def volumes(state):
            found = causes.volumes_along(write.body, state)
            if write.key.kind in ("Namespace", CLAIM):
                return found
            # That a claim is a child rests on the watches alone.
            known = set(map(uid, causes.taken_along(write.body, write.known(state))))
            return [volume for volume in found if claim_uid(volume) in known]

        def unkept(state):
            return {key_of(each) for each in volumes(state) if reclaim_of(each) == "Delete"}

        for key in write.throughout(unkept):
            yield "data", f"{key} goes with it, and has no Retain"
        for volume in volumes(write.states[-1]):
            if reclaim_of(volume) == "Retain":
                self._promises.setdefault((uid(volume), claim_uid(volume)), keep_for)

    def changed(self, write, change):
        """Judge a write to a volume."""
        before, after, held = change.before, change.after, self.is_held(change.before)
        self._ours.add(change.serial)
        if HOLD in annotations(after):
            self._holds[uid(after)] = annotations(after)[HOLD]
        if write.operation == "retain-volume":
            if HOLD not in annotations(after):
                yield "data", "nothing says how to undo that"
        elif not held:
            yield "data", "gcd has no hold on it"
        elif reclaim_of(before) == "Retain" and reclaim_of(after) == "Retain":
            if HOLD not in annotations(after):
                yield "data", "nothing will give it Delete again"
        elif write.operation == "unretain-volume":
            if before["status"]["phase"] != "Bound":
                yield "data", "it is not Bound, so its driver may delete it"
        elif write.operation == "reclaim-volume":
            yield from self._reclaiming(write)

    def lost_early(self, volume):
        """Why the driver should not be deleting this disk, unless a person has told it to."""
        life = self._store.life_of(volume)
        freeing = [c for c in life if c.before and reclaim_of(c.before) != reclaim_of(c.after)]
        keep_for = self._promises.get((uid(volume), claim_uid(volume)))
        if keep_for and freeing and freeing[-1].serial in self._ours:
            if self._store.now() + ROUNDING < (gone := self._claim_went_at(volume)) + keep_for:
                yield "data", f"its claim went at {gone:.3f}s, with a keepData of {keep_for:g}s"

    def _reclaiming(self, write):
        volume = write.body
        if causes.opts_out(volume, write.sent.time + ROUNDING):
            yield "needed", "it opts out"
        if not claim_uid(volume):
            yield "data", "somebody has made it available"

        def claims(state):
            found = (body for key, body in state.items() if key.kind == CLAIM)
            return {key_of(c) for c in found if c["spec"]["volumeName"] == write.key.name}

        for key in write.throughout(claims):
            yield "data", f"{key} names it"
        for key in write.throughout(lambda state: twins_of(volume, state)):
            yield "data", f"{key} names the same disk"

    def _claim_went_at(self, volume):
        changes = self._store.by_kind[CLAIM]
        return max(c.time for c in changes if c.before and uid(c.before) == claim_uid(volume))


def operation_on(change, states):
    """What a patch of a volume does. Whether its claim lives tells an undoing from a reclaim."""
    before, after = reclaim_of(change.before), reclaim_of(change.after)
    if before == after:
        return "annotate-volume"
    if after == "Retain":
        return "retain-volume"
    claims = (claim_of(change.before, state) for state in states)
    lives = any(claim and not terminating(claim) for claim in claims)
    return "unretain-volume" if lives else "reclaim-volume"
