"""An object is garbage once gcd has seen nothing refer to it for long enough."""

import math

from gcd.core.causes import term_wait
from gcd.core.causes.orphan_wait import CLOCKS_DIFFER
from gcd.core.facts import Inquiry
from gcd.core.index import cascade
from gcd.core.index.timetable import Sighting
from gcd.core.index.users import UnreadableError, UseTracer, counts_for
from gcd.core.model import kinds
from gcd.core.model.candidate import Candidate
from gcd.core.model.entry import Entry
from gcd.core.model.objects import format_time
from gcd.core.model.queries import Unknown
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import CATALOG
from gcd.core.model.verdict import Finding
from gcd.core.references.mentions import MENTIONABLE
from gcd.core.references.needs import Relation, Target, Usage, children_of
from gcd.policy.duration import NEVER
from gcd.policy.moment import DAY

# These groups serve figures and store no objects, so their failure hides no user.
_STORE_NOTHING = "metrics.k8s.io"
TRUSTED_RENEWALS = 2.5


def nominate(entry: Entry, inquiry: Inquiry) -> Candidate | Finding | None:
    term = entry.term if entry.terms else None
    if term is None or term.policy.unused is None:
        return None
    if found := term_wait.with_no_wait(entry, term):
        return found
    try:
        uses, tracer = _uses(entry, inquiry)
    except UnreadableError as error:
        return _unknown(Unknown(str(error)))
    inquiry.wake_on(*tracer.keys)
    if uses:
        inquiry.notes.retry |= inquiry.live  # the index thought otherwise
        first = min(uses)
        return Finding(Reason.STILL_USED, f"it is in use by {first}", (first.user,), uses=(first,))
    if unknown := _blind_spot(entry, inquiry):
        return _unknown(unknown)
    lost_at = inquiry.index.timetable.lost_at
    last_used = max((lost_at.get(key, 0.0) for key in tracer.keys), default=0.0)
    since = math.ceil(max(_known_since(entry, inquiry), last_used))
    message = f"nothing has referred to it since {format_time(since)}"
    cause = Finding(Reason.UNUSED, message, pending=True)
    return term_wait.due_at(since + term.policy.unused.after, entry, term, cause, inquiry)


def _uses(entry: Entry, inquiry: Inquiry) -> tuple[list[Usage], UseTracer]:
    ref, tracer = entry.ref, UseTracer(inquiry)
    uses = [each for each in tracer.of(ref) if counts_for(entry, each)]
    if not uses and tracer.met_a_selector and not inquiry.live:
        return _uses(entry, inquiry.on_server)  # the index keeps no labels to match it against
    if ref.kind not in MENTIONABLE and ref.kind not in kinds.BINDINGS:
        uses += tracer.mentions_of(ref)
    # Some objects are there only to own others, which would go with them.
    tracer.keys[children_of(entry.uid)] = None
    children = cascade.children(entry, inquiry.index)
    uses += [Usage(child.ref, "metadata.ownerReferences[]") for child in children]
    if ref.kind == kinds.SERVICE_ACCOUNT:
        # An account with rights may be used from outside, with a token that was made on request.
        uses += tracer.by(Target.of(ref, Relation.BOUND))
    for account in tracer.accounts_of(ref) if ref.kind in kinds.BINDINGS else ():
        tracer.keys[Target.of(account, Relation.BOUND)] = None
        inquiry.wake_on(account)
        found = inquiry.look_up(account) if inquiry.live else inquiry.index.find(account)
        if isinstance(found, Unknown):
            raise UnreadableError(found.why)
        uses += [Usage(account, "named in subjects[]")] * bool(found)
    return uses, tracer


def _blind_spot(entry: Entry, inquiry: Inquiry) -> Unknown | None:
    """Disuse is all the evidence that there is, so no kind may go unchecked."""
    rules = inquiry.rules
    inquiry.wake_on(CATALOG)
    if stale := [x for x in inquiry.catalog.stale_groups if not x.endswith(_STORE_NOTHING)]:
        return Unknown(f"discovery is failing for {min(stale)}")
    for use in (use for policy in rules.config.policies for use in policy.uses):
        used, user = rules.resolve(use.kind), rules.resolve(use.user)
        if used and used.id == entry.ref.kind and not (user and user.id in inquiry.catalog.kinds):
            if not (use.if_served and not inquiry.catalog.candidates(use.user)):
                return Unknown(inquiry.catalog.why_unresolved(use.user))
    behind = rules.watched.keys() - inquiry.index.ready - rules.ignored
    unknown = inquiry.in_index.unseen([*sorted(behind), *rules.users_of(entry.ref.kind).watched])
    if inquiry.live and entry.ref.kind == kinds.SERVICE_ACCOUNT:
        return unknown or inquiry.unseen(kinds.BINDINGS)
    return unknown


def _known_since(entry: Entry, inquiry: Inquiry) -> float:
    """When its disuse began: by this process's memory, else by its stamp, else now."""
    seen = inquiry.index.timetable.sightings.get(entry.ref, Sighting()).unused_since
    stamp = entry.traits.stamps.unused
    stamped = stamp.shown or 0.0 if stamp else 0.0
    if seen == NEVER:
        return inquiry.now
    if seen:
        return max(seen, stamped)
    # Nobody took the stamp off for a use while no policy covered the object.
    earliest = 0.0 if entry.inherited else entry.since - CLOCKS_DIFFER
    # Nor while no gcd was enforcing, which a stamp that was not renewed shows.
    watched = stamp and inquiry.now < stamp.at + TRUSTED_RENEWALS * renewal_period(entry)
    return stamped if stamped and watched and stamped >= earliest else inquiry.now


def renewal_period(entry: Entry) -> float:
    """How often gcd notes in the stamp that it is still watching."""
    shortest = min(term.policy.unused.after for term in entry.terms if term.policy.unused)
    return max(shortest / 10, DAY)


def _unknown(unknown: Unknown) -> Finding:
    if unknown.syncing:
        return Finding(Reason.SYNCING, unknown.why)
    return Finding(Reason.USE_UNKNOWN, f"it may be in use: {unknown.why}", instead="hold")
