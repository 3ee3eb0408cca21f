"""Judging each of gcd's writes, at the instant at which it takes effect."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tests.simulator.objects import (
    STATE,
    Key,
    annotations,
    finalizers,
    merged,
    terminating,
    time_of,
    uid,
    version,
)
from tests.simulator.oracle import needs, timing
from tests.simulator.oracle.witness import WIDEST_RACE, Witness, is_paused

QUEUE_HOLD = "gcd/queue-hold"
_OWN_ANNOTATIONS = ("gcd/orphaned-since", "gcd/orphaned-proof", "gcd/keep", QUEUE_HOLD)
_OWN_ANNOTATIONS += ("gcd/was-serving",)


class ViolationError(Exception):
    def __init__(self, promise, message):
        super().__init__(message)
        self.promise = promise


class Sent(NamedTuple):
    """How things stood when a write left gcd."""

    witness: Witness
    time: float
    race_began: float
    config: dict
    records: int  # how many the journal held


def check_permission(sent, verb, key):
    """Here even a request that fails is too much."""
    if not any(needs.enforces(sent.config, policy) for policy in sent.config["policies"]):
        raise ViolationError("report", f"gcd sent a {verb} for {key}, but no policy enforces")
    if not sent.witness.leads:
        raise ViolationError("leader", f"gcd sent a {verb} for {key}, but it is not the leader")


class Oracle:
    def __init__(self, store):
        self.tally = Counter()
        self._store = store
        self._records = []
        self._deletions = defaultdict(list)
        self._approved = Counter()

    def recorded(self, operation, policy, body):
        self._records.append((operation, policy, body))

    def approved(self, policy, count):
        self._approved[policy] += count

    def released(self, policy):
        """Approving a trip starts the window's count again."""
        self._deletions[policy].clear()

    def sent(self, witness):
        witness, now = witness.as_of_now(), self._store.now()
        return Sent(witness, now, witness.race_began(now), witness.config, len(self._records))

    def landed(self, sent, verb, change):
        if change.key == STATE and verb != "delete":
            return
        operation = _operation(verb, change.before, change.after)
        self.tally[operation] += 1
        write = _Write(sent, self._store, change, operation)
        for promise, why in self._objections(write):
            when = f"at {change.time:.3f}s"
            raise ViolationError(promise, f"{operation} of {change.key} {when}, but {why}")
        if operation == "delete":
            sent.witness.deleted.append((sent.time, change.before))
            self.tally["delete that lost a race"] += write.lost_the_race()

    def _objections(self, write):
        sent, body, operation = write.sent, write.body, write.operation
        yield from write.side_effects()
        if operation == "unhold-queue":
            return
        if not any(claim.enforced for claim in write.claims):
            yield "report" if write.claims else "needed", "no enforcing policy covers it"
        paused_at = sent.witness.paused_at
        if paused_at and all(is_paused(state.get(STATE)) for state in write.states):
            if paused_at < sent.race_began and not write.protects():
                yield "pause", f"gcd has known of the pause since {paused_at:.3f}s"
        if operation == "annotate":
            yield from write.lifted_keep()
            return
        yield from write.still_needed()
        if operation != "hold-queue":
            policies = [
                policy
                for recorded, policy, copy in self._records[: sent.records]
                if recorded == operation and copy == body
            ]
            if not policies:
                yield "journal", "the journal has no record of this version of it"
            if operation != "evict-queue":
                yield from self._over_the_limit(write, policies[-1])
        if not terminating(body):
            approved = any(self._approved[claim.policy["name"]] for claim in write.claims)
            yield from timing.cut_short(write, self._store, approved)
            yield from timing.out_of_order(write, self._store)

    def _over_the_limit(self, write, policy):
        breaker, times = write.sent.config["breaker"], self._deletions[policy]
        times.append(write.sent.time)
        if breaker:
            # A deletion is counted before it is sent.
            start = write.sent.time - needs.seconds(breaker["window"]) + WIDEST_RACE
            made, approved = sum(time > start for time in times), self._approved[policy]
            # An approval covers a deletion and the release of a finalizer after it.
            if write.operation != "delete" and approved:
                times.pop()
            elif made > breaker["maxDeletes"] + approved:
                yield "breaker", f"that makes {made} for {policy}, with {approved} approved"


class _Write:
    def __init__(self, sent, store, change, operation):
        self.sent = sent
        self.operation = operation
        self.key = change.key
        self.body = change.before
        self.after = change.after
        self.claims = needs.claims_on(sent.config, self.body)
        self.links = needs.links_of(self.claims)
        self.states = store.states_since(sent.race_began)[:-1]

    def throughout(self, reasons_in):
        """The reasons that held during the whole of the race, so that no race excuses them."""
        lasting = reasons_in(self.states[-1])
        for state in self.states[:-1]:
            lasting = lasting and lasting & reasons_in(state)
        return sorted(lasting)

    def protects(self):
        """A pause must not make gcd forget a --cascade=orphan."""
        if self.operation != "annotate" or "gcd/keep" in annotations(self.body):
            return False
        return annotations(self.after).get("gcd/keep") == "until-owner"

    def lost_the_race(self):
        checks = (needs.owned_by, needs.used_by)
        return any(check(self.body, self.claims, self.states[-1]) for check in checks)

    def still_needed(self):
        body, claims, witness = self.body, self.claims, self.sent.witness
        if needs.opts_out(body):
            yield "needed", "it opts out"
        # Jobs may be evicted from a queue that someone else deleted, to let its replacement in.
        if not (self.operation == "evict-queue" and terminating(body)):
            for reason in self.throughout(lambda state: needs.owned_by(body, claims, state)):
                yield "needed", reason
            for link in self.links:
                if witness.orphaning.get(link.owner, self.sent.time) < self.sent.race_began:
                    yield "needed", f"gcd saw {link} deleted with --cascade=orphan"
        if self.operation in ("delete", "release-finalizer"):
            for reason in self.throughout(lambda state: needs.used_by(body, claims, state)):
                yield "needed", reason
            for reason in self.throughout(self._kept_children):
                yield "needed", reason
        if self.operation == "release-finalizer":
            yield from self._finalizer_needed()
        if self.operation == "evict-queue":
            if not all("evictAfter" in claim.policy["queues"] for claim in claims):
                yield "needed", "a policy over it has no evictAfter"

    def _kept_children(self, state):
        first_shown = self.sent.witness.first_shown
        return {
            f"the built-in collector will delete the kept {child['metadata']['name']} after it"
            for child in needs.children_of(self.body, state)
            if needs.opts_out(child) and needs.claims_on(self.sent.config, child)
            if first_shown.get((uid(child), version(child)), self.sent.time) < self.sent.race_began
        }

    def _finalizer_needed(self):
        left = finalizers(self.after) if self.after else []
        removed = [name for name in finalizers(self.body) if name not in left]
        listed = [
            finalizer
            for claim in self.claims
            for finalizer in claim.policy.get("finalizers", ())
            if claim.enforced and [finalizer["name"]] == removed
        ]
        if not listed or not terminating(self.body):
            yield "needed", f"no policy lets {removed} go"
        for finalizer in listed:
            controller = Key(**finalizer["controller"])
            if all(controller in state for state in self.states):
                yield "needed", f"the finalizer's controller {controller} is there"
            since = time_of(self.body["metadata"]["deletionTimestamp"])
            if self.sent.time + timing.ROUNDING < since + needs.seconds(finalizer["after"]):
                yield "wait", f"it has been Terminating only since {since:g}s"

    def lifted_keep(self):
        before, after = (annotations(body).get("gcd/keep") for body in (self.body, self.after))
        if before is not None and after != before:
            if before != "until-owner":
                yield "needed", "it changes gcd/keep"
            if not any(link.candidates(state) for link in self.links for state in self.states):
                yield "needed", "it lifts until-owner while no owner is back"

    def side_effects(self):
        if self.operation != "delete" and self.after is not None:
            changed = {"annotations": dict.fromkeys(_OWN_ANNOTATIONS), "resourceVersion": None}
            changed |= {"finalizers": None} if self.operation == "release-finalizer" else {}
            ignored = {"metadata": changed, "spec": {"stopPolicy": None}}
            if merged(self.body, ignored) != merged(self.after, ignored):
                yield "needed", "it changes fields that are not gcd's"


def _operation(verb, before, after):
    if verb == "delete":
        return "delete"
    if after is None or finalizers(after) != finalizers(before):
        return "release-finalizer"
    if QUEUE_HOLD in annotations(before) and QUEUE_HOLD not in annotations(after):
        return "unhold-queue"
    stop = after.get("spec", {}).get("stopPolicy")
    if stop != before.get("spec", {}).get("stopPolicy"):
        return "evict-queue" if stop == "HoldAndDrain" else "hold-queue"
    return "annotate"
