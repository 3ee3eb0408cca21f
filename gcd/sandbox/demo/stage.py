"""What a scene is given: the cluster, the real gcd, and ways to say only what was seen."""

import itertools
import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import urllib3

from gcd.core.model.objects import Body
from gcd.sandbox import bodies
from gcd.sandbox.audit import AuditEvent
from gcd.sandbox.control_plane import ControlPlane
from gcd.sandbox.demo.narrator import Narrator
from gcd.sandbox.errors import SandboxError, WaitTimeout
from gcd.sandbox.processes import Child, reserved_port
from gcd.sandbox.waiting import wait_until

T = TypeVar("T")

PATIENCE = 60.0
GRACE = "1s"
# As kubeadm does it, which gives the built-in collector its usual name.
_MANAGER_FLAGS = ("--use-service-account-credentials", "--kube-api-qps=200", "--kube-api-burst=400")


class ExpectationError(SandboxError):
    """The cluster did not do what the scene was about to say."""


@dataclass(frozen=True)
class Scene:
    title: str
    stand_ins: str
    moral: str  # for the summary, and printed only if every expectation held
    play: Callable[["Stage"], None]
    # The built-in collector looks for new kinds only every 30 s, so all come before it starts.
    install: Callable[["Stage"], object] = lambda _: None
    kubernetes: str | None = None


def preset(name: str, **overrides: Any) -> Body:
    return {"preset": name, "grace": GRACE, "unseenGrace": GRACE, **overrides}


class Stage:
    def __init__(self, plane: ControlPlane, narrator: Narrator, cleanup: ExitStack) -> None:
        self.plane = plane
        self.api = plane.api
        self.narrator = narrator
        self.cleanup = cleanup  # for what lasts as long as the control plane
        self.last_daemon: Child | None = None
        self._journal = plane.folder / "journal.db"
        self._serial = itertools.count()

    def act(self, title: str) -> None:
        self.narrator.act(title)

    def step(self, text: str) -> None:
        self.narrator.say("step", text)

    def until(self, condition: Callable[[], T | None], what: str) -> T:
        try:
            with self.narrator.waiting(f"waiting for {what}"):
                return wait_until(condition, PATIENCE, what)
        except WaitTimeout as error:
            raise ExpectationError(str(error)) from None

    def harm(self, text: str, seen: Callable[[], object], *, lasting: float = 0) -> None:
        self._observe("harm", text, seen, lasting)

    def good(self, text: str, seen: Callable[[], object], *, lasting: float = 0) -> None:
        self._observe("good", text, seen, lasting)

    def namespaces(self, *names: str) -> None:
        for name in names:
            self.api.create(bodies.namespace(name))

    def alive(self, *objects: Body) -> bool:
        """Each is the very object that was created, and is not Terminating."""
        for created in objects:
            metadata = (self.api.get(created) or {}).get("metadata", {})
            if metadata.get("uid") != created["metadata"]["uid"] or "deletionTimestamp" in metadata:
                return False
        return True

    def gone(self, *objects: Body) -> bool:
        return not any(map(self.api.exists, objects))

    def deleted_by_gcd(self, since: int) -> list[AuditEvent]:
        """In order, from the API server's audit log."""
        deletes = self.plane.audit.events(since, user=self.plane.admin.name, verb="delete")
        return [event for event in deletes if event.code < 300]

    def start_controllers(self, *, wait: bool = True) -> Child:
        with self.narrator.waiting("starting kube-controller-manager"):
            return self.plane.start_controller_manager(
                garbage_collector=True, flags=_MANAGER_FLAGS, wait=wait
            )

    def need_controllers(self) -> None:
        if self.plane.controller_manager is None:
            self.start_controllers()

    def doctor(self, check: str, name: str, *mentions: str) -> None:
        """Show the real doctor's finding on one object. It must mention these words."""
        self.act("The cause")
        self.narrator.say("command", "gcd doctor")
        output = self._finish("doctor", "-o", "json", "--interval=0.5s")
        report = json.loads("".join(output.partition("{")[1:]))  # warnings may come first
        for finding in report["items"]:
            if (finding["check"], finding["name"]) == (check, name):
                if all(word in finding["message"] for word in mentions):
                    self.narrator.say("quote", f"{finding['kind']}/{name}: {finding['message']}")
                    return
        raise ExpectationError(f"doctor has no {check} finding on {name} that names the cause")

    @contextmanager
    def daemon(self, *policies: Body, env: Mapping[str, str] | None = None) -> Iterator[int]:
        """The real `gcd run`. Gives the position in the audit log at which it started."""
        since = self.plane.audit.mark()
        self._announce("gcd run", policies)
        with reserved_port() as port:
            config = self._config(policies, f"127.0.0.1:{port}")
            daemon = self.last_daemon = self._spawn("run", "-c", str(config), env=env)
            try:
                with self.narrator.waiting("starting gcd"):
                    daemon.wait_for(lambda: _is_ready(port), "gcd to be ready")
                yield since
                if status := daemon.stop():
                    raise ExpectationError(f"gcd exited with status {status}")
            finally:
                daemon.kill()

    def run_once(self, *policies: Body) -> int:
        since = self.plane.audit.mark()
        self._announce("gcd run --once", policies)
        self._finish("run", "--once", "-c", str(self._config(policies, False)))
        return since

    def restore(self, target: str) -> None:
        """The real `gcd restore`, with the lines that it prints."""
        self.narrator.say("command", f"gcd restore {target}")
        for line in self._finish("restore", target, f"--journal={self._journal}").splitlines():
            self.narrator.say("quote", line)

    def _observe(self, kind: str, text: str, seen: Callable[[], object], lasting: float) -> None:
        try:
            with self.narrator.waiting("watching the API server"):
                wait_until(seen, PATIENCE)
                end = time.monotonic() + lasting
                while time.monotonic() < end:
                    time.sleep(0.1)
                    if not seen():
                        raise ExpectationError(f"this did not last: {text}")
        except WaitTimeout:
            raise ExpectationError(f"this was not seen in {PATIENCE:g} s: {text}") from None
        self.narrator.say(kind, text)

    def _announce(self, command: str, policies: tuple[Body, ...]) -> None:
        names = [
            f"preset {p['preset']}" if "preset" in p else f"policy {p['name']}" for p in policies
        ]
        self.narrator.say("command", f"{command}  # {', '.join(names)}")

    def _config(self, policies: tuple[Body, ...], listen: str | bool) -> Path:
        path = self.plane.folder / f"gcd-{next(self._serial)}.yaml"
        settings = {
            "version": 1,
            "mode": "enforce",
            "instance": {"namespace": "default", "leaderElection": False},
            "journal": {"path": str(self._journal)},
            "http": {"listen": listen, "ui": False},
            "policies": policies,
        }
        path.write_text(json.dumps(settings, indent=2))
        return path

    def _spawn(self, *words: str, env: Mapping[str, str] | None = None) -> Child:
        return Child(
            [sys.executable, "-m", "gcd", *words, f"--kubeconfig={self.plane.kubeconfig}"],
            self.plane.folder / f"gcd-{next(self._serial)}.log",
            env={**os.environ, **(env or {})},
            name=f"gcd {words[0]}",
        )

    def _finish(self, *words: str) -> str:
        """Run a command to its end, and return its output."""
        child = self._spawn(*words)
        try:
            with self.narrator.waiting(f"running {child.name}"):
                status = child.wait(2 * PATIENCE)
        finally:
            child.kill()
        if status:
            self.last_daemon = child
            raise ExpectationError(f"{child.name} exited with status {status}")
        return child.log()


def _is_ready(port: int) -> bool:
    try:
        url = f"http://127.0.0.1:{port}/readyz"
        return urllib3.request("GET", url, retries=False, timeout=10).status == 200
    except urllib3.exceptions.HTTPError:
        return False
