"""What gcd must still do in the calm. Where the manual leaves a doubt, nothing is demanded."""

from tests.simulator.expiry.bodies import CLAIM, UNUSED_SINCE, VOLUME, claim_of, claim_uid, twins_of
from tests.simulator.expiry.oracle import causes
from tests.simulator.objects import (
    annotations,
    key_of,
    labels,
    references,
    referent,
    terminating,
    truth,
)
from tests.simulator.oracle.needs import enforces, seconds

SOON = (
    100.0  # no TTL or gcd/keep-until that people set ends later than this, if in this seed at all
)


def leftovers(config, store, oracle):
    """Each is a promise, and how it is broken if this stays."""
    state, soon, found = store.objects, store.now() + SOON, []
    enforcing = [policy for policy in config["policies"] if enforces(config, policy)]
    kinds = {entry["kind"] for policy in enforcing for entry in policy["objects"]}
    for key, body in state.items():
        if key.kind == VOLUME and oracle.data.is_held(body):
            if _must_be_let_go(config, body, oracle.data.holder(body), state, soon):
                found.append(("data", f"{key} is still held"))
        if key.kind not in kinds or terminating(body):
            continue
        policies = causes.enforcing(config, body)
        due = [policy for policy in policies if _is_due(config, policy, body, state, soon)]
        # Policies of disuse share one clock, which any of them can stop.
        stopped = any("unused" in policy and policy not in due for policy in policies)
        due = [policy for policy in due if not (stopped and "unused" in policy)]
        if any(_is_free(config, policy, body, state, soon) for policy in due):
            found.append(("no-leak", f"{key} is still there"))
        if oracle.warnings.is_on(body) and not any(seconds(policy["warn"]) for policy in due):
            found.append(("warned", f"{key} still has its warning"))
        if UNUSED_SINCE in annotations(body) and oracle.clocks.has_own_stamp(body):
            idle = (p for p in config["policies"] if "unused" in p and causes.covers(p, body))
            if not any(not causes.users_of(key, state, policy) for policy in idle):
                found.append(("unstamp", f"{key} still has {UNUSED_SINCE}"))
    return sorted(found)


def _is_due(config, policy, body, state, soon):
    """Whether its cause holds, or soon will, and nothing says that it is wanted."""
    if causes.opts_out(body, soon) or causes.keepers(config, policy, body, state):
        return False
    if "expire" in policy:
        newest = causes.is_among_newest(policy, body, state)
        return causes.deadline(policy, body) < soon and not newest
    return "owner" in policy or not causes.users_of(key_of(body), state, policy)


def _is_free(config, policy, body, state, soon):
    if causes.users_of(key_of(body), state, policy) or causes.is_unreadable(config, body):
        return False
    # A custom resource's child counts as mentioned by it.
    if not policy.get("despite") or policy["despite"] == ["gitops"]:
        if any(r["kind"] == "Gadget" and referent(body, r, state) for r in references(body)):
            return False
    if tenant := causes.tenant_of(config, body):
        fellows = (each for each in state.values() if causes.tenant_of(config, each) == tenant)
        if any(_may_hold_up_a_stage(each, body, state) for each in fellows):
            return False
    along = causes.taken_along(body, state)
    return not (
        causes.wanted_along(config, policy, body, state, soon)
        or any("tenant" in labels(each) or truth(each).get("tracked") for each in along)
        or any(causes.opts_out(each, soon) for each in causes.volumes_along(body, state))
    )


def _may_hold_up_a_stage(earlier, body, state):
    """The other seeds check the stages, and what may wait for what."""
    stages = ("ConfigMap", CLAIM, "Namespace")
    return stages.index(earlier["kind"]) < stages.index(body["kind"]) and (
        truth(earlier).keys() & {"kept_until", "tracked", "ttl"}
        or references(earlier)
        or causes.users_of(key_of(earlier), state)
        or any(truth(each) for each in causes.volumes_along(earlier, state))
    )


def _must_be_let_go(config, volume, holder, state, soon):
    policies = [policy for policy in config["policies"] if policy["name"] == holder]
    if not any(
        enforces(config, p) and seconds(p["keepData"]) for p in policies or config["policies"]
    ):
        return False
    if claim := claim_of(volume, state):
        return not terminating(claim)
    claims = (body for key, body in state.items() if key.kind == CLAIM)
    awaited = any(claim["spec"]["volumeName"] == key_of(volume).name for claim in claims)
    awaited = awaited or twins_of(volume, state)
    return claim_uid(volume) and not awaited and not causes.opts_out(volume, soon)
