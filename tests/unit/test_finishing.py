"""When each kind of run has finished. NEVER is "it has not", and None "it doesn't say when"."""

import pytest

from gcd.core.model.objects import Object, format_time
from gcd.core.reading.finishing import finished_at
from gcd.policy.duration import NEVER
from gcd.policy.expiry import FINISHING

EARLY, LATE, LAST = 1_700_000_000, 1_700_000_100, 1_700_000_200


def finished(kind, status, **metadata):
    metadata = {"creationTimestamp": format_time(EARLY - 1000), **metadata}
    return finished_at(kind, Object.of({"metadata": metadata, "status": status}))


def condition(name, status="True", at=LATE):
    return {"type": name, "status": status, "lastTransitionTime": at and format_time(at)}


def ended(*times):
    return [{"state": {"terminated": {"finishedAt": at and format_time(at)}}} for at in times]


@pytest.mark.parametrize(
    ("status", "time"),
    [
        ({"conditions": [condition("SuccessCriteriaMet", at=EARLY), condition("Complete")]}, LATE),
        ({"conditions": [condition("FailureTarget", at=EARLY), condition("Failed")]}, LATE),
        ({"conditions": [condition("Complete")], "completionTime": format_time(EARLY)}, LATE),
        ({"conditions": [condition("Complete", at=None)]}, None),
        ({"conditions": [condition("Complete", "False"), condition("Failed", "Unknown")]}, NEVER),
        ({"conditions": [condition("SuccessCriteriaMet")]}, NEVER),
        ({"conditions": [condition("FailureTarget")]}, NEVER),
        ({"conditions": [condition("Suspended")]}, NEVER),
        ({"failed": 3, "succeeded": 1}, NEVER),
    ],
)
def test_a_job(status, time):
    assert finished("Job.batch", status) == time


UNREADY = {"conditions": [condition("Ready", "False", LAST)]}


@pytest.mark.parametrize(
    ("phase", "status", "time"),
    [
        ("Succeeded", {"containerStatuses": ended(LATE, EARLY), **UNREADY}, LATE),
        ("Failed", {"containerStatuses": ended(EARLY), "initContainerStatuses": ended(LATE)}, LATE),
        ("Failed", {"containerStatuses": ended(EARLY, None), **UNREADY}, LAST),
        ("Failed", {"containerStatuses": [{"state": {"running": {}}}], **UNREADY}, LAST),
        ("Failed", {"reason": "Evicted", **UNREADY}, LAST),
        ("Failed", {"reason": "Evicted"}, None),
        ("Running", {"containerStatuses": ended(EARLY), **UNREADY}, NEVER),
        ("Pending", {}, NEVER),
        ("Unknown", UNREADY, NEVER),
    ],
)
def test_a_pod(phase, status, time):
    assert finished("Pod", {"phase": phase, **status}) == time


def test_a_pod_that_was_unready_long_before_its_end_counts_from_its_last_status():
    status = {"phase": "Failed", "conditions": [condition("Ready", "False", EARLY)]}
    writes = [{"subresource": "status", "time": format_time(LATE)}, {"time": format_time(LAST)}]
    assert finished("Pod", status, managedFields=writes) == LATE


@pytest.mark.parametrize(
    ("phase", "archiving", "at", "time"),
    [
        ("Succeeded", "Archived", LATE, LATE),
        ("Failed", "", LATE, LATE),
        ("Error", "", LATE, LATE),
        ("Succeeded", "Pending", LATE, NEVER),
        ("Running", "", LATE, NEVER),
        ("Failed", "", None, None),
    ],
)
def test_an_argo_workflow(phase, archiving, at, time):
    labels = {"workflows.argoproj.io/workflow-archiving-status": archiving}
    status = {"phase": phase, "finishedAt": at and format_time(at)}
    assert finished("Workflow.argoproj.io", status, labels=labels) == time


@pytest.mark.parametrize("kind", ["PipelineRun.tekton.dev", "TaskRun.tekton.dev"])
@pytest.mark.parametrize(
    ("succeeded", "completed", "time"),
    [
        (condition("Succeeded"), EARLY, EARLY),
        (condition("Succeeded", "False"), None, LATE),
        (condition("Succeeded", "Unknown"), EARLY, NEVER),
        (condition("Succeeded", at=None), None, None),
    ],
)
def test_a_tekton_run(kind, succeeded, completed, time):
    status = {"conditions": [succeeded], "completionTime": completed and format_time(completed)}
    assert finished(kind, status) == time


def test_no_other_kind_ever_finishes():
    status = {"phase": "Succeeded", "conditions": [condition("Complete"), condition("Succeeded")]}
    assert finished("Workflow.example.com", status) == NEVER


@pytest.mark.parametrize("zero", ["0001-01-01T00:00:00Z", "1970-01-01T00:00:00Z", "soon", 5])
def test_a_time_that_is_none_is_unknown(zero):
    assert finished("Workflow.argoproj.io", {"phase": "Failed", "finishedAt": zero}) is None


@pytest.mark.parametrize("status", [None, "done", [], {"conditions": "x"}, {"conditions": [1, []]}])
def test_a_status_of_another_shape_has_not_finished(status):
    assert {finished(kind, status) for kind in FINISHING} == {NEVER}
