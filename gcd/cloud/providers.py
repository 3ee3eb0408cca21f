"""The clouds that a policy can name. A cloud's library is imported only when it is opened."""

from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import Any

from gcd.cloud.aws import ebs_shapes
from gcd.cloud.azure import names as azure_names
from gcd.cloud.gcp import names as gce_names
from gcd.cloud.threads import off_loop
from gcd.core.disks.storage import DiskReader
from gcd.policy.balancers import LoadBalancers
from gcd.policy.volumes import Volumes
from gcd.ports.balancers import BalancerProvider, Balancers
from gcd.ports.cloud import Cloud, CloudError, Provider


def _opener(adapter: str, extra: str = "") -> Callable[[Volumes | LoadBalancers], Awaitable[Any]]:
    def open_now(settings: Volumes | LoadBalancers) -> Any:
        module, _, name = adapter.rpartition(".")
        try:
            return getattr(import_module(module), name)(settings)
        except ImportError as error:
            fix = f"install kube-gcd[{extra}]" if extra else "install gcd again"
            raise CloudError(
                f"provider {settings.provider} needs {error.name}: {fix}", "denied"
            ) from None

    return lambda settings: off_loop(lambda: open_now(settings))


def _provider(reader: Callable[[Volumes], DiskReader], adapter: str, extra: str = "") -> Provider:
    return Provider(reader, _opener(adapter, extra))


PROVIDERS: dict[str, Provider | BalancerProvider] = {
    "aws": BalancerProvider(_opener("gcd.cloud.aws.elb.Elb")),
    "ebs": _provider(ebs_shapes.disk_reader, "gcd.cloud.aws.ebs.Ebs"),
    "gce": _provider(gce_names.disk_reader, "gcd.cloud.gcp.gce.Gce", "gcp"),
    "azure": _provider(azure_names.disk_reader, "gcd.cloud.azure.disks.AzureDisks", "azure"),
}


async def open_cloud(settings: Volumes) -> Cloud:
    """Raises CloudError."""
    if not isinstance(provider := PROVIDERS.get(settings.provider), Provider):
        raise CloudError(f"this gcd has no provider {settings.provider}", "rejected")
    return await provider.open(settings)


async def open_balancers(settings: LoadBalancers) -> Balancers:
    """Raises CloudError."""
    provider = PROVIDERS[settings.provider]
    assert isinstance(provider, BalancerProvider)
    return await provider.open(settings)
