"""The annotations that date an object's disuse, its being found due, and its warning.

Each has a proof, `v1:INSTANCE:OBJECT:BASIS:TIME`. Annotations get copied, so one whose proof is
for another object counts for nothing.
"""

import re
from collections.abc import Mapping

import msgspec

from gcd.core.model import keys
from gcd.core.model.marks import digest
from gcd.core.model.objects import format_time, parse_time

FORMAT = 1
PROOFS = (keys.UNUSED_PROOF, keys.DUE_PROOF, keys.WARNING_PROOF)

Changes = dict[str, str | None]

# The annotation that people read, beside each proof that has one.
_SHOWN = {keys.UNUSED_PROOF: keys.UNUSED_SINCE, keys.WARNING_PROOF: keys.DELETE_AFTER}
_PROOF = re.compile(rf"v{FORMAT}:([^:]+):(\w+):(\w*):([0-9]{{1,12}})")


class Stamp(msgspec.Struct, frozen=True, gc=False):
    at: float = 0.0
    basis: str = ""  # a digest of what it was written for, such as the time of expiry
    shown: float | None = None  # the time that people read, and may have moved
    foreign: bool = False  # another instance or a later release wrote it, so it is left alone


class Stamps(msgspec.Struct, frozen=True, gc=False):
    unused: Stamp | None = None
    due: Stamp | None = None
    warning: Stamp | None = None

    @property
    def any_own(self) -> bool:
        return any(each and not each.foreign for each in (self.unused, self.due, self.warning))


NO_STAMPS = Stamps()


def read_stamps(annotations: Mapping[str, str], instance: str, uid: str) -> Stamps:
    found = [_read(annotations, key, instance, uid) for key in PROOFS]
    return Stamps(*found) if any(found) else NO_STAMPS


def written(key: str, stamp: Stamp, instance: str, uid: str) -> dict[str, str]:
    """The annotations for the stamp whose proof has this key."""
    proof = f"v{FORMAT}:{instance}:{digest([uid])}:{stamp.basis}:{stamp.at:.0f}"
    return {key: proof} | ({_SHOWN[key]: format_time(stamp.shown)} if stamp.shown else {})


def removed(key: str) -> Changes:
    return dict.fromkeys((key, _SHOWN.get(key, key)))


def _read(annotations: Mapping[str, str], key: str, instance: str, uid: str) -> Stamp | None:
    text = annotations.get(key, "")
    if not (proof := _PROOF.fullmatch(text)):
        later = re.match(rf"v(?!{FORMAT}:)[0-9]+:", text)
        return Stamp(foreign=True) if later else None
    if proof[2] != digest([uid]):
        return None
    if proof[1] != instance:
        return Stamp(foreign=True)
    return Stamp(float(proof[4]), proof[3], parse_time(annotations.get(_SHOWN.get(key, ""))))
