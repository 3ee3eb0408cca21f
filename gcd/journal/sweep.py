"""Removing the records that no restore could use, to make room in a full journal.

Those are writes that had no effect, and unanswered tries that a later try has replaced.
"""

import math
from dataclasses import dataclass, field
from functools import partial

import msgspec

from gcd.journal.commits import EncodedIndex, Outcome, Store, decode_index
from gcd.journal.results import IN_DOUBT, WITHOUT_EFFECT
from gcd.ports.journal import Record

ABANDONED_AFTER = 3600.0  # a record that is still pending then will get no result


def write_key(record: Record) -> int:
    """The same for all tries of one write. It is a hash, as a sweep holds one for each record."""
    return hash(f"{record.operation} {record.subject} {record.uid} {record.went_with}")


@dataclass
class Swept:
    removed: set[str] = field(default_factory=set)  # the ids of records
    in_doubt: set[int] = field(default_factory=set)  # the keys of the unanswered tries that stay


def sweep(store: Store, now: float) -> Swept:
    swept, commits = _survey(store, now)
    # Oldest first, so that a failure leaves no record without its outcome.
    for _, key in sorted(commits, reverse=True):
        store.rewrite(key, partial(_without, swept.removed))
    return swept


def _survey(store: Store, now: float) -> tuple[Swept, set[tuple[int, str]]]:
    """What to remove, and the commits that hold it, each with its place from the newest."""
    swept, commits = Swept(), set()
    outcomes: dict[str, tuple[Outcome, tuple[int, str]]] = {}
    last_tries: dict[int, float] = {}
    for place, commit in enumerate(store.scan(-math.inf, math.inf)):
        try:
            index = decode_index(commit.index)
        except (msgspec.MsgspecError, ValueError):
            continue  # a damaged commit stays as it is
        here = (place, commit.key)
        for outcome in reversed(index.outcomes):
            outcomes.setdefault(outcome.id, (outcome, here))
        for record in reversed(index.records):
            outcome, there = outcomes.pop(record.id, (Outcome("", record.result, ""), here))
            key, doubtful = write_key(record), outcome.result in IN_DOUBT
            replaced = doubtful and record.time < last_tries.get(key, -math.inf)
            if replaced or outcome.result in WITHOUT_EFFECT:
                swept.removed.add(record.id)
                commits |= {here, there}
                continue
            if doubtful:
                swept.in_doubt.add(key)
            # A try that is under way may yet be refused, so it replaces nothing.
            if outcome.result != "pending" or record.time < now - ABANDONED_AFTER:
                last_tries.setdefault(key, record.time)
    return swept, commits


def _without(ids: set[str], index: bytes, bodies: bytes) -> tuple[bytes, bytes] | None:
    decoded, encoded = decode_index(index), msgspec.json.decode(index, type=EncodedIndex)
    kept = [line for line, record in enumerate(decoded.records) if record.id not in ids]
    outcomes = [outcome for outcome in decoded.outcomes if outcome.id not in ids]
    if not kept and not outcomes:
        return None
    lines = dict(enumerate(bodies.split(b"\n")))
    smaller = EncodedIndex([encoded.records[line] for line in kept], outcomes)
    return msgspec.json.encode(smaller), b"\n".join(lines.get(line, b"") for line in kept)
