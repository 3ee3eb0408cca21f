"""The cluster as one process's watches have shown it. Mentions and children rest on no more."""

import math
from copy import copy

from tests.simulator.objects import KINDS, key_of, uid, version

# Deletions wait this long for a kind that has no watch, unless it is forbidden or unserved.
WAIT_FOR_A_KIND = 20.0
_LASTING = (403, 404)


class View:
    def __init__(self, store):
        self._store = store
        self.began = store.now()
        self.first_shown = {}  # by UID and version: when
        self._objects = {}
        self._newest = {}  # by key: the highest version heard of
        self._unwatched_since = dict.fromkeys(KINDS, store.now())

    def as_of_now(self):
        frozen = copy(self)
        frozen._objects, frozen._unwatched_since = dict(self._objects), dict(self._unwatched_since)
        return frozen

    def follows(self, kind, start):
        """Whoever watches from a version claims to know all up to it."""
        self._unwatched_since.pop(kind, None)
        if start <= self._store.version:
            for table in (self._objects, self._newest):
                for key in [key for key in table if key.kind == kind]:
                    del table[key]
            state = self._store.at_version(start)
            for key, body in state.items():
                if key.kind == kind:
                    self._objects[key] = body
                    self.first_shown.setdefault((uid(body), version(body)), self._store.now())

    def heard(self, what, body):
        """An event that comes again leaves it open which version gcd has."""
        key, number = key_of(body), int(version(body))
        self.first_shown.setdefault((uid(body), version(body)), self._store.now())
        if what == "DELETED" or number < self._newest.get(key, 0):
            self._objects.pop(key, None)
        else:
            self._objects[key] = body
        self._newest[key] = max(number, self._newest.get(key, 0))

    def lost(self, kind, status):
        self._unwatched_since.setdefault(kind, self._store.now())
        self.refused(kind, status)

    def refused(self, kind, status):
        if status in _LASTING and kind in self._unwatched_since:
            self._unwatched_since[kind] = -math.inf

    def answerable(self, state, now, *, awaited=lambda key: False):
        """What gcd has no excuse not to know: what it was shown, and what it should wait for.

        It must wait, however long, for an unwatched kind's objects that are `awaited`.
        """
        unwatched = self._unwatched_since
        return self._objects | {
            key: body
            for key, body in state.items()
            if key.kind in unwatched
            if now < unwatched[key.kind] + WAIT_FOR_A_KIND or awaited(key)
        }
