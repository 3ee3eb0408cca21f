"""When a Job, a Pod or a pipeline's run finished."""

from typing import Any

from gcd.core.model import kinds
from gcd.core.model.objects import Object, dig, parse_time
from gcd.core.references.rows import items, text
from gcd.policy.duration import NEVER

_ARCHIVING = "workflows.argoproj.io/workflow-archiving-status"


def finished_at(kind: str, obj: Object) -> float | None:
    """NEVER if it has not finished. None if it has, and doesn't say when."""
    status = dig(obj.body, "status")
    match kind:
        case kinds.JOB:
            ends = [
                *_conditions(status, "Complete", "True"),
                *_conditions(status, "Failed", "True"),
            ]
            return _latest(ends, "lastTransitionTime") if ends else NEVER
        case kinds.POD if text(status, "phase") in ("Succeeded", "Failed"):
            return _pod_finished_at(obj, status)
        case "Workflow.argoproj.io" if text(status, "phase") in ("Succeeded", "Failed", "Error"):
            # Argo still has to copy it into its archive.
            archiving = (obj.metadata.labels or {}).get(_ARCHIVING) == "Pending"
            return NEVER if archiving else _latest([status], "finishedAt")
        case "PipelineRun.tekton.dev" | "TaskRun.tekton.dev":
            if ends := _conditions(status, "Succeeded", "True", "False"):
                return _latest([status], "completionTime") or _latest(ends, "lastTransitionTime")
    return NEVER


def _pod_finished_at(pod: Object, status: Any) -> float | None:
    """A Pod has no one field for it. Its creation is no answer, as that would delete early."""
    containers = items(status, "containerStatuses")
    ends = [dig(each, "state", "terminated") for each in containers]
    if ends and all(_latest([each], "finishedAt") for each in ends):
        sidecars = (dig(x, "state", "terminated") for x in items(status, "initContainerStatuses"))
        return _latest([*ends, *sidecars], "finishedAt")
    # `Ready` may have turned False long before the end. The last write to the status is after it.
    writes = [each for each in items(pod.managed_fields) if text(each, "subresource") == "status"]
    unready = _latest(_conditions(status, "Ready", "False"), "lastTransitionTime")
    return max(filter(None, (unready, _latest(writes, "time"))), default=None)


def _conditions(status: Any, name: str, *values: str) -> list[Any]:
    found = items(status, "conditions")
    return [each for each in found if text(each, "type") == name and text(each, "status") in values]


def _latest(holders: list[Any], key: str) -> float | None:
    """Go writes the year 1, or 1970, for a time that it lacks."""
    times = (parse_time(text(holder, key)) or 0 for holder in holders)
    return max((time for time in times if time > 0), default=None)
