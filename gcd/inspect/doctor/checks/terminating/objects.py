"""Why one deleted object has not gone, and how to let it go."""

from collections.abc import Sequence
from typing import NamedTuple

from gcd.core.model import kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Meta
from gcd.core.model.text import some
from gcd.core.references.rows import text
from gcd.inspect.doctor import fixes
from gcd.inspect.doctor.checks.terminating.removers import known_remover
from gcd.inspect.doctor.disposal import dependents
from gcd.inspect.doctor.examination import Examination
from gcd.inspect.doctor.fixes import Fix
from gcd.ports.cluster import ClusterError


class Cause(NamedTuple):
    reason: str
    message: str
    fix: Fix


async def cause(exam: Examination, kind: Kind, meta: Meta, removers: dict[str, str]) -> Cause:
    if not meta.finalizers:
        return Cause("not-confirmed", *await _unconfirmed(exam, kind, meta))
    message = " ".join(
        f"The finalizer {name} should be removed by {removers[name]}." for name in meta.finalizers
    )
    unknown = removable(meta)
    if not unknown:
        return Cause("finalizer", message, fixes.describe(exam.shell, kind, meta))
    # One at a time: that one controller is gone says nothing of the next.
    rest = [name for name in meta.finalizers if name != unknown[0]]
    message += (
        f" Get that controller running. Only if it is gone for good, use the fix: it saves "
        f"the object to a file and removes {unknown[0]}, whose clean-up then never happens. "
    )
    message += f"It then still waits for {some(rest)}." if rest else "The object is then deleted."
    return Cause("finalizer", message, release(exam, kind, meta, unknown[:1]))


def removable(meta: Meta) -> list[str]:
    return [name for name in meta.finalizers or () if not known_remover(name)]


def release(exam: Examination, kind: Kind, meta: Meta, finalizers: Sequence[str]) -> Fix:
    operations: list[dict[str, str]] = []
    # From the end, so that the positions before it hold.
    for position, name in reversed(list(enumerate(meta.finalizers or ()))):
        if name in finalizers:
            path = f"/metadata/finalizers/{position}"
            operations += [
                {"op": "test", "path": path, "value": name},
                {"op": "remove", "path": path},
            ]
    command = exam.shell.after_backup(kind, meta, exam.shell.patch(kind, meta, *operations))
    if set(removable(meta)) - set(finalizers):
        return fixes.change(command)
    return Fix(command, "delete", _going_with(exam, kind, meta))


def _going_with(exam: Examination, kind: Kind, meta: Meta) -> tuple[str, ...]:
    going = [fixes.named(kind, meta)]
    if owned := dependents(exam, kind, meta):
        going.append(f"what it owns: {some(sorted(map(str, owned)))}")
    if kinds.CLAIM in (kind.id, *(ref.kind for ref in owned)):
        going.append("the disk of each such claim, if its volume's reclaim policy is Delete")
    return tuple(going)


async def _unconfirmed(exam: Examination, kind: Kind, meta: Meta) -> tuple[str, Fix]:
    who = "its node's kubelet" if kind.id == kinds.POD else "its API server"
    message = f"It has no finalizer, but {who} has not confirmed that it stopped."
    node_kind, shell = exam.scan.catalog.kinds.get(kinds.NODE), exam.shell
    try:
        is_pod = kind.id == kinds.POD
        pod = await exam.reader.get(kind, meta.namespace, meta.name, full=True) if is_pod else None
        node = text(pod.body, "spec", "nodeName") if pod else ""
        if not (node and node_kind):
            return message, fixes.describe(shell, kind, meta)
        if await exam.reader.get(node_kind, "", node):
            message += f" Get the kubelet of {node} working, or delete that Node if it is gone."
            return message, fixes.describe(shell, node_kind, Meta(name=node))
    except ClusterError as error:
        exam.could_not("find a stuck Pod's node", error, kinds.NODE)
        return message, fixes.describe(shell, kind, meta)
    message += (
        f" The Node {node} is gone, so the fix saves the Pod to a file and deletes it at once."
    )
    command = shell.delete(kind, meta, gracePeriodSeconds=0)
    return message, Fix(command, "delete", _going_with(exam, kind, meta))
