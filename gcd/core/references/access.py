"""What accounts, tokens, bindings and aggregated roles refer to."""

from collections.abc import Iterator
from typing import Any

from gcd.core.model import keys, kinds
from gcd.core.model.objects import Body, dig
from gcd.core.references.needs import ANY_NAME, ANY_NAMESPACE, Need, Relation, Target
from gcd.core.references.rows import (
    OWN,
    Field,
    Place,
    Row,
    annotation,
    named,
    need,
    selecting,
    text,
)

TOKENS_ACCOUNT = annotation(keys.ACCOUNT_NAME)


def _tokens_account(annotations: Any, place: Place) -> Iterator[Need]:
    if name := text(annotations, keys.ACCOUNT_NAME):
        yield Need(Target(kinds.SERVICE_ACCOUNT, place.user.namespace, name), TOKENS_ACCOUNT)


def _role(role: Any, place: Place) -> Iterator[Need]:
    if text(role, "kind") == "Role":
        return need(place, kinds.ROLE, place.user.namespace, text(role, "name"))
    return need(place, kinds.CLUSTER_ROLE, "", text(role, "name"))


def _subject(subject: Any, place: Place) -> Iterator[Need]:
    """It is the account that needs the binding, so this keeps the binding itself."""
    match text(subject, "kind"), text(subject, "name").split(":"):
        case "ServiceAccount", [name]:
            namespace = text(subject, "namespace") or place.user.namespace
        case "User", ["system", "serviceaccount", namespace, name]:
            pass
        case "Group", ["system", "serviceaccounts", namespace]:
            name = ANY_NAME
        case "Group", ["system", "serviceaccounts" | "authenticated"]:
            namespace, name = ANY_NAMESPACE, ANY_NAME
        case _:
            return
    yield Need(Target.of(place.user, Relation.SUBJECT), place.field, (namespace, name))
    if name != ANY_NAME:
        yield Need(Target(kinds.SERVICE_ACCOUNT, namespace, name, Relation.BOUND), place.field)


def _aggregated(selector: Any, place: Place) -> Iterator[Need]:
    yield selecting(kinds.CLUSTER_ROLE, selector, place)


def _is_not_bootstrap(role: Body) -> bool:
    """`view`, `edit` and `admin` take in whatever is offered, which shows no need for it."""
    return dig(role, "metadata", "labels", keys.BOOTSTRAP) is None


ROWS = (
    Row(
        kinds.SERVICE_ACCOUNT,
        *named(kinds.SECRET, OWN, "secrets[].name", "imagePullSecrets[].name"),
    ),
    Row(
        kinds.SECRET,
        Field("metadata.annotations", (kinds.SERVICE_ACCOUNT,), _tokens_account),
        reads_body=False,
    ),
    Row(kinds.ROLE_BINDING, Field("roleRef", (kinds.ROLE, kinds.CLUSTER_ROLE), _role)),
    Row(kinds.CLUSTER_ROLE_BINDING, Field("roleRef", (kinds.CLUSTER_ROLE,), _role)),
    *(Row(binding, Field("subjects[]", (), _subject)) for binding in kinds.BINDINGS),
    Row(
        kinds.CLUSTER_ROLE,
        Field("aggregationRule.clusterRoleSelectors[]", (kinds.CLUSTER_ROLE,), _aggregated),
        when=_is_not_bootstrap,
    ),
)
