"""Publishing the bulletin, so that `gcd status` on any laptop knows what the daemon does."""

import asyncio
import math
import socket
from collections.abc import Callable, Mapping
from typing import NoReturn

import structlog
from msgspec.structs import replace

from gcd import __version__
from gcd.core.model.bulletin import HEARTBEAT, Bulletin, Problem
from gcd.engine.engine import Engine
from gcd.inspect.installed.bulletins import filled, within_bounds
from gcd.policy.published import publishable
from gcd.policy.schema import Config
from gcd.ports.cluster import ClusterError

POLL = 0.5
# The least time between two writes: for news that a person needs, for counts of what is due, and
# for how many objects match, which changes all day in a busy cluster.
SPACINGS = (1.0, 3.0, 60.0)
# Making a bulletin takes time for each verdict, so a large board is looked at less often.
REST_PER_VERDICT = 50e-6
TIME_LIMIT = 2.0
REST_AFTER_FAILURE = 10.0


class Publisher:
    """`identity` is this process's on the Lease. `problems` is read each time."""

    def __init__(
        self,
        engine: Engine,
        problems: Mapping[str, str],
        is_leader: Callable[[], bool],
        identity: str | None,
        *,
        once: bool,
    ) -> None:
        self._engine = engine
        self._problems = problems
        self._is_leader = is_leader
        self._header = Bulletin(
            release=__version__,
            identity=identity or socket.gethostname(),
            elects=identity is not None,
            once=once,
        )
        self._since: dict[str, float] = {}
        self._config: tuple[Config, str] | None = None
        self._last: Bulletin | None = None
        self._last_text = ""
        self._resting_until = 0.0

    def compose(self) -> Bulletin:
        """What it would publish now. The status page shows this, in report mode too."""
        engine, now = self._engine, self._engine.runtime.now()
        self._note_problems()
        # A bulletin has room for so many. Kinds, which start with a capital, must not fill it.
        sources = sorted(self._problems, key=lambda source: (source[:1].isupper(), source))
        problems = [Problem(s, self._problems[s], self._since[s]) for s in sources]
        leads = self._is_leader() or not engine.world.rules.writes
        header = replace(self._header, at=now, leads=leads, ready=engine.ready.is_set())
        return filled(header, engine.world, problems)

    async def run(self) -> NoReturn:
        while True:
            await asyncio.sleep(POLL + len(self._engine.world.board) * REST_PER_VERDICT)
            self._note_problems()  # also where only the status page will show them
            if self._last is not None and not self._engine.world.rules.writes:
                await self.sign_off()  # a reload has turned to report mode
            elif not self._may_publish():
                self._last = None
            elif self._engine.runtime.now() >= self._resting_until and not self._header.once:
                bulletin = replace(self.compose(), config=self._config_text())
                if self._is_due(bulletin):
                    await self._publish(bulletin)

    async def sign_off(self) -> None:
        """Say that this process has stopped. Call it before the Lease is given up."""
        if self._may_publish() or (self._last and not self._engine.world.rules.writes):
            await self._publish(replace(self.compose(), config=self._config_text(), stopped=True))
        self._last = None

    def _note_problems(self) -> None:
        now = round(self._engine.runtime.now())
        self._since = {source: self._since.get(source, now) for source in self._problems}

    def _may_publish(self) -> bool:
        """Whether this replica writes the bulletin.

        Where the Lease can't be used nobody leads, and only a replica can say why.
        """
        return self._engine.world.rules.writes and (self._is_leader() or "lease" in self._problems)

    def _config_text(self) -> str:
        config = self._engine.world.rules.config
        if self._config is None or self._config[0] is not config:
            self._config = config, publishable(config)
        return self._config[1]

    def _is_due(self, bulletin: Bulletin) -> bool:
        last, stored = self._last, self._engine.controls.bulletin
        if last is None:
            return True
        overwritten = stored != self._last_text and (stored is None or bulletin.has_lease)
        spacing = SPACINGS[0] if overwritten else _spacing(last, bulletin)
        return bulletin.at - last.at >= min(spacing, math.inf if bulletin.has_lease else HEARTBEAT)

    async def _publish(self, bulletin: Bulletin) -> None:
        text = within_bounds(bulletin)
        try:
            async with asyncio.timeout(TIME_LIMIT):
                await self._engine.controls.publish(text)
        except (ClusterError, TimeoutError) as error:
            structlog.get_logger().debug("status not published", error=str(error) or "no answer")
            self._resting_until = self._engine.runtime.now() + REST_AFTER_FAILURE
        else:
            self._last, self._last_text = bulletin, text


def _spacing(last: Bulletin, latest: Bulletin) -> float:
    """How long after the last bulletin the latest is worth a write."""
    for spacing, gist in zip(SPACINGS, (_news, _counts, _all), strict=True):
        if gist(last) != gist(latest):
            return spacing
    return math.inf


def _news(bulletin: Bulletin) -> object:
    held = [
        (f.policy, t.reason) for f in bulletin.figures for t in f.tallies if t.outcome == "hold"
    ]
    failing = {(write.policy, write.operation) for write in bulletin.failing_writes}
    problems = [each.source for each in bulletin.problems]
    return bulletin.config, bulletin.leads, bulletin.ready, problems, held, failing


def _counts(bulletin: Bulletin) -> object:
    figures = tuple(replace(each, matched=bool(each.matched)) for each in bulletin.figures)
    return replace(bulletin, at=0.0, figures=figures)


def _all(bulletin: Bulletin) -> object:
    return replace(bulletin, at=0.0)
