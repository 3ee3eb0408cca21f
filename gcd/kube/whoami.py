"""Asking the API server who the caller is."""

import msgspec

from gcd.core.model.objects import dig
from gcd.kube.cluster import KubeCluster
from gcd.ports.cluster import ClusterError

UNKNOWN_USER = "an unknown user"
_GROUP = "authentication.k8s.io/v1"


async def whoami(cluster: KubeCluster) -> str:
    """A pause must not fail for want of a name, so any error gives `UNKNOWN_USER`."""
    review = {"apiVersion": _GROUP, "kind": "SelfSubjectReview"}
    try:
        answer = await cluster.request(
            "POST", f"/apis/{_GROUP}/selfsubjectreviews", body=review, timeout=5
        )
        name = dig(msgspec.json.decode(answer), "status", "userInfo", "username")
    except (ClusterError, msgspec.DecodeError):
        return UNKNOWN_USER
    return name[:200] if isinstance(name, str) and name else UNKNOWN_USER
