"""Reading an installation from the cluster."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

from gcd.core.model import kinds
from gcd.core.model.bulletin import BULLETIN_KEY, decode_bulletin
from gcd.core.model.catalog import Kind
from gcd.core.model.home import CONFIG_MAPS, LEASES, Home
from gcd.core.model.objects import Object, dig, has_condition, parse_time
from gcd.core.model.state import STATE_KEY, decode_state
from gcd.inspect.installed.homes import CHART_SUFFIX, OWN
from gcd.inspect.installed.installation import Installation, Lease
from gcd.policy.errors import ConfigError
from gcd.policy.published import read_published
from gcd.policy.schema import Config
from gcd.policy.selector import is_label_value
from gcd.ports.cluster import Cluster, ClusterError, NotFoundError
from gcd.ports.retry import retrying

_PODS = Kind("", "v1", kinds.POD, "pods", namespaced=True)
_RELEASE = "app.kubernetes.io/instance"

_Found = Object | ClusterError | None


async def read_installation(cluster: Cluster, home: Home, now: float) -> Installation:
    """What can't be read is noted in the result. It raises only if the server can't be asked."""

    async def get(kind: Kind, name: str) -> _Found:
        try:
            return await retrying(partial(cluster.get, kind, home.namespace, name, full=True))
        except NotFoundError:
            return None
        except ClusterError as error:
            if error.status != 403:
                raise
            return error

    state, lease, chart = await asyncio.gather(
        get(CONFIG_MAPS, home.name),
        get(LEASES, home.name),
        get(CONFIG_MAPS, home.name + CHART_SUFFIX),
    )
    found = _with_state(Installation(home, now, lease=_lease_of(lease)), state)
    if isinstance(chart, Object) and (release := (chart.metadata.labels or {}).get(_RELEASE)):
        pods = await _ready_pods(cluster, home, release)
        plain = "meta.helm.sh/release-name" not in (chart.metadata.annotations or {})
        found = replace(found, helm_release=release, plain_manifests=plain, ready_pods=pods)
    return _with_config(found, chart)


def at_home(config: Config, home: Home) -> Config:
    place = {"namespace": home.namespace, "name": home.name}
    return config.model_copy(update={"instance": config.instance.model_copy(update=place)})


def _lease_of(found: _Found) -> Lease:
    if not isinstance(found, Object):
        return Lease(readable=found is None)
    spec = dig(found.body, "spec") or {}
    renewed = parse_time(spec["renewTime"]) if spec.get("renewTime") else 0.0
    return Lease(
        spec.get("holderIdentity") or "", renewed or 0.0, spec.get("leaseDurationSeconds") or 0
    )


def _with_state(found: Installation, stored: _Found) -> Installation:
    title = f"the state ConfigMap {found.home}"
    if isinstance(stored, ClusterError):
        return replace(found, state_error=f"{title} can't be read: {stored}")
    data = (dig(stored.body, "data") if stored else None) or {}
    try:
        found = replace(found, state=decode_state(data.get(STATE_KEY)).at(found.now))
    except ValueError as error:
        found = replace(found, state_error=f"{title} can't be understood: {error}")
    try:
        text = data.get(BULLETIN_KEY)
        return replace(found, bulletin=decode_bulletin(text) if text else None)
    except ValueError as error:
        return replace(found, faults=(f"{BULLETIN_KEY} in {title} can't be understood: {error}",))


def _with_config(found: Installation, chart: _Found) -> Installation:
    """Add the installed config, from the bulletin or the chart's ConfigMap.

    A daemon that has stopped would start with the chart's config, so then that comes first.
    """
    home = found.home
    sources = [
        (found.bulletin and found.bulletin.config, f"the state ConfigMap {home}"),
        (
            dig(chart.body, "data", "config.yaml") if isinstance(chart, Object) else None,
            f"the chart's ConfigMap {home}{CHART_SUFFIX}",
        ),
    ]
    for text, origin in sources if found.current else reversed(sources):
        try:
            if text:
                config = at_home(read_published(text, origin), home)
                return replace(found, config=config, origin=origin, from_cluster=True)
        except ConfigError as error:
            found = replace(found, faults=(*found.faults, str(error).splitlines()[0]))
    return found


async def _ready_pods(cluster: Cluster, home: Home, release: str) -> int | None:
    with suppress(ClusterError):
        if is_label_value(release):
            selector = f"{OWN},{_RELEASE}={release}"
            page = await cluster.list_page(_PODS, home.namespace, selector=selector, full=True)
            return sum(has_condition(pod.body, "Ready") for pod in page.items)
    return None
