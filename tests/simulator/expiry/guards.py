"""Ways to take one safeguard of expiry out of gcd, to show that the simulator would notice.

`python -m tests.simulator.expiry.guards [NAME…]` prints a seed that notices each.
"""

import dataclasses
import sys
from copy import copy
from functools import partial
from types import SimpleNamespace

from msgspec.structs import replace

from gcd.core import contest, wait
from gcd.core.causes import data_expired, expired, term_wait, unused
from gcd.core.causes.orphan_wait import OrphanWaits
from gcd.core.facts import Inquiry
from gcd.core.guards import controller, gitops, owner, restorable, same_handle, second_hand, use
from gcd.core.guards.second_hand import SecondHand
from gcd.core.index import cascade, timetable
from gcd.core.index.owners import Index
from gcd.core.index.timetable import Timetable
from gcd.core.model import keys, kinds, stamps
from gcd.core.model.entry import Entry, Term
from gcd.core.reading import terms, traits
from gcd.core.steps import delete, keep_data, stamp
from gcd.engine.executor import Executor
from tests.simulator import guards
from tests.simulator.expiry.run import PLOT, simulate_expiry
from tests.simulator.guards import Removal, _giving, _without

STORMS_SEARCHED = 500
PLOTS_SEARCHED = 60
_SHARED = ("journal-gate", "breaker", "report-mode", "pause", "leadership", "opt-out")


def _from_the_index(original, *arguments):
    return original(*arguments[:-1], arguments[-1].in_index)


def _with_wait(**fields):
    def changed(original, *arguments):
        candidate = original(*arguments)
        return replace(candidate, wait=replace(candidate.wait, **fields))

    return changed


def _unreadable_as_absent(original, *arguments):
    try:
        return original(*arguments)
    except terms._UnreadableError:
        return None


def _whether_enforced_or_not(original, view, *arguments):
    return original(replace(view, linkage=None), *arguments)


def _never_wanted(original, *arguments):
    return replace(original(*arguments), alive_at=0.0)


def _as_any_policy_over_it(original, entry, term):
    """A term borrows the right of another that enforces."""
    enforces = any(each.rule.enforces for each in entry.terms)
    (reading,) = term.linkage.readings
    reading = replace(reading, rule=dataclasses.replace(reading.rule, enforces=enforces))
    term = replace(term, linkage=replace(term.linkage, readings=(reading,)))
    return original(replace(entry, terms=(term,)), term)


def _stamping_for_any_policy(original, entry, inquiry):
    enforcing = SimpleNamespace(enforces=True)
    terms = tuple(SimpleNamespace(policy=term.policy, rule=enforcing) for term in entry.terms)
    return original(replace(entry, terms=terms), inquiry)


def _never_moved(original, annotations, key, *arguments):
    found = original(annotations, key, *arguments)
    return replace(found, shown=found.at) if found and found.shown else found


def _never_closing(original, entry, ruling, inquiry):
    found = original(entry, ruling, inquiry)
    return ruling if found.action else found


def _only_adding(original, entry, inquiry):
    return {name: value for name, value in original(entry, inquiry).items() if value}


def _forgetting(original, *arguments):
    original(*arguments)
    return []


async def _whatever_came_of_it(original, executor, write, warrant):
    await original(executor, copy(write), warrant)
    return True


def _but_for_volumes(original, inquiry, names):
    """Two guards ask for them: that of `keepData`, and that of a claim's users."""
    return original(inquiry, [name for name in names if name != kinds.VOLUME])


def _ending_at_once(original, binding, hold):
    return original(binding, hold) and 1.0


def _any_volume(original, annotations, uid):
    text = annotations.get(keys.DATA_HOLD, "")
    return original(annotations, text.partition('"volumeUid":"')[2].partition('"')[0])


def _never_undoing(original, entry, ruling, inquiry):
    found = original(entry, ruling, inquiry)
    return ruling if found.action and "spec" in found.action.patch else found


def _lapsed(original, binding, hold, inquiry):
    return original(binding, replace(hold, since="1971-01-01T00:00:00Z"), inquiry)


def _by_the_index(original, binding, hold, inquiry):
    return original(binding, hold, inquiry.in_index)


GUARDS = {
    "deadline": Removal("early", Term, "deadline", lambda original, *a: original(*a) - 10),
    "grace": Removal("early", term_wait, "due_at", _with_wait(length=0.0)),
    "finished": Removal("early", terms, "_start", _giving(None)),
    "unreadable-ttl": Removal("needed", terms, "_agreed", _unreadable_as_absent),
    "keep-newest": Removal("early", expired, "_among_newest", _giving(None)),
    "newest-on-the-server": Removal("early", expired, "_among_newest", _from_the_index),
    "keep-until": Removal("needed", keys, "kept_until", _giving(0.0)),
    "owner": _without(owner),
    "controller": _without(controller),
    "gitops": _without(gitops),
    "gitops-inside": Removal("needed", SecondHand, "_why_remade", _giving("")),
    "unreadable-inside": Removal("needed", second_hand, "_why_held", _giving("")),
    "restorable": _without(restorable),
    "user": _without(use),
    "disuse": Removal("early", unused, "_known_since", _giving(1.0)),
    "brief-use": Removal("early", Index, "_lost_a_user", lambda _, i, key: i.wakeups.announce(key)),
    "news-of-a-use": Removal("early", Index, "_announce_new_needs", _giving(None)),
    "stamp-comes-off": Removal("early", stamp, "_of_disuse", _only_adding),
    "copied-stamp": Removal("early", stamps, "digest", _giving("any")),
    "reset": Removal("early", timetable, "_shows_disuse", _giving(False)),
    "child": Removal("needed", cascade, "children", _giving(())),
    "blind-spot": Removal("needed", unused, "_blind_spot", _giving(None)),
    "warning": Removal("warned", wait, "notice_of", _giving(0.0)),
    "warning-of-this-time": Removal("warned", term_wait, "digest", _giving("any")),
    "warning-since-the-owner": Removal("warned", OrphanWaits, "of", _never_wanted),
    "moved-warning": Removal("warned", stamps, "_read", _never_moved),
    "warning-comes-off": Removal("warned", stamp, "warning_is_void", _giving(False)),
    "one-warning": Removal("rest", contest, "is_warned", _giving(False)),
    "stopped-clock": Removal("rest", contest, "_is_disuse", _giving(False)),
    "windows": Removal("window", wait, "within_windows", lambda _, __, ruling, ___: ruling),
    "closing-window": Removal("window", wait, "within_windows", _never_closing),
    "retain": Removal("data", delete, "retaining", lambda _, root, action, __: action),
    "retain-comes-first": Removal("data", Executor, "_send_first", _whatever_came_of_it),
    "known-volumes": Removal("data", Inquiry, "unseen", _but_for_volumes),
    "kept-for-its-time": Removal("data", data_expired, "ends_at", _ending_at_once),
    "same-disk": _without(same_handle, "data"),
    "copied-hold": Removal("data", traits, "read_data_hold", _any_volume),
    "hold-lapses-late": Removal("data", keep_data, "standing", _lapsed),
    "claim-on-the-server": Removal("data", keep_data, "standing", _by_the_index),
    "hold-comes-off": Removal("data", keep_data, "bookkeeping", _never_undoing),
    "timers": Removal("no-leak", Timetable, "take_due", _forgetting),
    "news-of-a-group": Removal("no-leak", Timetable, "refile", _forgetting),
    "stamped-disuse": Removal("no-leak", stamp, "_of_disuse", _giving({})),
    "stamped-grace": Removal("no-leak", stamp, "_of_grace", _giving({})),
    "own-right": Removal("report", Entry, "under", _as_any_policy_over_it),
    "no-stamp-in-a-report": Removal("report", stamp, "_of_disuse", _stamping_for_any_policy),
    "enforcing-first": Removal("no-leak", contest, "_precedence", _whether_enforced_or_not),
    **{name: guards.GUARDS[name] for name in _SHARED},
}

# The guards that a storm seldom needs, by the plot that is aimed at them.
_AIMED = {
    "newest": ("finished", "keep-newest", "newest-on-the-server", "news-of-a-group", "timers"),
    "brief-use": ("disuse", "brief-use", "news-of-a-use", "stamp-comes-off", "reset", "child"),
    "copied-stamp": ("copied-stamp",),
    "second-warning": (
        *("warning", "warning-of-this-time", "warning-since-the-owner", "moved-warning"),
        "warning-comes-off",
    ),
    "stopped-clock": ("stopped-clock",),
    "two-warnings": ("one-warning",),
    "onlooker": ("own-right", "no-stamp-in-a-report", "enforcing-first"),
    "rebinding": ("copied-hold", "same-disk"),
    "closing-window": ("windows", "closing-window"),
    "blind": ("blind-spot", "known-volumes"),
    "kept-data": (
        *("retain", "retain-comes-first", "kept-for-its-time", "hold-comes-off"),
        *("hold-lapses-late", "claim-on-the-server"),
    ),
    "timed-cron": ("stamped-disuse", "stamped-grace"),
}
PLOT_OF = {name: plot for plot, names in _AIMED.items() for name in names}


def seed_that_notices(name, first=()):
    seeds = (*first, *range(PLOTS_SEARCHED if name in PLOT_OF else STORMS_SEARCHED))
    play = partial(simulate_expiry, plot=PLOT_OF.get(name, PLOT))
    return GUARDS[name].first_to_notice(seeds, play)


if __name__ == "__main__":
    for name in sys.argv[1:] or GUARDS:
        print(f'    "{name}": {seed_that_notices(name)},', flush=True)
