"""Seeds about disks whose names are reused, and whose cloud dates each detach, as GCE's does."""

import asyncio

from msgspec.structs import replace

from gcd.cloud.gcp.names import DRIVER, disk_reader
from gcd.core.model.marks import CLOCK_SKEW
from gcd.ports.cloud import CloudError, Provider
from tests.simulator.disks.bodies import (
    CLUSTER_TAG,
    DISK,
    VOLUME,
    address_of,
    disk_key,
    every,
    name_of,
    record_of,
)
from tests.simulator.disks.cloud import FaultyCloud, MemoryCloud
from tests.simulator.disks.people import People
from tests.simulator.disks.run import DiskRun, played
from tests.simulator.objects import EPOCH, truth

PLOT = "namesakes"
PROJECT = "my-project"
ZONES = ("europe-west1-b", "europe-west1-c")
# gcd tells a disk from its volume's own by their ages, and allows for clocks that differ.
AGE = CLOCK_SKEW + 2


def simulate_namesakes(seed, *, trace=False, script=None):
    return played(NamesakeRun, seed, trace, script)


class NamesakeCloud(MemoryCloud):
    region = PROJECT

    @property
    def providers(self):
        return {"gce": Provider(disk_reader, super().providers["ebs"].open)}

    def _disk(self, body):
        used_at = EPOCH + body["used_at"] if "used_at" in body else 0.0
        return replace(super()._disk(body), uid=name_of(body), used_at=used_at)


class FaultyNamesakeCloud(FaultyCloud, NamesakeCloud):
    def _reached(self, name):
        """A write with no uid lands on whatever has the name."""
        store, name = self._run.store, super()._reached(name)
        lives = store.by_key.get(disk_key(name))
        address = address_of(lives[0].after) if lives else name
        holder = next((x for x in every(DISK, store.objects) if address_of(x) == address), None)
        if holder and lives and name_of(holder) != name:
            self._run.tally["write that met a namesake"] += 1
            raise CloudError(f"another disk is now {address}", "rejected")
        return name_of(holder) if holder else name


class NamesakePeople(People):
    def __init__(self, run):
        super().__init__(run)
        self._next_address = ""
        self._said = ""  # by the source that was made last
        self._claims_on_a_disk += (self.replace, self.replace, self.use_briefly)
        changes = {self.replace: 3, self.use_briefly: 3, self.add_namesake: 1.5}
        self.deeds |= {self._on_any(change): weight for change, weight in changes.items()}
        self._store.listeners.append(self._follow)

    def populate(self):
        for disk in list(self._disks):
            if self._chance(0.6):
                self.release(disk)
        if self._chance(0.5):
            self.make_stray()

    def use_briefly(self, disk):
        """Between two of gcd's reads."""
        if self._store.objects[disk_key(disk)]["state"] == "available":
            self._run.tally["brief use"] += 1
            self.attach(disk)
            self._store.merge(disk_key(disk), {"state": "available"})

    def replace(self, disk):
        body = self._store.objects[disk_key(disk)]
        if body["state"] == "available" and self._is_old(address_of(body)):
            self._store.erase(disk_key(disk))
            self.reuse(body)

    def add_namesake(self, disk):
        """In the other zone."""
        body = self._store.objects[disk_key(disk)]
        name, _, zone = address_of(body).partition("@")
        self.reuse(body | {"address": f"{name}@{ZONES[zone == ZONES[0]]}"})

    def reuse(self, earlier):
        """Give its address to a new disk: a person's, a copy of it, a stray or a volume's."""
        address = address_of(earlier)
        taken = address in map(address_of, every(DISK, self._store.objects))
        if taken or not self._is_old(address):
            return
        self._run.tally["reused name"] += 1
        self._next_address, sort = address, self._random.randrange(4)
        if sort == 0 and record_of(earlier):
            self._make_disk(earlier["tags"], foreign="a copy")
            self._disks[-1] = name_of(earlier)  # nothing ever uses a copy
        elif sort == 1:
            self.provision()
        else:
            self._make_disk({CLUSTER_TAG: "owned"} if sort == 2 else {})

    def disturb(self, disk):
        if "@" in disk:
            found = (x for x in every(DISK, self._store.objects) if address_of(x) == disk)
            disk = next(map(name_of, found), disk)
        super().disturb(disk)

    def _is_old(self, address):
        """Whether every volume that has named it is clearly older than a disk that is made now."""
        made = (x for x in self._store.by_kind[VOLUME] if not x.before)
        own = (x.time for x in made if truth(x.after)["says"] == address)
        return all(time + AGE <= self._store.now() for time in own)

    def _follow(self, change):
        before, after = change.before, change.after
        if change.key.kind != DISK or not before:
            return
        if not after and self._chance(0.5):
            self._run.later(self._random.choice((0, 1, 20)), self.reuse, before)
        elif after and before["state"] == "in-use" and after["state"] == "available":
            self._store.merge(change.key, {"used_at": self._store.now()})

    def _naming(self):
        address, self._next_address = self._next_address, ""
        return {"address": address or f"data-{len(self._disks)}@{self._random.choice(ZONES)}"}

    def _source(self, disk):
        return self._handle(disk, self._random.choice((PROJECT, PROJECT, "UNSPECIFIED")))

    def _strange_source(self, disk):
        """It leaves the zone open, or is in another project, or has another driver."""
        way = self._random.choice(({"zone": "UNSPECIFIED"}, {"project": "other"}, {"driver": "x"}))
        return self._handle(disk, **{"project": PROJECT} | way)

    def _handle(self, disk, project, zone="", driver=DRIVER):
        address = address_of(self._store.by_key[disk_key(disk)][0].after)
        name, _, own_zone = address.partition("@")
        handle = f"projects/{project}/zones/{zone or own_zone}/disks/{name}"
        exact = not zone and project != "other" and driver == DRIVER
        self._said = address if exact else f"{name}@"
        return {"csi": {"driver": driver, "volumeHandle": handle}}

    def _said_by(self, source):
        return {"says": self._said} if source and "csi" in source else {}


class NamesakeRun(DiskRun):
    plot = PLOT
    cloud_type, faulty_cloud_type, people_type = NamesakeCloud, FaultyNamesakeCloud, NamesakePeople
    provider = (("provider", "gce"), ("project", PROJECT))

    async def play(self):
        for _ in range(self.random.randint(2, 4)):
            self.people.provision()
        await asyncio.sleep(AGE)
        await super().play()
