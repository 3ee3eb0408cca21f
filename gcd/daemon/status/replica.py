"""This process's view of its installation, in the form that `gcd status` reads from a cluster."""

import math
import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from gcd.core.model.bulletin import Bulletin, decode_bulletin
from gcd.core.model.home import Home
from gcd.core.model.state import State
from gcd.daemon.leadership import Election
from gcd.daemon.publishing import Publisher
from gcd.daemon.status.selection import LONGEST_REST, REST_FACTOR
from gcd.engine.engine import Engine
from gcd.inspect.installed.health import Concern, concerns
from gcd.inspect.installed.homes import USUAL_NAME
from gcd.inspect.installed.installation import Installation, Lease
from gcd.inspect.shell import Shell

RELEASE_VARIABLE = "GCD_HELM_RELEASE"
CHEAP = 0.005  # a bulletin that took less is made anew for each request


class Replica:
    """It asks the API server nothing, so it answers when that can't be reached.

    `started_with` holds the flags of `gcd run`.
    """

    def __init__(
        self, engine: Engine, publisher: Publisher, election: Election | None, started_with: Shell
    ) -> None:
        self._engine = engine
        self._publisher = publisher
        self._election = election
        instance = engine.world.rules.config.instance
        self._home = Home(instance.namespace or "", instance.name)
        in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and not started_with.kubeconfig
        self._helm_release = os.environ.get(RELEASE_VARIABLE, USUAL_NAME if in_pod else "")
        self.shell = _from_outside(self._home) if self._helm_release else _on_host(started_with)
        self._composed, self._fresh_until = Bulletin(), 0.0

    def concerns(self) -> list[Concern]:
        return concerns(self.installation(), self.shell)

    def installation(self) -> Installation:
        engine, now = self._engine, self._engine.runtime.now()
        config, bulletin = engine.world.rules.config, self._own_bulletin()
        if not bulletin.leads:
            bulletin = self._as_follower(bulletin)
        return Installation(
            self._home,
            now,
            config,
            state=engine.controls.state.at(now) if config.writes else State(),
            bulletin=bulletin,
            lease=Lease(bulletin.identity, now, math.inf) if bulletin.leads else Lease(),
            helm_release=self._helm_release,
        )

    def _own_bulletin(self) -> Bulletin:
        """Making one takes time for each verdict, so on a large board it is reused."""
        if time.monotonic() >= self._fresh_until:
            began = time.thread_time()
            self._composed = self._publisher.compose()
            cost = time.thread_time() - began
            rest = min(cost * REST_FACTOR, LONGEST_REST) if cost > CHEAP else 0.0
            self._fresh_until = time.monotonic() + rest
        return self._composed

    def _as_follower(self, own: Bulletin) -> Bulletin:
        """A standby judges nothing. It gives the leader's bulletin, with its own problems added."""
        leader = self._election.other_leader if self._election else ""
        if not leader:
            # Unless the Lease fails, this replica takes it as soon as it is ready.
            blocked = any(each.source == "lease" for each in own.problems)
            return msgspec.structs.replace(own, leads=not blocked)
        theirs = Bulletin(identity=leader)
        with suppress(ValueError):
            published = decode_bulletin(self._engine.controls.bulletin or "")
            if published.identity == leader and not published.stopped:
                theirs = published
        problems = {each.source: each for each in (*own.problems, *theirs.problems)}
        return msgspec.structs.replace(theirs, leads=True, problems=tuple(problems.values()))


def _from_outside(home: Home) -> Shell:
    """The flags for commands printed by a daemon in a Pod.

    A Pod's paths mean nothing on the reader's machine, so commands name the instance.
    """
    name = None if home.name == USUAL_NAME else home.name
    return Shell(gcd_namespace=home.namespace, gcd_name=name, installed=True)


def _on_host(flags: Shell) -> Shell:
    """The flags with absolute paths, as the reader's shell may be in another folder."""
    kubeconfig = flags.kubeconfig and str(Path(flags.kubeconfig).absolute())
    return replace(flags, kubeconfig=kubeconfig, config=flags.config and flags.config.absolute())
