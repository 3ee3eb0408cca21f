"""Playing the scenes, and summing up."""

import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import urllib3

from gcd.sandbox import binaries
from gcd.sandbox.control_plane import ControlPlane
from gcd.sandbox.demo.isolation import isolated_environment
from gcd.sandbox.demo.narrator import Narrator
from gcd.sandbox.demo.scenes import SCENES
from gcd.sandbox.demo.stage import GRACE, Stage
from gcd.sandbox.errors import SandboxError
from gcd.sandbox.gcd_state import remove_gcd_state


@contextmanager
def staged(names: Sequence[str], narrator: Narrator) -> Iterator[Stage]:
    """A control plane that suits these scenes, with their kinds installed."""
    wanted = (SCENES[name].kubernetes for name in names)
    version = next(filter(None, wanted), binaries.DEFAULT_VERSION)
    with isolated_environment(), ExitStack() as cleanup:
        for program in ("etcd", "kube-apiserver", "kube-controller-manager"):
            binaries.server(program, version)  # a download draws its own progress bar
        with narrator.waiting("starting etcd and kube-apiserver"):
            stage = Stage(
                cleanup.enter_context(ControlPlane(version, audit=True)), narrator, cleanup
            )
            for name in names:
                SCENES[name].install(stage)
        release = stage.api.request("GET", "/version").json()["gitVersion"].partition("-")[0]
        narrator.note("gcd demo", "bold")
        narrator.note(
            f"A throwaway Kubernetes {release} on loopback: the real etcd, API server and built-in "
            f"collector, with no nodes. gcd is the real one too, with its waits cut to {GRACE}. "
            "Each outcome is checked before it is printed."
        )
        yield stage


def play(stage: Stage, names: Sequence[str]) -> bool:
    """Whether every expectation held. A scene that fails does not stop the next."""
    narrator, began = stage.narrator, time.monotonic()
    failures: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        scene = SCENES[name]
        narrator.title(f"{number}/{len(names)} {scene.title}", f"Stand-ins: {scene.stand_ins}")
        stage.last_daemon = None
        try:
            scene.play(stage)
        except (SandboxError, urllib3.exceptions.HTTPError) as error:
            failures[name] = str(error).partition("\n")[0]
            narrator.say("failed", failures[name])
            narrator.verbatim(str(error).splitlines()[1:] or _last_words(stage), "dim")

    narrator.title("Summary")
    for name in names:
        text = failures.get(name) or SCENES[name].moral
        narrator.say("failed" if name in failures else "good", f"{name:<10} {text}")
    passed = len(names) - len(failures)
    narrator.act(f"{passed} of {len(names)} went as expected, in {time.monotonic() - began:.0f} s.")
    return not failures


def invite(stage: Stage, pid: int) -> None:
    # The scenes' gcd has ended, and `doctor` would report that as a fault.
    remove_gcd_state(stage.api)
    stage.act("The control plane is still up. To use it:")
    export = f"export KUBECONFIG={shlex.quote(str(stage.plane.kubeconfig))}"
    stage.narrator.verbatim([export, "gcd doctor"], "cyan")
    stage.act("To stop it and remove its files:")
    stage.narrator.verbatim([f"kill {pid}"], "cyan")


def _last_words(stage: Stage) -> list[str]:
    return stage.last_daemon.log().splitlines()[-10:] if stage.last_daemon else []
