"""Opening a cluster for a command: finding the gcd in it, and choosing the config."""

import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.cli.render.output import warn
from gcd.core.model import keys
from gcd.core.model.home import Home
from gcd.core.model.text import printable
from gcd.engine.controls import Controls
from gcd.engine.limiter import RateLimiter
from gcd.engine.runtime import Runtime
from gcd.inspect.installed.homes import (
    CHOOSE_ONE,
    MOST_HOMES,
    USUAL_NAME,
    homes_in,
    nearest_homes,
    too_many,
)
from gcd.inspect.installed.installation import Installation, Presence
from gcd.inspect.installed.reading import at_home, read_installation
from gcd.inspect.shell import Shell
from gcd.kube.cluster import KubeCluster
from gcd.policy.loader import load_config
from gcd.policy.schema import Config
from gcd.ports.observer import Observer

SYSTEM_CONFIG = Path("/etc/gcd/config.yaml")


class _SeveralError(CommandError):
    pass


@dataclass(frozen=True)
class Session:
    cluster: KubeCluster
    shell: Shell  # for the commands that this one prints
    config: Config | None  # that of -c, or else the installed one where that was asked for
    home: Home  # where gcd is or, if it was not found, would be
    found: Installation | None

    @property
    def from_cluster(self) -> bool:
        """Whether the config is only data, so that no cloud may be called for it."""
        return self.shell.installed and self.found is not None and self.found.from_cluster

    def require_found(self) -> Installation:
        if self.found is None:
            raise CommandError(
                f"found no sign of an instance named {self.home.name} in the namespace "
                f"{self.home.namespace}, or in any other that you may list; "
                "if gcd is installed, give -c FILE, or its namespace with --gcd-namespace"
            )
        return self.found

    async def installation(self) -> Installation:
        """The one that was found or, for a config that has left no trace, what that amounts to."""
        if self.found is not None or self.config is None:
            return self.require_found()
        now, config = (await self.cluster.clock())(), at_home(self.config, self.home)
        return Installation(self.home, now, config, str(self.shell.config))

    def require_config(self) -> Config:
        if self.config is None:
            where = f"the gcd in {self.home} publishes none" if self.found else "none is installed"
            raise CommandError(f"no config: {where}; give -c FILE, or set GCD_CONFIG", BAD_USAGE)
        return self.config

    def tell_if_stopped(self) -> None:
        """Warn if no daemon is at work, so that an answer doesn't pass for the daemon's."""
        found = self.found
        if found and found.presence in (Presence.STOPPED, Presence.NO_LEADER):
            state = "is not running" if found.presence is Presence.STOPPED else "has no leader"
            warn(f"gcd {state}, so it deletes nothing now; see: {self.shell.gcd('status')}")

    async def controls(self) -> Controls:
        """Open gcd's state ConfigMap, and object if no gcd seems to use it.

        A command that wrote to the wrong place would report success while the daemon went on.
        """
        own = self.config.instance if self.config else None
        if own is None or (own.namespace and Home(own.namespace, own.name) != self.home):
            self.require_found()
        elif self.found is None and not own.namespace:
            warn(
                f"found no sign of an instance named {self.home.name} in the namespace "
                f"{self.home.namespace}; if it runs elsewhere, give --gcd-namespace"
            )
        settings, clock = at_home(self.config or Config(), self.home), await self.cluster.clock()
        limiter = RateLimiter(settings.limits.requests_per_second, clock)
        runtime = Runtime(self.cluster, clock, Random(), Observer(), limiter)
        controls = Controls(runtime, settings.instance)
        await controls.load()
        return controls


@asynccontextmanager
async def opened(
    shell: Shell,
    *,
    installed: bool = True,
    needed: bool = True,
    hint: str | None = None,
    tell: bool = True,
) -> AsyncIterator[Session]:
    """With `installed` and no -c, take the installed gcd's config, and `tell` where that was.

    `hint` is a namespace to look in first. A command for which no gcd is `needed` goes on without
    one where there are several.
    """
    config = load_config(shell.config) if shell.config else None
    async with shell.connect() as cluster:
        try:
            session = await session_on(cluster, shell, config, installed=installed, hint=hint)
        except _SeveralError as error:
            if needed and installed:
                raise
            if installed:
                warn(f"going on as if no gcd were installed: {error}")
            home = Home(cluster.namespace, config.instance.name if config else USUAL_NAME)
            session = Session(cluster, shell, config, home, None)
        if tell and session.shell.installed and session.found:
            print(printable(f"using the config in {session.found.origin}"), file=sys.stderr)
        for fault in session.found.faults if session.found else ():
            warn(fault)
        yield session


async def session_on(
    cluster: KubeCluster,
    shell: Shell,
    config: Config | None,
    *,
    installed: bool = True,
    hint: str | None = None,
) -> Session:
    clock = await cluster.clock()
    home, seen = await _locate(cluster, shell, config, hint)
    found = await read_installation(cluster, home, clock()) if seen else None
    searched = not (shell.gcd_namespace or (config and config.instance.namespace))
    if found and searched and not found.shows_life:
        await _refuse_leftover(cluster, found, home.name if shell.gcd_name or config else None)
    if config is None and installed:
        if not (found and found.config) and os.access(SYSTEM_CONFIG, os.R_OK):
            found = await _with_system_config(cluster, shell, hint) or found
        if found and found.config:
            shell = replace(shell, installed=True)
            return Session(
                cluster, _aimed(shell, found.home, cluster, hint), found.config, found.home, found
            )
    elif config is not None and found and found.config is None:
        found = replace(found, config=at_home(config, home), origin=str(shell.config))
    named = config is not None and config.instance.namespace
    return Session(
        cluster,
        shell if named or not found else _aimed(shell, home, cluster, hint),
        config,
        home,
        found,
    )


async def _locate(
    cluster: KubeCluster,
    shell: Shell,
    config: Config | None,
    hint: str | None,
) -> tuple[Home, bool]:
    """Where gcd runs, and whether anything of gcd's was found there."""
    name = shell.gcd_name or (config.instance.name if config else None)
    if named := shell.gcd_namespace or (config.instance.namespace if config else None):
        homes = await homes_in(cluster, named, name)
    else:
        near = [*filter(None, (hint, cluster.namespace)), keys.USUAL_NAMESPACE, ""]
        homes = await nearest_homes(cluster, near, name)
    if len(homes) > 1:
        raise _SeveralError(too_many(homes))
    if homes:
        return homes[0], True
    return Home(named or hint or cluster.namespace, name or USUAL_NAME), False


async def _refuse_leftover(cluster: KubeCluster, found: Installation, name: str | None) -> None:
    """What a trial left in the nearest namespace must not pass for the gcd that runs."""
    usual, anywhere = [await homes_in(cluster, each, name) for each in (keys.USUAL_NAMESPACE, "")]
    others = [home for home in dict.fromkeys([*usual, *anywhere]) if home != found.home]
    for home in others[:MOST_HOMES]:
        if (await read_installation(cluster, home, found.now)).shows_life:
            raise _SeveralError(
                f"the nearest gcd, {found.home}, shows no sign of life, and {home} runs; "
                + CHOOSE_ONE
            )


async def _with_system_config(
    cluster: KubeCluster, shell: Shell, hint: str | None
) -> Installation | None:
    config = load_config(SYSTEM_CONFIG)
    home, _ = await _locate(cluster, shell, config, hint)
    found = await read_installation(cluster, home, (await cluster.clock())())
    if found.config is not None:
        return found
    return replace(found, config=at_home(config, home), origin=str(SYSTEM_CONFIG))


def _aimed(shell: Shell, home: Home, cluster: KubeCluster, hint: str | None) -> Shell:
    """Add --gcd-namespace to the shell, unless a search would look there first.

    Printed commands must find this very instance, wherever the search for it would begin.
    """
    first = home.namespace == cluster.namespace
    usual = home.namespace == keys.USUAL_NAMESPACE != hint
    return shell if first or usual else replace(shell, gcd_namespace=home.namespace)
