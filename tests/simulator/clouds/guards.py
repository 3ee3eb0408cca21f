"""Ways to take one guard of these plots out of gcd, to show that the simulator would notice.

`python -m tests.simulator.clouds.guards [PLOT/NAME…]` prints a seed that notices each.
"""

import sys
from functools import cache, partial

from msgspec.structs import replace

from gcd.core import wait
from gcd.core.balancers import tags
from gcd.core.balancers.model import Balancer
from gcd.core.causes import balancer_left
from gcd.core.disks import history, storage
from gcd.core.disks.case import Case
from gcd.core.disks.inventory import Inventory
from gcd.core.facts import Inquiry
from gcd.core.guards import (
    balancer_kept,
    balancer_reported,
    balancer_use,
    disk_proof,
    same_handle,
    use,
)
from gcd.core.index.departures import Departures
from gcd.core.model import keys
from gcd.core.model.objects import parse_time
from gcd.core.reading import released, terms
from gcd.core.steps import patches
from tests.simulator import guards
from tests.simulator.clouds import PLOTS, stories
from tests.simulator.guards import Removal, _giving, _without

SEEDS_SEARCHED = 600


def _no_groups(original, stack, *arguments):
    return original(stack, *arguments) if stack.ref else None


def _any_time_will_do(original, resource, cluster):
    return parse_time(resource.tags.get(keys.ORPHANED_SINCE))


def _at_once(original, part, case, inquiry):
    case.owner_left_at = 0.0
    return original(part, case, inquiry)


def _with_no_fault(original, *arguments):
    found = original(*arguments)
    return found and found._replace(fault=None)


def _from_its_release(original, volume):
    return parse_time(volume.body["status"]["lastPhaseTransitionTime"])


def _at_any_version(original, *arguments):
    patch = original(*arguments)
    del patch["metadata"]["resourceVersion"]
    return patch


def _by_name_alone(original, *arguments, **fields):
    return replace(original(*arguments, **fields), cloud_uid="")


def _never_used(original, *arguments):
    disk = original(*arguments)
    return disk and replace(disk, used_at=0.0)


def _shared(*names):
    return {name: guards.GUARDS[name] for name in names}


_MANNERS = {
    "warning": Removal("warned", wait, "notice_of", _giving(0.0)),
    "windows": Removal("window", wait, "within_windows", lambda _, entry, ruling, inquiry: ruling),
}
_BY_PLOT = {
    "balancers": {
        "owner": Removal("needed", balancer_left, "_owned", _giving(None)),
        "group": Removal("needed", balancer_left, "_owned", _no_groups),
        "kept": _without(balancer_kept),
        "use": _without(balancer_use),
        "only-reported": _without(balancer_reported),
        "re-read": Removal("needed", Inquiry, "reread", _giving("")),
        "proof": Removal("needed", balancer_use, "blind_spot", _giving(None)),
        "own-parts-only": Removal("needed", Balancer, "owns", _giving(True)),
        "parts-follow": Removal("no-leak", Balancer, "owns", _giving(False)),
        "copied-wait": Removal("wait", tags, "waiting_since", _any_time_will_do),
        "brief-return": Removal("wait", Departures, "of", _giving(0.0)),
        "wait-of-a-part": Removal("wait", balancer_left, "_following", _at_once),
        **_MANNERS,
        **_shared("journal-gate", "breaker", "report-mode", "pause", "leadership", "grace"),
    },
    "csi": {
        "twin": _without(same_handle),
        "use": _without(use),
        "static": Removal("needed", terms, "retained", _with_no_fault),
        "saved": Removal("wait", released, "_since", _from_its_release),
        "version": Removal("needed", patches, "merge", _at_any_version),
        **_MANNERS,
        **_shared("proof", "opt-out", "live-controller", "journal-gate", "breaker", "pause"),
    },
    "namesakes": {
        "record": Removal("needed", history, "is_namesake", _giving(False)),
        "younger": Removal("needed", disk_proof, "is_namesake", _giving(False)),
        "uid-of-a-write": Removal("needed", Case, "action", _by_name_alone),
        "brief-use": Removal("wait", Inventory, "disk", _never_used),
        "open-place": Removal("needed", storage, "anywhere", lambda _, disk: disk),
    },
}
GUARDS = {f"{plot}/{name}": each for plot, own in _BY_PLOT.items() for name, each in own.items()}

# These play in place of a storm.
STORIES = {
    "balancers/group": stories.new_member,
    "balancers/only-reported": stories.no_after,
    "balancers/proof": stories.late_address,
    "balancers/copied-wait": stories.copied_wait,
    "balancers/brief-return": stories.brief_return,
    "balancers/wait-of-a-part": stories.old_note,
    "balancers/breaker": stories.wave_of_balancers,
    "csi/saved": stories.saved,
    "csi/proof": stories.volume_meets("add_twin", unseen=True),
    "csi/opt-out": stories.volume_meets("keep"),
    "csi/live-controller": stories.volume_meets("control"),
    "csi/breaker": stories.wave_of_volumes,
}


@cache
def with_every_guard(plot, seed, story):
    return PLOTS[plot](seed, script=story)


def seed_that_notices(name, first=()):
    plot, story = name.partition("/")[0], STORIES.get(name)
    return GUARDS[name].first_to_notice(
        (*first, *range(SEEDS_SEARCHED)),
        partial(PLOTS[plot], script=story),
        lambda seed: with_every_guard(plot, seed, story),
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or GUARDS:
        print(f'    "{name}": {seed_that_notices(name)},', flush=True)
