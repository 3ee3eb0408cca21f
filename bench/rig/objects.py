"""The objects that every contender is given."""

import base64
import random

from gcd.sandbox import bodies

GROUP = "bench.example.com"
NAMESPACE = "bench"
LABEL = "example.com/tenant"
PAYLOAD = "x" * 1000

OWNERS = f"/apis/{GROUP}/v1/tenants"
COLLECTIONS = {
    "ConfigMap": f"/api/v1/namespaces/{NAMESPACE}/configmaps",
    "Gadget": f"/apis/{GROUP}/v1/namespaces/{NAMESPACE}/gadgets",
}
POLICY = {
    "name": "tenants",
    "dependents": [{"kind": kind} for kind in COLLECTIONS],
    "owner": {"kind": f"Tenant.{GROUP}", "name": {"label": LABEL}},
    "grace": "0s",
}


def install(api):
    api.create(bodies.namespace(NAMESPACE))
    api.install_crd(GROUP, "Tenant", namespaced=False)
    api.install_crd(GROUP, "Gadget")


def owner(name):
    return bodies.resource(f"{GROUP}/v1", "Tenant", name)


def dependent(kind, name, of):
    """It has both kinds of link, so that the server does the same work for each contender."""
    return bodies.resource(
        "v1" if kind == "ConfigMap" else f"{GROUP}/v1",
        kind,
        name,
        NAMESPACE,
        labels={LABEL: of["metadata"]["name"]},
        owners=[of],
        data={"payload": PAYLOAD},
    )


def noise(size):
    """Base64 text of this length, which compresses as badly as keys and archives do."""
    return base64.b64encode(random.Random(size).randbytes(size // 4 * 3)).decode()
