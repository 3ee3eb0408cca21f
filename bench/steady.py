"""What gcd costs over time: at rest, while Pods churn, and while owners do too."""

import itertools
import re
import statistics
import time

import urllib3

from bench.large import workloads
from bench.large.series import FIRST_TEAM
from bench.report import progress
from bench.rig import objects, requests
from gcd.sandbox.waiting import wait_until

PODS_PER_SECOND = 50
OWNERS_PER_SECOND = 10
AFTER_START = 10  # seconds in which gcd still reads discovery, a few more times


class Turnover:
    """Each second's step creates a batch of objects, and deletes the batch before."""

    def __init__(self, api, unit, create_batch):
        self.unit, self.deleted = unit, 0
        self._api, self._create_batch, self._earlier = api, create_batch, []

    def step(self):
        fresh = self._create_batch()
        self.finish()
        self._earlier = fresh

    def finish(self):
        self.deleted += sum(map(self._api.delete, self._earlier))
        self._earlier = []


def pods(api, teams):
    """They come and go in the teams' namespaces, and use those teams' objects."""
    numbers, run = itertools.count(), time.time_ns()

    def pod(number):
        team = FIRST_TEAM + number % teams
        return workloads.pod(f"brief-{run}-{number}", f"team-{team}", f"web-{team}")

    def create_batch():
        return api.create_many(map(pod, itertools.islice(numbers, PODS_PER_SECOND)))

    return Turnover(api, "Pods/s", create_batch)


def owners(api):
    """Each has three ConfigMaps, which are gcd's to delete."""
    names = (f"tenant-{time.time_ns()}-{n}" for n in itertools.count())

    def create_batch():
        made = api.create_many(map(objects.owner, itertools.islice(names, OWNERS_PER_SECOND)))
        api.create_many(
            objects.dependent("ConfigMap", f"{owner['metadata']['name']}-{n}", owner)
            for owner in made
            for n in range(3)
        )
        return made

    return Turnover(api, "owners/s", create_batch)


def observe(plane, process, seconds, turnovers=()):
    """A figure that stays flat is the same in the run's second quarter as in its last."""
    mark, cpu, began, samples = plane.audit.mark(), process.cpu_seconds(), time.monotonic(), []
    while (elapsed := time.monotonic() - began) < seconds:
        for turnover in turnovers:
            turnover.step()
        # Reading the metrics costs gcd some CPU, as a scrape by Prometheus would.
        if elapsed >= len(samples) * seconds / 12:
            samples.append((process.mebibytes("VmRSS"), _tasks(process), process.sockets()))
        time.sleep(max(0, began + elapsed + 1 - time.monotonic()))
    for turnover in turnovers:
        turnover.finish()
    used, events = process.cpu_seconds() - cpu, requests.since(plane, mark)
    figures = {each.unit: each.deleted / elapsed for each in turnovers}
    figures |= {"% of a core": 100 * used / elapsed, **requests.totals(events)}
    progress("\n".join(requests.breakdown(events)))
    quarter = max(1, len(samples) // 4)
    for name, values in zip(("MiB", "tasks", "sockets"), zip(*samples, strict=True), strict=True):
        figures[f"{name}, early"] = statistics.median(values[: 2 * quarter][-quarter:])
        figures[f"{name}, late"] = statistics.median(values[-quarter:])
    _wait_for_dependents(plane.api)
    return figures


def _wait_for_dependents(api):
    def gone():
        return not api.list("v1", "ConfigMap", objects.NAMESPACE, selector=objects.LABEL)

    wait_until(gone, 600, "gcd to delete the owners' ConfigMaps")


def _tasks(process):
    metrics = urllib3.request("GET", f"{process.url}/metrics").data.decode()
    return float(re.search(r"^gcd_tasks\S* (\S+)$", metrics, re.MULTILINE)[1])
