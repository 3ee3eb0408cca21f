"""The next step that a verdict calls for, where nothing else is in the way."""

from gcd.core.model.objects import format_time
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Verdict
from gcd.inspect.doctor.shell import Shell
from gcd.inspect.explain.model import Advice


def spelled(ref: Ref) -> str:
    """An object as gcd's commands take it."""
    return "/".join(filter(None, (ref.kind, ref.namespace, ref.name)))


def advice_for(verdict: Verdict, enforced: bool, shell: Shell) -> Advice:
    reason = verdict.reason
    if verdict.outcome == "collect" or reason is Reason.GRACE:
        due = verdict.not_before
        when = f" after {format_time(due)}, if nothing uses it then" if due else ""
        if enforced:
            return Advice(f"gcd run collects it{when}. If it stays, check that gcd is running.")
        return Advice(
            f"Policy {verdict.policy} only reports. With mode: enforce, gcd run collects it{when}."
        )
    if not reason.command:
        return Advice(reason.remedy)
    policy = [verdict.policy] if reason.command == "approve" else []
    return Advice(reason.remedy, shell.gcd(reason.command, *policy))
