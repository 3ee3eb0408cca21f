"""`python -m tests.simulator`"""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial

from tests.simulator.clouds import PLOTS as CLOUD_PLOTS
from tests.simulator.clouds import plot_of
from tests.simulator.disks.run import PLOT as DISKS
from tests.simulator.disks.run import simulate_disks
from tests.simulator.expiry.plots import PLOTS as EXPIRY_PLOTS
from tests.simulator.expiry.run import PLOT as EXPIRY
from tests.simulator.expiry.run import simulate_expiry
from tests.simulator.guards import thin_slices
from tests.simulator.plots import PLOTS
from tests.simulator.run import simulate

MOST_SHOWN = 20
PROGRESS_EVERY = 1000


def _positive(text):
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _parse(arguments):
    parser = argparse.ArgumentParser(
        prog="python -m tests.simulator", description="Hunt for wrong deletions and for leaks."
    )
    parser.add_argument("--seeds", type=_positive, default=20_000, help="how many (20000)")
    parser.add_argument("--start", type=int, default=0, help="the first seed (0)")
    parser.add_argument("--jobs", type=_positive, default=1, help="how many processes (1)")
    parser.add_argument("--seed", type=int, help="run this seed alone")
    parser.add_argument("--trace", action="store_true", help="with --seed, print all that happens")
    parser.add_argument(
        "--plot",
        choices=[*PLOTS, DISKS, EXPIRY, *EXPIRY_PLOTS, *CLOUD_PLOTS],
        help="play this in place of the storm",
    )
    parser.add_argument(
        "--sliced", action="store_true", help="decide every cascade in slices, as if it were large"
    )
    options = parser.parse_args(arguments)
    if options.trace and options.seed is None:
        parser.error("--trace needs --seed")
    return options


def _play(seed, *, plot, trace=False):
    """Every tenth seed is about disks, and three in ten are about expiry and disuse."""
    if cloud := CLOUD_PLOTS.get(plot or plot_of(seed)):
        return cloud(seed, trace=trace)
    if plot == DISKS or (not plot and seed % 10 == 9):
        return simulate_disks(seed, trace=trace)
    if plot in (EXPIRY, *EXPIRY_PLOTS) or (not plot and seed % 10 in (1, 4, 7)):
        return simulate_expiry(seed, trace=trace, plot=plot or EXPIRY)
    return simulate(seed, trace=trace, plot=plot)


def _play_sliced(seed, **options):
    with thin_slices():
        return _play(seed, **options)


def main(arguments=None):
    options = _parse(arguments)
    play = partial(_play_sliced if options.sliced else _play, plot=options.plot)
    if options.seed is not None:
        result = play(options.seed, trace=options.trace)
        print(*result.trace, result, sep="\n")
        return int(bool(result.broken))

    seeds = range(options.start, options.start + options.seeds)
    began, tally, failures = time.monotonic(), Counter(), Counter()
    with ExitStack() as stack:
        results = map(play, seeds)
        if options.jobs > 1:
            pool = ProcessPoolExecutor(options.jobs)
            stack.callback(pool.shutdown, cancel_futures=True)
            results = pool.map(play, seeds, chunksize=20)
        for done, result in enumerate(results, 1):
            tally += result.tally
            if result.broken:
                failures[result.broken] += 1
                if failures[result.broken] <= MOST_SHOWN:
                    print(result, *["--sliced"] * options.sliced, flush=True)
            if not done % PROGRESS_EVERY:
                print(f"{done:,} seeds, {failures.total():,} failed", file=sys.stderr)
    print(", ".join(f"{name}: {count:,}" for name, count in sorted(tally.items())))
    passed, seconds = len(seeds) - failures.total(), time.monotonic() - began
    broken = "".join(f"; {count:,} break {name!r}" for name, count in failures.items())
    print(f"{passed:,} of {len(seeds):,} seeds pass, in {seconds:.0f}s{broken}")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
