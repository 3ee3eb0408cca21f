"""The earliest time at which each cause can have begun, by what gcd was shown."""

import math

from tests.simulator.expiry.bodies import UNUSED_SINCE
from tests.simulator.expiry.oracle import causes
from tests.simulator.objects import annotations, key_of, time_of, truth, uid, version
from tests.simulator.oracle.needs import seconds


class Clocks:
    def __init__(self, store):
        self.sees_all = False  # nothing hides a use from gcd, or keeps it from noting one
        self._store = store
        self._stamped = set()  # each UID and gcd/unused-since that gcd itself wrote

    def stamped(self, body):
        self._stamped.add((uid(body), annotations(body)[UNUSED_SINCE]))

    def has_own_stamp(self, body):
        return (uid(body), annotations(body).get(UNUSED_SINCE)) in self._stamped

    def due(self, policy, body, sent):
        """When the object can have been found due, and the wait that follows."""
        wait = seconds(policy["grace"])
        if "unused" in policy:
            return self.unused_since(policy, body, sent) + seconds(policy["unused"]["after"]), wait
        life = self._store.life_of(body)
        if "expire" in policy:
            end = causes.deadline(policy, body)
            return max(
                end, next(c.time for c in life if causes.deadline(policy, c.after) == end)
            ), wait
        tenant = causes.tenant_of(sent.config, body)
        linked = next(c for c in life if causes.tenant_of(sent.config, c.after) == tenant)
        absences = (c.time for c in self._store.history[linked.serial :] if tenant not in c.objects)
        since = max(next(absences, sent.time), self.last_wanted(policy, body, sent))
        return since, min(wait, seconds(policy["unseenGrace"]))

    def last_wanted(self, policy, body, sent, shown_by=math.inf):
        """When gcd last had word of its owner, or when the last use that it was shown ended."""
        if "owner" in policy:
            return sent.witness.alive.get(causes.tenant_of(sent.config, body), (0.0,))[0]
        if "expire" in policy:
            return 0.0
        shown, limit = sent.witness.view.first_shown, min(shown_by, sent.time)
        ends = [
            change.time
            for change in self._ends_of_uses(policy, body)
            if change.time < limit
            if self.sees_all
            or shown.get((uid(change.before), version(change.before)), limit) < limit
        ]
        return max(ends, default=0.0)

    def last_used(self, policy, body):
        """Whether gcd could know it or not."""
        return max((change.time for change in self._ends_of_uses(policy, body)), default=0.0)

    def unused_since(self, policy, body, sent, shown_by=math.inf):
        """A process counts from its own start, or from a stamp that gcd left on this object."""
        life, began = self._store.life_of(body), sent.witness.view.began
        met = [c.after for c in life if c.time <= began][-1:]
        met += [c.after for c in life if began < c.time <= sent.time]
        inherited = [time_of(annotations(b)[UNUSED_SINCE]) for b in met if self.has_own_stamp(b)]
        covered = next(c.time for c in life if causes.covers(policy, c.after))
        return max(
            min([began, *inherited]), covered, self.last_wanted(policy, body, sent, shown_by)
        )

    def _ends_of_uses(self, policy, body):
        """Each change to something that used the object until then, and each reset by a person."""
        key = key_of(body)
        return [
            change
            for change in self._store.history[self._store.life_of(body)[0].serial :]
            if change.before
            if causes.users_of(key, {change.key: change.before}, policy)
            or (change.key == key and _is_reset(change))
        ]


def _is_reset(change):
    return change.after and truth(change.after).get("reset_at") != truth(change.before).get(
        "reset_at"
    )
