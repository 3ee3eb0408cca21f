"""One incarnation of gcd with a cloud, and `gcd approve` beside it."""

from functools import partial
from random import Random

from gcd.engine.controls import Controls
from gcd.engine.engine import Engine
from gcd.engine.survey import SurveyEngine
from gcd.policy.schema import Config
from gcd.ports.observer import Observer
from gcd.repair.approve import approve_wave, whole_wave
from tests.simulator.cluster import MemoryCluster
from tests.simulator.disks.oracle.witness import DiskWitness
from tests.simulator.faults import FaultyCluster, FaultyJournal
from tests.simulator.process import Process, strict_clock


class _Narrator(Observer):
    def __init__(self, run, process):
        self._run = run
        self._process = process

    def judged(self, verdicts):
        for v in verdicts:
            self._process.witness.judged(v.subject.name, v.reason.value)
            self._run.note(f"{self._process} judges {v.subject}: {v.reason}: {v.message}")

    def breaker_tripped(self, policy, why):
        self._run.note(f"{self._process} trips {policy}: {why}")
        self._run.tally["trip"] += 1


class DiskProcess(Process):
    def __init__(self, run, number, account):
        super().__init__(run, number)
        self.cloud = run.faulty_cloud_type(run, self, account)
        self.witness = DiskWitness(run.config, run.store, run.oracle.seen_going)
        self.engine = Engine(
            Config.model_validate(run.config),
            FaultyCluster(run, self),
            clock=strict_clock(run.loop),
            random=Random(run.random.getrandbits(64)),
            observer=_Narrator(run, self),
            journal=FaultyJournal(run, self),
            is_leader=lambda: self.witness.leads,
            providers=self.cloud.providers,
        )

    def lead(self, leads):
        super().lead(leads)
        if not leads:
            self.witness.found_needed.clear()  # a standby remembers only the ends of volumes


async def approve(run):
    """As `gcd approve --yes` does."""
    config = Config.model_validate(run.config)
    survey = SurveyEngine(
        config,
        MemoryCluster(run.server),
        clock=strict_clock(run.loop),
        random=Random(run.random.getrandbits(64)),
        providers=run.providers(),
    )
    async with survey.running():
        await survey.until_judged()
    policy, cutoff = config.policies[0].name, survey.runtime.now()
    wave = whole_wave(survey.world, policy)
    if wave or survey.controls.stored.of(policy).trip:
        run.note(f"approved: {' '.join(str(verdict.subject) for verdict in wave)}")
        run.tally["approval"] += 1
        run.oracle.approved(len(wave))
        controls = Controls(survey.runtime, config.instance)
        await controls.load()
        await controls.update(
            partial(approve_wave, config=config, policy=policy, wave=wave, now=cutoff)
        )
