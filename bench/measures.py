"""Each named measure: its sizes, its contenders and its turns."""

import inspect
from contextlib import asynccontextmanager
from functools import partial

from bench import expiry, footprint, replay, shapes, speed
from bench.report import Results, progress
from bench.rig import objects
from bench.rig.client import Client
from bench.rig.contenders import BARE, BUILT_IN, GCD
from gcd.sandbox.control_plane import ControlPlane
from gcd.sandbox.processes import scratch_folder

USUAL = (
    *shapes.SHAPES,
    "cascade",
    "small",
    "limits",
    "latency",
    "footprint",
    "events",
    "size",
    "ttl",
)
LONG = ("churn",)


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
            await getattr(self, name.replace("-", "_"))()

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
        async with _cluster() as cluster:
            for kind in objects.COLLECTIONS:
                run = partial(speed.latency, *cluster, kind=kind, samples=self._scaled(100))
                await self._compare(f"Owner deleted to {kind} gone", run)

    async def churn(self):
        seconds = self._scaled(1200)
        async with _cluster() as cluster:
            figures = await footprint.churn(*cluster, seconds)
        self.results.add(f"Churn for {seconds} s", GCD, figures)

    async def events(self):
        with scratch_folder() as folder:
            run = partial(replay.events, folder, count=self._scaled(100_000))
            await self._compare("Watch events", run, (GCD, replay.TYPED_WATCH))

    async def size(self):
        with scratch_folder() as folder:
            for count in map(self._scaled, (100_000, 1_000_000)):
                await self._compare(
                    f"Replay of {count:,}", lambda _, n=count: replay.size(folder, n), (GCD,)
                )

    async def footprint(self):
        owners = self._scaled(10_000)
        progress(f"creating {owners * 10:,} objects")
        async with _cluster() as (plane, client):
            await client.families("ConfigMap", owners, 9)
            run = partial(footprint.start, plane)
            await self._compare(f"Start with {owners * 10:,} objects", run, (GCD, BUILT_IN))

    async def ttl(self):
        count = self._scaled(100_000)
        progress(f"creating {count:,} objects with a TTL")
        async with _cluster() as (plane, _):
            expiry.create(plane.api, count)
            for key in expiry.EXPIRE:
                run = partial(expiry.start, plane, key)
                await self._compare(f"Start with {count:,} of {key}", run, (GCD, expiry.WITHOUT))

    def _scaled(self, count):
        return max(2, round(count * self._options.scale))

    async def _compare(self, measure, run, contenders=(GCD, BUILT_IN, BARE)):
        if self._options.against:
            contenders = (GCD, self._options.against)
        for turn in range(self._options.runs):
            # Each run starts with another contender, so that drift favours none.
            first = turn % len(contenders)
            for contender in contenders[first:] + contenders[:first]:
                figures = run(contender)
                if inspect.isawaitable(figures):
                    figures = await figures
                self.results.add(measure, contender, figures)
                shown = ", ".join(f"{value:,.2f} {unit}" for unit, value in figures.items())
                progress(f"{measure}, {contender}: {shown}")
