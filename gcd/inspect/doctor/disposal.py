"""The fix for an object whose owners are gone: delete it, where a saved file brings it back."""

from gcd.core.index.cascade import fallout
from gcd.core.model.catalog import Kind
from gcd.core.model.keys import opt_out_at
from gcd.core.model.kinds import in_wildcard
from gcd.core.model.objects import Meta
from gcd.core.model.refs import Ref
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.examination import Examination
from gcd.inspect.doctor.fixes import Fix
from gcd.inspect.doctor.owners import QUEUE_KINDS


def disposal(exam: Examination, kind: Kind, meta: Meta, now: float) -> tuple[str, Fix]:
    """A sentence on what the fix does, and the fix."""
    if kept_by := opt_out_at(now, meta.labels or {}, meta.annotations or {}):
        drop = {"op": "remove", "path": "/metadata/ownerReferences"}
        advice = (
            f"The collector ignores its {kept_by}; the fix keeps it, by removing the references."
        )
        return advice, fixes.change(exam.shell.patch(kind, meta, drop))
    if not in_wildcard(kind) or kind.id in QUEUE_KINDS:  # no saved file brings these back
        risk = "Deleting it may destroy data or work"
    elif dependents(exam, kind, meta):
        risk = "Deleting it would take its own dependents too"
    elif _may_hide_dependents(exam):
        risk = "It may have dependents among the kinds that were not read"
    else:
        return "The fix saves it to a file and deletes it.", fixes.delete(exam.shell, kind, meta)
    advice = f"{risk}, so look at it first, and delete it yourself if it is not wanted."
    return advice, fixes.describe(exam.shell, kind, meta)


def dependents(exam: Examination, kind: Kind, meta: Meta) -> list[Ref]:
    """What Kubernetes would delete along with it, among the objects that were scanned."""
    entry = exam.index.get(Ref(kind.id, meta.namespace, meta.name))
    return list(fallout(entry, exam.index, exam.scan.catalog)) if entry else []


def _may_hide_dependents(exam: Examination) -> bool:
    """Whether a kind that could not be listed may hold dependents.

    A custom kind that is merely broken is as closed to the built-in collector as to us.
    """
    kinds = exam.scan.catalog.kinds
    return any(
        error.status == 403 or kinds[kind].built_in
        for kind, error in exam.scan.failures.items()
        if kinds[kind].namespaced or not exam.options.namespace
    )
