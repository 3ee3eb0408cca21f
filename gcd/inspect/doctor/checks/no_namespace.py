"""Objects that were left in etcd when their Namespace's finalizer was removed by force."""

from collections import defaultdict

from gcd.core.model import kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Meta
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.examination import Examination, for_each
from gcd.ports.cluster import ClusterError


async def run(exam: Examination) -> None:
    if error := exam.scan.failures.get(kinds.NAMESPACE):
        exam.could_not("list Namespaces", error, kinds.NAMESPACE)
        return
    exam.note_scan_gaps()
    known = {"", *(meta.name for meta in exam.scan.of(kinds.NAMESPACE))}
    left: dict[tuple[str, Kind], set[str]] = defaultdict(set)
    for kind, meta in exam.scan:
        if meta.namespace not in known:
            left[meta.namespace, kind].add(meta.uid)

    async def confirm(place: tuple[str, Kind]) -> None:
        # Kinds were listed at different times, and a Namespace may have come or gone between.
        namespace, kind = place
        if await exam.reader.get(exam.scan.catalog.kinds[kinds.NAMESPACE], "", namespace) is None:
            for meta in await exam.reader.metadata(kind, namespace):
                if meta.uid in left[place]:
                    _report(exam, kind, meta)

    try:
        await for_each(left, confirm)
    except ClusterError as failure:
        exam.could_not("look into a missing Namespace", failure)


def _report(exam: Examination, kind: Kind, meta: Meta) -> None:
    message = (
        f"Its Namespace {meta.namespace} is gone, as after its finalizer was removed by force. "
        "Nothing will delete it, and nobody can change it or take its finalizers off. The fix "
        "makes the Namespace again, which also lets its workloads start. Then keep what you need, "
        "and delete the Namespace without force."
    )
    fix = fixes.change(exam.shell.kubectl("create", "namespace", meta.namespace))
    exam.report("warning", "namespace-gone", kind, meta, message, fix)
