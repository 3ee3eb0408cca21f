"""Drawing the end of a plan: its totals, and what to do next."""

from rich.console import Console

from gcd.cli.gather.plan import Plan, Request
from gcd.cli.render.paragraphs import draw_command, draw_paragraph
from gcd.cli.render.verdicts import tally
from gcd.core.model.reasons import Reason
from gcd.core.model.text import plural


def draw_totals(out: Console, plan: Plan, request: Request) -> None:
    listing = plan.preview.listing
    draw_paragraph(out, tally(listing.verdicts, listing.early()) or _nothing(plan, request))
    first_hand, second_hand = map(len, plan.preview.deletions())
    if first_hand or second_hand:
        more = f", and Kubernetes {second_hand:,} more with them" * bool(second_hand)
        draw_paragraph(out, f"In all, enforcing would delete {plural(first_hand, 'object')}{more}.")
    if plan.unread:
        leaves = f"The cloud could not be read, so this leaves out: {', '.join(plan.unread)}"
        draw_paragraph(out, leaves)


def draw_advice(out: Console, plan: Plan) -> None:
    preview, listing = plan.preview, plan.preview.listing
    shown = {verdict.policy for verdict in preview.verdicts} - {""}
    enforcing = {row.name for row in preview.policies if row.enforces}
    graced = {
        listing.timelines[v.subject].cause
        for v in listing.verdicts
        if v.reason is Reason.GRACE and v.policy in enforcing
    }
    if "owner" in graced and not plan.has_daemons_waits:
        sooner = "A running gcd that saw the owner waits only `grace`, so may delete sooner."
        draw_paragraph(out, sooner)
    if reported := sorted(shown - enforcing):
        draw_paragraph(out, f"In report mode, so `gcd run` would not act on: {', '.join(reported)}")
    for row in (row for row in preview.policies if row.to_approve and row.name in shown):
        held = f"{plural(row.to_approve, 'object')} for an approval"
        if row.enforces and plan.approvable:
            lead = f"Policy {row.name} holds {held}. To see what that would release:"
            draw_command(out, lead, plan.shell.gcd("approve", row.name, "--dry-run"))
        else:
            draw_paragraph(out, f"Once policy {row.name} is enforced, it will hold {held}.")


def draw_rights(out: Console, plan: Plan) -> None:
    rights = plan.rights
    if rights.missing:
        idle = not any(row.enforces for row in plan.preview.policies)
        out.print("\nMissing rights" + ", once you enforce" * idle, style="bold")
    for message in rights.missing:
        draw_paragraph(out, f"- {message}", 2, "yellow", hanging=2)
    if rights.remedy:
        # `gcd rbac` gives a policy in report mode only the right to read.
        reports = not all(row.enforces for row in plan.preview.policies)
        first = "Set `mode: enforce` where you want it. " * reports
        draw_command(out, first + rights.remedy.advice, rights.remedy.command)
    if rights.unchecked:
        draw_paragraph(out, f"gcd's rights to enforce were not checked: {rights.unchecked}")


def _nothing(plan: Plan, request: Request) -> str:
    config, rows = plan.preview.listing.config, plan.preview.policies
    where = f" in the namespace {request.namespace}" * bool(request.namespace)
    if request.selector:
        return f"Nothing to collect{where} has the labels {request.selector}."
    if plan.configured and rows and not any(row.matched or row.in_a_cloud for row in rows):
        return f"Nothing to collect{where}, as no policy matches any object."
    names = {row.name for row in rows}
    policies = [policy for policy in config.policies if policy.name in names]
    facts = ["no dependent has lost its owner"] * (not policies or any(p.owner for p in policies))
    read = [policy for policy in policies if policy.cloud and policy.name not in plan.unread]
    facts += ["no disk has leaked"] * any(policy.volumes for policy in read)
    facts += ["no volume is retained"] * any(policy.hands_back_volumes for policy in policies)
    facts += ["no load balancer is left"] * any(policy.load_balancers for policy in read)
    facts += ["no TTL is running"] * any(policy.expire for policy in policies)
    facts += ["nothing is unused"] * any(policy.unused for policy in policies)
    return f"Nothing to collect{where}{': ' * bool(facts)}{', and '.join(facts)}."
