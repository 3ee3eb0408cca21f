"""Each named measure: its sizes, its contenders and its turns."""

import inspect
import time
from contextlib import asynccontextmanager, contextmanager
from functools import partial

from bench import expiry, pollers, shapes, speed, steady
from bench.large import cluster as large_cluster
from bench.large import commands, etcd, populations
from bench.replay import runs as replay
from bench.report import Results, progress
from bench.rig import contenders, objects
from bench.rig.client import Client
from bench.rig.contenders import BARE, BUILT_IN, GCD
from bench.rig.relay import UNCOMPRESSED
from gcd.sandbox import bodies
from gcd.sandbox.control_plane import ControlPlane
from gcd.sandbox.processes import scratch_folder

USUAL = (*shapes.SHAPES, "cascade", "small", "limits", "latency", "footprint", "events")
LONG = ("large", "size", "idle", "churn", "pollers", "ttl", "serve")


@asynccontextmanager
async def _cluster(**options):
    with ControlPlane(**options) as plane:
        objects.install(plane.api)
        client = Client(plane)
        try:
            yield plane, client
        finally:
            await client.close()


class Measures:
    def __init__(self, options):
        self.results = Results()
        self._options = options

    async def take(self, name):
        if shape := shapes.SHAPES.get(name):
            waits = {"grace": self._options.grace, "patience": self._options.patience}
            run = partial(shapes.measure, shape, scaled=self._scaled, **waits)
            await self._compare(name, run, (GCD,))
        else:
            await getattr(self, name)()

    async def cascade(self):
        size = self._scaled(10_000)
        async with _cluster() as cluster:
            run = partial(speed.cascade, *cluster, kind="ConfigMap", owners=1, each=size)
            await self._compare(f"Cascade of {size:,}", run)

    async def small(self):
        size = self._scaled(1000)
        async with _cluster() as cluster:
            for kind in objects.COLLECTIONS:
                run = partial(speed.cascade, *cluster, kind=kind, owners=size, each=3)
                await self._compare(f"{size:,} owners of 3 {kind}s", run)

    async def limits(self):
        async with _cluster() as cluster:
            run = partial(speed.default_limits, *cluster, size=self._scaled(10_000))
            await self._compare("Cascade at default rate limits", run, (GCD, BUILT_IN))

    async def latency(self):
        samples = self._scaled(100)
        async with _cluster() as cluster:
            for kind in objects.COLLECTIONS:
                run = partial(speed.latency, *cluster, kind=kind, samples=samples, rest=0.03)
                await self._compare(f"Owner deleted to {kind} gone", run)
            # So far apart, no deletion can use a proof that was read for the one before.
            run = partial(
                speed.latency, *cluster, kind="ConfigMap", samples=self._scaled(11), rest=1.5
            )
            await self._compare("Owner deleted to ConfigMap gone, after a rest", run)

    async def large(self):
        with self._large_cluster() as plane:
            run = partial(commands.measure, plane)
            await self._compare("Large cluster", run, (GCD, BUILT_IN))

    async def serve(self):
        with self._large_cluster() as plane:
            large_cluster.serve(plane)

    async def idle(self):
        seconds = self._seconds(180)
        with self._steady() as (plane, process):
            self.results.add(
                f"Idle for {seconds:g} s", GCD, steady.observe(plane, process, seconds)
            )
            pods = steady.pods(plane.api, self._scaled(2000))
            figures = steady.observe(plane, process, seconds, [pods])
            self.results.add(f"Pods churn for {seconds:g} s", GCD, figures)

    async def churn(self):
        seconds = self._seconds(1200)
        with self._steady() as (plane, process):
            turnovers = [steady.pods(plane.api, self._scaled(2000)), steady.owners(plane.api)]
            figures = steady.observe(plane, process, seconds, turnovers)
            self.results.add(f"Pods and owners churn for {seconds:g} s", GCD, figures)

    async def pollers(self):
        count, interval = self._scaled(10_000), min(60, self._scaled(60))
        with ControlPlane(audit=True, apiserver_flags=[UNCOMPRESSED]) as plane:
            pollers.fill(plane.api, count)
            measured = await pollers.measure(plane, self._seconds(300), interval)
        for contender, figures in measured.items():
            self.results.add(f"{count:,} TTLs, polled every {interval} s", contender, figures)

    async def events(self):
        with scratch_folder() as folder:
            run = partial(replay.events, folder, count=self._scaled(100_000))
            await self._compare("Watch events", run, (GCD, replay.TYPED_WATCH))

    async def size(self):
        with scratch_folder() as folder:
            for teams in (self._scaled(2000), 10 * self._scaled(2000)):
                run = partial(replay.size, folder, teams=teams)
                await self._compare(f"Replay of {teams:,} namespaces", run, (GCD,))

    async def footprint(self):
        owners = self._scaled(10_000)
        population = populations.families(owners)
        progress(f"creating {owners * 10:,} objects")
        async with _cluster() as (plane, _):
            etcd.fill(plane, population)
            etcd.wait_until_served(plane.api, population)
            run = partial(speed.start, plane)
            await self._compare(f"Start with {owners * 10:,} objects", run, (GCD, BUILT_IN))

    async def ttl(self):
        count = self._scaled(100_000)
        progress(f"creating {count:,} objects with a TTL")
        async with _cluster() as (plane, _):
            expiry.create(plane.api, count)
            for key in expiry.EXPIRE:
                run = partial(expiry.start, plane, key)
                await self._compare(f"Start with {count:,} of {key}", run, (GCD, expiry.WITHOUT))

    def _large_cluster(self, **options):
        sizes = self._scaled(2000), min(300, self._scaled(300))
        return large_cluster.running(*sizes, self._options.keep, **options)

    @contextmanager
    def _steady(self):
        """gcd in the large cluster, with every preset on, once it has come to rest."""
        policy = objects.POLICY | {"dependents": [{"kind": "ConfigMap"}]}
        settings = {"lifted": False, "policies": [*populations.every_preset(), policy]}
        with self._large_cluster(audit=True) as plane:
            if not plane.api.exists(home := bodies.namespace(objects.NAMESPACE)):
                plane.api.create(home)
            with contenders.gcd(plane.folder, plane.kubeconfig, **settings) as process:
                process.settle()
                time.sleep(steady.AFTER_START)
                yield plane, process

    def _seconds(self, usual):
        return self._options.seconds or self._scaled(usual)

    def _scaled(self, count):
        return max(2, round(count * self._options.scale))

    async def _compare(self, measure, run, field=(GCD, BUILT_IN, BARE)):
        if self._options.against:
            field = (GCD, self._options.against)
        for turn in range(self._options.runs):
            # Each run starts with another contender, so that drift favours none.
            first = turn % len(field)
            for contender in field[first:] + field[:first]:
                figures = run(contender)
                if inspect.isawaitable(figures):
                    figures = await figures
                self.results.add(measure, contender, figures)
                shown = ", ".join(f"{value:,.2f} {unit}" for unit, value in figures.items())
                progress(f"{measure}, {contender}: {shown}")
