"""A stand-in for a CSI driver's external-provisioner, as lax as the real one."""

from gcd.core.model.objects import format_time
from gcd.sandbox import bodies
from gcd.sandbox.waiting import wait_until

PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"


class Provisioner:
    """`storage` has the handles whose data exists. It works only when `sync` is called."""

    def __init__(self, api, driver, namespace):
        self.driver, self.storage = driver, set()
        self._api, self._namespace = api, namespace

    def volume(self, name, handle=None, *, static=False, claimed=True, **extra):
        """With Retain. Its claim is gone, so the real controller will find it Released."""
        handle = handle or f"{self._namespace}-{name}"
        spec = {"csi": {"driver": self.driver, "volumeHandle": handle}}
        spec["capacity"] = {"storage": "100Gi"}
        if claimed:
            spec["claimRef"] = {"namespace": self._namespace, "name": name, "uid": "gone"}
        annotations = {} if static else {PROVISIONED_BY: self.driver}
        self.storage.add(handle)
        body = bodies.pv(f"{self._namespace}-{name}", spec=spec, annotations=annotations, **extra)
        return self._api.create(body, manager="csi-provisioner")

    def backdate(self, volume, released_at):
        wait_until(lambda: self._api.get(volume)["status"]["phase"] == "Released", what="Released")
        self._api.patch_status(volume, {"lastPhaseTransitionTime": format_time(released_at)})

    def sync(self):
        """It takes static volumes too, and doesn't look for another with the same handle."""
        for volume in self._api.list("v1", "PersistentVolume"):
            meta, spec = volume["metadata"], volume["spec"]
            driver = spec.get("csi", {}).get("driver")
            ours = meta.get("annotations", {}).get(PROVISIONED_BY, driver) == self.driver
            state = volume["status"].get("phase"), spec["persistentVolumeReclaimPolicy"]
            if ours and state == ("Released", "Delete") and "deletionTimestamp" not in meta:
                self.storage.discard(spec["csi"]["volumeHandle"])
                self._api.delete("v1", "PersistentVolume", meta["name"])
