"""The large cluster's CRDs: those that the presets name, and made-up ones for the rest."""

from bench.large.series import YESTERDAY, Kind
from bench.rig import objects
from gcd.sandbox import bodies

TENANT = Kind(f"{objects.GROUP}/v1", "Tenant", namespaced=False)
APPLICATION = Kind("argoproj.io/v1alpha1", "Application")
CERTIFICATE = Kind("cert-manager.io/v1", "Certificate")
WELL_KNOWN = (
    TENANT,
    APPLICATION,
    CERTIFICATE,
    Kind("cert-manager.io/v1", "Issuer"),
    Kind("actions.github.com/v1alpha1", "AutoscalingListener"),
    Kind("actions.github.com/v1alpha1", "AutoscalingRunnerSet"),
    Kind("helm.toolkit.fluxcd.io/v2", "HelmRelease"),
    Kind("kustomize.toolkit.fluxcd.io/v1", "Kustomization"),
    Kind("kaiwo.silogen.ai/v1alpha1", "KaiwoQueueConfig", namespaced=False),
    Kind("kueue.x-k8s.io/v1beta2", "ClusterQueue", namespaced=False),
    Kind("kueue.x-k8s.io/v1beta2", "LocalQueue"),
    Kind("kueue.x-k8s.io/v1beta2", "Workload"),
    Kind("operators.coreos.com/v1alpha1", "ClusterServiceVersion"),
    Kind("operators.coreos.com/v1", "OperatorGroup"),
)
_DESCRIPTION = "What this option does, which values it takes, and what happens without it. " * 3


def made_up(total):
    """Enough kinds, ten to a group, to make `total` with the well-known ones."""
    count = max(1, total - len(WELL_KNOWN))
    return [Kind(f"operator{n // 10}.example.com/v1", f"Thing{n}") for n in range(count)]


def established(kind):
    """A CRD with a schema of about 25 kB, and the status that has it served at once."""
    options = {f"option{n}": {"type": "string", "description": _DESCRIPTION} for n in range(90)}
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": options}
    version = kind.api_version.rpartition("/")[2]
    body = bodies.crd(
        kind.group,
        kind.name,
        kind.namespaced,
        versions=[version],
        plural=kind.plural,
        properties={"spec": schema},
    )
    names = body["spec"]["names"]
    names |= {"singular": kind.name.lower(), "listKind": f"{kind.name}List"}
    conditions = [
        {"type": name, "status": "True", "lastTransitionTime": YESTERDAY}
        for name in ("NamesAccepted", "Established")
    ]
    status = {"acceptedNames": names, "conditions": conditions, "storedVersions": [version]}
    return body | {"status": status}
