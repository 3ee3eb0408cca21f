"""The clouds that a policy can name. A cloud's library is imported only when it is opened."""

from importlib import import_module

from gcd.cloud.aws import ebs_shapes
from gcd.cloud.threads import off_loop
from gcd.core.disks.storage import DiskReader
from gcd.ports.cloud import Cloud, CloudError, Provider


def _provider(disks_in: DiskReader, module: str, adapter: str) -> Provider:
    def open_now(region: str | None) -> Cloud:
        cloud: Cloud = getattr(import_module(module), adapter)(region)
        return cloud

    return Provider(disks_in, lambda region: off_loop(lambda: open_now(region)))


PROVIDERS = {
    "ebs": _provider(ebs_shapes.disks_in, "gcd.cloud.aws.ebs", "Ebs"),
}


async def open_cloud(provider: str, region: str | None) -> Cloud:
    """Raises CloudError."""
    if provider not in PROVIDERS:
        raise CloudError(f"this gcd has no provider {provider}", "rejected")
    return await PROVIDERS[provider].open(region)
