"""Objects that were deleted but haven't gone, and who should let them go."""

from gcd.core.model.catalog import Kind
from gcd.core.model.kinds import CLUSTER_QUEUE, KUEUE_GROUP, NAMESPACE
from gcd.core.model.objects import Meta
from gcd.core.model.text import plural
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.checks.queue_cascade import holding_quota
from gcd.inspect.doctor.checks.terminating.namespaces import StuckNamespaces
from gcd.inspect.doctor.checks.terminating.objects import cause
from gcd.inspect.doctor.checks.terminating.removers import find_removers
from gcd.inspect.doctor.examination import Examination, age, for_each
from gcd.policy.duration import format_duration

__all__ = ["find_removers", "run"]


async def run(exam: Examination) -> None:
    exam.note_scan_gaps()
    busy = await _busy_queues(exam)
    now, stuck = await exam.now(), []
    for kind, meta in exam.scan:
        # A Pod's timestamp is the end of its grace period, so it can lie ahead.
        waited = age(meta.deletion_timestamp, now) if meta.deletion_timestamp else None
        if meta.uid in busy:
            _report_queue(exam, kind, meta, busy[meta.uid])
        elif waited is not None and waited >= exam.options.stuck_after:
            stuck.append((kind, meta, f"It has been Terminating for {format_duration(waited)}"))
    removers = await find_removers(exam, [(kind, meta) for kind, meta, _ in stuck])
    namespaces = StuckNamespaces(exam, [(kind, meta) for kind, meta, _ in stuck], removers)

    async def examine(each: tuple[Kind, Meta, str]) -> None:
        kind, meta, opening = each
        is_namespace = kind.id == NAMESPACE
        found = await (
            namespaces.cause(kind, meta) if is_namespace else cause(exam, kind, meta, removers)
        )
        if found:
            exam.report(
                "warning", found.reason, kind, meta, f"{opening}. {found.message}", found.fix
            )

    await for_each(stuck, examine)


async def _busy_queues(exam: Examination) -> dict[str, int]:
    if not any(meta.deletion_timestamp for meta in exam.scan.of(CLUSTER_QUEUE)):
        return {}
    return {
        queue.metadata.uid: workloads
        for _, queue in await exam.bodies(CLUSTER_QUEUE)
        if queue.metadata.deletion_timestamp and (workloads := holding_quota(queue.body))
    }


def _report_queue(exam: Examination, kind: Kind, meta: Meta, workloads: int) -> None:
    """This lasts as long as the jobs do, so it is reported from its first second."""
    gone = [str(owner.ref) for owner in exam.owners.of(meta) if owner.state == "gone"]
    cause = f" The deletion cascaded from its owner {gone[0]}." if gone else ""
    message = (
        f"It is Terminating with {plural(workloads, 'Workload')} holding quota, and creating its "
        f"replacement fails with 409.{cause} Kueue removes the finalizer "
        f"{KUEUE_GROUP}/resource-in-use once they finish. The command lists them; "
        "stopPolicy HoldAndDrain would evict them."
    )
    fix = fixes.look(exam.shell.kubectl("get", f"workloads.{KUEUE_GROUP}", "--all-namespaces"))
    exam.report("error", "busy-queue", kind, meta, message, fix)
