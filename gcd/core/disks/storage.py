"""The cluster's side: PersistentVolumes, claims and attachments, found by what they point at."""

from collections.abc import Callable, Iterable, Mapping

import msgspec

from gcd.core.disks import tags
from gcd.core.disks.model import anywhere
from gcd.core.model import keys, kinds
from gcd.core.model.marks import digest
from gcd.core.model.objects import Body, Object, dig, parse_time
from gcd.core.model.refs import Ref, Topic

# Given a PersistentVolume's spec and labels: the disk that it stands for, if any, and all that it
# mentions.
DiskReader = Callable[[Body, Mapping[str, str]], tuple[str, tuple[str, ...]]]


class Pointer(msgspec.Struct, frozen=True):
    """A PersistentVolume, a claim or a VolumeAttachment."""

    ref: Ref
    keys: tuple[Topic, ...]  # the disks, volumes and claims that it points at


class Volume(Pointer, frozen=True):
    uid: str
    disk: str  # empty where its driver is not the provider's
    reclaim: str  # Delete or Retain
    released: bool = False
    released_at: float = 0.0
    created: float = 0.0
    claim: str = ""
    claim_uid: str = ""
    keep: str = ""
    deleted_at: float | None = None
    finalizers: tuple[str, ...] = ()
    deleting_disk: str = ""
    controllers: tuple[Ref, ...] = ()
    # Most volumes are bound, and nothing is written to those.
    version: str = ""
    body: Body | None = None
    kept_until: float = 0.0
    data_kept: bool = False  # it has Retain only for the time of `keepData`

    @property
    def release(self) -> str:
        """Differs for each time that a volume is released."""
        return digest((self.uid, self.claim_uid, str(self.released_at)))


class Storage:
    def __init__(self) -> None:
        self.kinds: dict[str, dict[Ref, Pointer]] = {kind: {} for kind in kinds.STORAGE}
        self._by_key: dict[Topic, dict[Ref, Pointer]] = {}

    def put(self, pointer: Pointer) -> Pointer | None:
        """Return what it replaces."""
        earlier = self.remove(pointer.ref)
        self.kinds[pointer.ref.kind][pointer.ref] = pointer
        for key in pointer.keys:
            self._by_key.setdefault(key, {})[pointer.ref] = pointer
        return earlier

    def remove(self, ref: Ref) -> Pointer | None:
        pointer = self.kinds[ref.kind].pop(ref, None)
        for key in set(pointer.keys) if pointer else ():
            del self._by_key[key][ref]
            if not self._by_key[key]:
                del self._by_key[key]
        return pointer

    def volumes_of(self, disk: str) -> list[Volume]:
        keys = (Topic("disk", name) for name in {disk, anywhere(disk)})
        found = {
            ref: each for key in keys for ref, each in self._by_key.get(key, {}).items()
        }.values()
        return sorted((each for each in found if isinstance(each, Volume)), key=lambda v: v.ref)

    def users(self, wanted: Iterable[Topic]) -> list[Ref]:
        """The claims and attachments under any of these keys."""
        found = {ref for key in wanted for ref in self._by_key.get(key, ())}
        return sorted(ref for ref in found if ref.kind != kinds.VOLUME)

    def disks(self) -> list[str]:
        return disks_among(self._by_key)


def disks_among(keys: Iterable[Topic]) -> list[str]:
    return [str(key.name) for key in keys if key.about == "disk" and str(key.name)[-1] != "@"]


def project(kind: str, obj: Object, read_disks: DiskReader, *, whole: bool = False) -> Pointer:
    meta, spec = obj.metadata, dig(obj.body, "spec") or {}
    ref = Ref(kind, meta.namespace, meta.name)
    if kind == kinds.VOLUME:
        return _volume(ref, obj, read_disks, whole)
    if kind == kinds.ATTACHMENT:
        _, inline = read_disks(dig(spec, "source", "inlineVolumeSpec") or {}, {})
        found = [("volume", dig(spec, "source", "persistentVolumeName"))]
        found += [("disk", disk) for disk in inline]
    else:
        found = [("volume", spec.get("volumeName")), ("claim-uid", meta.uid)]
        if dig(obj.body, "status", "phase") != "Bound":
            # A provisioner names the disk after the claim before there is a volume.
            name = f"{meta.namespace}/{meta.name}"[: tags.LONGEST_VALUE]
            found += [("unbound-claim", name), ("volume", f"pvc-{meta.uid}")]
    return Pointer(ref, tuple(Topic(*key) for key in found if key[1]))


def _volume(ref: Ref, obj: Object, read_disks: DiskReader, whole: bool) -> Volume:
    meta, spec, status = obj.metadata, dig(obj.body, "spec") or {}, dig(obj.body, "status") or {}
    disk, mentioned = read_disks(spec, meta.labels or {})
    claim, annotations = spec.get("claimRef") or {}, meta.annotations or {}
    # Without the claim's UID, somebody has freed the volume, and its phase is about to follow.
    released = status.get("phase") in ("Released", "Failed") and bool(claim.get("uid"))
    return Volume(
        ref,
        tuple(Topic("disk", each) for each in mentioned),
        meta.uid,
        disk,
        "Delete" if spec.get("persistentVolumeReclaimPolicy") == "Delete" else "Retain",
        released,
        (parse_time(status.get("lastPhaseTransitionTime")) or 0.0) if released else 0.0,
        parse_time(meta.creation_timestamp) or 0.0,
        f"{claim.get('namespace', '')}/{claim['name']}" if claim.get("name") else "",
        claim.get("uid", ""),
        keys.opt_out(meta.labels or {}, annotations),
        parse_time(meta.deletion_timestamp),
        (meta.finalizers or ()) if meta.deletion_timestamp else (),
        annotations.get(tags.DELETING_DISK, ""),
        tuple(Ref(r.kind_id, "", r.name) for r in meta.owner_references or () if r.controller),
        meta.resource_version if released else "",
        obj.body if disk and (released or whole) else None,
        keys.kept_until(meta.labels or {}, annotations),
        keys.DATA_HOLD in annotations,
    )
