"""What people, the driver and other tools do to disks. Each notes what it means under `truth`."""

from tests.simulator.disks.bodies import (
    ATTACHMENT,
    CLAIM,
    CLUSTER,
    CLUSTER_TAG,
    DISK,
    KEEP,
    NOTE,
    RECORD,
    SNAPSHOT,
    STORAGE,
    VOLUME,
    about,
    body_of,
    disk_key,
    every,
    name_of,
    reclaim_of,
    record_of,
)
from tests.simulator.objects import annotations, key_of, timestamp, truth, uid

HOME = "apps"
_MADE_FOR = "kubernetes.io/created-for/"
_PROVISIONER = "external-provisioner.volume.kubernetes.io/finalizer"
# Why a disk is not this cluster's alone, and the tags that say so.
_FOREIGN = {
    "two clusters'": {CLUSTER_TAG: "owned", "kubernetes.io/cluster/other": "owned"},
    "used by another gcd": {"gcd/cluster/elsewhere": "v1"},
    "shared": {CLUSTER_TAG: "shared"},
    "etcd's": {"k8s.io/etcd/main": "a"},
    "tagged by a later release": {RECORD: "v2"},
}


class People:
    def __init__(self, run):
        self._run, self._store, self._random = run, run.store, run.random
        self._disks = []
        self._claims_on_a_disk = (
            *(self.bind, self.bind, self.retain, self.keep_volume, self.keep_disk, self.attach),
            *(self.add_attachment, self.add_claim, self.add_volume, self.give_away, self.control),
        )
        changes = {
            **dict.fromkeys(self._claims_on_a_disk, 0.7),
            self.release: 8,
            self.remove_volume: 3,
            self.remove_unseen: 1,
            self.let_go: 4,
            self.copy: 0.7,
            self.snapshot: 0.7,
            self.delete_disk: 0.4,
        }
        self.deeds = {self._on_any(change): weight for change, weight in changes.items()}
        self.deeds |= {self.provision: 2, self.make_stray: 1}
        self._store.listeners.append(self._aim)

    def populate(self):
        for _ in range(self._random.randint(2, 4)):
            disk = self.provision()
            if self._chance(0.5):
                self.release(disk)
        if self._chance(0.5):
            self.make_stray()

    def provision(self):
        number = len(self._disks)
        volume, claim = f"pvc-{number}", f"data-{number}"
        tags = {"pv/name": volume, "pvc/namespace": HOME, "pvc/name": claim}
        tags = {_MADE_FOR + key: value for key, value in tags.items()}
        tags |= {CLUSTER_TAG: "owned"} if self._chance(0.8) else {}
        disk = self._make_disk(tags, volume=volume, claim=claim)
        self._make_volume(disk, volume)
        self.bind(disk)
        return disk

    def make_stray(self):
        tags, foreign = self._random.choice(
            [
                *[({CLUSTER_TAG: "owned"}, "")] * 6,
                *(({CLUSTER_TAG: "owned"} | tags, why) for why, tags in _FOREIGN.items()),
                ({"kubernetes.io/cluster/other": "owned"}, "another cluster's"),
                ({"KubernetesCluster": CLUSTER}, ""),
                ({}, ""),
            ]
        )
        self._make_disk(tags, foreign=foreign)

    def bind(self, disk):
        """To a new claim, through a new volume if the last is gone."""
        volume = self._volume(disk) or self._make_volume(disk)
        if volume["status"]["phase"] != "Bound":
            self._erase(disk, CLAIM)
            claim = self._make_claim(disk, {"volumeName": name_of(volume)}, "Bound")
            reference = {"namespace": HOME, "name": name_of(claim), "uid": uid(claim)}
            self._enter(volume, "Bound", {"claimRef": reference})

    def release(self, disk):
        self._erase(disk, CLAIM)
        for volume in about(disk, VOLUME, self._store.objects):
            if volume["status"]["phase"] == "Bound":
                self._enter(volume, "Released" if self._chance(0.9) else "Failed", {})

    def remove_volume(self, disk):
        if self._chance(0.9):
            self._erase(disk, CLAIM)
        self._erase(disk, VOLUME)

    def remove_unseen(self, disk):
        self._run.kill()
        self._random.choice((self.retain, self.keep_volume, self.release))(disk)
        self.remove_volume(disk)

    def retain(self, disk):
        if volume := self._volume(disk):
            other = "Retain" if reclaim_of(volume) == "Delete" else "Delete"
            self._store.merge(key_of(volume), {"spec": {"persistentVolumeReclaimPolicy": other}})

    def keep_volume(self, disk):
        marks = ({"labels": {KEEP: "true"}}, {"annotations": {"helm.sh/resource-policy": "keep"}})
        self._mark(disk, self._random.choice(marks) | {"truth": {"kept": True}})

    def control(self, disk):
        owner = {"apiVersion": "v1", "kind": "Node", "name": "n", "uid": "n", "controller": True}
        self._mark(disk, {"ownerReferences": [owner], "truth": {"owned": True}})

    def keep_disk(self, disk):
        self._store.merge(disk_key(disk), {"tags": {KEEP: "true"}})

    def attach(self, disk):
        self._store.merge(disk_key(disk), {"state": "in-use"})

    def add_attachment(self, disk):
        source = {"inlineVolumeSpec": self._source(disk)}
        if volume := self._volume(disk):
            source = {"persistentVolumeName": name_of(volume)}
        name, fields = f"csi-{self._store.serial}", {"spec": {"source": source}}
        meant = {"disk": disk} | self._said_by(source.get("inlineVolumeSpec"))
        self._store.create(body_of(ATTACHMENT, name, fields, truth=meant))

    def add_claim(self, disk):
        """It waits to be bound."""
        if not about(disk, CLAIM, self._store.objects):
            volume = self._volume(disk)
            self._make_claim(disk, {"volumeName": name_of(volume)} if volume else {}, "Pending")

    def add_volume(self, disk):
        self._make_volume(disk, stranger=self._chance(0.4))

    def give_away(self, disk):
        why = self._random.choice(list(_FOREIGN)[:-1])
        patch = {"tags": _FOREIGN[why], "metadata": {"truth": {"foreign": why}}}
        self._store.merge(disk_key(disk), patch)

    def let_go(self, disk):
        """Undo whatever keeps it, but for a bound volume."""
        self._erase(disk, ATTACHMENT)
        for claim in about(disk, CLAIM, self._store.objects):
            if claim["status"]["phase"] != "Bound":
                self._store.erase(key_of(claim))
        marks = {"labels": None, "annotations": {"helm.sh/resource-policy": None}}
        self._mark(disk, marks | {"ownerReferences": None, "truth": {"kept": None, "owned": None}})
        patch = {"state": "available"}
        if self._store.objects[disk_key(disk)]["tags"].get(KEEP) == "true":
            patch["tags"] = {KEEP: None}
        self._store.merge(disk_key(disk), patch)

    def copy(self, disk):
        """As a backup tool does, with all tags. Nothing ever uses the copy."""
        body = self._store.objects[disk_key(disk)]
        if record_of(body):
            self._make_disk(body["tags"], foreign="a copy")
            self._disks[-1] = disk

    def snapshot(self, disk):
        """Keep one of gcd's, or make one that has the tags of gcd's snapshot of another disk."""
        others = [s for s in every(SNAPSHOT, self._store.objects) if truth(s).get("by_gcd")]
        other = self._random.choice(others) if others else None
        if other and (truth(other)["disk"] == disk or self._chance(0.5)):
            self._store.merge(key_of(other), {"tags": {KEEP: "true"}})
        else:
            tags = {"gcd/snapshot": f"v1 cluster=elsewhere disk={disk} wait=w"}
            self._run.account.snapshot(disk, other["tags"] if other else tags)

    def delete_disk(self, disk):
        if self._store.objects[disk_key(disk)]["state"] == "available":
            self._run.account.delete_disk(disk)

    def disturb(self, disk):
        if self._is_there(disk):
            self._run.tally["ambush"] += 1
            self._random.choice(self._claims_on_a_disk)(disk)
            if self._chance(0.6):
                self._run.later(self._random.uniform(2, 20), self._abandon, disk)

    def ambush_write(self, key):
        if key.kind == VOLUME and (volume := self._store.objects.get(key)):
            self._random.choice((self.bind, self.retain, self.keep_volume))(truth(volume)["disk"])

    def ambush_read(self, key):
        """Only writes are ambushed."""

    def ambush_answer(self, verb, key):
        """Want a disk while a list is on its way."""
        if verb == "list" and key.kind in STORAGE and self._chance(0.3):
            self.disturb(self._random.choice(self._disks))
            return True
        return False

    def _abandon(self, disk):
        if self._is_there(disk):
            self.let_go(disk)
            self.release(disk)

    def _aim(self, change):
        """Act in the middle of gcd's steps, where its watches and its last read show nothing."""
        run, body = self._run, change.after
        if not body or not run.weather.ambush:
            return
        if change.key.kind == SNAPSHOT and not change.before and self._chance(0.5):
            run.lag(STORAGE if self._chance(0.6) else (CLAIM,))
            run.later(self._random.random(), self.disturb, truth(body)["disk"])
        elif change.before and NOTE in annotations(body).keys() - annotations(change.before).keys():
            if self._chance(0.3):
                run.later(0, run.change_account)

    def _on_any(self, change):
        def deed():
            if there := list(filter(self._is_there, self._disks)):
                change(self._random.choice(there))

        return deed

    def _is_there(self, disk):
        body = self._store.objects.get(disk_key(disk))
        return bool(body) and body["state"] != "deleting"

    def _chance(self, chance):
        return self._random.random() < chance

    def _volume(self, disk):
        return next(iter(about(disk, VOLUME, self._store.objects)), None)

    def _mark(self, disk, metadata):
        if volume := self._volume(disk):
            self._store.merge(key_of(volume), {"metadata": metadata})

    def _erase(self, disk, kind):
        for body in about(disk, kind, self._store.objects):
            self._store.erase(key_of(body))

    def _enter(self, volume, phase, spec):
        status = {"phase": phase, "lastPhaseTransitionTime": timestamp(self._store.now())}
        self._store.merge(key_of(volume), {"spec": spec, "status": status})

    def _source(self, disk):
        if self._chance(0.2):
            return {"awsElasticBlockStore": {"volumeID": f"aws://eu-west-1a/{disk}"}}
        return {"csi": {"driver": "ebs.csi.aws.com", "volumeHandle": disk}}

    def _strange_source(self, disk):
        return {"csi": {"driver": "other", "volumeHandle": disk}}

    def _said_by(self, source):
        """Where names are reused, which namesakes a source's text fits."""
        return {}

    def _naming(self):
        """Where names are reused, the new disk's address."""
        return {}

    def _make_disk(self, tags, **meaning):
        self._disks.append(disk := f"vol-{len(self._disks):08x}")
        fields = {"state": "available", "tags": tags, "began": self._store.now()} | self._naming()
        self._store.create(body_of(DISK, disk, fields, truth=meaning))
        return disk

    def _make_volume(self, disk, name="", *, stranger=False):
        spec = self._strange_source(disk) if stranger else self._source(disk)
        spec["persistentVolumeReclaimPolicy"] = "Delete" if self._chance(0.75) else "Retain"
        body = body_of(
            VOLUME,
            name or f"static-{self._store.serial}",
            {"spec": spec, "status": {"phase": "Available"}},
            finalizers=[_PROVISIONER] * self._chance(0.2),
            truth={"disk": disk, "stranger": stranger} | self._said_by(spec),
        )
        return self._store.create(body)

    def _make_claim(self, disk, spec, phase):
        fields = {"spec": spec, "status": {"phase": phase}}
        name = f"data-{int(disk[4:], 16)}"
        return self._store.create(body_of(CLAIM, name, fields, HOME, truth={"disk": disk}))
