"""Ways to take one guard out of gcd, to show that the simulator would notice.

All patching of gcd's internals is here. `python -m tests.simulator.guards [NAME…]` prints a
seed that notices each.
"""

import sys
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

from msgspec.structs import replace

from gcd.core import decide, wait
from gcd.core.causes import orphan_wait
from gcd.core.facts import Inquiry
from gcd.core.guards import controller, finalizer, order, second_hand, serving, stage
from gcd.core.guards.second_hand import SecondHand
from gcd.core.guards.serving import ServingCheck
from gcd.core.guards.use import UseCheck
from gcd.core.index import cascade
from gcd.core.index.ownership import Ownership
from gcd.core.index.users import UserFinder
from gcd.core.index.wakeups import Wakeups
from gcd.core.model import keys
from gcd.core.model.memos import Memo
from gcd.core.model.queries import Unknown
from gcd.core.model.reasons import Reason
from gcd.core.reading import projection
from gcd.core.references import mentions
from gcd.core.steps import delete, drain_queue, mark
from gcd.daemon.leadership import Election
from gcd.engine import once, slices
from gcd.engine.controls import Controls
from gcd.engine.engine import Engine
from gcd.engine.executor import Executor, Gate
from gcd.engine.gates.journal import JournalGate
from gcd.engine.reader import Reader
from gcd.engine.sources.proofs import Proofs
from gcd.engine.workqueue import WorkQueue
from gcd.policy.expression import Expression, ExpressionError
from gcd.policy.schema import Config
from tests.simulator.cluster import MemoryCluster
from tests.simulator.run import simulate

STORMS_SEARCHED = 1000
PLOTS_SEARCHED = 100


class Removal(NamedTuple):
    breaks: str  # the promise
    target: object
    name: str
    replacement: Callable  # given the original, and then the original's arguments

    def applied(self):
        original = getattr(self.target, self.name)
        return patch.object(
            self.target, self.name, lambda *a, **options: self.replacement(original, *a, **options)
        )

    def first_to_notice(self, seeds, play, play_guarded=None):
        """The first seed that breaks the promise without the guard, and passes with it."""
        for seed in dict.fromkeys(seeds):
            with self.applied():
                broken = play(seed).broken
            if broken == self.breaks and not (play_guarded or play)(seed).broken:
                return seed
        return None


def thin_slices(members=1, seconds=0.2):
    """Small cascades are decided as large ones are, with time for changes between the slices."""
    return patch.multiple(slices, SLICE=members, INTERVAL=seconds)


def _giving(value):
    return lambda *_, **__: value


def _with(**forced):
    return lambda original, *a, **options: original(*a, **options | forced)


async def _nothing(*_):
    return ()


def _without(guard, breaks="needed"):
    def skipping(original, guards, *arguments):
        return original([each for each in guards if each is not guard.objection], *arguments)

    listed = guard.objection in (*order.KEEPS, *order.HOLDS, *order.BLOCKS)
    return Removal(breaks, decide if listed else order, "objection", skipping)


def _from_the_index(original, ownership, linkage):
    return original(ownership._inquiry.in_index.helper(Ownership), linkage)


def _unknown_as_absent(original, inquiry, wanted):
    answer = original(inquiry, wanted)
    return () if inquiry.live and isinstance(answer, Unknown) else answer


def _first_owner_only(original, ownership, linkage):
    first = replace(linkage.readings[0], links=linkage.readings[0].links[:1])
    return original(ownership, replace(linkage, readings=(first,)))


def _forgetting_deletions(original, controls, obj):
    starting = not controls.settled
    original(controls, obj)
    for policy in controls.state.policies if starting else ():
        controls.state = controls.state.changing(policy, deletions=())


def _never_orphaning(original, ownership, linkage):
    ownership._inquiry.index.orphaning.clear()
    return original(ownership, linkage)


def _never_paused(original, controls, obj):
    original(controls, obj)
    controls.state = controls.state.with_pauses(())
    controls._on_change(controls.state)


def _never_resting(original, queue, key, delay):
    original(queue, key, delay and min(delay, 0.01))


def _always_leading(original, engine, *arguments, **options):
    original(engine, *arguments, **options | {"is_leader": lambda: True})


def _blind_to(is_hidden):
    def users(original, finder, ref):
        return [usage for usage in original(finder, ref) if not is_hidden(ref, usage)]

    return Removal("needed", UserFinder, "of", users)


def _blind_to_references(used, user=""):
    return _blind_to(
        lambda ref, usage: (
            ref.kind.startswith(used) and usage.user.kind.startswith(user) and not usage.weak
        )
    )


def _status_too(original, body, homes):
    return original(body | {"observed": body.get("status")}, homes)


def _children_only(original, root, index, *arguments, **options):
    near = {child.ref for child in cascade.children(root, index)}
    found = original(root, index, *arguments, **options)
    return {ref: e for ref, e in found.items() if ref in near or root.ref.kind == "Namespace"}


async def _taken_on_trust(original, proofs, *_):
    return (), proofs._runtime.now()


async def _dated_on_arrival(original, proofs, *arguments):
    answer, _ = await original(proofs, *arguments)
    return answer, proofs._runtime.now()


async def _no_replay_if_large(original, proofs, feed, began):
    if proofs.is_large(feed.kind.id):
        return began, 0
    return await original(proofs, feed, began)


async def _any_version_will_do(original, proofs, feed, limit):
    return await proofs._runtime.cluster.list_page(feed.kind, limit=limit)


def _failing_as_true(original, expression, document):
    try:
        return original(expression, document)
    except ExpressionError:
        return True


def _metadata_only(original, projector, *arguments):
    original(projector, *arguments)
    projector.full &= projector.kind.id != "ConfigMap"


def _any_wait(original, verdict, *_):
    return verdict.reason is Reason.GRACE


def _no_deadline(original, election):
    return election._leads_until > 0


def _free_at_once(original, election, claim):
    original(election, claim)
    election._free_at = 0.0


def _leading_as_when_the_batch_began(original, executor, *arguments):
    stale = SimpleNamespace(may_write=lambda: True, gates=executor.gates)
    stale._objection = lambda write: Executor._objection(stale, write)
    return original(stale, *arguments)


def _counting_only_its_own(original, controls, obj):
    own = controls.state
    original(controls, obj)
    for policy in () if controls._may_write() else controls.state.policies:
        controls.state = controls.state.changing(policy, deletions=own.of(policy).deletions)


GUARDS = {
    "live-owner-read": Removal("needed", Ownership, "state", _from_the_index),
    "uid-precondition": Removal("needed", MemoryCluster, "delete", _with(uid="")),
    "version-precondition": Removal("needed", MemoryCluster, "delete", _with(resource_version="")),
    "use-check": Removal("needed", UseCheck, "of", _giving(None)),
    "unknown-is-not-absent": Removal("needed", Inquiry, "look_up", _unknown_as_absent),
    "crd-removal": Removal("needed", Reader, "_being_removed", _nothing),
    "opt-out": Removal("needed", keys, "opt_out", _giving("")),
    "live-controller": _without(controller),
    "several-owners": Removal("needed", Ownership, "state", _first_owner_only),
    "cascade-orphan": Removal("needed", Ownership, "state", _never_orphaning),
    "second-hand": _without(second_hand),
    "ingress": _blind_to_references("", "Ingress"),
    "webhook": _blind_to_references("Service", "ValidatingWebhook"),
    "priority-class": _blind_to_references("PriorityClass"),
    "bound-role": _blind_to(lambda ref, usage: "Binding" in usage.user.kind),
    "aggregated-role": _blind_to_references("ClusterRole", "ClusterRole."),
    "binding-of-an-account": _blind_to_references("RoleBinding"),
    "token": _blind_to(lambda ref, usage: usage.weak and not usage.mention),
    "weak-user-stays": Removal("needed", UseCheck, "_ends_with", lambda _, __, ___, u, *a: u.weak),
    "weak-user-goes-along": Removal("no-leak", UseCheck, "_ends_with", _giving(False)),
    "mention-by-a-resource": Removal("needed", mentions, "_in_content", _giving(())),
    "mention-by-a-pod": Removal("needed", mentions.MentionReader, "_in_pod_spec", _giving(())),
    "mention-by-annotation": Removal("needed", mentions.MentionReader, "_unmarked", _giving(())),
    "status-is-no-mention": Removal("no-leak", mentions, "_in_content", _status_too),
    "copied-marks": Removal("needed", projection, "copied_marks", _giving(None)),
    "serving": _without(serving),
    "was-serving": Removal("needed", ServingCheck, "_was_serving", _giving(False)),
    "grandchildren": Removal("needed", cascade, "fallout", _children_only),
    "childs-users": Removal("needed", UseCheck, "by_outsiders", _giving(None)),
    "childs-owner": Removal("needed", SecondHand, "_why_owned", _giving("")),
    "namespace-contents": Removal("needed", SecondHand, "_contents", _giving(None)),
    "unlisted-kind": Removal("needed", second_hand, "_unsynced", _giving(None)),
    "second-hand-records": Removal("journal", delete, "taken_along", _giving(())),
    "proof": Removal("needed", Proofs, "prove", _taken_on_trust),
    "proof-by-replay": Removal("needed", Proofs, "_catch_up", _no_replay_if_large),
    "age-of-a-proof": Removal("needed", Proofs, "prove", _dated_on_arrival),
    "restore-in-a-proof": Removal("needed", Proofs, "_list", _any_version_will_do),
    "restore-while-idle": Removal("no-leak", Proofs, "_look_for_rewind", _nothing),
    "crd-reinstall": Removal("wait", orphan_wait, "_definition_times", _giving((0.0, 0.0))),
    "noted-wait": Removal("restart", Memo, "seen_since", _giving(None)),
    "noted-stage": Removal("order", Memo, "departed", _giving({})),
    "finalizer-controller": Removal("needed", finalizer, "_still_served", _giving(None)),
    "journal-gate": Removal("journal", JournalGate, "admit", lambda _, *a: Gate.admit(*a)),
    "breaker": Removal("breaker", Config, "breaker_of", _giving(None)),
    "breaker-memory": Removal("breaker", Controls, "_adopt", _forgetting_deletions),
    "report-mode": Removal("report", Config, "enforces", _giving(True)),
    "pause": Removal("pause", Controls, "_adopt", _never_paused),
    "leadership": Removal("leader", Engine, "__init__", _always_leading),
    "grace": Removal("wait", wait, "remaining", _giving(None)),
    "stages": _without(stage, "order"),
    "lingering-pods": Removal("order", UseCheck, "pods_of", _giving(None)),
    "unhold": Removal("unhold", drain_queue, "undo", _giving(None)),
    "wake-ups": Removal("no-leak", Wakeups, "announce", _giving(None)),
    "backoff": Removal("rest", WorkQueue, "add_after", _never_resting),
    "where": Removal("needed", Expression, "holds", _giving(True)),
    "failing-where": Removal("needed", Expression, "holds", _failing_as_true),
    "where-reads-bodies": Removal("needed", projection.Projector, "__init__", _metadata_only),
    "once-waits": Removal("no-leak", once, "_is_waited_out", _giving(False)),
    "once-marks": Removal("no-leak", mark, "if_long", _giving(None)),
    "once-ends": Removal("rest", once, "_is_waited_out", _any_wait),
    "renew-deadline": Removal("leader", Election, "is_leader", _no_deadline),
    "lease-duration": Removal("leader", Election, "_observe", _free_at_once),
    "last-instant": Removal("leader", Executor, "_check", _leading_as_when_the_batch_began),
    "shared-count": Removal("breaker", Controls, "_adopt", _counting_only_its_own),
}

# The guards that a storm seldom needs, by the plot that is aimed at them.
_AIMED = {
    "user": (
        *("priority-class", "bound-role", "aggregated-role", "binding-of-an-account", "webhook"),
        *("mention-by-a-resource", "mention-by-a-pod", "mention-by-annotation"),
        "status-is-no-mention",
    ),
    "token": ("token", "weak-user-goes-along"),
    "late-user": ("proof-by-replay", "age-of-a-proof"),
    "family": ("grandchildren", "childs-users", "namespace-contents", "second-hand-records"),
    "unlisted-child": ("unlisted-kind",),
    "crashing-app": ("serving", "was-serving"),
    "restore": ("restore-in-a-proof", "restore-while-idle"),
    "reinstall": ("crd-reinstall", "crd-removal", "unknown-is-not-absent", "backoff"),
    "restart": ("noted-wait", "noted-stage", "lingering-pods"),
    "slow-leak": ("breaker-memory",),
    "namesake": ("uid-precondition",),
    "stuck-finalizer": ("finalizer-controller",),
    "where": ("where", "failing-where", "where-reads-bodies"),
    "cron": ("once-waits", "once-marks", "once-ends"),
    "lost-lease": ("renew-deadline", "lease-duration", "last-instant"),
    "hand-over": ("shared-count",),
}
PLOT_OF = {name: plot for plot, names in _AIMED.items() for name in names}


def seed_that_notices(name, first=()):
    plot = PLOT_OF.get(name, "")
    seeds = (*first, *range(PLOTS_SEARCHED if plot else STORMS_SEARCHED))
    return GUARDS[name].first_to_notice(seeds, partial(simulate, plot=plot))


if __name__ == "__main__":
    for name in sys.argv[1:] or GUARDS:
        print(f'    "{name}": {seed_that_notices(name)},', flush=True)
