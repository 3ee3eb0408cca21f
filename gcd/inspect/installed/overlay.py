"""Telling a survey what only the daemon knows, so that a command never contradicts it."""

from typing import cast, get_args

from msgspec.structs import replace

from gcd.core.facts import World
from gcd.core.index.polled import API_VERSION
from gcd.core.model.bulletin import Bulletin, FailingWrite
from gcd.core.model.memos import owner_digest
from gcd.core.model.objects import format_time
from gcd.core.model.reasons import Outcome, Reason
from gcd.core.model.refs import Alone
from gcd.core.model.verdict import Verdict
from gcd.ports.cluster import ClusterError

# A person's pause, or a trip, is newer news than a failure from before it.
_STOPPED = (Reason.PAUSED, Reason.TRIPPED)
_KNOWN_REASONS = {reason.value: reason for reason in Reason}


def unreadable_kinds(bulletin: Bulletin) -> dict[str, ClusterError]:
    """The daemon's errors, for a survey to meet too: whoever asks may have more rights."""
    return {
        each.kind: ClusterError(
            f"for the running gcd, {each.error}", status=403 if each.forbidden else 400
        )
        for each in bulletin.failing_kinds
    }


def describe_failure(write: FailingWrite) -> str:
    since, retry = format_time(write.since), format_time(write.retry_at)
    return (
        f"{write.operation} has failed since {since}, and is next tried at {retry}: {write.error}"
    )


def show_failing_writes(world: World, bulletin: Bulletin) -> None:
    for write in bulletin.failing_writes:
        verdict = world.board.get(write.subject)
        if verdict is None or verdict.uid != write.uid or verdict.outcome == "keep":
            continue
        if write.operation in ("annotate", "tag-disk") or verdict.reason in _STOPPED:
            changed = replace(verdict, message=f"{verdict.message}; {describe_failure(write)}")
        else:
            changed = replace(
                verdict,
                outcome="wait",
                reason=Reason.WRITE_FAILED,
                message=describe_failure(write),
                not_before=write.retry_at,
            )
        world.board.amend(changed)


def show_waits(world: World, bulletin: Bulletin, now: float) -> None:
    """Shorten the survey's waits to those that the daemon published.

    A survey never saw the owners, and would give each object the longer `unseenGrace`.
    """
    for owner, verdicts in list(world.board.cascades.items()) if bulletin.waits else ():
        end = bulletin.waits.get(owner_digest(owner))
        for verdict in list(verdicts.values()) if end is not None else ():
            if verdict.pending and end is not None and (verdict.not_before or 0) > end + 1:
                world.board.amend(_ending_at(verdict, end, world, now))


def _ending_at(verdict: Verdict, end: float, world: World, now: float) -> Verdict:
    if verdict.reason is not Reason.GRACE or verdict.cause is None:
        return replace(verdict, not_before=end if end > now else None)
    message = verdict.cause.message
    if end > now:
        return replace(verdict, not_before=end, message=f"{message}; the running gcd saw it go")
    if pause := world.controls.pause_of([verdict.policy]):
        held = {"outcome": "hold", "reason": Reason.PAUSED, "message": pause.headline}
        return replace(verdict, not_before=None, **held)
    due = {"outcome": "collect", "reason": verdict.cause.reason, "message": message}
    return replace(verdict, not_before=None, **due)


def show_clouds(world: World, bulletin: Bulletin) -> None:
    for each in bulletin.cloud_verdicts:
        reason = _KNOWN_REASONS.get(each.reason)
        if reason and each.outcome in get_args(Outcome) and each.policy in world.rules.policies:
            verdict = Verdict(
                each.subject,
                each.uid,
                API_VERSION,
                each.policy,
                None,
                cast(Outcome, each.outcome),
                reason,
                each.message,
                not_before=each.not_before,
                blockers=each.blockers,
                approved=each.approved,
                details=each.details,
            )
            world.board.put_back(Alone(each.subject, each.policy), verdict)
