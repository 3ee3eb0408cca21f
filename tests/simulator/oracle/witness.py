"""What one process of gcd was told, for the promises that bind it only once it knows."""

import json
import math
from copy import copy

from tests.simulator.objects import EPOCH, STATE, key_of, orphaning, terminating, uid, version
from tests.simulator.oracle.view import View

# The race that no client can close: no write may rest on a fact that is older than this.
RACE = 2.0


class Witness:
    def __init__(self, config, store):
        self.config = config
        self.leads = True
        self.identity = ""  # its name in the Lease, if it stands for election
        self.was_reloaded = False
        self.view = View(store)
        self.paused_at = None  # when it heard of a pause that it has not heard the end of
        self.narrow_pauses = {}  # when it heard of each that is for one policy, or for a time
        self.alive = {}  # by key: when a watch last showed it not Terminating, and that body
        self.orphaning = {}  # by key: when a watch showed it deleted with --cascade=orphan
        self.first_shown = {}  # by UID
        self.deleted = []  # the time and body of each of its deletions
        self._store = store
        self._state_version = 0

    def reloaded(self, config):
        """Under other policies, it must list everything again."""
        self.config, self.first_shown, self.deleted = config, {}, []
        self.was_reloaded = True

    def as_of_now(self):
        """A copy that hears nothing more, for a write that is on its way."""
        frozen = copy(self)
        frozen.alive, frozen.orphaning = dict(self.alive), dict(self.orphaning)
        frozen.view = self.view.as_of_now()
        return frozen

    def shown(self, how, asked, events):
        now = self._store.now()
        for what, body in events:
            key = key_of(body)
            if asked == STATE:
                self._shown_state(body, now)
            elif how == "watch" and not asked.name:
                self.view.heard(what, body)
            if how not in ("list", "watch"):
                continue
            if what != "DELETED":
                self.first_shown.setdefault(uid(body), now)
            if not terminating(body):
                self.orphaning.pop(key, None)
                if how == "watch" and what != "DELETED":
                    self.alive[key] = now, body
            elif how == "watch" and orphaning(body):
                self.orphaning.setdefault(key, now)

    def _shown_state(self, body, now):
        # A version that the server has yet to reach is from before a restore.
        shown, reached = int(version(body)), self._store.version
        if shown <= reached and not shown <= self._state_version <= reached:
            self._state_version = shown
            self.paused_at = (self.paused_at or now) if is_paused(body) else None
            heard = self.narrow_pauses
            self.narrow_pauses = {each: heard.get(each, now) for each in narrow_pauses(body)}


def is_paused(state):
    """Whether all of gcd is paused, with no end."""
    pause = _stored(state).get("pause")
    return bool(pause) and "until" not in pause


def narrow_pauses(state):
    """The policy, if any, and the end by the loop's time, of each other pause."""
    return [
        (each.get("policy", ""), each.get("until", math.inf) - EPOCH)
        for each in _stored(state).get("pauses", ())
        if "policy" in each or "until" in each
    ]


def _stored(state):
    return json.loads(state["data"].get("state.json", "{}")) if state else {}
