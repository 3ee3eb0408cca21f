"""The fix for a retained volume: have its CSI driver delete the disk, and then the volume."""

from collections import Counter
from collections.abc import Iterable, Mapping

from gcd.core.model.catalog import Kind
from gcd.core.model.keys import opt_out_at
from gcd.core.model.objects import Object, dig
from gcd.core.references.rows import text
from gcd.inspect.doctor.examination import Examination
from gcd.inspect.doctor.fixes import Fix, named
from gcd.inspect.shell import Shell

PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"

# The field that names the disk, in each source that a CSI driver may serve.
_DISK_FIELDS = {
    "csi": "volumeHandle",
    "awsElasticBlockStore": "volumeID",
    "gcePersistentDisk": "pdName",
    "azureDisk": "diskURI",
}


def is_provisioned(volume: Object) -> bool:
    """Whether its CSI driver made it. The storage of any other may be somebody else's."""
    driver = text(volume.body, "spec", "csi", "driver")
    return bool(driver) and (volume.metadata.annotations or {}).get(PROVISIONED_BY) == driver


class HandBack:
    def __init__(
        self, shell: Shell, volumes: Iterable[Object], users: Mapping[str, str] | None, now: float
    ) -> None:
        self._shell, self._now, self._users = shell, now, users
        self._disks = Counter(map(_disk_name, volumes))

    @classmethod
    async def of(cls, exam: Examination, volumes: list[Object], now: float) -> "HandBack":
        released = any(dig(each.body, "status", "phase") == "Released" for each in volumes)
        return cls(exam.shell, volumes, await exam.volume_users.read() if released else {}, now)

    def obstacle(self, volume: Object) -> str:
        """Why no command to delete its disk is offered, or nothing."""
        meta = volume.metadata
        if kept_by := opt_out_at(self._now, meta.labels or {}, meta.annotations or {}):
            return f"it has {kept_by}"
        if not is_provisioned(volume):
            return "no CSI driver made it"
        if dig(volume.body, "status", "phase") != "Released" or meta.deletion_timestamp:
            return "its driver takes only a Released volume that is not being deleted"
        if self._disks[_disk_name(volume)] > 1:
            return "another volume names the same disk"
        if self._users is None:
            return "the claims or the attachments that may name it can't be read"
        return f"{self._users[meta.name]} names it" if meta.name in self._users else ""

    def fix(self, kind: Kind, volume: Object) -> Fix:
        """The patch that sets the reclaim policy to Delete.

        Only for the version that was examined: by the time it is pasted, it may be in use.
        """
        meta, spec = volume.metadata, dig(volume.body, "spec")
        patch = self._shell.patch(
            kind,
            meta,
            {"op": "test", "path": "/metadata/resourceVersion", "value": meta.resource_version},
            {"op": "replace", "path": "/spec/persistentVolumeReclaimPolicy", "value": "Delete"},
        )
        size, handle = dig(spec, "capacity", "storage"), text(spec, "csi", "volumeHandle")
        deletes = named(kind, meta), f"the {size} disk {handle} and its data, for good"
        return Fix(self._shell.after_backup(kind, meta, patch), "delete", deletes)


def _disk_name(volume: Object) -> str:
    """The name by which to compare two volumes' disks.

    The last part alone, as an in-tree source and a CSI handle spell the rest differently.
    """
    names = (text(volume.body, "spec", *place) for place in _DISK_FIELDS.items())
    return next(filter(None, names), "").rpartition("/")[2].lower()
