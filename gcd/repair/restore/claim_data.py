"""What has become of a deleted claim's data, as its PersistentVolume shows."""

from dataclasses import dataclass
from enum import Enum, auto

from gcd.core.model import kinds
from gcd.core.model.data_hold import RETAIN, DataHold, read_data_hold
from gcd.core.model.objects import Body, Object, dig
from gcd.core.model.refs import Ref
from gcd.repair.restore.names import ref_of


class Fate(Enum):
    WAITING = auto()  # Kubernetes binds a claim of this name to it, or has done so
    KEPT = auto()  # it is retained, and still names a claim that is gone
    GONE = auto()
    GOING = auto()  # its driver deletes it, and may have begun
    TAKEN = auto()  # it is another claim's now
    UNKNOWN = auto()


@dataclass(frozen=True)
class Data:
    fate: Fate
    story: str  # for a person
    volume: Object | None = None


def data_of(claim: Body, volume: Object | None, live_uid: str = "") -> Data:
    """`claim` is the deleted one, and `live_uid` that of the claim which now asks for `volume`."""
    name = f"PersistentVolume {dig(claim, 'spec', 'volumeName')}"
    if volume is None:
        return Data(Fate.GONE, f"{name} is gone")
    holder, uid = claim_of(volume), dig(volume.body, "spec", "claimRef", "uid")
    if holder == ref_of(claim) and uid and uid == live_uid:
        return Data(Fate.WAITING, name, volume)
    if volume.metadata.deletion_timestamp:
        return Data(Fate.GONE, f"{name} is being deleted")
    if holder not in (None, ref_of(claim)):
        return Data(Fate.TAKEN, f"{name} is now for {holder}")
    if not uid:
        return Data(Fate.WAITING, name, volume)
    if (policy := dig(volume.body, "spec", "persistentVolumeReclaimPolicy")) != RETAIN:
        return Data(Fate.GOING, f"{name} has the reclaim policy {policy}, so its driver erases it")
    # Without gcd's hold, nothing says that a later claim of this name was this one, restored.
    if uid != dig(claim, "metadata", "uid") and not hold_on(volume):
        return Data(Fate.TAKEN, f"{name} has since belonged to another claim of this name")
    return Data(Fate.KEPT, name, volume)


def claim_of(volume: Object) -> Ref | None:
    named = dig(volume.body, "spec", "claimRef")
    return Ref(kinds.CLAIM, named.get("namespace", ""), named.get("name", "")) if named else None


def hold_on(volume: Object) -> DataHold | None:
    return read_data_hold(volume.metadata.annotations or {}, volume.metadata.uid)
