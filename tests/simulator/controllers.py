"""The cluster's own controllers: the built-in collector, the kubelet, an operator and Kueue."""

from tests.simulator.objects import (
    DEFINITIONS,
    LEASE,
    Key,
    finalizers,
    is_finished,
    quota_of,
    references,
    referent,
    terminating,
    uid,
)
from tests.simulator.scenario import BRIEF, CLEANUP, EMPTYING, OPERATOR, QUEUE_IN_USE


class Controllers:
    """They act together, a little after each change."""

    def __init__(self, run):
        self.collecting = run.random.random() < 0.8  # otherwise the built-in collector is stalled
        self.busy = False
        self._run = run
        self._store = run.store
        self._slowest = run.random.choice((0.1, 3, 15))
        run.store.listeners.append(self.wake)

    def wake(self, change=None):
        if not self.busy and not (change and change.key == LEASE):
            self.busy = True
            self._run.loop.call_later(self._run.random.uniform(0.01, self._slowest), self._sweep)

    def _sweep(self):
        self.busy = False
        store = self._store
        for key, body in store.objects.items():
            if store.objects.get(key) is not body:
                continue
            if terminating(body):
                done = [name for name in finalizers(body) if self._finalize(key, body, name)]
                if done:
                    store.release(key, done[0])
            elif self.collecting and references(body):
                if solid := [r for r in references(body) if referent(body, r, store.objects)]:
                    store.merge(key, {"metadata": {"ownerReferences": solid}})
                else:
                    store.delete(key)
            elif key.kind == "Workload" and not is_finished(body):
                self._schedule(key, body)

    def _finalize(self, key, body, finalizer):
        """Do a finalizer's work, and say whether it may go."""
        store = self._store
        if finalizer == "orphan":
            for child, each in store.objects.items():
                if any(reference["uid"] == uid(body) for reference in references(each)):
                    store.merge(child, {"metadata": {"ownerReferences": None}})
            return True
        if finalizer == EMPTYING:
            inside = [
                other
                for other in store.objects
                if DEFINITIONS.get(other.kind) == key or other.namespace == key.name
            ]
            for other in inside:
                store.delete(other)
            return not inside
        if finalizer == QUEUE_IN_USE:
            workloads = [each for each in store.objects.values() if each["kind"] == "Workload"]
            return key.name not in map(quota_of, workloads)
        return finalizer == BRIEF or (finalizer == CLEANUP and OPERATOR in store.objects)

    def _schedule(self, key, workload):
        objects = self._store.objects
        local = objects.get(Key("LocalQueue", key.namespace, workload["spec"]["queueName"]))
        name = quota_of(workload) or (local["spec"]["clusterQueue"] if local else "")
        queues = [local, objects.get(Key("ClusterQueue", "", name))]
        stops = [queue["spec"].get("stopPolicy", "None") for queue in queues if queue]
        if quota_of(workload):
            if "HoldAndDrain" in stops:
                self._store.merge(key, {"status": {"admission": None}})
        elif stops == ["None", "None"] and not terminating(queues[1]):
            self._store.merge(key, {"status": {"admission": {"clusterQueue": name}}})
