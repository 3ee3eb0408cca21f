"""Ways to take one guard out of gcd, to show that the simulator would notice."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from gcd.core import keys
from gcd.core.facts import Inquiry, Unknown
from gcd.core.finalizers import FinalizerCheck
from gcd.core.guards.second_hand import SecondHand
from gcd.core.guards.use import UseCheck
from gcd.core.judge import Judge
from gcd.core.order import Stages
from gcd.core.ownership import Ownership
from gcd.core.queues import QueueCheck
from gcd.core.wakeups import Wakeups
from gcd.engine.controls import Controls
from gcd.engine.engine import Engine
from gcd.engine.executor import Gate
from gcd.engine.gates import JournalGate
from gcd.engine.reader import Reader
from gcd.engine.workqueue import WorkQueue
from gcd.policy.schema import Config
from tests.simulator.cluster import MemoryCluster


class Removal(NamedTuple):
    breaks: str  # the promise
    target: object
    name: str
    replacement: Callable  # given the original, and then the original's arguments

    def apply(self, monkeypatch):
        original = getattr(self.target, self.name)
        monkeypatch.setattr(
            self.target, self.name, lambda *a, **options: self.replacement(original, *a, **options)
        )


def _giving(value):
    return lambda *_, **__: value


def _with(**forced):
    return lambda original, *a, **options: original(*a, **options | forced)


async def _nothing(*_):
    return ()


def _unknown_as_absent(original, *arguments):
    answer = original(*arguments)
    return () if isinstance(answer, Unknown) else answer


def _first_owner_only(original, ownership, ties, *, live):
    first = replace(ties.each[0], links=ties.each[0].links[:1])
    return original(ownership, replace(ties, each=(first,)), live=live)


def _forgetting_deletions(original, controls, obj):
    starting = not controls.settled
    original(controls, obj)
    for policy in controls.state.policies if starting else ():
        controls.state = controls.state.changing(policy, deletions=())


def _never_orphaning(original, ownership, ties, *, live):
    ownership._inquiry.index.orphaning.clear()
    return original(ownership, ties, live=live)


def _never_paused(original, controls, obj):
    original(controls, obj)
    controls.state = replace(controls.state, pause=None)
    controls._on_change(controls.state)


def _never_resting(original, queue, key, delay):
    original(queue, key, delay and min(delay, 0.01))


def _always_leading(original, engine, *arguments, **options):
    original(engine, *arguments, **options | {"is_leader": lambda: True})


GUARDS = {
    "live-owner-read": Removal("needed", Ownership, "standing", _with(live=False)),
    "uid-precondition": Removal("needed", MemoryCluster, "delete", _with(uid="")),
    "version-precondition": Removal("needed", MemoryCluster, "delete", _with(resource_version="")),
    "use-check": Removal("needed", UseCheck, "of", _giving(None)),
    "unknown-is-not-absent": Removal("needed", Inquiry, "live", _unknown_as_absent),
    "crd-removal": Removal("needed", Reader, "_being_removed", _nothing),
    "opt-out": Removal("needed", keys, "opt_out", _giving("")),
    "live-controller": Removal("needed", Ownership, "controller", _giving(None)),
    "several-owners": Removal("needed", Ownership, "standing", _first_owner_only),
    "cascade-orphan": Removal("needed", Ownership, "standing", _never_orphaning),
    "second-hand": Removal("needed", SecondHand, "of", _giving(None)),
    "finalizer-controller": Removal("needed", FinalizerCheck, "_objection", _giving(None)),
    "journal-gate": Removal("journal", JournalGate, "admit", lambda _, *a: Gate.admit(*a)),
    "breaker": Removal("breaker", Config, "breaker_of", _giving(None)),
    "breaker-memory": Removal("breaker", Controls, "_adopt", _forgetting_deletions),
    "report-mode": Removal("report", Config, "enforces", _giving(True)),
    "pause": Removal("pause", Controls, "_adopt", _never_paused),
    "leadership": Removal("leader", Engine, "__init__", _always_leading),
    "grace": Removal("wait", Judge, "_in_grace", _giving(None)),
    "stages": Removal("order", Stages, "blocker", _giving(None)),
    "lingering-pods": Removal("order", UseCheck, "pods_of", _giving(None)),
    "unhold": Removal("unhold", QueueCheck, "undo", _giving(None)),
    "wake-ups": Removal("no-leak", Wakeups, "announce", _giving(None)),
    "backoff": Removal("rest", WorkQueue, "add_after", _never_resting),
}
