"""An API server's answers, from a store. tests/cluster/test_contract.py holds it to a real one."""

import asyncio
import re
from bisect import bisect_right
from collections import defaultdict
from functools import cache

import jsonpatch

from gcd.core.model.catalog import Catalog, Kind
from gcd.ports.cluster import ClusterError, NotFoundError
from tests.simulator import objects
from tests.simulator.objects import KINDS, Key, finalizers, is_served, labels, merged, terminating
from tests.simulator.store import FIRST_VERSION

# A large kind has so many more objects, which never change and which nothing refers to.
BALLAST = 210
BALLAST_NAMESPACE = "ballast"

_REQUIREMENT = re.compile(r"(!?)([\w./-]+)(?:(!?=)=?([\w.-]*)| (in|notin) \(([^)]*)\))?(?:,|$)")


@cache
def kind_named(name):
    shape = KINDS[name]
    group, _, version = shape.api_version.rpartition("/")
    return Kind(group, version, name, f"{name.lower()}s", shape.namespaced)


@cache
def _catalog(names):
    return Catalog(map(kind_named, names))


@cache
def _ballast(kind):
    keys = (Key(kind, BALLAST_NAMESPACE, f"b{number}") for number in range(BALLAST))
    return [objects.new(key, uid=str(key), resourceVersion="1") for key in keys]


@cache
def _requirements(selector):
    """Each is a key, its values or None for any, and whether a match is wanted."""
    if _REQUIREMENT.sub("", selector):
        raise ClusterError(f"unable to parse the selector {selector!r}", status=400)
    found = []
    for absent, key, sign, value, word, values in _REQUIREMENT.findall(selector):
        choices = values.replace(" ", "").split(",") if word else [value] if sign else None
        found.append((key, choices, not (absent or sign == "!=" or word == "notin")))
    return found


def selection(namespace, selector, name):
    requirements = _requirements(selector)
    if not (namespace or requirements or name):
        return bool

    def selects(body):
        if body is None or name not in ("", body["metadata"]["name"]):
            return False
        own = labels(body)
        return namespace in ("", body["metadata"].get("namespace")) and all(
            (key in own and (values is None or own[key] in values)) == wanted
            for key, values, wanted in requirements
        )

    return selects


class Server:
    """Reads take `at`, the version that a cache has reached; without it they are consistent."""

    def __init__(self, store):
        self.store = store
        self.compacted = FIRST_VERSION  # older watches and tokens have expired
        self.kinds = objects.USUAL_KINDS
        self.large = ()  # kinds
        self._waiting = defaultdict(list)
        store.listeners.append(self._changed)

    def discover(self):
        return _catalog(tuple(kind for kind in self.kinds if is_served(kind, self.store.objects)))

    def get(self, key, at=None):
        self.require(key.kind)
        found = self._state(at or self.store.version).get(key)
        if found is None:
            raise NotFoundError(f"{key} not found", status=404)
        return found

    def list_page(self, kind, selects, limit, token, at=None):
        """The bodies, the version and the next token."""
        self.require(kind)
        at, start = map(int, token.split(":")) if token else (at or self.store.version, 0)
        if token and at < self.compacted:
            raise ClusterError("the continue token has expired", status=410)
        state = self._state(at)
        found = [state[key] for key in sorted([key for key in state if key.kind == kind])]
        found = list(filter(selects, found + (_ballast(kind) if kind in self.large else [])))
        end = start + (limit or len(found))
        return found[start:end], str(at), f"{at}:{end}" if end < len(found) else ""

    def events(self, kind, selects, after):
        """An object that leaves the selection is DELETED, as it last was inside it."""
        if after < self.compacted:
            raise ClusterError("too old resource version", status=410)
        changes, events = self.store.log[kind], []
        if not changes or changes[-1].version <= after:
            return events
        for change in changes[bisect_right(changes, after, key=lambda change: change.version) :]:
            was_selected = selects(change.before)
            if selects(change.after):
                events.append(("MODIFIED" if was_selected else "ADDED", change.after))
            elif was_selected:
                stamp = {"metadata": {"resourceVersion": str(change.version)}}
                events.append(("DELETED", merged(change.before, stamp)))
        return events

    async def until_changed(self, kind, deadline):
        loop = asyncio.get_running_loop()
        woken = loop.create_future()
        self._waiting[kind].append(woken)
        timer = loop.call_at(deadline, _wake, woken)
        try:
            await woken
        finally:
            timer.cancel()

    def compact(self):
        self.compacted = self.store.version

    def restore(self, backup):
        self.store.restore(backup)
        self.compacted = min(self.compacted, backup)

    def delete(self, key, uid, resource_version):
        body = self.get(key)
        if uid and uid != objects.uid(body):
            raise ClusterError("precondition failed: the UID differs", status=409)
        if resource_version and resource_version != objects.version(body):
            raise ClusterError("precondition failed: the resourceVersion differs", status=409)
        return self.store.delete(key)

    def patch(self, key, patch):
        body = self.get(key)
        try:
            result = (jsonpatch.apply_patch if isinstance(patch, list) else merged)(body, patch)
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException):
            raise ClusterError("the patch does not apply", status=422) from None
        if objects.version(result) != objects.version(body):
            raise ClusterError("the object has been modified", status=409)
        if objects.uid(result) != objects.uid(body):
            raise ClusterError("metadata.uid is immutable", status=422)
        if terminating(body) and not set(finalizers(result)) <= set(finalizers(body)):
            raise ClusterError("no new finalizers can be added", status=422)
        return self.store.update(result)

    def create(self, body):
        self.require(body["kind"])
        if objects.key_of(body) in self.store.objects:
            raise ClusterError("it already exists", status=409)
        return self.store.create(body)

    def require(self, kind):
        if not is_served(kind, self.store.objects):
            raise ClusterError("404 page not found", status=404)

    def _state(self, version):
        if version > self.store.version:
            raise ClusterError("too large resource version", status=504)
        return self.store.at_version(version)

    def _changed(self, change):
        for kind in list(self._waiting) if change.key.kind == objects.CRD else [change.key.kind]:
            for woken in self._waiting.pop(kind, ()):
                _wake(woken)


def _wake(future):
    if not future.done():
        future.set_result(None)
