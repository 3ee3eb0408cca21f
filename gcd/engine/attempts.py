"""Noting how a write went, and so when the same one may be tried again."""

from gcd.core.facts import World
from gcd.core.index.polled import PolledEntry
from gcd.core.model.entry import Entry
from gcd.core.model.verdict import Attempt, Operation
from gcd.engine.runtime import Runtime
from gcd.ports.retry import backoff
from gcd.ports.writes import Refusal, Write

# How long to wait for a write's effect to show, before sending it again.
ECHO_SECONDS = 10.0
# A snapshot that was asked for with no answer gets this long to show up in a list.
SNAPSHOT_SHOWS_IN = 20.0
LONGEST_BACKOFF = 300.0
PATIENT_AFTER = 20
PATIENT_BACKOFF = 3600.0
# More writes of one annotation than this, each within FORGETTING of the last, are a fight.
MOST_REPEATS = 8
FORGETTING = 120.0
# So many of a cloud's passing troubles in a row are a failure.
PASSING = 5
_NOTES = (Operation.ANNOTATE, Operation.WARN)


def note_attempt(entry: Entry, write: Write, world: World, runtime: Runtime) -> None:
    now, operation, result = runtime.now(), write.action.operation, write.result
    latest: Entry | None = entry
    in_a_cloud = isinstance(entry, PolledEntry)
    if isinstance(entry, PolledEntry):
        denial = entry.inventory.denied.get(operation)
        if write.cause == "denied":
            count = denial.count + 1 if denial else 1
            delay = backoff(count, runtime.random, first=5, longest=LONGEST_BACKOFF)
            since = denial.failing_since if denial else now
            entry.inventory.denied[operation] = Attempt(
                operation, now + delay, write.detail, count, failing_since=since
            )
            return
        if denial and result == "done":
            del entry.inventory.denied[operation]
    else:
        latest = world.index.get(entry.ref)
    # Each try for a disk takes a turn from its cloud, so even a refused one must back off.
    if latest is None or latest.uid != entry.uid or (result == "refused" and not in_a_cloud):
        return
    if write.removed and write.action.on is None:
        world.index.remove(entry.ref, now)
        world.board.drop(entry.ref)
        world.attempts.pop(entry.ref, None)
        return

    last, about = world.attempts.get(entry.ref), latest.identity(write.action)
    again = last and (last.operation, last.about) == (operation, about)
    count = last.count + 1 if last and again and now < last.retry_at + FORGETTING else 1
    # Each attempt at a delete is a journal record, which must not crowd out the others.
    hopeless = operation in _NOTES or count > PATIENT_AFTER
    delay = backoff(
        count, runtime.random, first=1, longest=PATIENT_BACKOFF if hopeless else LONGEST_BACKOFF
    )
    error = _error(write, count, echoed=latest.version != entry.version)
    if result == "done" and not error:
        delay = max(delay, ECHO_SECONDS)
    elif result == "unknown" and operation is Operation.SNAPSHOT:
        delay = max(delay, SNAPSHOT_SHOWS_IN)
    since = ((again and last and last.failing_since) or now) if error else 0.0
    world.attempts[entry.ref] = Attempt(
        operation, now + delay, error, count, about, entry.version, since
    )


def forget_old_attempts(world: World, now: float) -> None:
    for ref in [ref for ref, last in world.attempts.items() if now > last.retry_at + FORGETTING]:
        del world.attempts[ref]


def _error(write: Write, count: int, *, echoed: bool) -> str:
    """What to report, or nothing while the trouble may pass."""
    if write.cause in ("throttled", "unanswered", "missing", "busy") or isinstance(
        write.detail, Refusal
    ):
        return write.detail if count >= PASSING else ""
    if write.result in ("failed", "unknown", "refused"):
        return write.detail
    if write.result == "conflict" and not echoed and count > 2:
        return write.detail  # no new version explains it, so something else refuses
    fight = write.result == "done" and write.action.operation in _NOTES
    return "something keeps undoing it" if fight and count > MOST_REPEATS else ""
