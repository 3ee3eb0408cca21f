"""What people do to a driver's volumes. Each notes what it means under `truth`."""

from tests.simulator.csi.controllers import PERSON, written_by
from tests.simulator.disks.bodies import (
    ATTACHMENT,
    CLAIM,
    KEEP,
    STORAGE,
    VOLUME,
    every,
    name_of,
    reclaim_of,
)
from tests.simulator.objects import Key, key_of, new, terminating, truth, uid

DRIVER, OTHER_DRIVER = "ebs.csi.aws.com", "rbd.csi.ceph.com"
HOME = "apps"
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
_OPERATOR = Key("Namespace", "", "operator")


class People:
    def __init__(self, run):
        self._run, self._store, self._random = run, run.store, run.random
        self._claims = (
            *(self.add_twin, self.add_twin, self.rebind, self.rebind, self.free, self.add_claim),
            *(self.attach, self.keep, self.control),
        )
        changes = {
            **dict.fromkeys(self._claims, 0.7),
            self.release: 7,
            self.let_go: 4,
            self.flip: 2,
            self.fail: 0.3,
            self.delete: 0.5,
        }
        self.deeds = {self._on_any(change): weight for change, weight in changes.items()}
        self.deeds |= {self.provision: 2, lambda: run.lag(self._random.sample(STORAGE, 2)): 1}
        self._store.listeners.append(self._aim)

    def install_operator(self):
        self._store.create(new(_OPERATOR))

    def populate(self):
        self.install_operator()
        for _ in range(self._random.randint(3, 5)):
            volume = self.provision()
            if self._chance(0.6):
                self.release(volume)

    def provision(self):
        """Some are static, and some of those name the provisioner of another driver."""
        driver = DRIVER if self._chance(0.85) else OTHER_DRIVER
        maker = self._random.choice((*[driver] * 8, None, "example.com/by-hand"))
        storage = f"vol-{self._store.serial:08x}"
        source = {"csi": {"driver": driver, "volumeHandle": storage}}
        notes = maker and {_PROVISIONED_BY: maker}
        volume = self._make_volume(storage, source, notes, driver=driver, static=maker != driver)
        self._run.controllers.bind(volume, self.add_claim(volume))
        return self._store.objects[key_of(volume)]

    def add_twin(self, volume):
        """It is static, and may be released in its turn."""
        storage = truth(volume)["storage"]
        twin = self._make_volume(storage, self._source(storage), None, static=True)
        if self._chance(0.5):
            self.add_claim(twin)

    def add_claim(self, volume):
        key = Key(CLAIM, HOME, f"data-{self._store.serial}")
        fields = {"spec": {"volumeName": name_of(volume)}, "status": {"phase": "Pending"}}
        return self._store.create(new(key, fields, truth={"volume": name_of(volume)}))

    def free(self, volume):
        """Its phase follows only once the controller has seen that."""
        if volume["status"]["phase"] != "Bound":
            reference = self._random.choice((None, {"uid": None}))
            self._store.merge(key_of(volume), {"spec": {"claimRef": reference}})

    def rebind(self, volume):
        self.free(volume)
        self.add_claim(volume)

    def attach(self, volume):
        source, meant = {"persistentVolumeName": name_of(volume)}, {"volume": name_of(volume)}
        if self._chance(0.3):
            storage = truth(volume)["storage"]
            source, meant = {"inlineVolumeSpec": self._source(storage)}, {"storage": storage}
        key = Key(ATTACHMENT, "", f"csi-{self._store.serial}")
        self._store.create(new(key, {"spec": {"source": source}}, truth=meant))

    def keep(self, volume):
        marks = ({"labels": {KEEP: "true"}}, {"annotations": {"helm.sh/resource-policy": "keep"}})
        self._mark(volume, self._random.choice(marks) | {"truth": {"kept": True}})

    def control(self, volume):
        owner = {"apiVersion": "v1", "kind": _OPERATOR.kind, "name": _OPERATOR.name}
        owner |= {"uid": uid(self._store.objects[_OPERATOR]), "controller": True}
        self._mark(volume, {"ownerReferences": [owner], "truth": {"owned": True}})

    def release(self, volume):
        for claim in every(CLAIM, self._store.objects):
            if truth(claim)["volume"] == name_of(volume):
                self._store.erase(key_of(claim))

    def let_go(self, volume):
        """Undo whatever keeps it, but for a bound claim."""
        for key, body in self._store.objects.items():
            meant = truth(body)
            twin = meant.get("storage") == truth(volume)["storage"] and meant.get("static", True)
            if key != key_of(volume) and (twin or meant.get("volume") == name_of(volume)):
                if key.kind != CLAIM or body["status"]["phase"] != "Bound":
                    self._store.erase(key)
        marks = {"labels": None, "annotations": {"helm.sh/resource-policy": None}}
        self._mark(
            volume, marks | {"ownerReferences": None, "truth": {"kept": None, "owned": None}}
        )

    def flip(self, volume):
        """Give it Delete, and perhaps think better of that in time."""
        if reclaim_of(volume) == "Retain":
            self.set_policy(volume, "Delete")
        self._run.later(self._random.choice((0, 1, 5)), self.save, key_of(volume))

    def save(self, key):
        if (volume := self._store.objects.get(key)) and reclaim_of(volume) == "Delete":
            self._run.tally["saved volume"] += volume["status"]["phase"] == "Released"
            self.set_policy(volume, "Retain")

    def fail(self, volume):
        if volume["status"]["phase"] == "Released":
            self._run.controllers.enter(volume, "Failed")

    def delete(self, volume):
        """A finalizer holds it. Its driver would now skip it, and so leak its storage."""
        if not terminating(volume):
            self._mark(volume, {"finalizers": ["example.com/backup"]})
            self._store.delete(key_of(volume))

    def disturb(self, key):
        if key.kind == VOLUME and (volume := self._store.objects.get(key)):
            self._run.tally["ambush"] += 1
            self._random.choice(self._claims)(volume)
            if self._chance(0.6):
                self._run.later(self._random.uniform(2, 20), self._abandon, key)

    ambush_write = disturb

    def ambush_read(self, key):
        """Only writes and lists are ambushed."""

    def ambush_answer(self, verb, key):
        if verb == "list" and key.kind in STORAGE and self._chance(0.3):
            self._on_any(lambda volume: self.disturb(key_of(volume)))()
            return True
        return False

    def _abandon(self, key):
        if volume := self._store.objects.get(key):
            self.let_go(volume)
            self.release(volume)

    def _aim(self, change):
        """Save what gcd has just handed back, or want it behind a watch that lags."""
        run, before, after = self._run, change.before, change.after
        if change.key.kind != VOLUME or not (before and after):
            return
        if (reclaim_of(before), reclaim_of(after)) == ("Retain", "Delete") and self._chance(0.4):
            run.later(self._random.choice((0, 0.5, 3)), self.save, change.key)
        if before["status"] != after["status"] and self._chance(run.weather.ambush):
            run.later(1, run.lag, STORAGE)
            run.later(self._random.uniform(1, 6), self.disturb, change.key)

    def set_policy(self, volume, policy):
        patch = {"spec": {"persistentVolumeReclaimPolicy": policy}}
        patch["metadata"] = written_by(PERSON, volume, self._store.now())
        self._store.merge(key_of(volume), patch)

    def _source(self, storage):
        return self._random.choice(
            (
                {"csi": {"driver": DRIVER, "volumeHandle": storage}},
                {"csi": {"driver": "renamed.example.com", "volumeHandle": storage}},
                {"awsElasticBlockStore": {"volumeID": f"aws://eu-west-1a/{storage}"}},
            )
        )

    def _make_volume(self, storage, source, notes, **meaning):
        key = Key(VOLUME, "", f"pv-{self._store.serial}")
        spec = source | {"persistentVolumeReclaimPolicy": "Retain"}
        fields = {"spec": spec, "status": {"phase": "Available"}}
        body = new(key, fields, annotations=notes, truth=meaning | {"storage": storage})
        return self._store.create(body)

    def _mark(self, volume, metadata):
        self._store.merge(key_of(volume), {"metadata": metadata})

    def _on_any(self, change):
        def deed():
            if there := every(VOLUME, self._store.objects):
                change(self._random.choice(there))

        return deed

    def _chance(self, chance):
        return self._random.random() < chance
