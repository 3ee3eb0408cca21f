"""Judging each of gcd's writes, at the instant at which it takes effect."""

from collections import Counter

from tests.simulator.expiry.bodies import DELETE_AFTER, HOLD, UNUSED_SINCE, VOLUME
from tests.simulator.expiry.oracle import causes
from tests.simulator.expiry.oracle.clocks import Clocks
from tests.simulator.expiry.oracle.data import Data, operation_on
from tests.simulator.expiry.oracle.warnings import Warnings
from tests.simulator.objects import STATE, annotations, key_of, merged, time_of, uid
from tests.simulator.oracle.needs import enforces, seconds
from tests.simulator.oracle.timing import LONGEST_PASS, ROUNDING
from tests.simulator.oracle.windows import outside_windows
from tests.simulator.oracle.witness import is_paused
from tests.simulator.oracle.writes import Oracle, ViolationError

# So many patches of one object, with no other change to the cluster, are a loop.
MOST_PATCHES = 8

# gcd's annotations, and whether a policy has a reason to write each.
_WRITERS = {
    **dict.fromkeys((UNUSED_SINCE, "gcd/unused-proof"), lambda p: "unused" in p),
    **dict.fromkeys((DELETE_AFTER, "gcd/warning-proof"), lambda p: seconds(p["warn"])),
    **dict.fromkeys(("gcd/orphaned-since", "gcd/orphaned-proof"), lambda p: "owner" in p),
    "gcd/due-proof": lambda p: "owner" not in p,
}


class ExpiryOracle(Oracle):
    def __init__(self, store):
        super().__init__(store)
        self.clocks = Clocks(store)
        self.warnings = Warnings(self.clocks)
        self.data = Data(store)
        self.calm = False
        self._patches = Counter()

    def landed(self, sent, verb, change):
        if change.key == STATE and verb != "delete":
            return
        write = _Write(sent, self._store, verb, change)
        self.tally[write.operation] += 1
        if verb == "delete":
            objections = self._deleting(write)
        elif change.key.kind == VOLUME:
            objections = self._patching_a_volume(write, change)
        else:
            objections = self._annotating(write)
        self._judge(f"{write.operation} of {change.key}", [*self._any_write(write), *objections])

    def disk_deleted(self, volume):
        self.tally["disk deleted"] += 1
        self._judge(f"the driver deletes {key_of(volume)}", self.data.lost_early(volume))

    def _judge(self, what, objections):
        for promise, why in objections:
            raise ViolationError(promise, f"{what} at {self._store.now():.3f}s, but {why}")

    def _any_write(self, write):
        since = write.sent.witness.paused_at
        if since and since < write.sent.race_began and write.operation != "unstamp":
            if all(is_paused(state.get(STATE)) for state in self._store.states_since(since)):
                yield "pause", f"gcd has known of the pause since {since:.3f}s"
        if write.operation != "delete":
            self._patches[uid(write.body)] += self.calm
            if self._patches[uid(write.body)] > MOST_PATCHES:
                yield "rest", f"gcd has patched it {MOST_PATCHES} times in the calm already"
            own = {"annotations": dict.fromkeys((*_WRITERS, HOLD)), "resourceVersion": None}
            ignored = {"metadata": own, "spec": {"persistentVolumeReclaimPolicy": None}}
            if not write.after or merged(write.body, ignored) != merged(write.after, ignored):
                yield "needed", "it changes fields that are not gcd's"

    def _policy_on_record(self, write):
        """The journal names the policy that a write is made under, which alone must justify it."""
        names = [
            policy
            for operation, policy, body in self._records[: write.sent.records]
            if operation == write.operation and body == write.body
        ]
        return next((p for p in write.sent.config["policies"] if [p["name"]] == names[-1:]), None)

    def _deleting(self, write):
        sent, body, config = write.sent, write.body, write.sent.config
        if (policy := self._policy_on_record(write)) is None:
            yield "journal", "the journal has no record of this version of it"
            return
        if not causes.covers(policy, body):
            yield "needed", f"{policy['name']} does not cover it"
            return
        self.tally[f"delete under {causes.cause_of(policy)}"] += 1
        if not enforces(config, policy):
            yield "report", f"{policy['name']} only reports"
        yield from (("needed", why) for why in write.reasons_to_stay(policy))
        yield from self._too_early(write, policy)
        yield from self.warnings.objections(policy, body, sent)
        yield from outside_windows(config, policy, sent.time)
        yield from self.data.deleting(policy, write)
        yield from self._over_the_limit(write, policy["name"])

    def _too_early(self, write, policy):
        body, sent = write.body, write.sent
        since, wait = self.clocks.due(policy, body, sent)
        if sent.time + ROUNDING < since + wait:
            why = (
                f"{policy['name']} can't have found it due before {since:.3f}s, and waits {wait:g}s"
            )
            yield "early", why
        if all(causes.is_among_newest(policy, body, state) for state in write.states):
            yield "early", "it is among the newest of its group"
        if "unused" in policy:
            idle = sent.time - self.clocks.last_used(policy, body)
            self.tally["delete after an unseen use"] += idle < seconds(policy["unused"]["after"])

    def _annotating(self, write):
        sent, body, config = write.sent, write.body, write.sent.config
        policies = causes.enforcing(config, body)
        for name in write.written & _WRITERS.keys():
            if not any(map(_WRITERS[name], policies)):
                yield "report", f"no enforcing policy over it calls for {name}"
                return
        named = (e["kind"] for p in config["policies"] if enforces(config, p) for e in p["objects"])
        if body["kind"] not in named:
            yield "report", "no enforcing policy names its kind"
        if write.operation == "warn":
            self.warnings.given(sent, body)
            if causes.opts_out(body, sent.time + ROUNDING):
                yield "warned", "it opts out, so the warning is false"
        if UNUSED_SINCE in write.written:
            # The next process will trust it. It rests on the index as it was when the pass began.
            since = max(
                self.clocks.unused_since(policy, body, sent, sent.time - LONGEST_PASS)
                for policy in policies
                if "unused" in policy
            )
            if time_of(annotations(write.after)[UNUSED_SINCE]) + ROUNDING < since:
                yield "early", f"its disuse can't have begun before {since:.3f}s"
            self.clocks.stamped(write.after)

    def _patching_a_volume(self, write, change):
        config = write.sent.config
        keepers = [p for p in config["policies"] if enforces(config, p) and seconds(p["keepData"])]
        if not keepers:
            yield "report", "no enforcing policy has keepData"
        yield from self.data.changed(write, change)
        if write.operation == "reclaim-volume":
            if (policy := self._policy_on_record(write)) is None:
                yield "journal", "the journal has no record of this version of it"
            elif policy not in keepers:
                yield "report", f"{policy['name']} only reports"
            else:
                yield from outside_windows(config, policy, write.sent.time)


class _Write:
    def __init__(self, sent, store, verb, change):
        self.sent, self.key, self.body, self.after = sent, change.key, change.before, change.after
        self.states = store.states_since(sent.race_began)[:-1]
        now, before = annotations(self.after or self.body), annotations(self.body)
        self.written = {name for name in now if now[name] != before.get(name)}
        if verb == "delete":
            self.operation = verb
        elif self.key.kind == VOLUME:
            self.operation = operation_on(change, self.states)
        elif self.written & {DELETE_AFTER, "gcd/warning-proof"}:
            self.operation = "warn"
        else:
            self.operation = "stamp" if self.written else "unstamp"

    def throughout(self, reasons_in):
        """The reasons that held during the whole of the race, so that no race excuses them."""
        return sorted(set.intersection(*map(reasons_in, self.states)))

    def known(self, state, **options):
        return self.sent.witness.view.answerable(state, self.sent.time, **options)

    def reasons_to_stay(self, policy):
        config, body, now = self.sent.config, self.body, self.sent.time + ROUNDING

        def reasons(state):
            # Mentions and children rest on the watches alone. A Namespace's contents are proven.
            # Under `unused`, no kind is ever given up on.
            known = self.known(state, awaited=lambda _: "unused" in policy)
            users = causes.users_of(self.key, state, policy)
            users = {
                (k, sort) for k, sort in users if sort not in ("mention", "child") or k in known
            }
            along = causes.wanted_along(config, policy, body, state, now)
            if self.key.kind != "Namespace":
                along &= causes.wanted_along(config, policy, body, known, now)
            found = {f"{user} uses it" for user, _ in users} | along
            return found | causes.keepers(config, policy, body, state)

        return ["it opts out"] * causes.opts_out(body, now) + self.throughout(reasons)
