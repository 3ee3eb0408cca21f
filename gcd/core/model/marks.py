"""The annotations in which gcd keeps a wait or a queue's hold across restarts."""

import math
from collections.abc import Iterable, Mapping
from hashlib import sha256

import msgspec

from gcd.core.model import keys
from gcd.core.model.objects import format_time, parse_time

FORMAT = 1
# A mark from further in the future than this was not written by a sane clock.
CLOCK_SKEW = 60.0


class Mark(msgspec.Struct, frozen=True, gc=False):
    since: float = 0.0
    seen: bool = False  # gcd saw the object while its owner lived
    digest: str = ""  # empty for a mark that can't be read
    foreign: bool = False  # another instance or a later release wrote it, so it is left alone
    serving: bool = False  # the object has had a Ready Pod during this wait


class QueueHold(msgspec.Struct, frozen=True, gc=False):
    version: int
    instance: str
    previous: str | None  # the stopPolicy to put back
    set: str
    since: str


def digest(*parts: Iterable[str]) -> str:
    return sha256("\n".join("\0".join(part) for part in parts).encode()).hexdigest()[:16]


def read_mark(annotations: Mapping[str, str], instance: str) -> Mark | None:
    if keys.ORPHANED_SINCE not in annotations and keys.ORPHANED_PROOF not in annotations:
        return None
    since = parse_time(annotations.get(keys.ORPHANED_SINCE))
    proof = annotations.get(keys.ORPHANED_PROOF, "").split(":")
    if len(proof) != 4:
        return Mark()
    if proof[:2] != [f"v{FORMAT}", instance]:
        return Mark(foreign=True)
    serving = annotations.get(keys.WAS_SERVING) == proof[3]
    return Mark() if since is None else Mark(since, proof[2] == "seen", proof[3], serving=serving)


def mark_annotations(mark: Mark | None, instance: str) -> dict[str, str | None]:
    if mark is None:
        return {keys.ORPHANED_SINCE: None, keys.ORPHANED_PROOF: None, keys.WAS_SERVING: None}
    seen = "seen" if mark.seen else "unseen"
    serving = {keys.WAS_SERVING: mark.digest} if mark.serving else {}
    return {
        # Rounding up never shortens a wait.
        keys.ORPHANED_SINCE: format_time(math.ceil(mark.since)),
        keys.ORPHANED_PROOF: f"v{FORMAT}:{instance}:{seen}:{mark.digest}",
        **serving,
    }


def read_hold(annotations: Mapping[str, str], instance: str) -> QueueHold | None:
    try:
        hold = msgspec.json.decode(annotations.get(keys.QUEUE_HOLD, ""), type=QueueHold)
    except (msgspec.DecodeError, RecursionError):
        return None
    return hold if hold.version == FORMAT and hold.instance == instance else None
