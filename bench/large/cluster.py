"""The large cluster on a real API server, filled anew or from an etcd that was kept."""

import json
import signal
import threading
import time
from contextlib import contextmanager

from bench.large import etcd, populations
from bench.report import progress
from bench.rig import contenders
from gcd.sandbox.control_plane import ControlPlane


class _KeptPlane(ControlPlane):
    def __init__(self, data, **options):
        super().__init__(**options)
        self._data = data

    def _spawn(self, program, flags):
        own = [f"--data-dir={self._data}"] if program == "etcd" else []  # the last flag wins
        return super()._spawn(program, [*flags, *own])


@contextmanager
def running(teams, crds, keep=None, **options):
    """With `keep`, etcd's data lives in that folder, and is filled only the first time."""
    size, began = {"teams": teams, "crds": crds}, time.perf_counter()
    filled = keep and _holds(keep, size)
    population = populations.large(teams, crds)
    progress(f"{'starting' if filled else 'filling'} a cluster of {teams:,} namespaces")
    with _KeptPlane(keep / "etcd", **options) if keep else ControlPlane(**options) as plane:
        if not filled:
            etcd.fill(plane, population)
        etcd.wait_until_served(plane.api, population)
        if keep:
            (keep / "size.json").write_text(json.dumps(size))
        contenders.Process(plane.apiserver).settle(busy=0.2)
        progress(f"the cluster was up after {time.perf_counter() - began:.0f} s")
        yield plane


def _holds(keep, size):
    keep.mkdir(parents=True, exist_ok=True)
    if not (keep / "size.json").exists():
        return False
    if (kept := json.loads((keep / "size.json").read_text())) != size:
        raise SystemExit(f"{keep} holds a cluster of {kept}; give its --scale, or another folder")
    return True


def serve(plane):
    """Leave the cluster running, for a profiler, until Ctrl-C or SIGTERM."""
    config = contenders.write_config(plane.folder, policies=populations.every_preset())
    print(f"export KUBECONFIG={plane.kubeconfig} GCD_CONFIG={config}")
    print(f"# An object to explain: {populations.EXPLAINED}", flush=True)
    ended = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: ended.set())
    ended.wait()
