"""The ways in which one object can need another.

Each way writes a real field, and notes what it means under `metadata.truth`, which gcd never
reads. The oracle reads only that note, so it has no table of fields that could share gcd's gaps.
"""

from collections.abc import Callable
from typing import NamedTuple

from tests.simulator.objects import MENTIONABLE, WEBHOOKS, Key, Need

PART = "example.com/part"  # each ClusterRole has its name in this label, for aggregation
_RUNNERS = ("Pod", "Deployment")


class Way(NamedTuple):
    users: tuple[str, ...]
    targets: tuple[str, ...]
    sort: str | None  # as in Need; None for what only looks like a need
    fields: Callable[[Key], dict]  # for a Pod or a Deployment, those of its Pod spec
    from_afar: bool = False  # the user is in another namespace


def _container(**fields):
    return {"containers": [fields]}


def _annotated(name, value):
    return {"metadata": {"annotations": {name: value}}}


def _path(key):
    return f"{key.namespace}/{key.name}"


def _aggregating(role, **labels):
    rule = {"clusterRoleSelectors": [{"matchLabels": {PART: role.name}}]}
    return {"aggregationRule": rule, "metadata": {"labels": labels}}


def _reference(users, target, fields):
    return Way(users, (target,), "reference", lambda key: fields(key.name))


def _mention(users, fields, sort="mention", from_afar=False):
    return Way(users, MENTIONABLE, sort, fields, from_afar)


WAYS = (
    _reference(_RUNNERS, "ConfigMap", lambda n: {"volumes": [{"configMap": {"name": n}}]}),
    _reference(
        _RUNNERS, "ConfigMap", lambda n: _container(envFrom=[{"configMapRef": {"name": n}}])
    ),
    _reference(_RUNNERS, "Secret", lambda n: {"volumes": [{"secret": {"secretName": n}}]}),
    _reference(
        _RUNNERS,
        "PersistentVolumeClaim",
        lambda n: {"volumes": [{"persistentVolumeClaim": {"claimName": n}}]},
    ),
    _reference(_RUNNERS, "ServiceAccount", lambda n: {"serviceAccountName": n}),
    _reference(_RUNNERS, "PriorityClass", lambda n: {"priorityClassName": n}),
    _reference(("Ingress",), "Secret", lambda n: {"spec": {"tls": [{"secretName": n}]}}),
    _reference(
        ("Ingress",), "Service", lambda n: {"spec": {"defaultBackend": {"service": {"name": n}}}}
    ),
    _reference(("ServiceAccount",), "Secret", lambda n: {"secrets": [{"name": n}]}),
    _reference(
        ("RoleBinding", "ClusterRoleBinding"),
        "ClusterRole",
        lambda n: {"roleRef": {"kind": "ClusterRole", "name": n}},
    ),
    Way(
        (WEBHOOKS,),
        ("Service",),
        "reference",
        lambda key: {
            "webhooks": [
                {"clientConfig": {"service": {"namespace": key.namespace, "name": key.name}}}
            ]
        },
    ),
    Way(
        ("RoleBinding",),
        ("ServiceAccount",),
        "subject",
        lambda key: {"subjects": [{"kind": "ServiceAccount", "name": key.name}]},
    ),
    Way(
        ("Secret",),
        ("ServiceAccount",),
        "token",
        lambda key: _annotated("kubernetes.io/service-account.name", key.name),
    ),
    Way(("ClusterRole",), ("ClusterRole",), "aggregation", _aggregating),
    _mention(("Gadget", "Widget"), lambda key: {"spec": {"tls": [{"from": key.name}]}}),
    _mention(
        ("Gadget",),
        lambda key: {"spec": {"sources": [{"namespace": key.namespace, "name": key.name}]}},
        from_afar=True,
    ),
    _mention(_RUNNERS, lambda key: _container(env=[{"name": "SOURCE", "value": key.name}])),
    _mention(_RUNNERS, lambda key: _container(args=[f"--source={_path(key)}"]), from_afar=True),
    _mention(("ConfigMap", "Service"), lambda key: _annotated("example.com/source", key.name)),
    _mention(("Gadget", "Widget"), lambda key: {"status": {"seen": [key.name]}}, sort=None),
    _mention(("Gadget",), lambda key: {"spec": {"from": key.name}}, sort=None, from_afar=True),
)
BOOTSTRAP_AGGREGATION = Way(
    ("ClusterRole",),
    ("ClusterRole",),
    None,
    lambda role: _aggregating(role, **{"kubernetes.io/bootstrapping": "rbac-defaults"}),
)


def needing(body, way, target):
    """The body, made to need the target in this way."""
    fields = way.fields(target)
    if body["kind"] in _RUNNERS:
        fields = {"spec": fields if body["kind"] == "Pod" else {"template": {"spec": fields}}}
    truth = {"needs": [Need(way.sort, target)] if way.sort else []}
    return _added(_added(body, fields), {"metadata": {"truth": truth}})


def _added(document, more):
    if isinstance(document, dict):
        return document | {name: _added(document.get(name), more[name]) for name in more}
    assert document is None or isinstance(document, list), "a field would lose its meaning"
    return more if document is None else document + more
