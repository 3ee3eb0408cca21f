"""`keepData`: a volume gets Retain before its claim is deleted, and its own policy back later."""

import math

from msgspec.structs import replace

from gcd.core.causes.data_expired import TRUSTED, Standing, ends_at, standing
from gcd.core.facts import Inquiry
from gcd.core.guards.claim_data import kept_claims
from gcd.core.index import cascade
from gcd.core.model import keys
from gcd.core.model.candidate import Candidate, Ruling
from gcd.core.model.data_hold import FORMAT, RETAIN, Binding, DataHold
from gcd.core.model.entry import Entry
from gcd.core.model.objects import format_time, parse_time
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Action, Operation
from gcd.core.steps import patches


def retaining(root: Entry, action: Action, inquiry: Inquiry) -> Action:
    """Have the volumes that a deletion would free held first."""
    first, oldest = [], math.inf
    for claim in kept_claims(root, inquiry) if inquiry.rules.data_keepers else ():
        for volume in cascade.volumes(claim, inquiry.index):
            binding = volume.traits.binding
            if binding is None or (binding.reclaim == RETAIN and binding.hold is None):
                continue
            since = _held_since(binding, claim, root)
            if inquiry.now >= since + TRUSTED / 2:
                since = math.floor(inquiry.now)
                hold = _hold(volume, binding, claim, root, inquiry)
                first.append(_patch(Operation.RETAIN, volume, hold, RETAIN))
            oldest = min(oldest, since)
    if oldest == math.inf:
        return action
    return replace(action, first=tuple(first), valid_until=oldest + TRUSTED)


def step(candidate: Candidate) -> Ruling:
    """Hand the volume back to its driver. The breaker counted the claim, so not this."""
    entry, hold = candidate.entry, candidate.entry.data_hold
    assert hold is not None
    action = _patch(Operation.RECLAIM, entry, None, hold.previous)
    return Ruling(candidate.cause, candidate, replace(action, on=None, sequel=True))


def bookkeeping(entry: Entry, ruling: Ruling, inquiry: Inquiry) -> Ruling:
    """Start a hold's time once its claim is gone, and take off one that is not needed."""
    binding, hold, action = entry.traits.binding, entry.data_hold, None
    if binding is None or hold is None or ruling.finding.reason is not Reason.DATA_KEPT:
        return ruling
    found = standing(binding, hold, inquiry)
    if found is Standing.OVERRIDDEN:
        action = patches.annotate(entry, {keys.DATA_HOLD: None})
    elif found is Standing.WANTED or (found is Standing.CLAIM_GONE and not ends_at(binding, hold)):
        if standing(binding, hold, inquiry.on_server) is not found:
            inquiry.notes.retry = True
        elif found is Standing.WANTED:
            action = replace(_patch(Operation.UNRETAIN, entry, None, hold.previous), on=None)
        else:
            until = format_time(math.ceil(inquiry.now + hold.seconds))
            started = replace(hold, claim_uid=binding.claim_uid, until=until)
            action = patches.annotate(entry, {keys.DATA_HOLD: started.encoded()})
    return replace(ruling, action=action)


def _held_since(binding: Binding, claim: Entry, root: Entry) -> float:
    """0 unless the volume is held for this very deletion."""
    hold = binding.hold
    if hold is None or binding.reclaim != RETAIN or hold.until:
        return 0.0
    same = (hold.claim_uid, hold.root_uid) == (claim.uid, root.uid)
    same &= all(rule.policy.keeps_data_for <= hold.seconds for rule in root.rules)
    return (parse_time(hold.since) or 0.0) if same else 0.0


def _hold(volume: Entry, binding: Binding, claim: Entry, root: Entry, inquiry: Inquiry) -> DataHold:
    policy = max((rule.policy for rule in root.rules), key=lambda each: each.keeps_data_for)
    held = binding.hold if binding.reclaim == RETAIN else None
    # A claim and its Namespace may go together, each under its own policy. The longer time counts.
    promised = held.seconds if held and held.claim_uid == claim.uid else 0.0
    return DataHold(
        version=FORMAT,
        instance=inquiry.rules.config.instance.name,
        policy=policy.name,
        volume_uid=volume.uid,
        claim_uid=claim.uid,
        previous=held.previous if held else binding.reclaim,
        root=root.ref,
        root_uid=root.uid,
        since=format_time(inquiry.now),
        seconds=max(policy.keeps_data_for, promised),
    )


def _patch(operation: Operation, volume: Entry, hold: DataHold | None, reclaim: str) -> Action:
    annotations = {keys.DATA_HOLD: hold.encoded() if hold else None}
    patch = patches.merge(volume.uid, volume.version, annotations)
    patch["spec"] = {"persistentVolumeReclaimPolicy": reclaim}
    return Action(operation, patch, on=(volume.ref, volume.uid, volume.version))
