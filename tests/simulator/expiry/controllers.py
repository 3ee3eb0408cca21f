"""The PV controller, the protection of claims, and a driver that deletes Released volumes."""

from tests.simulator.controllers import Controllers
from tests.simulator.expiry.bodies import (
    CLAIM,
    CLAIM_IN_USE,
    VOLUME,
    claim_of,
    claim_uid,
    reclaim_of,
)
from tests.simulator.objects import key_of, truth, uid


class StorageControllers(Controllers):
    def _sweep(self):
        volumes = [key for key in self._store.objects if key.kind == VOLUME]
        super()._sweep()
        for key in volumes:
            self._sync(key, self._store.objects[key])

    def _finalize(self, key, body, finalizer):
        if finalizer != CLAIM_IN_USE:
            return super()._finalize(key, body, finalizer)
        pods = (each for each in self._store.objects.values() if each["kind"] == "Pod")
        return not any(need.target == key for pod in pods for need in truth(pod).get("needs", ()))

    def _sync(self, key, volume):
        """One step at a time, so that gcd meets each state between."""
        store = self._store
        if volume["status"]["phase"] == "Released" and reclaim_of(volume) == "Delete":
            self._run.oracle.disk_deleted(volume)
            store.erase(key)
        elif claim_uid(volume):
            phase = "Bound" if claim_of(volume, store.objects) else "Released"
            store.merge(key, {"status": {"phase": phase}})
        elif claim := self._waiting_for(key.name):
            store.merge(key, {"spec": {"claimRef": reference_to_claim(claim)}})
        else:
            store.merge(key, {"status": {"phase": "Available"}})

    def _waiting_for(self, name):
        claims = (body for key, body in self._store.objects.items() if key.kind == CLAIM)
        return next((claim for claim in claims if claim["spec"]["volumeName"] == name), None)


def reference_to_claim(claim):
    key = key_of(claim)
    return {"namespace": key.namespace, "name": key.name, "uid": uid(claim)}
