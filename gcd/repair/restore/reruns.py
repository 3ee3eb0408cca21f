"""Bringing back a Job, a Pod or a pipeline's run so that it doesn't run a second time."""

from collections.abc import Callable

from gcd.core.model import kinds
from gcd.core.model.objects import Body, dig
from gcd.repair.restore.names import kind_of

FINISHED_GATE = "gcd/finished"

_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_JOB_ENDS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")
_WORKFLOW = "Workflow.argoproj.io"
# Of Tekton's runs: the `spec.status` under which one starts nothing, and a word for it.
_TEKTON_STOPS = {
    "PipelineRun.tekton.dev": ("PipelineRunPending", "pending"),
    "TaskRun.tekton.dev": ("TaskRunCancelled", "cancelled"),
}


def stop_rerun(body: Body, status: Body) -> str:
    """Change the body of what had begun to run, by its last status. Return a note on that."""
    stop = _BY_KIND.get(kind_of(body))
    return stop(body, status) if stop and isinstance(body.get("spec"), dict) else ""


def forget_stops(body: Body) -> None:
    """Take out what `stop_rerun` may have set, so that two bodies can be compared."""
    kind, spec = kind_of(body), body.get("spec")
    if kind in _BY_KIND and isinstance(spec, dict):
        for key in ("suspend", "status", "statusMessage", "schedulingGates"):
            spec.pop(key, None)
        (dig(spec, "template", "spec") or {}).pop("schedulingGates", None)


def _job(body: Body, status: Body) -> str:
    conditions = status.get("conditions") or ()
    ended = any(x.get("type") in _JOB_ENDS and x.get("status") == "True" for x in conditions)
    if not ended and not any(map(status.get, ("startTime", "active", "succeeded", "failed"))):
        return ""
    body["spec"]["suspend"] = True
    note = f"suspended, as it had {'finished' if ended else 'started'} and would run again"
    if not (body["metadata"].get("labels") or {}).pop(_QUEUE_LABEL, None):
        return note
    # Kueue resumes a suspended Job, and may put one with no queue into a default one.
    body["spec"]["template"]["spec"]["schedulingGates"] = [{"name": FINISHED_GATE}]
    return f"{note}; out of its Kueue queue, with its Pods behind the gate {FINISHED_GATE}"


def _pod(body: Body, status: Body) -> str:
    runs_once = body["spec"].get("restartPolicy", "Always") != "Always"
    if status.get("phase") not in ("Succeeded", "Failed", *["Running"] * runs_once):
        return ""
    body["spec"]["schedulingGates"] = [{"name": FINISHED_GATE}]
    return f"behind the scheduling gate {FINISHED_GATE}, or it would run again"


def _workflow(body: Body, status: Body) -> str:
    if status.get("phase") in (None, "", "Pending"):
        return ""
    body["spec"]["suspend"] = True
    return "suspended, or it would run again"


def _tekton_run(body: Body, status: Body) -> str:
    if not status.get("startTime") and not status.get("completionTime"):
        return ""
    body["spec"]["status"], word = _TEKTON_STOPS[kind_of(body)]
    return f"{word}, or it would run again"


_BY_KIND: dict[str, Callable[[Body, Body], str]] = {
    kinds.JOB: _job,
    kinds.POD: _pod,
    _WORKFLOW: _workflow,
    **dict.fromkeys(_TEKTON_STOPS, _tekton_run),
}
