"""`make bench`"""

import argparse
import compileall
import sys
from functools import partial
from pathlib import Path

import uvloop

import gcd
from bench import expiry, footprint, objects, replay, speed
from bench.client import Client
from bench.contenders import BARE, BUILT_IN, GCD
from bench.report import Results
from gcd.sandbox.control_plane import ControlPlane
from gcd.sandbox.processes import scratch_folder

USUAL = ("cascade", "small", "limits", "latency", "footprint", "events", "size", "ttl")
OBSERVED_USER = "user-0"


class Bench:
    """Each public method is a measure."""

    def __init__(self, plane, client, folder, options):
        self.results = Results()
        self._plane = plane
        self._client = client
        self._folder = folder
        self._options = options

    async def cascade(self):
        size = self._scaled(10_000)
        run = partial(
            speed.cascade, self._plane, self._client, kind="ConfigMap", owners=1, each=size
        )
        await self._compare(f"Cascade of {size:,}", run)

    async def small(self):
        size = self._scaled(1000)
        for kind in ("Gadget", "ConfigMap"):
            run = partial(speed.cascade, self._plane, self._client, kind=kind, owners=size, each=3)
            await self._compare(f"{size:,} owners of 3 {kind}s", run)

    async def limits(self):
        run = partial(speed.default_limits, self._plane, self._client, size=self._scaled(10_000))
        await self._compare("Cascade at default rate limits", run, (GCD, BUILT_IN))

    async def latency(self):
        for kind in ("Gadget", "ConfigMap"):
            run = partial(
                speed.latency, self._plane, self._client, kind=kind, samples=self._scaled(100)
            )
            await self._compare(f"Owner deleted to {kind} gone", run)

    async def churn(self):
        seconds = self._scaled(1200)
        figures = await footprint.churn(self._plane, self._client, seconds)
        self.results.add(f"Churn for {seconds} s", GCD, figures)

    async def events(self):
        run = partial(replay.events, self._folder, count=self._scaled(100_000))
        await self._compare("Watch events", run, (GCD, replay.TYPED_WATCH))

    async def size(self):
        for count in map(self._scaled, (100_000, 1_000_000)):
            await self._compare(
                f"Replay of {count:,}", lambda _, n=count: replay.size(self._folder, n), (GCD,)
            )

    async def footprint(self):
        owners, seconds = self._scaled(10_000), self._scaled(180)
        _progress(f"creating {owners * 10:,} objects")
        await self._client.families("ConfigMap", owners, 9)
        run = partial(footprint.start, self._plane)
        await self._compare(f"Start with {owners * 10:,} objects", run, (GCD, BUILT_IN))
        user = self._plane.new_user()
        assert user.name == OBSERVED_USER
        figures = await footprint.idle(self._plane, self._folder, user, seconds)
        self.results.add(f"Idle for {seconds} s", GCD, figures)

    async def ttl(self):
        count, seconds = self._scaled(100_000), self._scaled(180)
        _progress(f"creating {count:,} objects with a TTL")
        with scratch_folder() as folder:
            flags = footprint.audit_flags(folder, OBSERVED_USER)
            with ControlPlane(apiserver_flags=flags) as plane:
                objects.install(plane.api)
                expiry.create(plane.api, count)
                for key in expiry.EXPIRE:
                    run = partial(expiry.start, plane, key)
                    await self._compare(
                        f"Start with {count:,} of {key}", run, (GCD, expiry.WITHOUT)
                    )
                settings = expiry.settings("gcd/expires")
                figures = await footprint.idle(plane, folder, plane.new_user(), seconds, **settings)
        self.results.add(f"Idle for {seconds} s with {count:,} TTLs", GCD, figures)

    def _scaled(self, count):
        return max(2, round(count * self._options.scale))

    async def _compare(self, measure, run, contenders=(GCD, BUILT_IN, BARE)):
        if self._options.against and BUILT_IN in contenders:
            contenders = (GCD, self._options.against)
        for turn in range(self._options.runs):
            # Each run starts with another contender, so that drift favours none.
            first = turn % len(contenders)
            for contender in contenders[first:] + contenders[:first]:
                figures = await run(contender)
                self.results.add(measure, contender, figures)
                shown = ", ".join(f"{value:,.2f} {unit}" for unit, value in figures.items())
                _progress(f"{measure}, {contender}: {shown}")


def _progress(text):
    print(text, file=sys.stderr, flush=True)


async def _measure(options):
    with scratch_folder() as folder:
        flags = footprint.audit_flags(folder, OBSERVED_USER)
        with ControlPlane(apiserver_flags=flags) as plane:
            objects.install(plane.api)
            client = Client(plane)
            bench = Bench(plane, client, folder, options)
            try:
                # `footprint` leaves its objects behind, so it comes last.
                for name in sorted(options.measures or USUAL, key="footprint".__eq__):
                    await getattr(bench, name)()
            finally:
                await client.close()
                bench.results.print()
    if options.chart:
        options.chart.write_text(bench.results.chart())


def main():
    parser = argparse.ArgumentParser(prog="python -m bench", description="Measure gcd.")
    parser.add_argument("measures", nargs="*", help=f"by default {' '.join(USUAL)}; also churn")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies sizes and durations")
    parser.add_argument("--chart", type=Path, help="write an SVG chart here")
    parser.add_argument(
        "--against",
        type=lambda text: Path(text).resolve(),
        help="another checkout of gcd, to be the only rival",
    )
    options = parser.parse_args()
    if unknown := set(options.measures) - {*USUAL, "churn"}:
        parser.error(f"no such measure: {', '.join(sorted(unknown))}")
    if options.against and not (options.against / "gcd/__main__.py").exists():
        parser.error(f"{options.against} is no checkout of gcd")
    if sys.platform != "linux":
        parser.error("the benchmark reads /proc, so it needs Linux")
    compileall.compile_dir(Path(gcd.__file__).parent, quiet=1)  # as an installed wheel is
    if options.against:
        compileall.compile_dir(options.against / "gcd", quiet=1)
    uvloop.run(_measure(options))


main()
