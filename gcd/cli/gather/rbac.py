"""What `gcd rbac` learns from a cluster: its kinds, and what the gcd in it already has."""

import asyncio
import sys
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from gcd.cli.access.session import Session, opened
from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.render.output import warn
from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.home import CONFIG_MAPS, Home
from gcd.core.model.kinds import RBAC_GROUP
from gcd.core.model.objects import Body, dig
from gcd.core.model.rbac import READ
from gcd.core.model.text import printable
from gcd.inspect.installed.homes import CHART_SUFFIX
from gcd.inspect.installed.installation import Installation
from gcd.inspect.installed.reading import at_home
from gcd.inspect.shell import Shell
from gcd.kube.kubeconfig import default_file, find_files
from gcd.policy.published import read_published
from gcd.policy.schema import Config
from gcd.ports.cluster import ClusterError
from gcd.ports.retry import retrying

UNASKED_TIME_LIMIT = 10.0

_ROLES = Kind(RBAC_GROUP, "v1", "ClusterRole", "clusterroles", namespaced=False)
_BINDINGS = Kind(RBAC_GROUP, "v1", "ClusterRoleBinding", "clusterrolebindings", namespaced=False)


@dataclass(frozen=True)
class Sources:
    config: Config
    shell: Shell
    served: Catalog | None = None
    found: Installation | None = None
    # Of the role and the binding that the output will replace:
    subjects: list[dict[str, Any]] = field(default_factory=list)
    any_kind: bool = False
    also_read: list[str] = field(default_factory=list)


async def gather(shell: Shell, config: Config | None, namespace: str | None) -> Sources:
    """Read the config, the kinds and the present grants.

    A config file needs no cluster, so one that no flag names may be absent or out of reach.
    """
    if config is None or shell.kubeconfig or shell.context:
        return await _from_cluster(shell, namespace)
    try:
        if not find_files(None):
            return Sources(config, shell)
        async with asyncio.timeout(UNASKED_TIME_LIMIT):
            return await _from_cluster(shell, namespace)
    except (ClusterError, TimeoutError) as error:
        warn(f"going on without a cluster, as --offline does: {str(error) or 'it gave no answer'}")
        return Sources(config, shell)


def require_kubeconfig(shell: Shell) -> None:
    """Raise if there is no cluster to take a config from.

    With no config and no cluster, the config is the likelier thing to have been forgotten.
    """
    with suppress(ClusterError):
        if shell.kubeconfig or shell.context or find_files(None):
            return
    raise CommandError(
        "no config: give -c FILE, or set GCD_CONFIG. To use the installed gcd's, give "
        f"--kubeconfig, set KUBECONFIG, or make {default_file()}",
        BAD_USAGE,
    )


async def _from_cluster(shell: Shell, namespace: str | None) -> Sources:
    aimed = replace(shell, gcd_namespace=namespace)
    async with opened(aimed, installed=not shell.config, tell=False) as session:
        config, found = session.require_config(), session.found
        sources = Sources(config, session.shell, await retrying(session.cluster.discover), found)
        print(printable(f"using the kinds of {session.cluster.server}"), file=sys.stderr)
        if found is None:
            return sources
        if not shell.config:
            sources = replace(sources, config=await _installed_config(session, found))
        return await _with_granted(session, found.home, sources)


async def _installed_config(session: Session, found: Installation) -> Config:
    """The installed gcd's config, from the chart's ConfigMap or else as published.

    The chart's comes first: a responder can write the published one, and so choose rights.
    """
    home, config, origin = found.home, session.require_config(), found.origin
    chart = await _get(session, CONFIG_MAPS, home.namespace, home.name + CHART_SUFFIX)
    if text := dig(chart, "data", "config.yaml"):
        origin = f"the chart's ConfigMap {home}{CHART_SUFFIX}"
        config = at_home(read_published(text, origin), home)
    print(printable(f"using the config in {origin}"), file=sys.stderr)
    return config


async def _with_granted(session: Session, home: Home, sources: Sources) -> Sources:
    """What --user, --any-kind and --also-read once granted, which the config does not show."""
    name = f"{home.namespace}:{home.name}"
    binding = await _get(session, _BINDINGS, "", name)
    rules = dig(await _get(session, _ROLES, "", name), "rules") or []
    reads = [rule for rule in rules if {"list", "watch"} <= set(rule["verbs"]) <= set(READ)]
    served = sources.served.by_resource if sources.served else {}
    by_name = (
        served.get(f"{plural}.{group}".rstrip("."))
        for rule in reads
        if "get" in rule["verbs"] and not rule.get("resourceNames")
        for group in rule.get("apiGroups", ())
        for plural in rule.get("resources", ())
    )
    return replace(
        sources,
        subjects=dig(binding, "subjects") or [],
        any_kind=any(rule.get("apiGroups") == rule.get("resources") == ["*"] for rule in reads),
        also_read=[kind.id for kind in by_name if kind],
    )


async def _get(session: Session, kind: Kind, namespace: str, name: str) -> Body | None:
    try:
        found = await retrying(partial(session.cluster.get, kind, namespace, name, full=True))
    except ClusterError as error:
        if error.status not in (403, 404):
            raise
        return None
    return found.body
