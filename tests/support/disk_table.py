"""One disk and its cluster, with no I/O, to try decisions on."""

from datetime import UTC, datetime

from msgspec.structs import replace

from gcd.cloud.aws.ebs_shapes import disk_of, disks_in
from gcd.core.disks.inventory import Inventory
from gcd.core.disks.model import Snapshot
from gcd.core.disks.storage import project
from gcd.core.model import kinds
from gcd.core.model.entry import Entry
from gcd.core.model.objects import Object, format_time
from gcd.core.model.queries import Census, Lookup
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Operation
from gcd.sandbox import bodies
from tests.support import core

ID = "vol-0123456789abcdef0"
OWNED = {"kubernetes.io/cluster/prod": "owned"}
HOUR, DAY = 3600, 86400


class Table(core.Table):
    """One disk, its cluster and a gcd, whose writes all succeed."""

    def __init__(self, disk_tags=OWNED, **settings):
        settings = {"clusterName": "prod", "collect": {"released": "1h"}, **settings}
        super().__init__({"name": "disks", "volumes": settings})
        volumes = self.world.rules.policies["disks"].volumes
        self.inventory = Inventory("disks", volumes, disks_in, self.index)
        self.inventory.enforced, self.world.inventories["disks"] = True, self.inventory
        self.site = site = self.inventory.site
        site.cluster, site.region, site.account = "here", "eu-west-1", "111111111111"
        self.now = 1_800_000_000.25
        self.tags, self.state = dict(disk_tags), "available"
        self.volumes, self.others, self.snapshots = {}, {}, []
        self.facts = {}  # what other clouds than EC2 tell of a disk
        self.fresh = None  # what a new list shows, where that differs from the watch

    def put(self, name="pv", reclaim="Delete", phase="Released", **extra):
        claim = {"claimRef": {"namespace": "team", "name": "data", "uid": "claim"}}
        body = bodies.pv(name, ID, reclaim, spec=claim | extra.pop("spec", {}), **extra)
        body["metadata"]["uid"] = f"uid-{name}"
        body["status"] = {"phase": phase, "lastPhaseTransitionTime": format_time(self.now)}
        self.volumes[name] = body

    def remove(self, name="pv", witnessed=True):
        self.inventory.put_pointer(pointer(self.volumes.pop(name)), self.now)
        self.inventory.remove_pointer(Ref(kinds.VOLUME, "", name), self.now, witnessed=witnessed)

    def restart(self):
        self.inventory.memories.clear()

    def disk(self, **fields):
        item = {"VolumeId": ID, "State": self.state, "Size": 100, **fields}
        item["Tags"] = [{"Key": key, "Value": value} for key, value in self.tags.items()]
        item["CreateTime"] = datetime.fromtimestamp(0, UTC)
        return self.state and replace(disk_of(item), **self.facts)

    def verdicts(self):
        """As when a write has its turn, by the name of the disk or the snapshot."""
        inventory, key = self.inventory, self.inventory.key(ID)
        for ref in list(inventory.storage.kinds[kinds.CLAIM]):
            inventory.remove_pointer(ref, self.now, witnessed=True)
        for body in (*self.volumes.values(), *self.others.values()):
            inventory.put_pointer(pointer(body), self.now)
        inventory.put_disks(None, filter(None, [self.disk()]), self.now)
        if not inventory.snapshot_error:
            inventory.put_snapshots(None, self.snapshots)
        decision = self.decide(key, self.world.members(key), whole=False)
        self.world.board.record(key, decision.verdicts)
        self.learned = decision.notes.memory
        return {verdict.subject.name: verdict for verdict in decision.verdicts}

    def peek(self):
        """The disk's next write, and its verdict."""
        verdict = self.verdicts().get(ID)
        return verdict and verdict.action and verdict.action.operation, verdict

    def step(self):
        operation, verdict = self.peek()
        if self.learned:
            self.inventory.memories[ID] = self.learned
        action = verdict and verdict.action
        if operation is Operation.TAG:
            assert all(len(value) <= 256 for value in action.tags.values())
            self.tags |= action.tags
        elif operation is Operation.SNAPSHOT:
            self.snapshot(action.tags)
        elif operation is Operation.ANNOTATE:
            notes = self.volumes[action.on[0].name]["metadata"].setdefault("annotations", {})
            notes |= action.patch["metadata"]["annotations"]
        elif operation is Operation.DELETE_DISK:
            self.state = None
        elif operation is Operation.DELETE:
            self.remove(action.on[0].name)
        return operation

    def snapshot(self, snapshot_tags, state="completed"):
        name = f"snap-{len(self.snapshots)}"
        self.snapshots.append(Snapshot(name, ID, state, self.now, snapshot_tags))

    def settle(self, after=0, stop_at=None):
        """Make writes until there is none, and give the reason; or give the write to stop at."""
        self.now += after
        for _ in range(8):
            operation, verdict = self.peek()
            if stop_at and operation is stop_at:
                return verdict.action
            if self.step() is None:
                return verdict.reason if verdict and verdict.reason != "owner-present" else None
        raise AssertionError("it writes for ever")

    def _answer(self, query):
        if isinstance(query, Lookup):
            return [Entry.bare(kinds.VOLUME, Object.of(self.volumes[query.wanted.name]).metadata)]
        return (self.fresh or self.inventory.storage) if isinstance(query, Census) else ()


def pointer(body):
    kind = kinds.ATTACHMENT if body["kind"] == "VolumeAttachment" else body["kind"]
    return project(kind, Object.of(body), disks_in)
