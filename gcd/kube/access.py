"""Asking the API server which rights the caller lacks."""

from collections.abc import Iterable
from typing import Any

import msgspec

from gcd.core.model.rbac import Right
from gcd.kube.cluster import KubeCluster
from gcd.ports.cluster import ClusterError

# A review of rules needs a namespace. None can have this name, so only cluster-wide rules answer.
_NO_NAMESPACE = "gcd.cluster-wide"
MOST_SINGLE_REVIEWS = 100
_GROUP = "authorization.k8s.io/v1"


class _Rule(msgspec.Struct, rename="camel"):
    verbs: list[str] | None = None
    api_groups: list[str] | None = None
    resources: list[str] | None = None
    resource_names: list[str] | None = None

    def grants(self, right: Right) -> bool:
        fields = (self.verbs, self.api_groups, self.resources)
        wanted = zip((right.verb, right.group, right.plural), fields, strict=True)
        named = not self.resource_names or right.name in self.resource_names
        return named and all({word, "*"}.intersection(has or ()) for word, has in wanted)


class _Status(msgspec.Struct, rename="camel"):
    resource_rules: list[_Rule] | None = None
    incomplete: bool = False
    allowed: bool = False


class _Review(msgspec.Struct):
    status: _Status


async def lacking(cluster: KubeCluster, rights: Iterable[Right], namespace: str) -> list[Right]:
    """Those that the caller lacks in a namespace or, given none, across the cluster.

    Under RBAC this is one request. An authorizer that can't list its rules, such as a cloud's
    webhook, is asked about each of the first rights that seem to be missing.
    """
    listed = await _review(cluster, "SelfSubjectRulesReview", namespace=namespace or _NO_NAMESPACE)
    rules = listed.resource_rules or ()
    doubtful = sorted(right for right in rights if not any(rule.grants(right) for rule in rules))
    if not listed.incomplete:
        return doubtful
    asked = doubtful[:MOST_SINGLE_REVIEWS]
    return [right for right in asked if not await _is_allowed(cluster, right, namespace)]


async def _is_allowed(cluster: KubeCluster, right: Right, namespace: str) -> bool:
    attributes = {"verb": right.verb, "group": right.group, "resource": right.plural}
    attributes |= {"name": right.name, "namespace": namespace}
    answer = await _review(cluster, "SelfSubjectAccessReview", resourceAttributes=attributes)
    return answer.allowed


async def _review(cluster: KubeCluster, kind: str, **spec: Any) -> _Status:
    body = {"apiVersion": _GROUP, "kind": kind, "spec": spec}
    answer = await cluster.request("POST", f"/apis/{_GROUP}/{kind.lower()}s", body=body)
    try:
        return msgspec.json.decode(answer, type=_Review).status
    except msgspec.DecodeError as error:
        raise ClusterError(f"the answer to a {kind} can't be read: {error}") from None
