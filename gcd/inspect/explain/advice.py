"""The next step that a verdict calls for, where nothing else is in the way."""

from gcd.core.facts import World
from gcd.core.model import keys
from gcd.core.model.objects import format_time
from gcd.core.model.reasons import APPROVABLE, Reason
from gcd.core.model.verdict import Verdict
from gcd.engine.survey import Survey
from gcd.inspect.doctor.findings import Finding
from gcd.inspect.explain.model import Advice
from gcd.inspect.shell import Shell, join, spelled
from gcd.inspect.timeline import Timeline, Timelines
from gcd.policy.moment import DAY
from gcd.telemetry.cloud_commands import keep_in_cloud

# Only time stands between these and their end.
_COMING = (Reason.GRACE, Reason.NOT_DUE, Reason.WARNING_DUE, Reason.WARNED, Reason.OUTSIDE_WINDOW)


def is_enforced(verdict: Verdict, survey: Survey) -> bool:
    return survey.world.rules.enforces(verdict.policy)


def advice_for(verdict: Verdict, survey: Survey, shell: Shell) -> Advice:
    reason, timeline = verdict.reason, Timelines(survey.world).of(verdict)
    if reason is Reason.DATA_KEPT and timeline.claim and timeline.due_at:
        message = f"If the data is wanted, restore its claim before {format_time(timeline.due_at)}."
        return Advice(message, shell.gcd("restore", spelled(timeline.root or timeline.claim)))
    if verdict.outcome == "collect" or reason in _COMING:
        return _coming(verdict, survey, shell, timeline)
    if reason is Reason.OPTED_OUT and timeline.keep_until:
        until = format_time(timeline.keep_until)
        return Advice(f"It stays until {until}. Remove {keys.KEEP_UNTIL} if it should go sooner.")
    if not reason.command:
        return Advice(reason.remedy)
    if reason.command == "approve" and not is_enforced(verdict, survey):
        return Advice(
            f"Policy {verdict.policy} only reports. Enforcing, it would need an approval."
        )
    return Advice(reason.remedy, helping_command(verdict, survey.world, shell))


def advice_from(finding: Finding, lead: str = "") -> Advice:
    """The doctor's finding and its fix. A deletion is named first, as the rest may be cut."""
    loss = f"The command below deletes {', '.join(finding.deletes)}. " * bool(finding.deletes)
    return Advice(loss + lead + finding.message, finding.fix)


def helping_command(verdict: Verdict, world: World, shell: Shell) -> str:
    """The command that the verdict's reason names, aimed at what holds this very object."""
    if verdict.reason is Reason.PAUSED:
        entry = world.index.get(verdict.subject)
        pause = world.controls.pause_of((verdict.policy, *(entry.enforcers if entry else ())))
        return shell.gcd("resume", *[f"--policy={pause.policy}"] if pause and pause.policy else [])
    if verdict.reason.command != "approve":
        return shell.gcd(verdict.reason.command)
    if verdict.reason is Reason.NEEDS_APPROVAL and verdict.blockers:
        verdict = world.board.get(verdict.blockers[0]) or verdict  # it is the child that needs one
    alone = verdict.reason in APPROVABLE
    owner = [f"--owner={spelled(verdict.owner or verdict.subject)}"] * alone
    return shell.gcd("approve", verdict.policy, *owner)


def _coming(verdict: Verdict, survey: Survey, shell: Shell, timeline: Timeline) -> Advice:
    due = timeline.goes_at or verdict.not_before
    when = f" after {format_time(due)}, if nothing uses it then" if due else ""
    if not is_enforced(verdict, survey):
        return Advice(
            f"Policy {verdict.policy} only reports. With mode: enforce, gcd run collects it{when}."
        )
    message = f"gcd run collects it{when}. If it stays, check that gcd is running."
    warned = timeline.cause == "owner" and verdict.reason is Reason.WARNED
    if command := keep_in_cloud(verdict, max(due or 0, survey.began) + 7 * DAY, survey.world):
        return Advice(f"{message} To keep it about a week longer:", join(*command))
    if timeline.cause == "csi":
        message += " Its driver will delete the data, with no snapshot."
    elif timeline.cause not in ("expire", "unused") and not warned:
        return Advice(message)
    # The time that is given counts from now, so it must reach past the object's own.
    days = 7 + int(max((due or 0) - survey.began, 0) // 86400)
    keep = shell.gcd("keep", spelled(verdict.subject), "--for", f"{days}d")
    return Advice(f"{message} To keep it about a week longer:", keep)
