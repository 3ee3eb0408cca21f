"""Starting each collector as its users would, and reading what it costs from /proc."""

import itertools
import json
import os
import secrets
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from bench.rig import objects
from gcd.sandbox.processes import Child, reserved_port

# A contender may also be the Path of another checkout of gcd.
GCD, BUILT_IN, BARE = "gcd", "built-in", "bare client"
HERE = Path(__file__).parents[2]
LIFTED = 5000
READY = '"ready"'  # in its log

_JOURNAL_KEY = secrets.token_hex(32)
_serial = itertools.count()


class Process:
    def __init__(self, child, ready_after=0.0, url=""):
        self.child = child
        self.ready_after = ready_after
        self.url = url
        self._proc = Path(f"/proc/{child.pid}")

    def mebibytes(self, field="VmHWM"):
        lines = (self._proc / "status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024

    def cpu_seconds(self):
        fields = (self._proc / "stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def sockets(self):
        count = 0
        for descriptor in (self._proc / "fd").iterdir():
            with suppress(FileNotFoundError):
                count += os.readlink(descriptor).startswith("socket:")
        return count

    def objects_at_ready(self):
        line = next(line for line in self.child.log().splitlines() if READY in line)
        return json.loads(line)["objects"]

    def settle(self, busy=0.04):
        """Wait until it has digested its start, and uses no more than this share of a core."""

        def is_calm():
            before = self.cpu_seconds()
            time.sleep(0.5)
            return round(self.cpu_seconds() - before, 2) <= busy * 0.5

        self.child.wait_for(is_calm, f"{self.child.name} to come to rest", 600)


def write_config(folder, *, lifted=True, **settings):
    """Everything is on, as installed. The breaker's limits are above every wave."""
    name = f"gcd-{next(_serial)}"
    (folder / "journal.key").write_text(_JOURNAL_KEY)
    config = {
        "mode": "enforce",
        "breaker": {"maxDeletes": 10_000_000, "maxOwnersPercent": 100},
        "journal": {"path": f"{name}.db", "keyFile": "journal.key"},
        "limits": {"requestsPerSecond": LIFTED} if lifted else {},
        "policies": [objects.POLICY],
    }
    path = folder / f"{name}.json"
    path.write_text(json.dumps(config | settings))
    return path


def command(*arguments):
    return [sys.executable, "-Pm", "gcd", *map(str, arguments)]


def environment(checkout=HERE):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("OTEL_", "GCD_"))}
    return inherited | {"PYTHONPATH": str(checkout)}


def checkout_of(contender):
    return contender if isinstance(contender, Path) else HERE


@contextmanager
def gcd(folder, kubeconfig, *, wait=True, checkout=HERE, **settings):
    with reserved_port() as port, reserved_port() as ui_port:
        http = {"listen": f"127.0.0.1:{port}", "ui": f"127.0.0.1:{ui_port}"}
        path = write_config(folder, http=http, **settings)
        run = command("run", "-c", path, "--kubeconfig", kubeconfig)
        began = time.perf_counter()
        child = Child(run, path.with_suffix(".log"), env=environment(checkout), name="gcd")
        try:
            if wait:
                child.wait_for(lambda: READY in child.log(), "gcd to be ready", 900)
            yield Process(child, time.perf_counter() - began, f"http://127.0.0.1:{port}")
        finally:
            child.stop()


@contextmanager
def running(contender, plane, *, lifted=True):
    if contender == BARE:
        yield None
    elif contender != BUILT_IN:
        checkout = checkout_of(contender)
        with gcd(plane.folder, plane.kubeconfig, lifted=lifted, checkout=checkout) as process:
            yield process
    else:
        flags = [f"--kube-api-qps={LIFTED}", f"--kube-api-burst={LIFTED}"] if lifted else []
        began = time.perf_counter()
        child = plane.start_controller_manager(garbage_collector=True, controllers=(), flags=flags)
        try:
            yield Process(child, time.perf_counter() - began)
        finally:
            plane.stop_controller_manager()
