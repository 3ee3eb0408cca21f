"""One disk and its cluster, with no I/O, to try decisions on."""

from datetime import UTC, datetime

from gcd.cloud.ebs_shapes import disk_of, disks_in
from gcd.core import kinds
from gcd.core.disks import tags
from gcd.core.disks.case import Case, Departure, Memory, Site
from gcd.core.disks.decide import decide, intent
from gcd.core.disks.model import Snapshot
from gcd.core.disks.storage import Storage, project
from gcd.core.objects import Object, format_time
from gcd.core.verdict import Operation
from gcd.policy.volumes import Volumes
from gcd.sandbox import bodies

ID = "vol-0123456789abcdef0"
OWNED = {"kubernetes.io/cluster/prod": "owned"}
HOUR, DAY = 3600, 86400


class Table:
    """One disk, its cluster and a gcd, whose writes all succeed."""

    def __init__(self, disk_tags=OWNED, **settings):
        settings = {"clusterName": "prod", "collect": {"released": "1h"}, **settings}
        self.site = Site(Volumes.model_validate(settings), "here", "eu-west-1", "111111111111")
        self.now = 1_800_000_000.25
        self.tags, self.state = dict(disk_tags), "available"
        self.volumes, self.others, self.snapshots = {}, {}, []
        self.memory, self.owned = Memory(), None

    def put(self, name="pv", reclaim="Delete", phase="Released", **extra):
        claim = {"claimRef": {"namespace": "team", "name": "data", "uid": "claim"}}
        body = bodies.pv(name, ID, reclaim, spec=claim | extra.pop("spec", {}), **extra)
        body["metadata"]["uid"] = f"uid-{name}"
        body["status"] = {"phase": phase, "lastPhaseTransitionTime": format_time(self.now)}
        self.volumes[name] = body

    def remove(self, name="pv", witnessed=True):
        volume = project(kinds.VOLUME, Object.of(self.volumes.pop(name)), disks_in)
        if volume.disk:
            self.memory.saw_go(Departure(volume, witnessed, self.now))

    def restart(self):
        self.memory = Memory()

    def disk(self, **fields):
        item = {"VolumeId": ID, "State": self.state, "Size": 100, **fields}
        item["Tags"] = [{"Key": key, "Value": value} for key, value in self.tags.items()]
        return self.state and disk_of(item | {"CreateTime": datetime.fromtimestamp(0, UTC)})

    def case(self):
        storage = Storage()
        for body in (*self.volumes.values(), *self.others.values()):
            kind = kinds.ATTACHMENT if body["kind"] == "VolumeAttachment" else body["kind"]
            storage.put(project(kind, Object.of(body), disks_in))
        return Case(ID, self.disk(), self.snapshots, storage, self.memory, self.owned)

    def step(self):
        judged = decide(self.case(), self.site, self.now)
        self.memory.learn(judged, self.now)
        if judged.step is Operation.TAG:
            assert all(len(value) <= 256 for value in judged.tags.values())
            self.tags |= judged.tags
        elif judged.step is Operation.SNAPSHOT:
            self.snapshot(judged.tags)
        elif judged.step is Operation.ANNOTATE:
            notes = self.volumes[judged.volume_name]["metadata"].setdefault("annotations", {})
            notes[tags.DELETING_DISK] = intent(judged.volume, self.site)
        elif judged.step is Operation.DELETE_DISK:
            self.state = None
        elif judged.step is Operation.DELETE:
            self.remove(judged.volume_name)
        return judged

    def snapshot(self, snapshot_tags, state="completed"):
        name = f"snap-{len(self.snapshots)}"
        self.snapshots.append(Snapshot(name, ID, state, self.now, snapshot_tags))

    def settle(self, after=0, stop_at=None):
        self.now += after
        for _ in range(8):
            judged = decide(self.case(), self.site, self.now)
            if stop_at and judged.step is stop_at:
                return judged
            if self.step().step is None:
                return judged.finding and judged.finding.reason
        raise AssertionError("it writes for ever")
