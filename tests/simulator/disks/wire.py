"""One process's unreliable way to a cloud, whether of disks or of load balancers."""

import asyncio
from dataclasses import dataclass, field

from gcd.ports.cloud import CloudError
from tests.simulator.faults import LATENCY, SLOW_CALL


@dataclass
class CloudWeather:
    lag: float = 0.0  # the most seconds by which a read may be behind
    failure: float = 0.0
    failing_snapshots: float = 0.0
    snapshot_takes: float = 1.0  # at most
    deletion_takes: float = 0.0
    page: int = 500
    denied: set = field(default_factory=set)

    @classmethod
    def drawn(cls, random):
        pick = random.choice
        return cls(
            lag=pick((0, 0, 2, 15)),
            failure=pick((0, 0, 0.05, 0.2)),
            failing_snapshots=pick((0, 0, 0.4)),
            snapshot_takes=pick((1, 10, 60)),
            deletion_takes=pick((0, 3, 40)),
            page=pick((500, 500, 2)),
        )


class Wire:
    """It comes before a cloud that never fails, among a class's bases."""

    def __init__(self, run, process):
        super().__init__(run)
        self._process = process
        self._random = process.network

    def _shown(self, lag):
        """The state that a read has, if it is so far behind."""
        store = self._run.store
        return store.states_since(store.now() - lag)[0]

    def _reached(self, name):
        """What a write lands on, by its name in the store."""
        return name

    async def _read(self, action, answer):
        run = self._run
        self._process.checkpoint(0.1)
        run.calls += 1
        await asyncio.sleep(self._latency())
        self._process.checkpoint(0.0)
        if error := self._failure(action):
            raise error
        lag = run.cloud_weather.lag * self._random.choice((0, self._random.random()))
        run.note(f"{self._process} {action}, {lag:.3f}s behind")
        run.tally["lagging read"] += lag > 0
        result = answer(self._shown(lag))
        if slow := self._slowness():
            await asyncio.sleep(slow)
        return result

    async def _write(self, action, apply, name, *arguments):
        run, loop = self._run, self._run.loop
        self._process.checkpoint(1.0)
        run.calls += 1
        run.tally["write to a cloud"] += 1
        sent = run.oracle.sent(self._process.witness)
        loop.call_soon(run.oracle.check_permission, sent, action, name)  # where gcd can't catch it
        answer = loop.create_future()

        def land():
            if self._random.random() < run.weather.ambush:
                run.people.disturb(name)
            try:
                target = self._reached(name)
                run.oracle.arriving(sent, action, target, *arguments)
                outcome = apply(target, *arguments)
            except CloudError as error:
                outcome = error
            run.note(f"{self._process} {action} {name}: {outcome or 'done'}")
            if not answer.done():
                answer.set_result(outcome)

        error = self._failure(action)
        if error is None or (error.cause == "unanswered" and self._random.random() < 0.6):
            loop.call_later(self._latency(), land)
        self._process.checkpoint(1.0)
        if error is not None:
            await asyncio.sleep(self._latency())
            raise error
        outcome = await answer
        if isinstance(outcome, CloudError):
            raise outcome
        return outcome

    def _latency(self):
        return self._random.uniform(*LATENCY) + self._slowness()

    def _slowness(self):
        slow = self._random.random() < self._run.weather.slowness
        return self._random.uniform(*SLOW_CALL) if slow else 0.0

    def _failure(self, action):
        run = self._run
        if action in run.cloud_weather.denied:
            cause = "denied"
        elif self._random.random() < run.cloud_weather.failure:
            cause = self._random.choice(("throttled", "unanswered", "unanswered", "rejected"))
        else:
            return None
        run.note(f"{self._process} {action}: {cause}")
        run.tally[f"cloud {cause}"] += 1
        return CloudError(f"{action} is {cause}", cause)
