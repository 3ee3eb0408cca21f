"""What each command costs in the large cluster, with every preset on."""

import subprocess
import time
from contextlib import suppress

from bench.large import populations
from bench.rig import contenders
from bench.rig.contenders import BUILT_IN
from gcd.sandbox.processes import Child


def measure(plane, contender):
    if contender == BUILT_IN:
        with contenders.running(contender, plane) as process:
            return _start(process)
    checkout, settings = contenders.checkout_of(contender), {"policies": populations.every_preset()}
    config = ("-c", contenders.write_config(plane.folder, **settings))
    with contenders.gcd(plane.folder, plane.kubeconfig, checkout=checkout, **settings) as process:
        figures = _start(process) | {"objects at ready": process.objects_at_ready()}
        # A gcd that has `status` also publishes its config, so its commands need none.
        publishes = _has_status(checkout)
        if publishes:
            figures |= _run(plane, checkout, "status")
        own = () if publishes else config
        figures |= _run(plane, checkout, "explain", populations.EXPLAINED, *own)
        orphan = _run(plane, checkout, "explain", populations.ORPHAN, *own)
        figures |= {f"an orphan's {name}": value for name, value in orphan.items()}
    for name in ("plan", "doctor"):
        figures |= _run(plane, checkout, name, *config)
    return figures


def _start(process):
    process.settle()
    return {
        "start: s": process.ready_after,
        "start: CPU s": process.cpu_seconds(),
        "start: peak MiB": process.mebibytes(),
    }


def _has_status(checkout):
    command = contenders.command("status", "--help")
    done = subprocess.run(command, env=contenders.environment(checkout), capture_output=True)
    return done.returncode == 0


def _run(plane, checkout, name, *arguments):
    command = contenders.command(name, *arguments, "--kubeconfig", plane.kubeconfig)
    began, peak = time.perf_counter(), 0.0
    child = Child(command, plane.folder / f"{name}.log", env=contenders.environment(checkout))
    process = contenders.Process(child)
    # The peak that wait4 reports would start from this process's own.
    while child.running:
        with suppress(StopIteration):  # it has just ended, and has no memory
            peak = process.mebibytes()
        time.sleep(0.01)
    seconds = time.perf_counter() - began
    if status := child.wait():
        raise RuntimeError(f"gcd {name} exited with status {status}:\n{child.log()[-2000:]}")
    return {f"{name}: s": seconds, f"{name}: peak MiB": peak}
