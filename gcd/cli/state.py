"""Reaching the state ConfigMap from a command."""

from contextlib import suppress
from random import Random

from gcd.cli.errors import CommandError
from gcd.cli.render.output import warn
from gcd.core.model import keys
from gcd.daemon.leadership import LEASES
from gcd.daemon.wiring import at_home
from gcd.engine.controls import CONFIG_MAPS, Controls
from gcd.engine.limiter import RateLimiter
from gcd.engine.runtime import Runtime
from gcd.kube.cluster import KubeCluster
from gcd.policy.schema import Config
from gcd.ports.cluster import ClusterError
from gcd.ports.observer import Observer


async def located(config: Config, cluster: KubeCluster, namespace: str | None = None) -> Config:
    """A daemon in a Pod takes the Pod's namespace, which the config need not name."""
    if config.instance.namespace:
        return config
    for guess in (
        [namespace] if namespace else dict.fromkeys((cluster.namespace, keys.USUAL_NAMESPACE))
    ):
        if await _homes(config, cluster, guess):
            return at_home(config, guess)
    return at_home(config, namespace or cluster.namespace)


async def open_controls(
    config: Config | None, cluster: KubeCluster, namespace: str | None
) -> Controls:
    """A command that wrote to the wrong place would report success while the daemon went on."""
    settings = await located(config or Config(), cluster, namespace)
    name, home = settings.instance.name, settings.instance.namespace or ""
    if not (config and config.instance.namespace) and not await _homes(settings, cluster, home):
        missing = f"found no sign of an instance named {name} in the namespace {home}"
        if elsewhere := await _homes(settings, cluster, ""):
            raise CommandError(f"{missing}, but one in {elsewhere[0]}; choose with -n")
        if config is None:
            raise CommandError(f"{missing}; give its config with -c, or its namespace with -n")
        warn(f"{missing}; if it runs elsewhere, give -n or set instance.namespace")
    clock = await cluster.clock()
    limiter = RateLimiter(settings.limits.requests_per_second, clock)
    controls = Controls(Runtime(cluster, clock, Random(), Observer(), limiter), settings.instance)
    await controls.load()
    return controls


async def _homes(config: Config, cluster: KubeCluster, namespace: str) -> list[str]:
    """The namespaces with this instance's Lease or state, as far as the user may look."""
    for kind in (LEASES, CONFIG_MAPS):
        with suppress(ClusterError):
            if namespace:
                await cluster.get(kind, namespace, config.instance.name)
                return [namespace]
            own = f"{keys.APP_NAME}=gcd"
            page = await cluster.list_page(kind, selector=own, name=config.instance.name)
            if page.items:
                return [item.metadata.namespace for item in page.items]
    return []
