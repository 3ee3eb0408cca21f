"""What Kueue's objects refer to."""

from collections.abc import Iterator
from typing import Any

from gcd.core.model import kinds
from gcd.core.model.objects import Body, dig, has_condition
from gcd.core.references.needs import Need, Relation
from gcd.core.references.rows import (
    ANY_CUSTOM_CLUSTER_KIND,
    CLUSTER,
    OWN,
    Field,
    Place,
    Row,
    kind_in,
    named,
    need,
    text,
)

_FLAVORS = named(kinds.FLAVOR, CLUSTER, "spec.resourceGroups[].flavors[].name")


def _is_unfinished(workload: Body) -> bool:
    return not has_condition(workload, "Finished")


def _holds_quota(workload: Body) -> bool:
    reserved = dig(workload, "status", "admission") or has_condition(workload, "QuotaReserved")
    return bool(reserved) and _is_unfinished(workload)


def _assigned_flavors(flavors: Any, place: Place) -> Iterator[Need]:
    for name in flavors.values() if isinstance(flavors, dict) else ():
        yield from need(place, kinds.FLAVOR, "", text(name))


def _check_parameters(reference: Any, place: Place) -> Iterator[Need]:
    kind = kind_in(text(reference, "apiGroup"), text(reference, "kind"))
    return need(place, kind, "", text(reference, "name"))


ROWS = (
    Row(
        kinds.WORKLOAD,
        *named(kinds.LOCAL_QUEUE, OWN, "spec.queueName"),
        *named(kinds.CLUSTER_QUEUE, CLUSTER, "status.admission.clusterQueue"),
        *named(kinds.ADMISSION_CHECK, CLUSTER, "status.admissionChecks[].name"),
        Field("status.admission.podSetAssignments[].flavors", (kinds.FLAVOR,), _assigned_flavors),
        when=_holds_quota,
    ),
    Row(
        kinds.WORKLOAD,
        *named(kinds.LOCAL_QUEUE, OWN, "spec.queueName", relation=Relation.UNFINISHED),
        *named(
            kinds.PRIORITY_CLASS, CLUSTER, "spec.priorityClassName", "spec.priorityClassRef.name"
        ),
        when=_is_unfinished,
    ),
    Row(
        kinds.LOCAL_QUEUE,
        *named(kinds.CLUSTER_QUEUE, CLUSTER, "spec.clusterQueue", relation=Relation.FEEDS),
    ),
    Row(
        kinds.CLUSTER_QUEUE,
        *_FLAVORS,
        *named(kinds.COHORT, CLUSTER, "spec.cohort", "spec.cohortName"),
        *named(
            kinds.ADMISSION_CHECK,
            CLUSTER,
            "spec.admissionChecks[]",
            "spec.admissionChecksStrategy.admissionChecks[].name",
        ),
    ),
    Row(kinds.COHORT, *named(kinds.COHORT, CLUSTER, "spec.parentName"), *_FLAVORS),
    Row(kinds.FLAVOR, *named(kinds.TOPOLOGY, CLUSTER, "spec.topologyName")),
    Row(
        kinds.ADMISSION_CHECK,
        Field("spec.parameters", (ANY_CUSTOM_CLUSTER_KIND,), _check_parameters),
    ),
)
