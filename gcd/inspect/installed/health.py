"""What is wrong with an installed gcd. `status`, `doctor` and the status page show this list."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gcd.core.model.bulletin import Bulletin, FailingWrite
from gcd.core.model.objects import format_time
from gcd.core.model.reasons import APPROVABLE, Reason
from gcd.core.model.state import Pause
from gcd.core.model.text import plural
from gcd.inspect.installed.installation import Installation, Presence
from gcd.inspect.installed.remedies import Remedies, Remedy
from gcd.inspect.shell import Shell, spelled
from gcd.policy.duration import format_duration

MOST_FAILING_KINDS = 10  # more than these most likely have one cause
_KNOWN_REASONS = {reason.value: reason for reason in Reason}
# Each of these has a concern of its own, which says more.
_SAID_ELSEWHERE = (Reason.TRIPPED, Reason.PAUSED)
_STOPPING = ("not-running", "no-leader", "paused", "tripped", "journal", "state", "slow")


@dataclass(frozen=True)
class Concern:
    code: str  # stable, for scripts
    title: str
    detail: str
    remedy: str
    command: str  # runs as it stands
    since: float = 0.0
    policy: str = ""
    needs_person: bool = True

    def document(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "title": self.title,
            "detail": self.detail,
            "remedy": self.remedy,
            "command": self.command,
            "since": format_time(self.since) if self.since else None,
            "policy": self.policy,
            "needsPerson": self.needs_person,
        }


def concerns(found: Installation, shell: Shell) -> list[Concern]:
    """The gravest first. What a daemon said before it stopped is left out: it may be mended."""
    remedies, bulletin = Remedies(found, shell), found.current or Bulletin()
    listed = [
        *_absence(found, remedies),
        *_with_outage_as_one(list(_problems(found, bulletin, remedies)), shell),
        *(_pause(pause, found, shell) for pause in found.state.all_pauses),
        *_trips(found, bulletin, shell),
        *_refusals(bulletin, remedies),
        *_holds(found, bulletin, shell),
    ]
    return sorted(listed, key=lambda concern: not concern.needs_person)


def obstacles(found: Installation, shell: Shell, policy: str) -> list[Concern]:
    """The concerns that stop all of a policy's deletions."""
    listed = concerns(found, shell)
    return [each for each in listed if each.code in _STOPPING and each.policy in ("", policy)]


def _absence(found: Installation, remedies: Remedies) -> Iterator[Concern]:
    if found.presence is Presence.STOPPED:
        clean = found.bulletin is not None and found.bulletin.stopped
        detail = "It was stopped." if clean else "It has stopped answering."
        detail = detail if found.last_seen else "There is no sign that it has ever run."
        detail += " Nothing is collected."
        yield Concern(
            "not-running", "gcd is not running", detail, *remedies.stopped(), found.last_seen
        )
    elif found.presence is Presence.NO_LEADER:
        problems = found.current.problems if found.current else ()
        cause = next((each for each in problems if each.source == "lease"), None)
        detail = f"{cause.message}." if cause else f"Nobody renews the Lease {found.home}."
        yield Concern(
            "no-leader",
            "gcd runs, but no replica leads",
            f"Nothing is collected: {detail}",
            *remedies.of_problem("lease", cause.message if cause else "").remedy,
            cause.since if cause else found.last_seen,
        )


def _problems(found: Installation, bulletin: Bulletin, remedies: Remedies) -> Iterator[Concern]:
    for each in bulletin.problems:
        if each.source != "lease" or found.presence is not Presence.NO_LEADER:
            code, title, remedy, needs_person = remedies.of_problem(each.source, each.message)
            yield Concern(code, title, each.message, *remedy, each.since, "", needs_person)
    if found.state_error and not any(each.source == "state" for each in bulletin.problems):
        yield Concern("state", "gcd's state is not known", found.state_error, *remedies.state())


def _with_outage_as_one(listed: list[Concern], shell: Shell) -> list[Concern]:
    failing = [each for each in listed if each.code == "failing-kind"]
    if len(failing) <= MOST_FAILING_KINDS:
        return listed
    outage = Concern(
        "failing-kind",
        f"{len(failing):,} or more kinds can't be read",
        f"{failing[0].title}, for one: {failing[0].detail}",
        "Check that the API server is well, and that gcd can reach it. If so, look for a dead"
        " conversion webhook or APIService:",
        shell.gcd("doctor"),
        min(each.since for each in failing),
    )
    return [*(each for each in listed if each.code != "failing-kind"), outage]


def _pause(pause: Pause, found: Installation, shell: Shell) -> Concern:
    who = f"{pause.by} paused it" if pause.by else "It was paused"
    why = f": {pause.why}" if pause.why else ", and gave no reason." if pause.by else "."
    remedy = "Resume once its cause is over."
    if pause.until:
        left = format_duration(pause.until - found.now)
        remedy = f"It ends by itself in {left}, at {format_time(pause.until)}. To end it now:"
    command = shell.gcd("resume", *[f"--policy={pause.policy}"] * bool(pause.policy))
    title = pause.headline.replace("policy", "Policy", 1) if pause.policy else pause.headline
    return Concern("paused", title, who + why, remedy, command, pause.at, pause.policy)


def _trips(found: Installation, bulletin: Bulletin, shell: Shell) -> Iterator[Concern]:
    figures = {each.policy: each for each in bulletin.figures}
    for name, state in sorted(found.state.policies.items()):
        if state.trip is None or not _enforces(found, name):
            continue
        detail = f"{state.trip.why[:1].upper()}{state.trip.why[1:]}."
        if (own := figures.get(name)) and own.largest_held:
            owners = [f"{each.owner} ({each.count:,})" for each in own.largest_held]
            more = own.held_owners - len(owners)
            owners += [f"{more:,} more"] * (more > 0)
            detail += f" It holds the dependents of {', '.join(owners)}."
        yield Concern(
            "tripped",
            f"The breaker of policy {name} has tripped",
            detail,
            "Look at what it holds. Without --dry-run, this asks whether to release it:",
            shell.gcd("approve", name, "--dry-run"),
            state.trip.at,
            name,
        )


def _enforces(found: Installation, policy: str) -> bool:
    """Whether the policy may be enforcing. A trip outlives its policy, and a change of mode."""
    config = found.config
    return config is None or any(p.name == policy and config.enforces(p) for p in config.policies)


def _refusals(bulletin: Bulletin, remedies: Remedies) -> Iterator[Concern]:
    by_policy: dict[str, list[FailingWrite]] = defaultdict(list)
    for write in bulletin.failing_writes:
        by_policy[write.policy].append(write)
    counts = {each.policy: each.failing_writes for each in bulletin.figures}
    for policy, writes in sorted(by_policy.items()):
        first, count = writes[0], counts.get(policy) or len(writes)
        retry = format_time(min(write.retry_at for write in writes))
        yield Concern(
            "refused",
            f"Policy {policy}: gcd's writes fail for {plural(count, 'object')}",
            f"{first.operation} of {spelled(first.subject)}: {first.error}. "
            f"The next try is at {retry}.",
            *remedies.of_refusal(first),
            first.since,
            policy,
        )


def _holds(found: Installation, bulletin: Bulletin, shell: Shell) -> Iterator[Concern]:
    for figures in bulletin.figures:
        held: Counter[str] = Counter()
        for tally in figures.tallies:
            if tally.outcome == "hold" and tally.reason not in _SAID_ELSEWHERE:
                held[tally.reason] += tally.count
        name, enforced = figures.policy, _enforces(found, figures.policy)
        for code, count in held.most_common():
            reason = _KNOWN_REASONS.get(code)
            remedy = Remedy(
                f"{reason.remedy if reason else ''} To list them:".strip(),
                shell.gcd("plan", f"--policy={name}"),
            )
            if reason in APPROVABLE and enforced:
                remedy = Remedy(Reason.TRIPPED.remedy, shell.gcd("approve", name, "--dry-run"))
            title = f"Policy {name} holds {plural(count, 'object')} as {code}"
            detail = f"{reason.meaning}." if reason else ""
            yield Concern("held", title, detail, *remedy, 0.0, name, enforced)
