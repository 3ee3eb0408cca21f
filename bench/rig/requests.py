"""gcd's requests, from the API server's audit log."""

import time
from collections import Counter

QUIET = 4.0  # seconds without a request that end a job
LONGEST_TAIL = 30.0
_SHOWN = 25


def since(plane, mark):
    return plane.audit.events(mark, user=plane.admin.name)


def until_quiet(plane, mark):
    """Wait until only watches and the Lease are left. Return the requests up to then."""
    deadline = time.monotonic() + LONGEST_TAIL
    while time.monotonic() < deadline:
        recent = plane.audit.mark()
        time.sleep(QUIET)
        if not any(map(_is_work, since(plane, recent))):
            break
    events = since(plane, mark)
    while events and not _is_work(events[-1]):
        events.pop()
    return events


def _is_work(event):
    return event.verb != "watch" and event.resource != "leases"


def besides_watches(events):
    return sum(event.verb != "watch" for event in events)


def totals(events):
    """Figures for a stretch of time in which gcd has nothing to delete."""
    watches, others = len(events) - besides_watches(events), sum(map(_is_work, events))
    return {
        "watch requests": watches,
        "Lease requests": len(events) - watches - others,
        "other requests": others,
    }


def breakdown(events):
    """Lines of text: the count by verb, and then by verb, resource and reach."""
    verbs = Counter(event.verb for event in events).most_common()
    rows = Counter((event.verb, _target(event)) for event in events).most_common()
    lines = [", ".join(f"{count:,} {verb}" for verb, count in verbs) or "no requests"]
    lines += [f"{count:>7,}  {verb:<6} {target}" for (verb, target), count in rows[:_SHOWN]]
    if rest := rows[_SHOWN:]:
        count = sum(count for _, count in rest)
        lines.append(f"{count:>7,}  in {len(rest)} more rows, of at most {rest[0][1]:,} each")
    return lines


def _target(event):
    path, _, query = event.uri.partition("?")
    if not event.resource:
        return path
    target = "/".join(filter(None, (event.resource, event.subresource)))
    if event.verb not in ("list", "watch"):
        return target
    notes = ["in one namespace"] if event.namespace else []
    parameters = query.split("&")
    notes += ["limit=1"] if "limit=1" in parameters else []
    keys = {parameter.partition("=")[0] for parameter in parameters}
    notes += sorted(keys & {"labelSelector", "fieldSelector", "continue"})
    return f"{target} ({', '.join(notes)})" if notes else target
