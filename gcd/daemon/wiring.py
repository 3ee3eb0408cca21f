"""Giving the engine the real world."""

from collections.abc import Callable
from functools import partial

from gcd.cloud.providers import open_cloud
from gcd.engine.disks.collector import DiskCollector
from gcd.engine.engine import Collector, Engine
from gcd.policy.schema import Config


def at_home(config: Config, default_namespace: str) -> Config:
    """Fill in the namespace of the Lease and the state ConfigMap."""
    namespace = config.instance.namespace or default_namespace
    instance = config.instance.model_copy(update={"namespace": namespace})
    return config.model_copy(update={"instance": instance})


def collectors() -> list[Callable[[Engine], Collector]]:
    return [partial(DiskCollector, open_cloud=open_cloud)]
