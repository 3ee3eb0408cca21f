"""What one process of gcd was told of volumes, and what it said of disks."""

from tests.simulator.disks.bodies import VOLUME
from tests.simulator.objects import truth, uid
from tests.simulator.oracle.witness import Witness

_NEEDED = ("in-use", "disk-attached", "opted-out", "volume-owned", "several-volumes")


class DiskWitness(Witness):
    def __init__(self, config, store, seen_going):
        super().__init__(config, store)
        self.volumes = {}  # by disk: every version of a volume that it was shown
        self.ends = {}  # by disk, then by UID: the last body of each volume that it saw go
        self.found_needed = {}  # by disk: when it last said so
        self._seen_going = seen_going  # UIDs, for all processes together

    def shown(self, how, asked, events):
        if asked.kind != VOLUME:
            return super().shown(how, asked, events if asked.name else ())
        for what, body in events:
            if disk := truth(body).get("disk"):
                self.volumes.setdefault(disk, []).append(body)
                if what == "DELETED":
                    self.ends.setdefault(disk, {})[uid(body)] = body
                    self._seen_going.add(uid(body))
        return None

    def judged(self, disk, reason):
        if reason in _NEEDED and self.leads:
            self.found_needed[disk] = self._store.now()
