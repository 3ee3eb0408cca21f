"""Removing what a gcd leaves in a cluster, which later commands would take for an installed one."""

from gcd.core.model import keys
from gcd.sandbox.api import Api


def remove_gcd_state(api: Api, name: str | None = None) -> None:
    """Delete the ConfigMaps and Leases that have gcd's label: all, or those of one name."""
    for api_version, kind in (("v1", "ConfigMap"), ("coordination.k8s.io/v1", "Lease")):
        for each in api.list(api_version, kind, selector=f"{keys.APP_NAME}=gcd"):
            if name in (None, each["metadata"]["name"]):
                api.delete(each)
