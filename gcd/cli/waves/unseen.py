"""Whether the person who approves sees all that the daemon holds."""

from gcd.cli.access.cluster_survey import speaks_for_daemon
from gcd.cli.access.session import Session
from gcd.core.facts import World
from gcd.core.model.reasons import APPROVABLE, UNSURE
from gcd.core.model.text import plural


def unseen_part(session: Session, world: World, policy: str, shown: int) -> str:
    """Why an approval would release more than the `shown` objects, or nothing.

    An approval names owners and a count, so the daemon would spend it on objects that were not
    shown. One for a whole wave also ends the trip, and the rest may then fit under the limit.
    """
    found = session.found
    if found is None or found.bulletin is None:
        return ""
    tallies = (t for each in found.bulletin.figures if each.policy == policy for t in each.tallies)
    held = sum(tally.count for tally in tallies if tally.reason in APPROVABLE)
    if held <= shown:
        return ""
    gap = f"gcd holds {plural(held, 'object')} of policy {policy}, and this shows {shown:,}"
    if found.current and not speaks_for_daemon(session):
        return f"{gap}, as it runs with other policies; leave out -c and GCD_CONFIG"
    # With neither cause, the published count is only a moment old.
    if unread := _unread(world, policy, {each.kind for each in found.bulletin.failing_kinds}):
        return f"{gap}, as you can't read {unread}; ask someone who can"
    return ""


def _unread(world: World, policy: str, unread_by_daemon: set[str]) -> str:
    failing = {kind for kind, state in world.index.kinds.items() if state.status == "failing"}
    if own := (failing - unread_by_daemon) & set(world.rules.dependent_kinds(policy)):
        return ", ".join(sorted(own)[:3]) + " and more" * (len(own) > 3)
    unsure = (v for v in world.board if v.policy == policy and v.reason in UNSURE)
    return next((f"what {v.subject} depends on ({v.message})" for v in unsure), "")
