"""ownerReferences through which deleting one object would take a Kueue queue with it."""

from gcd.core.model.catalog import Kind
from gcd.core.model.kinds import CLUSTER_QUEUE, LOCAL_QUEUE
from gcd.core.model.objects import Body, dig
from gcd.core.model.text import plural
from gcd.inspect.doctor.examination import Examination
from gcd.inspect.doctor.findings import Severity
from gcd.inspect.doctor.owners import QUEUE_KINDS, flaw
from gcd.inspect.doctor.references import reference_fix


async def run(exam: Examination) -> None:
    busy: dict[str, int] = {}
    for kind_id in sorted(QUEUE_KINDS):
        if error := exam.scan.failures.get(kind_id):
            exam.could_not(f"list {kind_id}", error, kind_id)
        elif kind_id in (CLUSTER_QUEUE, LOCAL_QUEUE) and exam.scan.of(kind_id):
            busy |= {q.metadata.uid: holding_quota(q.body) for _, q in await exam.bodies(kind_id)}
    for kind, meta, owners in exam.owners.dependents():
        if meta.deletion_timestamp:
            continue  # too late to prevent; the terminating check has it
        for owner in owners:
            if flaw(kind, meta, owner) != "queue-cascade":
                continue
            if owner.state == "gone":
                cause = f"Its owner {owner.ref} is gone, so the built-in collector will delete it"
            else:
                cause = f"Deleting its owner {owner.ref}, even to make it again, deletes it too"
            workloads = busy.get(meta.uid, 0)
            load = f" It has {plural(workloads, 'Workload')} holding quota." if workloads else ""
            advice, fix = reference_fix(exam.shell, kind, meta, owners)
            severity: Severity = "error" if workloads else "warning"
            message = f"{cause}. {_harm(kind)}{load} {advice}"
            exam.report(severity, "cascades-into-queue", kind, meta, message, fix)


def holding_quota(queue: Body | None) -> int:
    counts = (dig(queue, "status", key) for key in ("reservingWorkloads", "admittedWorkloads"))
    return max((count for count in counts if isinstance(count, int)), default=0)


def _harm(kind: Kind) -> str:
    if kind.id == LOCAL_QUEUE:
        return "That strands its pending Workloads."
    while_ = "it is busy" if kind.id == CLUSTER_QUEUE else "a queue uses it"
    return (
        f"While {while_}, Kueue's finalizer then leaves it Terminating, "
        "and creating its replacement fails with 409."
    )
