"""The Cloud port, over the store. Its answers pass through gcd's own reading of EC2's shapes."""

from datetime import UTC, datetime

from gcd.cloud.aws import ebs_shapes
from gcd.ports.cloud import CloudError, Provider
from tests.simulator.disks.bodies import (
    DISK,
    SNAPSHOT,
    address_of,
    body_of,
    disk_key,
    every,
    name_of,
)
from tests.simulator.disks.wire import Wire
from tests.simulator.objects import EPOCH, Key

ACCOUNT, OTHER_ACCOUNT = "111", "222"
ACTIONS = ("list-disks", "list-snapshots", "tag", "snapshot", "delete-disk", "delete-snapshot")


class Account:
    """What each write does. Snapshots and deletions end by themselves, some time later."""

    def __init__(self, run):
        self._run, self._store = run, run.store
        self._listed = {}  # the first version of each disk that a read has shown

    def as_of(self, lag):
        """A read may miss a new disk, but only until another read has had it."""
        store = self._store
        state = store.states_since(store.now() - lag)[0]
        self._listed |= {key: store.by_key[key][0].after for key in state if key.kind == DISK}
        return {key: body for key, body in self._listed.items() if key in store.objects} | state

    def tag(self, disk, tags):
        self._find(disk_key(disk))
        self._store.merge(disk_key(disk), {"tags": dict(tags)})

    def snapshot(self, disk, tags, **truth):
        run, weather = self._run, self._run.cloud_weather
        if (source := self._find(disk_key(disk)))["state"] == "deleting":
            raise CloudError("IncorrectState", "rejected")
        key = Key(SNAPSHOT, "", f"snap-{self._store.serial:08x}")
        fields = {"state": "pending", "tags": dict(tags), "began": run.loop.time()}
        fields["of"] = address_of(source)
        body = self._store.create(body_of(SNAPSHOT, key.name, fields, truth=truth | {"disk": disk}))
        end = "error" if run.random.random() < weather.failing_snapshots else "completed"
        run.tally[f"snapshot {end}"] += 1
        run.loop.call_later(run.random.uniform(0, weather.snapshot_takes), self._end, key, end)
        return body

    def delete_disk(self, disk):
        run, key = self._run, disk_key(disk)
        if (state := self._find(key)["state"]) != "available":
            raise CloudError(f"the disk is {state}", "rejected")
        self._store.merge(key, {"state": "deleting"})
        takes = run.random.uniform(0, run.cloud_weather.deletion_takes)
        run.loop.call_later(takes, self._store.erase, key)

    def delete_snapshot(self, name):
        self._find(key := Key(SNAPSHOT, "", name))
        self._store.erase(key)

    def _end(self, key, state):
        if key in self._store.objects:
            self._store.merge(key, {"state": state})

    def _find(self, key):
        if key not in self._store.objects:
            raise CloudError(f"{key} does not exist", "missing")
        return self._store.objects[key]


def _item(body, **fields):
    tags = [{"Key": key, "Value": value} for key, value in body["tags"].items()]
    began = datetime.fromtimestamp(EPOCH + body["began"], UTC)
    return {"State": body["state"], "Tags": tags, "CreateTime": began, "StartTime": began} | fields


def _snapshot(body):
    return ebs_shapes.snapshot_of(_item(body, SnapshotId=name_of(body), VolumeId=body["of"]))


class MemoryCloud:
    """It only reads, and never fails."""

    region = "eu-west-1"
    most_ids = 3
    account_id = ACCOUNT

    def __init__(self, run):
        self._run = run

    @property
    def providers(self):
        async def opened(region):
            return self

        return {"ebs": Provider(lambda _: ebs_shapes.disks_in, opened)}

    def monthly_cost(self, disk, settings):
        return None

    async def account(self):
        return await self._read("get-account", lambda state: self.account_id)

    async def list_disks(self, disks, token):
        def answer(state):
            # A read that lags may have a disk that is gone, but never beside its successor.
            latest = {address_of(b): b for b in sorted(every(DISK, state), key=name_of)}
            found = [body for name, body in latest.items() if disks is None or name in disks]
            return self._page(found, token, self._disk)

        return await self._read("list-disks", answer)

    async def list_snapshots(self, tag, disks, token):
        def answer(state):
            found = [body for body in every(SNAPSHOT, state) if tag in body["tags"]]
            found = [body for body in found if disks is None or body["of"] in disks]
            return self._page(found, token, _snapshot)

        return await self._read("list-snapshots", answer)

    def _disk(self, body):
        return ebs_shapes.disk_of(_item(body, VolumeId=address_of(body), Size=8))

    def _page(self, found, token, convert):
        rest = sorted((body for body in found if name_of(body) > token), key=name_of)
        page = rest[: self._run.cloud_weather.page]
        return list(map(convert, page)), name_of(page[-1]) if len(page) < len(rest) else ""

    async def _read(self, action, answer):
        return answer(self._run.store.objects)


class FaultyCloud(Wire, MemoryCloud):
    """One process's unreliable way to the cloud. Its credentials may be another account's."""

    def __init__(self, run, process, account_id):
        super().__init__(run, process)
        self.account_id = account_id

    async def tag_disk(self, disk, tags, uid):
        await self._write("tag", self._run.account.tag, uid or disk, dict(tags))

    async def create_snapshot(self, disk, tags, uid):
        def take(disk, tags):
            return self._run.account.snapshot(disk, tags, by_gcd=True)

        return _snapshot(await self._write("snapshot", take, uid or disk, dict(tags)))

    async def delete_disk(self, disk, uid):
        await self._write("delete-disk", self._run.account.delete_disk, uid or disk)

    async def delete_snapshot(self, snapshot):
        await self._write("delete-snapshot", self._run.account.delete_snapshot, snapshot)

    def _shown(self, lag):
        return self._run.account.as_of(lag) if self.account_id == ACCOUNT else {}

    def _reached(self, name):
        if self.account_id != ACCOUNT:
            raise CloudError(f"{name} does not exist", "missing")
        return name
