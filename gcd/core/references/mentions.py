"""Finding the strings in an object that may name another, without knowing its schema."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import lru_cache
from sys import intern
from typing import Any

from gcd.core.model import kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Body, Object, dig, has_condition
from gcd.core.model.refs import Ref
from gcd.core.references.needs import ANY_NAMESPACE, Bundle, Need
from gcd.core.references.rows import items, text
from gcd.core.references.table import BUILT_IN_USERS
from gcd.core.references.workloads import CONTAINERS, POD_SPECS, is_running

MENTIONABLE = frozenset(
    {kinds.SECRET, kinds.CONFIG_MAP, kinds.CLAIM, kinds.SERVICE, kinds.SERVICE_ACCOUNT}
)
_ROLES = (kinds.ROLE, kinds.CLUSTER_ROLE)
# While one of these can't be read, whatever it could mention waits.
BUILT_IN_MENTIONERS = frozenset(
    name
    for name in BUILT_IN_USERS
    if name.partition(".")[2] not in (kinds.KUEUE_GROUP, kinds.GATEWAY_GROUP)
)

_NAME = r"[a-z0-9][-a-z0-9.]{0,252}"
_PART = re.compile(rf"(?:^|(?<=[=,])) ?(?:({_NAME}|\$\(\w+\))/)?({_NAME})\s?(?=[=,]|\Z)")
_LITERAL = re.compile(_NAME)
_DEEPEST_FIELD = 12
_LONGEST_REMEMBERED = 256
_NOT_CONTENT = ("apiVersion", "kind", "metadata", "status")
_MENTIONABLE_RESOURCES = frozenset(
    {"*", "secrets", "configmaps", "persistentvolumeclaims", "services", "serviceaccounts"}
)

# These describe objects, and need none of them.
_REPORT_GROUPS = (
    "wgpolicyk8s.io",
    "openreports.io",
    "reports.kyverno.io",
    "aquasecurity.github.io",
)
_REPORTS = frozenset(
    {
        *(f"{name}.velero.io" for name in ("Backup", "Restore", "DataUpload", "DataDownload")),
        *("PodVolumeBackup.velero.io", "PodVolumeRestore.velero.io"),
        *("AdmissionReport.kyverno.io", "ClusterAdmissionReport.kyverno.io"),
        *("BackgroundScanReport.kyverno.io", "ClusterBackgroundScanReport.kyverno.io"),
        *("CiliumEndpoint.cilium.io", "CiliumIdentity.cilium.io"),
    }
)
# Labels and annotations that say who made or owns an object, and not what it needs.
_MARKS = re.compile(
    r"kubectl\.kubernetes\.io/last-applied-configuration|kubernetes\.io/service-account\.\w+"
    r"|(gcd|meta\.helm\.sh|helm\.sh|operator-sdk|tekton\.dev|actions\.github\.com)/.*"
    r"|(app|applyset|deployment|pv)\.kubernetes\.io/.*|(helm|kustomize)\.toolkit\.fluxcd\.io/.*"
    r"|argocd\.argoproj\.io/(tracking-id|instance|installation-id)|olm\.owner.*"
    r"|workflows\.argoproj\.io/workflow|resources\.gardener\.cloud/origin"
    r"|cert-manager\.io/(certificate|issuer)-name|auto-scaling-listener-name(space)?"
    r"|kaiwo\.silogen\.ai/managed-by|flyte\.org/webhook-pod-name(space)?"
)


def mention_key(namespace: str, name: str) -> int:
    return hash((namespace, name)) >> 4  # an int of 60 bits takes a third less memory


def may_mention(kind: Kind) -> bool:
    if kind.built_in:
        return kind.id in (*BUILT_IN_MENTIONERS, *MENTIONABLE, *_ROLES)
    return kind.group not in _REPORT_GROUPS and kind.id not in _REPORTS


class MentionReader:
    """Reads the objects of one kind. `link_keys` are the config's own marks of ownership."""

    def __init__(self, kind: Kind, link_keys: Container[str]) -> None:
        self.reads_body = not kind.built_in or kind.id in POD_SPECS or kind.id in _ROLES
        self._kind = kind
        self._link_keys = link_keys
        # Istio looks for a Gateway's Secrets beside the gateway's Pods.
        self._anywhere = not kind.namespaced or kind.id == "Gateway.networking.istio.io"

    def read(self, obj: Object, user: Ref) -> Iterator[Bundle]:
        body, kind = obj.body or {}, self._kind
        homes = (ANY_NAMESPACE if self._anywhere else user.namespace,)
        if self.reads_body and _has_finished(kind, body):
            return
        if obj.metadata.annotations:
            yield _bundle(self._unmarked(obj.metadata.annotations, "metadata.annotations", homes))
        if not kind.built_in:
            own = self._unmarked(obj.metadata.labels or {}, "metadata.labels", homes)
            # Many operators give what they make or read the resource's own name.
            yield _bundle(_named_in(user.name, "metadata.name", homes), own)
            yield _bundle(_in_content(body, homes))
        elif kind.id in POD_SPECS:
            yield _bundle(self._in_pod_spec(body, homes))
        elif kind.id in _ROLES:
            yield _bundle(_in_rules(body, homes))

    def _unmarked(
        self, values: Mapping[str, Any], field: str, homes: tuple[str, ...]
    ) -> Iterator[Need]:
        for key, value in values.items():
            if isinstance(value, str) and key not in self._link_keys and not _is_mark(key):
                yield from _named_in(value, f"{field}.{key}", _beside(values, key, homes))

    def _in_pod_spec(self, body: Body, homes: tuple[str, ...]) -> Iterator[Need]:
        *path, _ = POD_SPECS[self._kind.id].split(".")
        template = dig(body, *path)
        annotations = dig(template, "metadata", "annotations") if path else None
        if isinstance(annotations, dict):
            yield from self._unmarked(annotations, ".".join([*path, "metadata.annotations"]), homes)
        for group in CONTAINERS:
            for container in items(template, "spec", group.removesuffix("[]")):
                for key in ("command", "args"):
                    field = f".{group}.{key}[]"
                    for word in items(container, key):
                        if isinstance(word, str):
                            yield from _named_in(word, field, homes)
                field = f".{group}.env[].value"
                for variable in items(container, "env"):
                    if isinstance(variable, dict) and isinstance(
                        word := variable.get("value"), str
                    ):
                        yield from _named_in(word, field, homes)


def _bundle(*needs: Iterable[Need]) -> Bundle:
    """One need for each name, with the first field that has it."""
    first: dict[object, Need] = {}
    for found in needs:
        for need in found:
            first.setdefault(need.key, need)
    return tuple(first.values())


def _named_in(value: str, field: str, homes: tuple[str, ...]) -> Iterable[Need]:
    """Neighbours repeat most of each other's strings, so recent short ones are remembered."""
    if len(value) > _LONGEST_REMEMBERED:
        return _names(value, field, homes)
    return _remembered(value, field, homes)


@lru_cache(maxsize=512)
def _remembered(value: str, field: str, homes: tuple[str, ...]) -> Bundle:
    return tuple(_names(value, field, homes))


@lru_cache(maxsize=2048)
def _is_mark(key: str) -> bool:
    return _MARKS.fullmatch(key) is not None


def _names(value: str, field: str, homes: tuple[str, ...]) -> Iterator[Need]:
    for namespace, name in _PART.findall(value):
        places = (ANY_NAMESPACE if namespace[0] == "$" else namespace,) if namespace else homes
        for place in places:
            yield Need(mention_key(place, name), intern(field))


def _beside(holder: Mapping[str, Any], key: str, homes: tuple[str, ...]) -> tuple[str, ...]:
    """Where a bare name may be, given a sibling such as `namespace` or `secretNamespace`."""
    siblings = ("namespace", f"{key}space", f"{key}Namespace", f"{key}-namespace")
    if holder.keys().isdisjoint(siblings):
        return homes
    stated = tuple(
        value if _LITERAL.fullmatch(value) else ANY_NAMESPACE  # a template or a glob
        for sibling in siblings
        if (value := text(holder, sibling))
    )
    return (stated or homes) if homes == (ANY_NAMESPACE,) else homes + stated


def _in_content(body: Body, homes: tuple[str, ...]) -> Iterator[Need]:
    """Every string outside the metadata and the status. It doesn't recurse, as depth is free."""
    content = {key: value for key, value in body.items() if key not in _NOT_CONTENT}
    stack: list[tuple[Any, str, int, tuple[str, ...]]] = [(content, "", 0, homes)]
    while stack:
        value, field, depth, places = stack.pop()
        if isinstance(value, str):
            yield from _named_in(value, field, places)
        elif isinstance(value, list):
            inner = f"{field}[]" if depth < _DEEPEST_FIELD else field
            stack += [(item, inner, depth + 1, places) for item in reversed(value)]
        elif isinstance(value, dict):
            for key, item in reversed(value.items()):
                if key != "namespace" and isinstance(item, str | list | dict):
                    inner = f"{field}.{key[:100]}".lstrip(".") if depth < _DEEPEST_FIELD else field
                    stack.append((item, inner, depth + 1, _beside(value, key, homes)))


def _in_rules(role: Body, homes: tuple[str, ...]) -> Iterator[Need]:
    """A right to one object by its name shows that something reads it through the API."""
    for rule in items(role, "rules"):
        if not _MENTIONABLE_RESOURCES.isdisjoint(map(text, items(rule, "resources"))):
            for name in items(rule, "resourceNames"):
                yield from _named_in(text(name), "rules[].resourceNames[]", homes)


def _has_finished(kind: Kind, body: Body) -> bool:
    """Whether it is a run that is over, or a snapshot that no longer needs its source."""
    match kind.id:
        case "Workflow.argoproj.io":
            return dig(body, "status", "phase") in ("Succeeded", "Failed", "Error")
        case "PipelineRun.tekton.dev" | "TaskRun.tekton.dev":
            return any(has_condition(body, "Succeeded", end) for end in ("True", "False"))
        case "VolumeSnapshot.snapshot.storage.k8s.io":
            return dig(body, "status", "readyToUse") is True
        case kinds.WORKLOAD:
            return has_condition(body, "Finished")
    return kind.built_in and not is_running(body)
