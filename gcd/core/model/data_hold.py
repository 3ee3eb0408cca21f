"""The annotation with which gcd keeps a volume's data for a while after it deletes the claim."""

from collections.abc import Mapping

import msgspec

from gcd.core.model import keys
from gcd.core.model.refs import Ref

FORMAT = 1
RETAIN = "Retain"


class DataHold(msgspec.Struct, frozen=True, gc=False, rename="camel", omit_defaults=True):
    """It is written in one patch with `Retain`, so no crash can part the two."""

    version: int
    instance: str
    policy: str
    volume_uid: str  # so that a copy on another volume counts for nothing
    claim_uid: str
    previous: str  # the reclaim policy to put back
    root: Ref  # what gcd set out to delete: the claim, or something that takes it along
    root_uid: str
    since: str
    seconds: float
    until: str = ""  # set once the claim is gone

    def encoded(self) -> str:
        return msgspec.json.encode(self).decode()


class Binding(msgspec.Struct, frozen=True, gc=False):
    """What `keepData` and a `csi` policy read of a PersistentVolume."""

    reclaim: str
    phase: str
    claim: Ref
    claim_uid: str
    hold: DataHold | None  # only one that was set on this volume
    capacity: str = ""
    driver: str = ""


def read_data_hold(annotations: Mapping[str, str], uid: str) -> DataHold | None:
    try:
        hold = msgspec.json.decode(annotations.get(keys.DATA_HOLD, ""), type=DataHold)
    except (msgspec.DecodeError, RecursionError):
        return None
    return hold if hold.version == FORMAT and hold.volume_uid == uid else None
