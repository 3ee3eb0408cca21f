"""One incarnation of gcd, and the commands that a person runs beside it."""

import asyncio
from collections import Counter
from functools import partial
from random import Random

from gcd.core.model.state import Pause
from gcd.engine.controls import Controls
from gcd.engine.engine import Engine
from gcd.engine.survey import SurveyEngine
from gcd.policy.schema import Config
from gcd.ports.cluster import ClusterError
from gcd.ports.observer import Observer
from gcd.repair.approve import approve_wave, whole_wave
from gcd.repair.pause import paused
from tests.simulator.cluster import MemoryCluster
from tests.simulator.faults import FaultyCluster, FaultyJournal
from tests.simulator.objects import EPOCH, by_identity
from tests.simulator.oracle.witness import Witness

TICK = 1e-6

parsed = by_identity(Config.model_validate)


def strict_clock(loop):
    last = 0.0

    def now():
        nonlocal last
        last = max(last + TICK, EPOCH + loop.time())
        return last

    return now


class _Narrator(Observer):
    def __init__(self, run, name):
        self._run = run
        self._name = name

    def judged(self, verdicts):
        for v in verdicts:
            self._run.note(f"{self._name} judges {v.subject}: {v.outcome}, {v.reason}: {v.message}")

    def breaker_tripped(self, policy, why):
        self._run.note(f"{self._name} trips {policy}: {why}")
        self._run.tally["trip"] += 1


class Process:
    def __init__(self, run, number):
        self._run = run
        self._name = f"gcd{number}"
        self._stop = asyncio.Event()
        self._dead = False
        self._running = False
        self.network = Random(run.random.getrandbits(64))
        self.witness = Witness(run.config, run.store)
        self.engine = Engine(
            parsed(run.config),
            FaultyCluster(run, self),
            clock=strict_clock(run.loop),
            random=Random(run.random.getrandbits(64)),
            observer=_Narrator(run, self._name),
            journal=FaultyJournal(run, self),
            is_leader=self._is_leader,
            providers=run.providers(self),
        )
        self.task = run.loop.create_task(self._live())

    def __str__(self):
        return self._name

    def _is_leader(self):
        return self.witness.leads

    async def _live(self):
        try:
            async with self.engine.running():
                self._running = True
                self.reload()
                await self._stop.wait()
                self._running = False
        except ClusterError:
            if self._running or self._stop.is_set():
                raise
            self._run.note(f"{self} can't start")
        finally:
            self._running, self._dead = False, True

    def checkpoint(self, weight):
        """Each use of a port may be the last. Between them a crash leaves no other trace."""
        chance = self._run.weather.crash * weight
        if chance and not self._dead and self.network.random() < chance:
            self.kill()
        if self._dead:
            raise asyncio.CancelledError

    def kill(self):
        if not self._dead:
            self._run.note(f"{self} is killed")
            self._run.tally["crash"] += 1
            self._dead, self._running = True, False
            self.task.cancel()

    def stop(self):
        if self._running:
            self._run.note(f"{self} is told to stop")
            self._stop.set()

    def reload(self):
        if self._running and self.witness.config is not self._run.config:
            self.witness.reloaded(self._run.config)
            self.engine.reload(parsed(self._run.config))

    def lead(self, leads):
        if self._running and leads != self.witness.leads:
            self._run.note(f"{self} {'leads' if leads else 'stands by'}")
            self.witness.leads = leads
            self.engine.leadership_changed()


def _command(run):
    config, random = parsed(run.config), Random(run.random.getrandbits(64))
    cluster, clock = MemoryCluster(run.server), strict_clock(run.loop)
    return SurveyEngine(config, cluster, clock=clock, random=random, providers=run.providers())


async def _change_state(run, change):
    engine = _command(run)
    controls = Controls(engine.runtime, engine.world.rules.config.instance)
    await controls.load()
    await controls.update(change)


async def set_pause(run, on):
    """As `gcd pause` and `gcd resume` do."""
    own = [Pause(EPOCH + run.loop.time())] * on
    await _change_state(
        run, lambda state: state.with_pauses([*own, *(p for p in state.all_pauses if p.until)])
    )


async def pause_narrowly(run, policy, seconds):
    """As `gcd pause --policy --for` does."""
    now = EPOCH + run.loop.time()
    run.note(f"{policy or 'gcd'} is paused for {seconds:.3f}s")
    run.tally["pause of a policy" if policy else "timed pause"] += 1
    await _change_state(run, partial(paused, pause=Pause(now, until=now + seconds, policy=policy)))


async def approve(run):
    """As `gcd approve --yes` does, for each enforcing policy."""
    survey = _command(run)
    async with survey.running():
        await survey.until_judged()
    config, cutoff = survey.world.rules.config, survey.runtime.now()
    for policy in filter(config.enforces, config.policies):
        wave = whole_wave(survey.world, policy.name)
        if wave or survey.controls.stored.of(policy.name).trip:
            run.note(f"approved for {policy.name}: {' '.join(str(v.subject) for v in wave)}")
            run.tally["approval"] += 1
            for name, count in Counter(verdict.policy for verdict in wave).items():
                run.oracle.approved(name, count)
            if survey.controls.stored.of(policy.name).trip:
                run.oracle.released(policy.name)
            change = partial(approve_wave, config=config, policy=policy.name, wave=wave, now=cutoff)
            await _change_state(run, change)
