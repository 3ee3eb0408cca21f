"""Pods and their controllers, as an API server stores them once they are running."""

from bench.large.series import YESTERDAY
from bench.rig.objects import noise
from gcd.sandbox import bodies

_DIGEST = "sha256:" + "9f" * 32
_TOKEN_MOUNT = {
    "name": "kube-api-access",
    "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount",
    "readOnly": True,
}
_TOKEN_VOLUME = {
    "name": "kube-api-access",
    "projected": {
        "sources": [
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca"}]}},
        ]
    },
}


def _container(name, app, settings):
    probe = {"httpGet": {"path": "/healthz", "port": 8080}, "periodSeconds": 10}
    password = {"secretKeyRef": {"name": f"{app}-credentials", "key": "password"}}
    return {
        "name": name,
        "image": f"registry.example.com/{app}/{name}:1.42.7",
        "args": ["--log-format=json", "--config=/etc/app/app.yaml"],
        "ports": [{"name": name, "containerPort": 8080, "protocol": "TCP"}],
        "env": [
            {"name": "PASSWORD", "valueFrom": password},
            *({"name": f"APP_SETTING_{n}", "value": f"{n}/{noise(32)}"} for n in range(settings)),
        ],
        "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "1Gi"}},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/app"}, _TOKEN_MOUNT],
        "readinessProbe": probe,
        "securityContext": {"runAsNonRoot": True, "capabilities": {"drop": ["ALL"]}},
    }


def _template(app, settings=16, **spec):
    return {
        "metadata": {
            "labels": {"app.kubernetes.io/name": app, "app.kubernetes.io/version": "1.42.7"},
            "annotations": {"prometheus.io/scrape": "true", "checksum/config": _DIGEST},
        },
        "spec": {
            "serviceAccountName": app,
            "containers": [_container("main", app, settings), _container("proxy", app, 4)],
            "volumes": [{"name": "config", "configMap": {"name": f"{app}-config"}}, _TOKEN_VOLUME],
            **spec,
        },
    }


def _condition(kind):
    return {"type": kind, "status": "True", "lastTransitionTime": YESTERDAY}


def pod_status():
    conditions = ("PodScheduled", "Initialized", "ContainersReady", "Ready")
    running = {
        "ready": True,
        "started": True,
        "restartCount": 0,
        "state": {"running": {"startedAt": YESTERDAY}},
        "image": "registry.example.com/app:1.42.7",
        "imageID": f"registry.example.com/app@{_DIGEST}",
        "containerID": f"containerd://{_DIGEST[7:]}",
    }
    return {
        "phase": "Running",
        "startTime": YESTERDAY,
        "qosClass": "Burstable",
        "conditions": [_condition(kind) for kind in conditions],
        "containerStatuses": [{"name": name, **running} for name in ("main", "proxy")],
    }


def pod(name, namespace, app, owners=(), **spec):
    """Each of its `settings` is a variable in `env`."""
    template = _template(app, **spec)
    fields = {**template["metadata"], "spec": template["spec"], "status": pod_status()}
    return bodies.resource("v1", "Pod", name, namespace, owners=owners, **fields)


def controller(kind, name, namespace, app, replicas, **extra):
    """A Deployment or a ReplicaSet."""
    selector = {"matchLabels": {"app.kubernetes.io/name": app}}
    spec = {"replicas": replicas, "selector": selector, "template": _template(app)}
    status = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), replicas)
    return bodies.resource("apps/v1", kind, name, namespace, spec=spec, status=status, **extra)


def finished_job(name, namespace, app):
    spec = {"template": _template(app, restartPolicy="Never")}
    status = {"succeeded": 1, "completionTime": YESTERDAY, "conditions": [_condition("Complete")]}
    return bodies.resource("batch/v1", "Job", name, namespace, spec=spec, status=status)
