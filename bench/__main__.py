"""`make bench`"""

import argparse
import compileall
import sys
from pathlib import Path

import uvloop

from bench.measures import LONG, USUAL, Measures
from bench.rig.contenders import HERE

MOST_SCALE = 5  # a team's number has room for 100,000, and `size` takes 20,000


def _positive(number):
    def positive_number(text):
        if not 0 < number(text) < float("inf"):
            raise ValueError(text)
        return number(text)

    return positive_number


def _options():
    parser = argparse.ArgumentParser(prog="python -m bench", description="Measure gcd.")
    add = parser.add_argument
    add("measures", nargs="*", help=f"by default {' '.join(USUAL)}; also {' '.join(LONG)}")
    add("--runs", type=_positive(int), default=3)
    add("--scale", type=_positive(float), default=1.0, help="multiplies sizes and durations")
    add("--grace", default="2s", help="the policy's grace, in the shapes")
    add("--patience", type=_positive(float), default=180, help="seconds that a shape may take")
    add("--seconds", type=_positive(float), help="how long idle, churn and pollers observe")
    add("--keep", type=Path, help="a folder in which to keep the large cluster, for later runs")
    add("--chart", type=Path, help="write an SVG chart here")
    add(
        "--against",
        type=lambda text: Path(text).resolve(),
        help="another checkout of gcd, to be the only rival",
    )
    options = parser.parse_args()
    if unknown := set(options.measures) - {*USUAL, *LONG}:
        parser.error(f"no such measure: {', '.join(sorted(unknown))}")
    if options.against and not (options.against / "gcd/__main__.py").exists():
        parser.error(f"{options.against} is no checkout of gcd")
    if options.scale > MOST_SCALE:
        parser.error(f"--scale goes up to {MOST_SCALE}")
    if sys.platform != "linux":
        parser.error("the benchmark reads /proc, so it needs Linux")
    return options


async def _measure(options):
    measures = Measures(options)
    try:
        for name in options.measures or USUAL:
            await measures.take(name)
    finally:
        measures.results.print()
    if options.chart:
        options.chart.write_text(measures.results.chart())


def main():
    options = _options()
    for checkout in filter(None, (HERE, options.against)):
        compileall.compile_dir(checkout / "gcd", quiet=1)  # as an installed wheel is
    uvloop.run(_measure(options))


main()
