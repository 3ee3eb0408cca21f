"""Giving the engine the real world."""

from gcd.policy.schema import Config


def at_home(config: Config, default_namespace: str) -> Config:
    """Fill in the namespace of the Lease and the state ConfigMap."""
    namespace = config.instance.namespace or default_namespace
    instance = config.instance.model_copy(update={"namespace": namespace})
    return config.model_copy(update={"instance": instance})
