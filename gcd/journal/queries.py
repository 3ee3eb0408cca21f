"""What `history` and `restore` ask of a journal. It runs wherever the journal is."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal, TypeVar

import msgspec

from gcd.core.model import kinds
from gcd.core.model.objects import dig, parse_time
from gcd.core.model.refs import Ref
from gcd.journal.log import Log
from gcd.journal.results import is_reclaim, may_have_deleted
from gcd.journal.sealing import is_secret, without_data
from gcd.policy.selector import parse_selector
from gcd.ports.journal import JournalError, Record, Search, StoredOwner

# What goes with an object is recorded in the same attempt as the object, so within this time.
ONE_ATTEMPT = 3600.0


Named = TypeVar("Named", Ref, StoredOwner)


class Query(msgspec.Struct, forbid_unknown_fields=True):
    """For a restore, a name without a namespace is cluster-scoped or in `default_namespace`."""

    purpose: Literal["history", "object", "cascade", "policy"]
    search: Search
    default_namespace: str = ""
    version: Literal[1] = 1


class Answer(msgspec.Struct):
    records: list[Record]
    left_out: int = 0  # the owner's objects that went in earlier cascades
    version: Literal[1] = 1


async def answer(journal: Log, query: Query) -> Answer:
    """Only the answer to a restore holds Secrets' data."""
    if query.purpose == "history":
        records = await journal.search(query.search)
        for record in records:
            if record.body and is_secret(record.subject.kind, record.body):
                record.body = without_data(record.body)
        return Answer(records)
    if query.purpose == "policy":
        return Answer(await _with_bodies(journal, await _done_by_policy(journal, query.search)))

    found = await journal.search(query.search)
    deletions = [record for record in found if may_have_deleted(record) or is_reclaim(record)]
    if query.purpose == "object":
        subject = _the_one_meant({record.subject for record in deletions}, query)
        newest = _newest_of_each(record for record in deletions if record.subject == subject)
        taken = await _second_hand(journal, newest, query.search)
        return Answer(await _with_bodies(journal, newest + _gone_with(newest, taken)))

    owner = _the_one_meant({record.owner for record in deletions if record.owner}, query)
    first_hand = [record for record in deletions if record.owner == owner and not record.went_with]
    owned = await _with_bodies(journal, first_hand)
    cascade = owned if query.search.since is not None else _latest_cascade(owned)
    if not cascade:
        return Answer([])
    period = Search(since=cascade[-1].time, until=query.search.until)
    records = await _with_descendants(journal, _newest_of_each(cascade), period)
    earlier = {record.subject for record in owned} - {record.subject for record in records}
    return Answer(records, len(earlier))


async def _done_by_policy(journal: Log, search: Search) -> list[Record]:
    """Each object's newest deletion in the period, with what went along with it."""
    found = await journal.search(Search(search.since, search.until))
    deletions = [r for r in found if (may_have_deleted(r) or is_reclaim(r)) and not r.went_with]
    policies = sorted({record.policy for record in deletions})
    if policies and search.policy not in policies:
        raise JournalError(
            f"the journal has no deletion by the policy {search.policy} in that time, "
            f"but has some by {', '.join(policies[:10])}"
        )
    home = Ref(kinds.NAMESPACE, "", search.namespace)
    newest = _newest_of_each(
        record
        for record in deletions
        if record.policy == search.policy
        if search.namespace in ("", record.subject.namespace) or record.subject == home
    )
    taken = await _second_hand(journal, newest, search)
    return newest_of_all(newest, _gone_with(newest, taken))


def newest_of_all(*lists: list[Record]) -> list[Record]:
    """One record for each object that any of these lists has."""
    return _newest_of_each(sorted(chain(*lists), key=lambda record: record.time, reverse=True))


def _the_one_meant(candidates: set[Named], query: Query) -> Named | None:
    search = query.search
    near = candidates
    if not (search.namespace or search.owner_namespace):
        near = {ref for ref in candidates if ref.namespace in ("", query.default_namespace)}
    # As in kubectl, Service is the core kind even where Knative is installed.
    near = {ref for ref in near if "." not in ref.kind} or near
    if len(near) > 1:
        kinds = " or ".join(sorted({ref.kind for ref in near}))
        raise JournalError(f"that could mean {kinds}: write the kind with its group, or give -n")
    if candidates and not near:
        places = ", ".join(sorted({ref.namespace for ref in candidates})[:10])
        raise JournalError(
            f"the journal has that name in {places}, but not in {query.default_namespace}: give -n"
        )
    return next(iter(near), None)


def _latest_cascade(newest_first: list[Record]) -> list[Record]:
    """A cascade may last for days, so a pause doesn't end one.

    A deletion belongs to an earlier cascade if all that went after it was also made after it.
    """
    first_made = math.inf
    for position, record in enumerate(newest_first):
        if position and record.time < first_made:
            return newest_first[:position]
        made = parse_time(dig(record.body, "metadata", "creationTimestamp"))
        first_made = min(first_made, made or -math.inf)
    return newest_first


async def _with_descendants(journal: Log, members: list[Record], period: Search) -> list[Record]:
    by_owner: dict[StoredOwner, list[Record]] = defaultdict(list)
    for record in _newest_of_each(filter(may_have_deleted, await journal.search(period))):
        if record.owner and not record.went_with:
            by_owner[record.owner].append(record)
    taken = await _second_hand(journal, members, period)
    family = {record.subject: record for record in members}
    while members:
        along = [record for record in _gone_with(members, taken) if record.subject not in family]
        members += await _with_bodies(journal, along)
        family |= {record.subject: record for record in members}
        owners = set(_standing_for(members, by_owner))
        children = [child for owner in owners for child in by_owner.pop(owner)]
        members = await _with_bodies(journal, [c for c in children if c.subject not in family])
        family |= {record.subject: record for record in members}
    return list(family.values())


async def _second_hand(
    journal: Log, members: list[Record], period: Search
) -> dict[str, list[Record]]:
    """What went at second hand from these members' time on, by the UID that it went with."""
    taken: dict[str, list[Record]] = defaultdict(list)
    if members:
        since = min(member.time for member in members) - ONE_ATTEMPT
        for record in await journal.search(
            Search(since, period.until and period.until + ONE_ATTEMPT)
        ):
            if record.went_with and may_have_deleted(record):
                taken[record.went_with].append(record)
    return taken


def _gone_with(members: list[Record], taken: dict[str, list[Record]]) -> list[Record]:
    return _newest_of_each(
        record
        for member in members
        for record in taken.get(member.uid, ())
        # If this try was answered, one that was not is an earlier try, and took nothing.
        if (member.result, record.result) != ("done", "unknown")
    )


def _standing_for(members: list[Record], owners: Iterable[StoredOwner]) -> Iterator[StoredOwner]:
    """The owners that name or select one of the members."""
    subjects = {member.subject for member in members}
    for owner in owners:
        if owner.linked in subjects or (not owner.name and _selects_any(owner, members)):
            yield owner


def _selects_any(owner: StoredOwner, members: list[Record]) -> bool:
    selector = parse_selector(owner.selector)
    return any(
        member.subject.kind == owner.kind
        and owner.namespace in ("", member.subject.namespace)
        and all(term.matches(dig(member.body, "metadata", "labels") or {}) for term in selector)
        for member in members
    )


def _newest_of_each(newest_first: Iterable[Record]) -> list[Record]:
    newest: dict[Ref, Record] = {}
    for record in newest_first:
        newest.setdefault(record.subject, record)
    return list(newest.values())


async def _with_bodies(journal: Log, records: list[Record]) -> list[Record]:
    if not records:
        return []
    times = [record.time for record in records]
    search = Search(since=min(times), until=max(times), bodies=True)
    return await journal.search(search, frozenset(record.id for record in records))
