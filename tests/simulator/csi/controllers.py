"""The volume controller, and a provisioner that deletes whatever is Released with Delete."""

from tests.simulator.disks.bodies import ATTACHMENT, CLAIM, VOLUME, every, name_of, reclaim_of
from tests.simulator.objects import Key, key_of, terminating, timestamp, uid

PERSON, CONTROLLER = "kubectl", "kube-controller-manager"
_FIELDS = {
    PERSON: {"fieldsV1": {"f:spec": {"f:persistentVolumeReclaimPolicy": {}}}},
    CONTROLLER: {"fieldsV1": {"f:status": {"f:phase": {}}}, "subresource": "status"},
}


def written_by(manager, volume, now):
    """The metadata in which the API server dates each manager's last write."""
    others = [x for x in volume["metadata"].get("managedFields", ()) if x["manager"] != manager]
    own = {"manager": manager, "operation": "Update", "time": timestamp(now)} | _FIELDS[manager]
    return {"managedFields": [*others, own]}


class Controllers:
    """They act a little after each change. Like a real one, the provisioner looks for no twin."""

    collecting = True

    def __init__(self, run):
        self.busy = False
        self._run, self._store = run, run.store
        self._slowest = run.random.choice((0.1, 3, 25))
        run.store.listeners.append(self.wake)

    def wake(self, change=None):
        if not self.busy and (not change or change.key.kind in (VOLUME, CLAIM, ATTACHMENT)):
            self.busy = True
            self._run.loop.call_later(self._run.random.uniform(0.01, self._slowest), self._sweep)

    def enter(self, volume, phase, spec=None):
        now = self._store.now()
        patch = {"status": {"phase": phase, "lastPhaseTransitionTime": timestamp(now)}}
        patch |= {"spec": spec or {}, "metadata": written_by(CONTROLLER, volume, now)}
        self._store.merge(key_of(volume), patch)

    def bind(self, volume, claim):
        reference = {
            "namespace": key_of(claim).namespace,
            "name": name_of(claim),
            "uid": uid(claim),
        }
        self.enter(volume, "Bound", {"claimRef": reference})
        self._store.merge(key_of(claim), {"status": {"phase": "Bound"}})

    def _sweep(self):
        self.busy = False
        for volume in every(VOLUME, self._store.objects):
            if not terminating(volume):
                self._reconcile(volume)

    def _reconcile(self, volume):
        state, phase = self._store.objects, volume["status"]["phase"]
        reference = volume["spec"].get("claimRef", {})
        if "uid" not in reference:
            waiting = (x for x in every(CLAIM, state) if x["spec"]["volumeName"] == name_of(volume))
            if claim := next(waiting, None):
                self._run.tally["rebinding"] += 1
                self.bind(volume, claim)
            elif phase != "Available":
                self.enter(volume, "Available")
        elif phase == "Bound":
            claim = state.get(Key(CLAIM, reference["namespace"], reference["name"]))
            if not claim or uid(claim) != reference["uid"]:
                self.enter(volume, "Released")
        elif phase == "Released" and reclaim_of(volume) == "Delete":
            sources = (each["spec"]["source"] for each in every(ATTACHMENT, state))
            if all(each.get("persistentVolumeName") != name_of(volume) for each in sources):
                self._run.tally["volume that its driver deleted"] += 1
                self._store.delete(key_of(volume))
