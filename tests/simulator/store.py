"""The cluster's contents, with every state that they were ever in. No body is changed in place."""

from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from tests.simulator.objects import (
    Key,
    finalizers,
    key_of,
    merged,
    terminating,
    timestamp,
    uid,
)

FIRST_VERSION = 990  # so that versions gain a digit during a run
# So many other writes follow a backup that a restored server never reaches their versions.
WRITES_AFTER_A_BACKUP = 50_000


class Change(NamedTuple):
    serial: int  # its place in the history
    version: int
    time: float
    key: Key | None
    before: dict | None
    after: dict | None
    objects: dict  # all of them, just after this change


class Store:
    def __init__(self, now):
        self.now = now
        self.version = FIRST_VERSION
        self.history = [Change(0, FIRST_VERSION, now(), None, None, None, {})]
        self.objects, self.serial = {}, 0  # those of the latest change
        self.by_kind = defaultdict(list)
        self.by_key = defaultdict(list)
        self.listeners = []
        # What the server itself remembers. A restore cuts these short, and not the history.
        self.log = defaultdict(list)  # by kind
        self._timeline = list(self.history)

    def at_version(self, version):
        if version >= self._timeline[-1].version:
            return self._timeline[-1].objects
        after = bisect_right(self._timeline, version, key=lambda change: change.version)
        return self._timeline[after - 1].objects

    def states_since(self, time):
        first = max(0, bisect_right(self.history, time, key=lambda change: change.time) - 1)
        return [change.objects for change in self.history[first:]]

    def life_of(self, body):
        """The changes that made each version of one object."""
        changes = self.by_key[key_of(body)]
        return [change for change in changes if change.after and uid(change.after) == uid(body)]

    def create(self, body, *, reused_version=None):
        """An etcd restore can give an object a version that a namesake has had."""
        identity = {"uid": f"uid-{self.serial + 1}", "creationTimestamp": timestamp(self.now())}
        return self._commit(key_of(body), merged(body, {"metadata": identity}), reused_version)

    def update(self, body):
        key = key_of(body)
        body = {**body, "metadata": {k: v for k, v in body["metadata"].items() if v}}
        if terminating(body) and not finalizers(body):
            self.erase(key)
            return body
        return body if body == self.objects[key] else self._commit(key, body)

    def merge(self, key, patch):
        return self.update(merged(self.objects[key], patch))

    def delete(self, key, *, orphan=False):
        """True if it is gone, False if it is Terminating."""
        body = self.objects[key]
        if not terminating(body):
            waits_for = finalizers(body) + ["orphan"] * orphan
            metadata = {"deletionTimestamp": timestamp(self.now()), "finalizers": waits_for}
            self.merge(key, {"metadata": metadata})
        return key not in self.objects

    def release(self, key, finalizer):
        left = [name for name in finalizers(self.objects[key]) if name != finalizer]
        self.merge(key, {"metadata": {"finalizers": left}})

    def erase(self, key):
        self._commit(key, None)

    def back_up(self):
        backup = self.version
        self.version += WRITES_AFTER_A_BACKUP
        return backup

    def restore(self, backup):
        """Objects and versions go back, and no watch is told."""
        then, self.version = self.at_version(backup), backup
        for changes in (self._timeline, *self.log.values()):
            changes[:] = [change for change in changes if change.version <= backup]
        for key in self.objects | then:
            if self.objects.get(key) is not then.get(key):
                self._announce(self._record(key, then.get(key)))

    def _commit(self, key, body, reused_version=None):
        self.version += 1
        if body is not None:
            stamp = {"resourceVersion": reused_version or str(self.version)}
            body = merged(body, {"metadata": stamp})
        change = self._record(key, body)
        self._timeline.append(change)
        self.log[key.kind].append(change)
        self._announce(change)
        return body

    def _record(self, key, body):
        objects = dict(self.objects)
        before = objects.pop(key, None)
        if body is not None:
            objects[key] = body
        change = Change(self.serial + 1, self.version, self.now(), key, before, body, objects)
        for changes in (self.history, self.by_kind[key.kind], self.by_key[key]):
            changes.append(change)
        self.objects, self.serial = objects, change.serial
        return change

    def _announce(self, change):
        for listener in self.listeners:
            listener(change)
