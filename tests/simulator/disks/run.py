"""One seed of disks: a storm of faults and changes, then calm, in which all garbage must go."""

import asyncio
import json
import traceback
from collections import Counter
from random import Random

from tests.simulator.disks.bodies import CLAIM, CLUSTER, SNAPSHOT, STORAGE, VOLUME, body_of, every
from tests.simulator.disks.cloud import (
    ACCOUNT,
    ACTIONS,
    OTHER_ACCOUNT,
    Account,
    FaultyCloud,
    MemoryCloud,
)
from tests.simulator.disks.oracle.leftovers import leftovers
from tests.simulator.disks.oracle.needs import settings_of
from tests.simulator.disks.oracle.writes import Oracle
from tests.simulator.disks.people import People
from tests.simulator.disks.process import DiskProcess, approve
from tests.simulator.disks.server import StorageServer
from tests.simulator.disks.wire import CloudWeather
from tests.simulator.faults import Weather
from tests.simulator.loop import SpinError, VirtualLoop
from tests.simulator.objects import STATE, key_of
from tests.simulator.oracle.needs import seconds
from tests.simulator.oracle.windows import every as windows_every
from tests.simulator.oracle.writes import ViolationError
from tests.simulator.process import set_pause
from tests.simulator.run import Result
from tests.simulator.store import Store

PLOT = "disks"
MOST_STEPS = 100_000
LOOK_EVERY = 15.0
# Beyond one sweep: longer than a silent watch, the longest wait and the longest backoff together.
PATIENCE = 750.0
PROMPTLY = 150.0  # longer than the longest wait, and shorter than any periodic pass
MANNERLY = 0.35  # the share of the seeds whose policy may warn, and have windows
LONGEST_NOTICE = 400.0  # a warning, and a closed window before each step
LONGEST_RESTART = 30.0
SNAPSHOT_RETRIED_AFTER = 3600.0
QUIET_SECONDS = 60.0
MOST_QUIET_CALLS = 100


def simulate_disks(seed, *, trace=False, script=None):
    return played(DiskRun, seed, trace, script)


def played(run_type, seed, trace, script=None):
    """A `script` that is given the run takes the place of the storm and the calm."""
    run = run_type(seed, trace)
    broken = message = ""
    try:
        run.loop.run((script or run_type.play)(run), MOST_STEPS)
    except ViolationError as violation:
        broken, message = violation.promise, str(violation)
    except SpinError as error:
        broken, message = "rest", str(error)
    except Exception:
        broken, message = "no-exception", traceback.format_exc()
    return Result(seed, broken, message, run.trace, run.tally + run.oracle.tally, run.plot)


class DiskRun:
    plot = PLOT
    cloud_type, faulty_cloud_type, people_type = MemoryCloud, FaultyCloud, People
    provider = ()  # the policy's keys that choose its cloud

    def __init__(self, seed, tracing):
        self.random = random = Random(f"disks {seed}")
        self.loop = VirtualLoop()
        self.trace, self.tally, self.calls = [], Counter(), 0
        self.store = Store(self.loop.time)
        self.store.create(body_of("Namespace", "kube-system", {}))
        large = random.choice(((VOLUME,), (VOLUME, CLAIM))) if random.random() < 0.06 else ()
        self.server = StorageServer(self.store, large)
        self.weather, self.cloud_weather = Weather.drawn(random), CloudWeather.drawn(random)
        self.account = Account(self)
        self.oracle = Oracle(self.store, self.cloud_weather.lag)
        self.people = self.people_type(self)
        self._breaker = random.random() < 0.25 and {
            "maxDeletes": random.randint(1, 3),
            "window": random.choice(("120s", "600s")),
        }
        self._name = {"clusterName": CLUSTER} if random.random() < 0.75 else {}
        self._variety = Random(f"variety {seed}")  # what it draws shifts no other seed's story
        self._is_mannerly = self._variety.random() < MANNERLY
        self.config = self._draw_config()
        self.gcd = None
        self._next_account = ACCOUNT
        self._tracing, self._stormy = tracing, True
        if tracing:
            self.store.listeners.append(self._note_change)

    def providers(self, process=None):
        """A `DiskProcess` brings its own."""
        return {} if process else self.cloud_type(self).providers

    def note(self, text):
        if self._tracing:
            self.trace.append(f"{self.loop.time():9.3f}  {text}")

    def later(self, delay, deed, *arguments):
        """Nothing that the storm has planned happens after it."""
        self.loop.call_later(delay, lambda: self._stormy and deed(*arguments))

    def lag(self, kinds):
        until = self.loop.time() + self.random.uniform(5, 100)
        self.weather.lagging |= dict.fromkeys(kinds, until)
        self.note(f"the watches of {', '.join(kinds)} lag until {until:.3f}s")

    def kill(self):
        self.gcd.kill()

    def change_account(self):
        """gcd comes back with the credentials of an account that has no disks."""
        self.note("the credentials are another account's")
        self.tally["wrong account"] += 1
        self._next_account = OTHER_ACCOUNT
        self.kill()
        self.later(self.random.uniform(10, 60), self.kill)

    def configure(self, config):
        self.config = config
        self.note(f"config {json.dumps(config)}")
        self.tally["reload"] += 1
        self.gcd.reload()

    def start(self):
        self.note(f"config {json.dumps(self.config)}")
        self._spawn(self._supervise())

    async def play(self):
        self.start()
        self.people.populate()
        try:
            await self._storm()
            await self.calm()
            if not self._breaker and self.random.random() < 0.15:
                await self._drill()
        finally:
            self._tracing = False

    def _draw_config(self):
        """A retained disk never goes sooner than a released one, so a doubt may count as Retain."""
        pick, chance = self.random.choice, self.random.random
        wait = pick((0, 5, 20, 60))
        collect = {"released": f"{wait}s"} if chance() < 0.95 else {}
        collect |= {"retained": f"{wait + pick((0, 30))}s"} if collect and chance() < 0.4 else {}
        collect |= {"stray": pick(("5s", "40s"))} if self._name and chance() < 0.6 else {}
        volumes = self._name | {
            "collect": collect,
            "snapshot": chance() < 0.7,
            "keepSnapshots": pick(("30s", "150s", "1209600s", "1209600s")),
            "sweepEvery": pick(("45s", "120s", "600s")),
            "requestsPerSecond": pick((4, 50)),
            **dict(self.provider),
        }
        return {
            "mode": "enforce" if chance() < 0.93 else "report",
            "instance": {"namespace": STATE.namespace},
            "limits": {"workers": pick((1, 4, 32))},
            "breaker": self._breaker,
            "policies": [{"name": "disks", "volumes": volumes} | self._draw_manners()],
        }

    def _draw_manners(self):
        if not self._is_mannerly:
            return {}
        pick = self._variety.choice
        windows = pick(([], [windows_every(1, 25)], [windows_every(2, 50)]))
        return {"warn": pick(("0s", "5s", "20s", "70s")), "windows": windows}

    async def _supervise(self):
        for number in range(1, 1000):
            account, self._next_account = self._next_account, ACCOUNT
            self.gcd = DiskProcess(self, number, account if self._stormy else ACCOUNT)
            await asyncio.wait([self.gcd.task])
            if not self.gcd.task.cancelled():
                self.gcd.task.result()
            await asyncio.sleep(
                self.random.choice((0.1, 2, LONGEST_RESTART)) * self.random.random()
            )

    async def _storm(self):
        random = self.random
        deeds = self.people.deeds | {
            self.kill: 1,
            self.change_account: 0.2,
            lambda: self.gcd.stop(): 0.3,
            lambda: self.configure(self._draw_config()): 1,
            lambda: self.lag(random.sample(STORAGE, 2)): 1,
            self._stand_by: 0.7,
            self._pause: 0.7,
            self._outage: 0.7,
            self._deny: 1,
            self.server.compact: 0.4,
            lambda: self._spawn(approve(self)): 1 if self._breaker else 0,
        }
        pace = random.choice((1, 4, 10))
        for deed in random.choices(list(deeds), list(deeds.values()), k=random.randint(5, 20)):
            await asyncio.sleep(random.expovariate(1 / pace) if random.random() < 0.8 else 0.01)
            deed()
        await asyncio.sleep(random.uniform(0, 30))

    async def calm(self):
        self.note("the faults stop")
        self._stormy, self.weather, self.cloud_weather = False, Weather(), CloudWeather()
        if self.gcd.cloud.account_id != ACCOUNT:
            self.kill()
        self.gcd.lead(True)
        await set_pause(self, False)
        tidy = self.random.random() < 0.9  # a person deletes failed snapshots, to try again sooner
        sweep = seconds(settings_of(self.config)["sweepEvery"])
        while True:
            await self._until_clean(tidy, PATIENCE + sweep)
            calls, serial = self.calls, self.store.serial
            await asyncio.sleep(QUIET_SECONDS)
            if self.store.serial == serial:
                break
        if self.calls - calls > MOST_QUIET_CALLS:
            made = f"{self.calls - calls} calls in {QUIET_SECONDS:g}s"
            raise ViolationError("rest", f"gcd made {made}, with nothing to do")

    async def _drill(self):
        """With no sweep to help, events alone must carry a disk from its release to its end."""
        self.tally["drill"] += 1
        config = self._draw_config() | {"mode": "enforce"}
        settings_of(config).update(sweepEvery="86400s", keepSnapshots="1209600s")
        self.configure(config)
        self.kill()
        await self._until_clean(tidy=False)
        await asyncio.sleep(LONGEST_RESTART + LOOK_EVERY)
        disk = self.people.provision()
        self.people.add_attachment(disk)
        for deed in (self.people.release, self.people.let_go):
            await asyncio.sleep(5)
            deed(disk)
        await self._until_clean(tidy=False, patience=PROMPTLY)

    async def _until_clean(self, tidy, patience=PATIENCE):
        left = serial = None
        patience += LONGEST_NOTICE * self._is_mannerly
        while True:
            now, state = self.loop.time(), self.store.objects
            failed = [each for each in every(SNAPSHOT, state) if each["state"] == "error"]
            for snapshot in failed if tidy else ():
                self.store.erase(key_of(snapshot))
            if serial != self.store.serial:
                serial = self.store.serial
                found = leftovers(self.config, self.store, self.oracle.deleted, self.oracle.warned)
                if found != left:
                    left, since, asked = found, now, now
            if not left:
                return
            if now - since > patience + SNAPSHOT_RETRIED_AFTER * bool(failed):
                raise ViolationError("no-leak", f"{left[0]}, after {now - since:.0f}s of calm")
            if now >= asked and STATE in state and '"trip"' in state[STATE]["data"]["state.json"]:
                asked = now + (now - since) / 2
                await approve(self)
            await asyncio.sleep(LOOK_EVERY)

    def _stand_by(self):
        self.gcd.lead(False)
        self.later(self.random.uniform(1, 40), self.gcd.lead, True)

    def _pause(self):
        self._spawn(set_pause(self, True))
        self.later(self.random.uniform(1, 60), lambda: self._spawn(set_pause(self, False)))

    def _outage(self):
        kind = self.random.choice((*STORAGE, "Namespace"))
        self.weather.outages[kind] = status = self.random.choice((403, 404, 500))
        self.note(f"every call for {kind} fails with {status}")
        self.later(self.random.uniform(1, 50), self.weather.outages.pop, kind, None)

    def _deny(self):
        self.cloud_weather.denied.add(action := self.random.choice(ACTIONS))
        self.later(self.random.uniform(1, 50), self.cloud_weather.denied.discard, action)

    def _spawn(self, command):
        task = self.loop.create_task(command)
        task.add_done_callback(lambda task: task.cancelled() or task.result())

    def _note_change(self, change):
        hidden = ("apiVersion", "kind", "name", "namespace", "creationTimestamp", "metadata")
        fields = change.after["metadata"] | change.after if change.after else {}
        what = " ".join(f"{name}={value}" for name, value in fields.items() if name not in hidden)
        self.note(f"#{change.version} {change.key} {what or 'is gone'}")
