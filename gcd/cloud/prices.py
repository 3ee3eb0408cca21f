"""Estimating what a disk costs, from a table of prices and the config's changes to it."""

from importlib.resources import files
from typing import Literal

import msgspec

from gcd.core.disks.model import Disk
from gcd.policy.volumes import Volumes


class Rates(msgspec.Struct, frozen=True, rename="camel"):
    gib: float | None = None
    iops: float = 0.0
    throughput: float = 0.0
    free_iops: int = 0
    free_throughput: int = 0
    tiers: dict[int, float] = {}  # where a disk is billed at the next size: each size's price


class Prices(msgspec.Struct, frozen=True):
    version: Literal[1]
    currency: str
    types: dict[str, Rates]

    @classmethod
    def load(cls, name: str) -> "Prices":
        return msgspec.json.decode(files("gcd.cloud").joinpath(name).read_bytes(), type=cls)

    def monthly_cost(self, disk: Disk, settings: Volumes) -> float | None:
        rates = self.types.get(disk.type, Rates())
        size = min((tier for tier in rates.tiers if tier >= disk.gib), default=disk.gib)
        if size in rates.tiers:
            rates = msgspec.structs.replace(rates, gib=rates.tiers[size] / size)
        if settings.currency != self.currency:
            rates = Rates(free_iops=rates.free_iops, free_throughput=rates.free_throughput)
        if own := settings.prices.get(disk.type):
            rates = msgspec.structs.replace(rates, **own.model_dump(exclude_none=True))
        if rates.gib is None:
            return None
        iops = max(0, disk.iops - rates.free_iops) * rates.iops
        throughput = max(0, disk.throughput - rates.free_throughput) * rates.throughput
        return round(size * rates.gib + iops + throughput, 2)
