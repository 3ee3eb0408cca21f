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
)
from tests.simulator.oracle import lease, needs, timing
from tests.simulator.oracle.second_hand import Aftermath, is_remade
from tests.simulator.oracle.serving import WAS_SERVING, serving_members
from tests.simulator.oracle.uses import direct_uses
from tests.simulator.oracle.witness import RACE, Witness, is_paused, narrow_pauses

QUEUE_HOLD = "gcd/queue-hold"
_OWN_ANNOTATIONS = ("gcd/orphaned-since", "gcd/orphaned-proof", "gcd/keep", QUEUE_HOLD)
_OWN_ANNOTATIONS += (WAS_SERVING,)


class ViolationError(Exception):
    def __init__(self, promise, message):
        super().__init__(message)
        self.promise = promise


class Sent(NamedTuple):
    """How things stood when a write left gcd."""

    witness: Witness
    time: float
    config: dict
    records: int  # how many the journal held

    @property
    def race_began(self):
        return self.time - RACE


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
        self._approved_at = {}
        self._counting_from = 0.0

    def recorded(self, operation, policy, body, went_with):
        self._records.append(("second-hand" if went_with else operation, policy, body))

    def approved(self, policy, count):
        self._approved[policy] += count
        self._approved_at[policy] = self._store.now()

    def restored(self):
        """The state ConfigMap has gone back too, with its counts and its unused approvals."""
        self._deletions.clear()
        self._approved += self._approved
        self._counting_from = self._store.now() + timing.LONGEST_PASS

    def released(self, policy):
        """Approving a trip starts the window's count again."""
        self._deletions[policy].clear()

    def sent(self, witness):
        witness, now = witness.as_of_now(), self._store.now()
        if witness.identity:
            witness.leads = lease.may_write(witness.identity, self._store.objects, now)
        return Sent(witness, now, witness.config, len(self._records))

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
        if paused_at and paused_at < sent.race_began and not write.protects():
            if all(is_paused(state.get(STATE)) for state in self._store.states_since(paused_at)):
                yield "pause", f"gcd has known of the pause since {paused_at:.3f}s"
        yield from self._under_a_narrow_pause(write)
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
                yield from self._unrecorded(write)
                yield from self._over_the_limit(write, policies[-1])
        if not terminating(body):
            approved = any(self._approved[claim.policy["name"]] for claim in write.claims)
            yield from timing.cut_short(write, self._store, approved)
            yield from timing.out_of_order(write, self._store)
            yield from self._still_serving(write)

    def _under_a_narrow_pause(self, write):
        covering = {"", *(claim.policy["name"] for claim in write.claims if claim.enforced)}
        for pause, heard in write.sent.witness.narrow_pauses.items():
            (policy, until), sent = pause, write.sent
            if policy in covering and heard < sent.race_began and sent.time < until:
                states = self._store.states_since(heard)
                if not write.protects() and all(
                    pause in narrow_pauses(s.get(STATE)) for s in states
                ):
                    yield "pause", f"{policy or 'gcd'} is paused from {heard:.3f}s to {until:.3f}s"

    def _unrecorded(self, write):
        records = self._records[: write.sent.records]
        kept = {uid(body) for operation, _, body in records if operation == "second-hand"}

        def lost(state):
            taken = ((key, state[key]) for key in write.aftermath(state).taken)
            return {(key, uid(body)) for key, body in taken if not is_remade(body)}

        for key, identity in write.throughout(lost):
            self.tally["record at second hand"] += 1
            if identity not in kept:
                yield "journal", f"{key} goes with it, and the journal has no record of that"

    def _still_serving(self, write):
        if not any(claim.policy.get("whenServing") == "hold" for claim in write.claims):
            return
        born = self._store.life_of(write.body)[0].time
        if any(self._approved_at.get(claim.policy["name"], -1) >= born for claim in write.claims):
            return

        def serving(state):
            return serving_members(write, self._store, state, write.known(state))

        for reason in write.throughout(serving):
            yield "needed", f"{reason}, and nobody has approved"

    def _over_the_limit(self, write, policy):
        breaker, times = write.sent.config["breaker"], self._deletions[policy]
        if write.sent.time < self._counting_from:
            return
        times.append(write.sent.time)
        if breaker:
            # A deletion is counted before it is sent.
            start = write.sent.time - needs.seconds(breaker["window"]) + timing.LONGEST_PASS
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

    def known(self, state, **options):
        return self.sent.witness.view.answerable(state, self.sent.time, **options)

    def aftermath(self, state):
        return Aftermath(self.sent.config, self.body, state, self.known(state))

    def protects(self):
        """A pause must not make gcd forget a --cascade=orphan."""
        if self.operation != "annotate" or "gcd/keep" in annotations(self.body):
            return False
        return annotations(self.after).get("gcd/keep") == "until-owner"

    def lost_the_race(self):
        checks = (needs.owned_by, direct_uses)
        return any(check(self.body, self.claims, self.states[-1]) for check in checks)

    def still_needed(self):
        body, claims, witness = self.body, self.claims, self.sent.witness
        if needs.opts_out(body):
            yield "needed", "it opts out"
        # Jobs may be evicted from a queue that someone else deleted, to let its replacement in.
        if not (self.operation == "evict-queue" and terminating(body)):
            for reason in self.throughout(lambda state: needs.owned_by(body, claims, state)):
                yield "needed", reason
            for link in sorted(self.links, key=str):
                if witness.orphaning.get(link.owner, self.sent.time) < self.sent.race_began:
                    yield "needed", f"gcd saw {link} deleted with --cascade=orphan"
        if self.operation in ("delete", "release-finalizer"):
            for reason in self.throughout(self._wanted):
                yield "needed", reason
        if self.operation == "release-finalizer":
            yield from self._finalizer_needed()
        if self.operation == "evict-queue":
            if not all("evictAfter" in claim.policy["queues"] for claim in claims):
                yield "needed", "a policy over it has no evictAfter"

    def _wanted(self, state):
        uses, aftermath = direct_uses(self.body, self.claims, state), self.aftermath(state)
        # A kind of user is never given up on.
        known = self.known(state, awaited=lambda key: key.kind in ("Pod", "Deployment"))
        references = {str(use) for use in uses if use.sort == "reference"}
        return references | aftermath.weak_uses(known) | aftermath.wanted()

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
