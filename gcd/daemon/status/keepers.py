"""Why one object is still there: its verdict, its owners, and what uses it or must go first."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing

from gcd.core.facts import Inquiry, World
from gcd.core.index.users import UnreadableError, UserFinder
from gcd.core.model.entry import Entry
from gcd.core.model.objects import Body, OwnerReference
from gcd.core.model.refs import Linked, Ref
from gcd.core.model.verdict import Verdict
from gcd.daemon.status.addresses import address_of
from gcd.daemon.status.rows import rows
from gcd.daemon.status.standing import verdict_of
from gcd.inspect.verdict_items import ref_item

MOST_OWNERS = 6
MOST_USERS = 6


def described(ref: Ref, world: World, now: float) -> Body:
    """As a list's row. It has no verdict if gcd has none."""
    return _row(ref, verdict_of(ref, world, now), world)


def keepers(ref: Ref, world: World, now: float) -> Body:
    entry, verdict = world.index.get(ref), verdict_of(ref, world, now)
    owners = _owners(entry, world) if entry else {}
    users, doubt = _users(ref, verdict, world, now) if entry or verdict else ({}, "")
    return {
        "known": bool(entry or verdict),
        "object": _row(ref, verdict, world),
        "owners": [
            _box(owner, world) | {"via": via, "presence": _presence(owner, uid, world)}
            for owner, (via, uid) in list(owners.items())[:MOST_OWNERS]
        ],
        "moreOwners": max(0, len(owners) - MOST_OWNERS),
        "users": [_box(user, world) | users[user] for user in _varied(users)],
        "moreUsers": max(0, len(users) - MOST_USERS),
        "doubt": doubt,
    }


def _row(ref: Ref, verdict: Verdict | None, world: World) -> Body:
    return rows([verdict], world)[0] if verdict else _box(ref, world)


def _box(ref: Linked, world: World) -> Body:
    """An object's box in the graph. It links to the object only if there is something to show."""
    if isinstance(ref, Ref) and (world.index.get(ref) or world.board.get(ref)):
        return ref_item(ref) | {"address": address_of(ref)}
    return ref_item(ref)


def _owners(entry: Entry, world: World) -> dict[Linked, tuple[str, str]]:
    """For each, what makes it an owner, and the UID that it must have."""
    found: dict[Linked, tuple[str, str]] = {}
    for reading in entry.linkage.readings if entry.linkage else ():
        for link in reading.links:
            found.setdefault(link.owner, (f"policy {reading.rule.policy.name}", link.uid))
    for reference in entry.traits.references:
        found.setdefault(_referred(entry, reference, world), ("ownerReferences", reference.uid))
    return found


def _referred(entry: Entry, reference: OwnerReference, world: World) -> Ref:
    kind = world.rules.catalog.kinds.get(reference.kind_id)
    namespace = "" if kind and not kind.namespaced else entry.ref.namespace
    return Ref(reference.kind_id, namespace, reference.name)


def _presence(owner: Linked, uid: str, world: World) -> str:
    found = world.index.find(owner)
    if same := [each for each in found if uid in ("", each.uid)]:
        return "terminating" if all(each.terminating for each in same) else "present"
    if found:
        return "replaced"
    # Missing from the index means gone only while its kind is watched.
    return "gone" if world.index.is_ready(owner.kind) else "unknown"


def _users(
    ref: Ref, verdict: Verdict | None, world: World, now: float
) -> tuple[dict[Ref, Body], str]:
    """Those that its verdict names come first. Also why there may be others."""
    uses, doubt = list(verdict.uses if verdict else ()), ""
    try:
        with closing(Inquiry(world, {}, now)) as inquiry:
            uses += sorted(UserFinder(inquiry).of(ref), key=lambda use: (use.mention, use.user))
    except UnreadableError as error:
        doubt = str(error)
    found: dict[Ref, Body] = {}
    for use in uses:
        if use.user not in found:
            found[use.user] = {"role": "mentions" if use.mention else "uses", "field": use.field}
    blockers = verdict.blockers if verdict else ()
    found = {each: {"role": "blocks", "field": ""} for each in blockers} | found
    found.pop(ref, None)
    return found, doubt


def _varied(users: Iterable[Ref]) -> list[Ref]:
    """One of each kind before a second of any, so that its Pods don't hide a Deployment."""
    seen: Counter[str] = Counter()

    def turn(user: Ref) -> int:
        seen[user.kind] += 1
        return seen[user.kind]

    return sorted(users, key=turn)[:MOST_USERS]
