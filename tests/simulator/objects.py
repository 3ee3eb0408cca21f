"""Plain Kubernetes objects, as the simulated cluster and the oracle read them."""

from datetime import UTC, datetime
from functools import wraps
from typing import NamedTuple

EPOCH = 1_800_000_000.0  # the time of day when the loop's time is 0
MOST_REMEMBERED = 3000
KUEUE = "kueue.x-k8s.io/v1beta2"
RBAC = "rbac.authorization.k8s.io/v1"
CRD = "CustomResourceDefinition"
WEBHOOKS = "ValidatingWebhookConfiguration"
QUEUES = ("LocalQueue", "ClusterQueue")
MENTIONABLE = ("ConfigMap", "Secret", "PersistentVolumeClaim", "Service", "ServiceAccount")


class Shape(NamedTuple):
    api_version: str
    namespaced: bool
    custom: bool = False


KINDS = {
    "ConfigMap": Shape("v1", True),
    "Secret": Shape("v1", True),
    "ServiceAccount": Shape("v1", True),
    "PersistentVolumeClaim": Shape("v1", True),
    "Pod": Shape("v1", True),
    "Service": Shape("v1", True),
    "Namespace": Shape("v1", False),
    "Deployment": Shape("apps/v1", True),
    "ReplicaSet": Shape("apps/v1", True),
    "Ingress": Shape("networking.k8s.io/v1", True),
    "Lease": Shape("coordination.k8s.io/v1", True),
    "PriorityClass": Shape("scheduling.k8s.io/v1", False),
    WEBHOOKS: Shape("admissionregistration.k8s.io/v1", False),
    "RoleBinding": Shape(RBAC, True),
    "ClusterRoleBinding": Shape(RBAC, False),
    "ClusterRole": Shape(RBAC, False),
    CRD: Shape("apiextensions.k8s.io/v1", False),
    "Tenant": Shape("example.com/v1", False, custom=True),
    "Widget": Shape("example.com/v1", True, custom=True),
    "Gadget": Shape("example.com/v1", True, custom=True),
    "Workload": Shape(KUEUE, True, custom=True),
    "LocalQueue": Shape(KUEUE, True, custom=True),
    "ClusterQueue": Shape(KUEUE, False, custom=True),
}
USUAL_KINDS = tuple(KINDS)
# Only the seeds about expiry serve these.
KINDS |= {
    "PersistentVolume": Shape("v1", False),
    "Job": Shape("batch/v1", True),
    "StatefulSet": Shape("apps/v1", True),
}
# And only those about clouds these.
KINDS |= {
    "VolumeAttachment": Shape("storage.k8s.io/v1", False),
    "Gateway": Shape("gateway.networking.k8s.io/v1", True),
    "TargetGroupBinding": Shape("elbv2.k8s.aws/v1beta1", True),
    "IngressClassParams": Shape("elbv2.k8s.aws/v1beta1", False),
}


class Key(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self):
        return "/".join(filter(None, self))


class Need(NamedTuple):
    sort: str  # reference, aggregation, subject, token or mention
    target: Key

    def __repr__(self):
        return f"{self.sort} {self.target}"


STATE = Key("ConfigMap", "gcd-system", "gcd")
LEASE = STATE._replace(kind="Lease")


def by_identity(function):
    """Remember results by their arguments' identity, since no body or config changes in place."""
    known = {}

    @wraps(function)
    def remembering(first, second=None):
        key = id(first), id(second)
        if (found := known.get(key)) is None:
            if len(known) >= MOST_REMEMBERED:
                known.clear()
            arguments = (first,) if second is None else (first, second)
            found = known[key] = function(*arguments), arguments  # so that no id is used again
        return found[0]

    return remembering


def group_of(kind):
    return KINDS[kind].api_version.rpartition("/")[0]


DEFINITIONS = {
    kind: Key(CRD, "", f"{kind.lower()}s.{group_of(kind)}")
    for kind, shape in KINDS.items()
    if shape.custom
}


def is_served(kind, objects):
    return kind not in DEFINITIONS or DEFINITIONS[kind] in objects


def key_of(body):
    return Key(body["kind"], body["metadata"].get("namespace", ""), body["metadata"]["name"])


def key_in(namespace, kind, name):
    return Key(kind, namespace if KINDS[kind].namespaced else "", name)


def new(key, fields=None, **metadata):
    metadata |= {"name": key.name, "namespace": key.namespace}
    metadata = {name: value for name, value in metadata.items() if value}
    head = {"apiVersion": KINDS[key.kind].api_version, "kind": key.kind, "metadata": metadata}
    return head | (fields or {})


def uid(body):
    return body["metadata"]["uid"]


def version(body):
    return body["metadata"]["resourceVersion"]


def labels(body):
    return body["metadata"].get("labels", {})


def annotations(body):
    return body["metadata"].get("annotations", {})


def finalizers(body):
    return body["metadata"].get("finalizers", [])


def references(body):
    return body["metadata"].get("ownerReferences", [])


def truth(body):
    """What the object's author meant, which gcd must work out from the other fields."""
    return body["metadata"].get("truth", {})


def terminating(body):
    return "deletionTimestamp" in body["metadata"]


def orphaning(body):
    return terminating(body) and "orphan" in finalizers(body)


def referent(body, reference, objects):
    """The object that one of a body's ownerReferences points to, if it is there."""
    found = objects.get(key_in(key_of(body).namespace, reference["kind"], reference["name"]))
    return found if found and uid(found) == reference["uid"] else None


def parents(body, objects):
    return [key_of(found) for r in references(body) if (found := referent(body, r, objects))]


def has_condition(body, name):
    return any(each["type"] == name for each in body.get("status", {}).get("conditions", ()))


def is_finished(workload):
    return has_condition(workload, "Finished")


def quota_of(workload):
    """The ClusterQueue in which a Workload holds quota, or None."""
    admission = workload.get("status", {}).get("admission")
    return admission["clusterQueue"] if admission and not is_finished(workload) else None


def timestamp(time):
    return datetime.fromtimestamp(EPOCH + time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def time_of(text):
    return datetime.fromisoformat(text).timestamp() - EPOCH


def merged(document, patch):
    """A JSON merge patch, which leaves its arguments as they are."""
    if not isinstance(patch, dict):
        return patch
    result = dict(document) if isinstance(document, dict) else {}
    for name, value in patch.items():
        if value is None:
            result.pop(name, None)
        else:
            result[name] = merged(result.get(name), value)
    return result
