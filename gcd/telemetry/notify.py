"""Messages. Each team has an outbox of its own, so no batch or digest mixes two teams."""

import asyncio
from collections.abc import Callable
from functools import partial

from gcd.policy.notification import Notification
from gcd.policy.schema import Config
from gcd.telemetry.errors import NotifyError
from gcd.telemetry.messages import Sender
from gcd.telemetry.notices import EVERYONE, Notice, Topic
from gcd.telemetry.outbox import Outbox, Pace, no_results
from gcd.telemetry.receivers import deliver

# How many batches of each topic go at once, and the seconds between later ones.
BATCHED: dict[Topic, tuple[int, float]] = {
    "warning": (5, 20.0),
    "collected": (3, 60.0),
    "reclaimed": (3, 60.0),
}
_TOPICS = ("cascade", "breaker-tripped", *BATCHED)


class Notifier:
    def __init__(
        self,
        config: Callable[[], Config],
        cluster_name: Callable[[], str],
        problem: Callable[[str, str | None], None],
    ) -> None:
        self.results = no_results()
        self._config = config
        self._cluster_name = cluster_name
        self._problem = problem
        self._outboxes: dict[str, Outbox] = {}  # by team
        self._tasks: list[asyncio.Task[None]] = []
        self._errors: dict[Notification, str] = {}  # of each receiver's last message

    @property
    def has_warnings(self) -> bool:
        return any(outbox.holds("warning") for outbox in self._outboxes.values())

    def announce(self, notice: Notice) -> None:
        if notice.topic in _TOPICS and self._receivers(notice.team):
            (self._outboxes.get(notice.team) or self._open(notice.team)).put(notice)

    async def flush(self) -> None:
        """Send what is left, and end."""
        for outbox in self._outboxes.values():
            outbox.close()
        await asyncio.gather(*self._tasks)

    def _open(self, team: str) -> Outbox:
        outbox = self._outboxes[team] = Outbox(
            partial(self._send, team),
            Pace(10, 10.0),
            capacity=15,
            results=self.results,
            batched={topic: Pace(*pace) for topic, pace in BATCHED.items()},
        )
        self._tasks.append(asyncio.create_task(outbox.run()))
        return outbox

    def _receivers(self, team: str) -> list[Notification]:
        return [each for each in self._config().notify if (each.name or EVERYONE) == team]

    async def _send(self, team: str, notice: Notice) -> str:
        receivers = self._receivers(team)
        errors = await asyncio.gather(*(self._deliver(each, notice) for each in receivers))
        latest = self._errors | dict(zip(receivers, errors, strict=True))
        configured = self._config().notify
        self._errors = {each: latest[each] for each in configured if latest.get(each)}
        failures = (
            f"notify[{configured.index(each)}]: {error}" for each, error in self._errors.items()
        )
        self._problem("notify", "; ".join(failures) or None)
        return "failed" if any(errors) else "sent" if receivers else "dropped"

    async def _deliver(self, receiver: Notification, notice: Notice) -> str:
        """Return why it failed, or nothing."""
        sender = Sender(self._cluster_name(), self._config().instance.name)
        try:
            await deliver(receiver, notice, sender)
        except NotifyError as error:
            return str(error)
        return ""
