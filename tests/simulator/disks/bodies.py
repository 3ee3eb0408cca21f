"""Disks, snapshots and what points at them. All share one store, and so one history."""

from tests.simulator.objects import Key, truth

DISK, SNAPSHOT = "Disk", "DiskSnapshot"
VOLUME, CLAIM, ATTACHMENT = "PersistentVolume", "PersistentVolumeClaim", "VolumeAttachment"
STORAGE = (VOLUME, CLAIM, ATTACHMENT)

CLUSTER = "prod"
CLUSTER_TAG = f"kubernetes.io/cluster/{CLUSTER}"
RECORD = "gcd/cluster/uid-1"  # kube-system is the first object in the store
KEEP = "gcd/keep"
NOTE = "gcd/deleting-disk"
DELETE_AFTER = "gcd/delete-after"


def body_of(kind, name, fields, namespace="", **metadata):
    version = "storage.k8s.io/v1" if kind == ATTACHMENT else "v1"
    metadata = {k: v for k, v in (metadata | {"name": name, "namespace": namespace}).items() if v}
    return {"apiVersion": version, "kind": kind, "metadata": metadata} | fields


def name_of(body):
    return body["metadata"]["name"]


def address_of(disk):
    """What the cloud calls it. Where that is NAME@PLACE, its name in the store is its uid."""
    return disk.get("address", name_of(disk))


def of_namesakes(disk, kind, state):
    """The objects that were meant for another disk, and whose text fits this one too."""
    fits = disk.get("address"), disk.get("address", "").partition("@")[0] + "@"
    found = (body for body in every(kind, state) if truth(body).get("says", "") in fits)
    return [body for body in found if truth(body)["disk"] != name_of(disk)]


def disk_key(name):
    return Key(DISK, "", name)


def every(kind, state):
    return [body for key, body in state.items() if key.kind == kind]


def about(disk, kind, state):
    """The objects of a kind whose author meant this disk."""
    return [body for body in every(kind, state) if truth(body).get("disk") == disk]


def is_released(volume):
    return volume["status"]["phase"] in ("Released", "Failed")


def reclaim_of(volume):
    return volume["spec"]["persistentVolumeReclaimPolicy"]


def record_of(disk):
    """The fields of gcd's tag, unless it was written on another disk."""
    fields = dict(word.split("=") for word in disk["tags"].get(RECORD, "").split()[1:])
    return fields if fields.get("disk") == name_of(disk) else {}
