"""Putting gcd's opt-out on an object, for a time or for good."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from gcd.core.model import keys
from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Meta, format_time
from gcd.core.model.refs import Ref
from gcd.inspect.doctor.reader import Reader
from gcd.inspect.link_labels import Changes, conditional_patch
from gcd.ports.cluster import ClusterError

FOR_GOOD = math.inf
ENDED = 0.0

_ATTEMPTS = 5
_OWN_KEYS = (keys.KEEP, keys.KEEP_UNTIL)


@dataclass(frozen=True)
class Keeping:
    """What an object's own marks said, and what to change."""

    earlier: float  # when its keep was to end: ENDED, a time, or FOR_GOOD
    changes: Changes
    unreadable: str | None = None  # a `gcd/keep-until` that keeps it for good, as it is no time
    other_opt_out: str = ""  # another tool's key, which keeps it whatever gcd's own say


def keeping(meta: Meta, until: float, now: float, *, shorten: bool) -> Keeping:
    """The changes that keep an object until then. Without `shorten`, a later keep stays."""
    labels, annotations = meta.labels or {}, meta.annotations or {}
    for_good = keys.opt_out(_own(labels), _own(annotations)) == keys.KEEP
    dated = keys.kept_until(labels, annotations)
    earlier = FOR_GOOD if for_good else dated if dated > now else ENDED
    changes: Changes = {}
    if until == FOR_GOOD:
        changes = {} if for_good else {"annotations": {keys.KEEP: "true"}}
    elif until > earlier:
        changes = {"annotations": {keys.KEEP_UNTIL: format_time(until)}}
    elif until < earlier and shorten:
        changes = {"labels": _lifted(labels), "annotations": _lifted(annotations)}
        if until != ENDED:
            changes["annotations"][keys.KEEP_UNTIL] = format_time(until)
    faults = (
        each[keys.KEEP_UNTIL]
        for each in (annotations, labels)
        if not for_good and keys.kept_until(each) == math.inf
    )
    return Keeping(
        earlier,
        {carrier: values for carrier, values in changes.items() if values},
        next(faults, None),
        keys.opt_out(_foreign(labels), _foreign(annotations)),
    )


async def write_keep(
    reader: Reader, kind: Kind, ref: Ref, until: float, now: float, *, shorten: bool, dry_run: bool
) -> Keeping | None:
    """None if there is no such object. Raises ClusterError."""
    for _ in range(_ATTEMPTS):
        found = await reader.get(kind, ref.namespace, ref.name)
        if found is None:
            return None
        if found.metadata.deletion_timestamp:
            raise ClusterError(f"{ref} is being deleted already, and nothing can stop that")
        wanted = keeping(found.metadata, until, now, shorten=shorten)
        if wanted.changes and not dry_run:
            # Only on the version that was read, or a later keep might be overwritten.
            patch = conditional_patch(found.metadata, wanted.changes)
            try:
                await reader.call(
                    partial(reader.cluster.patch, kind, ref.namespace, ref.name, patch)
                )
            except ClusterError as error:
                if error.status not in (404, 409):
                    raise
                continue
        return wanted
    raise ClusterError(f"{ref} changes too often, and was not marked; try again")


def _own(marks: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in marks.items() if key in _OWN_KEYS}


def _foreign(marks: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in marks.items() if key not in _OWN_KEYS}


def _lifted(marks: Mapping[str, str]) -> dict[str, str | None]:
    return dict.fromkeys(_own(marks))
