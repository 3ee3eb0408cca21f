"""What the API server's own extensions refer to: webhooks, admission policies and flows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from gcd.core.model import kinds
from gcd.core.model.objects import dig, kind_id
from gcd.core.references.needs import Need, Relation, Target
from gcd.core.references.rows import (
    ANY_KIND,
    CLUSTER,
    Field,
    Place,
    Row,
    named,
    selector_text,
    text,
)


class Parameters(NamedTuple):
    """The objects that a binding gives its policy."""

    namespace: str  # empty for any
    name: str  # empty for all that match the selector
    selector: str


def _parameter_kind(kind: Any, place: Place) -> Iterator[Need]:
    name = kind_id(text(kind, "apiVersion"), text(kind, "kind"))
    yield Need(Target(name, "", "", Relation.PARAMETER_KIND), place.field)


def _parameters(reference: Any, place: Place) -> Iterator[Need]:
    policy = place.user.kind.replace("PolicyBinding.", "Policy.")
    target = Target(policy, "", text(place.holder, "policyName"), Relation.PARAMETERS)
    namespace, name = text(reference, "namespace"), text(reference, "name")
    selector = selector_text(dig(reference, "selector"))
    # A binding that takes whatever there is of a kind, and does without, needs no one object.
    if name or selector or text(reference, "parameterNotFoundAction") != "Allow":
        yield Need(target, place.field, Parameters(namespace, name, selector))


def _service_at(user: str, path: str) -> Row:
    return Row(user, *named(kinds.SERVICE, "namespace", f"{path}.name"))


def _admission_rows(sort: str) -> list[Row]:
    policy = f"{sort}AdmissionPolicy.{kinds.ADMISSION_GROUP}"
    webhooks = f"{sort}WebhookConfiguration.{kinds.ADMISSION_GROUP}"
    return [
        _service_at(webhooks, "webhooks[].clientConfig.service"),
        Row(policy, Field("spec.paramKind", (ANY_KIND,), _parameter_kind)),
        Row(
            f"{sort}AdmissionPolicyBinding.{kinds.ADMISSION_GROUP}",
            *named(policy, CLUSTER, "spec.policyName"),
            Field("spec.paramRef", (ANY_KIND,), _parameters),
        ),
    ]


ROWS = (
    *_admission_rows("Validating"),
    *_admission_rows("Mutating"),
    _service_at(kinds.API_SERVICE, "spec.service"),
    _service_at(kinds.CRD, "spec.conversion.webhook.clientConfig.service"),
    Row(
        "FlowSchema.flowcontrol.apiserver.k8s.io",
        *named(
            "PriorityLevelConfiguration.flowcontrol.apiserver.k8s.io",
            CLUSTER,
            "spec.priorityLevelConfiguration.name",
        ),
    ),
)
