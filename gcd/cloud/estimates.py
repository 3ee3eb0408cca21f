"""Pricing a volume from its StorageClass, with no call to its cloud."""

import math
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from gcd.cloud.prices import Prices
from gcd.core.disks.model import Disk
from gcd.core.model.objects import Body
from gcd.policy.volumes import Volumes


class _Provider(NamedTuple):
    """Its table of prices, and its drivers' names for a StorageClass's parameters."""

    prices: str
    type: tuple[str, ...]
    iops: str
    throughput: str


_PROVIDERS = {
    "ebs": _Provider("aws/ebs_prices.json", ("type",), "iops", "throughput"),
    "gce": _Provider(
        "gcp/gce_prices.json",
        ("type",),
        "provisioned-iops-on-create",
        "provisioned-throughput-on-create",
    ),
    "azure": _Provider(
        "azure/prices.json",
        ("skuname", "storageaccounttype"),
        "diskiopsreadwrite",
        "diskmbpsreadwrite",
    ),
}
# Each provisioner's provider, and the type that it makes where the class names none.
_PROVISIONERS = {
    "ebs.csi.aws.com": ("ebs", "gp3"),
    "ebs.csi.eks.amazonaws.com": ("ebs", "gp3"),
    "kubernetes.io/aws-ebs": ("ebs", ""),
    "pd.csi.storage.gke.io": ("gce", "pd-standard"),
    "kubernetes.io/gce-pd": ("gce", ""),
    "disk.csi.azure.com": ("azure", "StandardSSD_LRS"),
    "kubernetes.io/azure-disk": ("azure", ""),
}
_BUILT_IN = Volumes.model_validate({})
_prices = cache(Prices.load)


def estimate(
    storage_class: Body, gib: float, sections: Iterable[Volumes]
) -> tuple[float, str] | None:
    """A month's cost and its currency. The first of `sections` for its provider may set prices."""
    name, usual_type = _PROVISIONERS.get(storage_class.get("provisioner", ""), ("", ""))
    if not name:
        return None
    provider, size = _PROVIDERS[name], math.ceil(gib)
    given = {key.lower(): value for key, value in (storage_class.get("parameters") or {}).items()}
    settings = next((each for each in sections if each.provider == name), _BUILT_IN)
    prices = _prices(provider.prices)
    spelled = next(filter(None, map(given.get, provider.type)), usual_type)
    spellings = {known.lower(): known for known in (*prices.types, *settings.prices)}
    disk = Disk(
        id="",
        state="available",
        created=0.0,
        gib=size,
        type=spellings.get(spelled.lower(), ""),
        iops=_number(given, provider.iops) or _number(given, "iopspergb") * size,
        throughput=_number(given, provider.throughput),
    )
    cost = prices.monthly_cost(disk, settings)
    if cost is None:
        return None
    doubled = given.get("replication-type") == "regional-pd" and disk.type.startswith("pd-")
    return cost * (2 if doubled else 1), settings.currency


def _number(parameters: Mapping[str, str], key: str) -> int:
    digits = parameters.get(key, "").removesuffix("Mi")
    return int(digits) if digits.isdecimal() and len(digits) < 10 else 0
