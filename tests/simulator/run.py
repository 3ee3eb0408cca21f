"""One seed: a storm of faults and changes, then calm, in which all garbage must go."""

import asyncio
import gc
import json
import traceback
from collections import Counter
from dataclasses import dataclass
from itertools import count
from random import Random

from tests.simulator import drill, process
from tests.simulator.controllers import Controllers
from tests.simulator.faults import NO_RENEWALS, PARTITION, SLOW_RENEWALS, Weather
from tests.simulator.lifecycle import WholeProcess
from tests.simulator.loop import SpinError, VirtualLoop
from tests.simulator.objects import LEASE, STATE
from tests.simulator.oracle.lease import holder
from tests.simulator.oracle.leftovers import leftovers
from tests.simulator.oracle.writes import Oracle, ViolationError
from tests.simulator.people import People
from tests.simulator.plots import PLOTS
from tests.simulator.scenario import Scenario
from tests.simulator.server import Server
from tests.simulator.store import Store

MOST_STEPS = 300_000
MOST_PLOT_STEPS = 30_000
LOOK_EVERY = 15.0
APPROVE_AFTER = 45.0
# Longer than a silent watch, the longest wait and the longest backoff together, and shorter
# than gcd's periodic sweep, which would hide a lost wake-up.
PATIENCE = 585.0
QUIET_SECONDS = 60.0
MOST_QUIET_CALLS = 500
# How gcd is run, and in how many storms of a hundred.
SETUPS = {"daemon": 84, "replicas": 8, "once": 4, "once with a Lease": 4}
FILTERED = 0.2  # the share of the seeds whose policies have `where`
BETWEEN_RUNS = (20.0, 60.0)


@dataclass
class Result:
    seed: int
    broken: str  # the name of the promise, or nothing
    message: str
    trace: list[str]
    tally: Counter
    plot: str = ""

    def __str__(self):
        if not self.broken:
            return f"seed {self.seed} passes"
        replay = f"python -m tests.simulator --seed {self.seed} --trace"
        replay += f" --plot {self.plot}" if self.plot else ""
        return f"seed {self.seed} breaks {self.broken!r}: {self.message}\n  replay: {replay}"


def simulate(seed, *, trace=False, plot="", script=None):
    """A plot, or a `script` that is given the run, takes the place of the storm and the calm."""
    script = PLOTS[plot] if plot else script or Run.play
    return played(Run(seed, trace), script, plot, MOST_PLOT_STEPS if plot else MOST_STEPS)


def played(run, script, plot, most_steps=MOST_STEPS):
    broken = message = ""
    gc.disable()  # one collection between runs costs far less than many during them
    gc.collect(1)
    try:
        run.loop.run(script(run), most_steps)
    except ViolationError as violation:
        broken, message = violation.promise, str(violation)
    except SpinError as error:
        broken, message = "rest", str(error)
    except Exception:
        broken, message = "no-exception", traceback.format_exc()
    finally:
        gc.enable()
    return Result(run.seed, broken, message, run.trace, run.tally + run.oracle.tally, plot)


class Run:
    patience = PATIENCE

    def __init__(self, seed, tracing):
        self.seed = seed
        self.random = Random(seed)
        self.loop = VirtualLoop()
        self.trace = []
        self.tally = Counter()
        self.calls = 0
        self.store = Store(self.loop.time)
        self.server = Server(self.store)
        self._variety = Random(f"variety {seed}")  # what it draws shifts no other seed's story
        self._cast()
        self.server.large = self.scenario.large
        self.weather = Weather.drawn(self.random)
        self.config = self.scenario.config()
        self.controllers = self._make_controllers()
        self._tracing = tracing
        self._stormy = True
        self._backup = None
        self.setup = "daemon"
        self.ended = set()  # the names of processes
        self._gcds = {}  # the latest process of each replica
        self._numbers = count(1)
        if tracing:
            self.store.listeners.append(self._note_change)

    def _cast(self):
        filters = self._variety.random() < FILTERED
        self.oracle = Oracle(self.store)
        self.scenario = Scenario(Random(self.random.getrandbits(64)), filters=filters)
        self.people = People(self)

    def _make_controllers(self):
        return Controllers(self)

    def providers(self, process=None):
        """The clouds that a process reaches; or with none, a person's command."""
        return {}

    def note(self, text):
        if self._tracing:
            self.trace.append(f"{self.loop.time():9.3f}  {text}")

    def later(self, delay, deed, *arguments):
        """Nothing that the storm has planned happens after it."""
        self.loop.call_later(delay, lambda: self._stormy and deed(*arguments))

    def lag(self, kinds, seconds=None):
        until = self.loop.time() + (seconds or self.random.uniform(5, 100))
        self.weather.lagging |= dict.fromkeys(sorted(kinds), until)
        self.note(f"the watches of {', '.join(sorted(kinds))} lag until {until:.3f}s")

    @property
    def _gcd(self):
        """The Lease's holder, or else the first replica."""
        leader = holder(self.store.objects)
        return next((gcd for gcd in self._gcds.values() if str(gcd) == leader), self._gcds[0])

    def kill(self):
        self._gcd.kill()

    def stop(self):
        self._gcd.stop()

    def trouble(self, what, seconds, gcd=None):
        gcd = gcd or self._gcd
        self.note(f"{gcd} meets {what} for {seconds:.3f}s")
        self.tally[what] += 1
        self.weather.troubles[gcd] = what
        self.later(seconds, self.weather.troubles.pop, gcd, None)

    def configure(self, config):
        self.config = config
        self.note(f"config {json.dumps(config)}")
        self.tally["reload"] += 1
        for gcd in self._gcds.values():
            gcd.reload()

    def start(self):
        self.note(f"config {json.dumps(self.config)}")
        for replica in range(2 if self.setup == "replicas" else 1):
            self._spawn(self._supervise(replica))

    async def play(self):
        (self.setup,) = self._variety.choices(list(SETUPS), list(SETUPS.values()))
        self.tally[f"storm: {self.setup}"] += 1
        self.start()
        self.people.populate()
        try:
            await self._storm()
            await self._calm()
            await self._drill()
        finally:
            self._tracing = False

    async def _drill(self):
        if self.setup == "daemon" and self.random.random() < 0.2:
            await drill.restart_in_a_cascade(self)

    @property
    def _once(self):
        return self.setup.startswith("once")

    @property
    def _elects(self):
        return self.setup in ("replicas", "once with a Lease")

    async def _supervise(self, replica):
        """As a Deployment would, or a CronJob that forbids concurrent runs."""
        random = self.random
        for number in self._numbers:
            if self.setup == "daemon":
                gcd = process.Process(self, number)
            else:
                place = f"host {replica}.{random.randrange(2)}"
                gcd = WholeProcess(self, number, once=self._once, elects=self._elects, place=place)
            self._gcds[replica] = gcd
            await asyncio.wait([gcd.task])
            if not gcd.task.cancelled():
                gcd.task.result()
            if self._once:
                await asyncio.sleep(random.uniform(*BETWEEN_RUNS))
            else:
                await asyncio.sleep(random.choice((0.1, 2, 30)) * random.random())

    async def _storm(self):
        random = self.random
        deeds = self.people.deeds | {
            self.kill: 3 if self.config["breaker"] else 0.5,
            self.stop: 3 if self.setup == "replicas" else 0.2,
            lambda: self.configure(self.scenario.config()): 0.7,
            self._stand_by: 0.3 * (self.setup == "daemon"),
            self._pause: 0.4,
            self._outage: 1,
            self.server.compact: 0.4,
            lambda: self._spawn(process.approve(self)): 0.4 * self._may_hold(),
            self._come_between: 8 * self._elects,
            lambda: random.choice(list(self._gcds.values())).kill(): 2 * self._elects,
        }
        pace = random.choice((1, 5, 12))
        plan = random.choices(list(deeds), list(deeds.values()), k=random.randint(6, 28))
        if self.scenario.restores and not self._elects:  # a restore is an edit of the Lease
            first, second = sorted(random.sample(range(len(plan) + 2), 2))
            plan.insert(first, self.back_up)
            plan.insert(second, self.restore)
        for deed in plan:
            await asyncio.sleep(random.expovariate(1 / pace) if random.random() < 0.8 else 0.01)
            deed()
        await asyncio.sleep(random.uniform(0, 40))

    async def _calm(self):
        self.note("the faults stop")
        self._stormy, self.weather = False, Weather()
        self._gcd.lead(True)
        await process.set_pause(self, False)
        self.controllers.collecting = True
        self.controllers.wake()
        self._settle_down()
        while True:
            await self.until_clean()
            calls, serial = self.calls, self._changes()
            await asyncio.sleep(QUIET_SECONDS)
            if self._changes() == serial:
                break
        if self.calls - calls > MOST_QUIET_CALLS:
            made = f"{self.calls - calls} calls in {QUIET_SECONDS:g}s"
            raise ViolationError("rest", f"gcd made {made}, with nothing to do")

    def _settle_down(self):
        if self.random.random() < 0.7:
            self.people.install("Tenant")
        for _ in range(self.random.choice((0, 0, 6))):
            self.people.make_owner()
        for _ in range(self.random.choice((0, 20))):
            self.people.finish_workload()

    def _leftovers(self):
        return leftovers(self.config, self.store)

    async def until_clean(self):
        left, serial = None, None
        while True:
            now = self.loop.time()
            if serial != self._changes():
                serial, found = self._changes(), self._leftovers()
                if found != left:
                    left, since, asked = found, now, now
            if not left and not self.controllers.busy:
                return
            if left and now - since > self.patience:
                raise ViolationError(left[0][0], f"{left[0][1]}, {self.patience:g}s into the calm")
            if now - asked >= APPROVE_AFTER and self._may_hold():
                asked = now + (now - since) / 2
                await process.approve(self)
            await asyncio.sleep(LOOK_EVERY)

    def _changes(self):
        """How many there have been, apart from the Lease's, which never rests."""
        return self.store.serial - len(self.store.by_key.get(LEASE, ()))

    def _may_hold(self):
        return bool(self.config["breaker"]) or any(
            policy["unseenGrace"] == "never" or "finalizers" in policy or "whenServing" in policy
            for policy in self.config["policies"]
        )

    def back_up(self):
        self._backup = self.store.back_up()
        self.note("etcd is backed up")

    def restore(self):
        self.note("etcd is restored")
        self.tally["restore"] += 1
        self.server.restore(self._backup)
        self.oracle.restored()

    def _stand_by(self):
        self._gcd.lead(False)
        self.later(self.random.uniform(1, 40), self._gcd.lead, True)

    def _come_between(self):
        random = self.random
        anyone = random.choice(list(self._gcds.values())) if random.random() < 0.3 else None
        what = random.choice((PARTITION, NO_RENEWALS, SLOW_RENEWALS))
        self.trouble(what, random.uniform(3, 45), anyone)

    def _pause(self):
        self._spawn(process.set_pause(self, True))
        self.later(self.random.uniform(1, 60), lambda: self._spawn(process.set_pause(self, False)))

    def _outage(self):
        kind = self.random.choice(("Tenant", "Tenant", "Pod", "Gadget", *self.scenario.kinds))
        self.weather.outages[kind] = status = self.random.choice((403, 404, 500))
        self.note(f"every call for {kind} fails with {status}")
        self.later(self.random.uniform(1, 50), self.weather.outages.pop, kind, None)

    def _spawn(self, command):
        self._watch(self.loop.create_task(command))

    def _watch(self, task):
        task.add_done_callback(lambda task: task.cancelled() or task.result())

    def _note_change(self, change):
        what = "is gone"
        if body := change.after:
            hidden = (
                "apiVersion",
                "kind",
                "name",
                "namespace",
                "creationTimestamp",
                "managedFields",
            )
            fields = body["data"] if change.key == STATE else body["metadata"] | body
            shown = {k: v for k, v in fields.items() if k not in (*hidden, "metadata")}
            what = " ".join(f"{name}={value}" for name, value in shown.items())
        self.note(f"#{change.version} {change.key} {what}")
