"""The running process: its parts, wired together."""

import asyncio
from contextlib import AsyncExitStack
from random import Random

from gcd.cloud.providers import PROVIDERS
from gcd.daemon.http import serving, serving_apart
from gcd.daemon.leadership import Election
from gcd.daemon.lifecycle import Lifecycle
from gcd.daemon.observing import Observing
from gcd.daemon.own_rights import RightsCheck
from gcd.daemon.probes import health_app
from gcd.daemon.publishing import Publisher
from gcd.daemon.reload import ConfigFile
from gcd.daemon.status.app import status_app
from gcd.daemon.status.replica import Replica
from gcd.daemon.systemd import Notifier
from gcd.daemon.wiring import at_home
from gcd.engine.engine import Engine
from gcd.inspect.shell import Shell
from gcd.kube.connect import connect
from gcd.kube.heap import lean_until
from gcd.policy.schema import Config


async def serve(
    config: Config, source: ConfigFile, kubeconfig: str | None, context: str | None, once: bool
) -> list[str]:
    """Run until a signal or, with `once`, until done. Return what failed.

    After a reload, the config in force is `engine.world.rules.config`.
    """
    notifier = Notifier()
    election: Election | None = None

    def is_leader() -> bool:
        return election is None or election.is_leader()

    async with AsyncExitStack() as stack:
        cluster = await stack.enter_async_context(connect(kubeconfig, context))
        config = at_home(config, cluster.namespace)
        observing = Observing(config, cluster.name)
        engine = Engine(
            config,
            cluster,
            clock=await cluster.clock(),
            random=Random(),
            observer=observing.observer,
            is_leader=is_leader,
            providers=PROVIDERS,
        )
        stack.callback(asyncio.create_task(lean_until(engine.ready)).cancel)
        if config.instance.leader_election:
            election = Election(
                engine.runtime,
                config.instance,
                on_change=engine.leadership_changed,
                # A replica that is still syncing leaves the Lease to one that is warm.
                may_take=lambda: once or engine.ready.is_set(),
            )
            stack.callback(election.close)
        await stack.enter_async_context(observing.running(engine, is_leader, once=once))
        identity = election.identity if election else None
        publisher = Publisher(engine, observing.logs.problems, is_leader, identity, once=once)
        lifecycle = Lifecycle(engine, election, publisher, source, notifier, stack, cluster)
        await lifecycle.open_journal(config)
        if config.http.listen and not once:
            app = health_app(engine.ready.is_set, observing.scrape)
            await stack.enter_async_context(serving_apart(app, config.http.listen))
        if config.http.ui and not once:
            flags = Shell(kubeconfig, context, config=source.path)
            replica = Replica(engine, publisher, election, flags)
            problems = observing.logs.problems
            page = status_app(engine, cluster.server, problems, config.http.ui, replica)
            await stack.enter_async_context(serving(page, config.http.ui))
        rights = RightsCheck(engine, cluster, observing.logs.problems, observing.emit)
        return await lifecycle.run(once, observing.send_last_events, rights)
