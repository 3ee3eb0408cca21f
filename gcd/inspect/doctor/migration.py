"""Turning a flawed ownerReference into gcd's labels, where that can lose nothing."""

from dataclasses import dataclass, field
from typing import Literal

from gcd.core.model.catalog import Catalog, Kind
from gcd.core.model.keys import OWNER_UID
from gcd.core.model.objects import Meta
from gcd.core.model.refs import Ref
from gcd.inspect.doctor.owners import Owner, Owners, flaw
from gcd.inspect.doctor.reader import Reader
from gcd.inspect.doctor.scan import Scan
from gcd.inspect.link_labels import Changes, link_changes, link_values, other_link

ROLLED_OUT_KINDS = ("Pod", "ReplicaSet.apps")

Outcome = Literal["planned", "migrated", "skipped", "failed"]


@dataclass(frozen=True)
class Migration:
    kind: Kind
    meta: Meta
    owner: Owner
    outcome: Outcome = "planned"
    reason: str = ""  # a stable kebab-case code, unless it is planned or migrated
    message: str = ""
    changes: Changes = field(default_factory=dict)

    @property
    def subject(self) -> Ref:
        return Ref(self.kind.id, self.meta.namespace, self.meta.name)


def plan_migration(
    kind: Kind, meta: Meta, owners: list[Owner], *, pod_owners: bool = False
) -> Migration | None:
    """None for an object with no flawed reference."""
    flawed = [owner for owner in owners if flaw(kind, meta, owner)]
    if not flawed:
        return None
    owner = flawed[0]
    if obstacle := _obstacle(meta, flawed, owners, pod_owners):
        return Migration(kind, meta, owner, "skipped", *obstacle)
    return Migration(kind, meta, owner, changes=changes_for(meta, owner))


def changes_for(meta: Meta, owner: Owner) -> Changes:
    # No UID is pinned, unless it already was: an owner that is made again keeps its dependents.
    pinned = owner.reference.uid if link_values(meta, OWNER_UID) else ""
    return link_changes(meta, owner.ref, pinned)


def _obstacle(
    meta: Meta, flawed: list[Owner], owners: list[Owner], pod_owners: bool
) -> tuple[str, str] | None:
    owner = flawed[0]
    others = [each for each in owners if each not in flawed]
    names = ", ".join(str(each.ref) for each in others or flawed)
    if meta.deletion_timestamp:
        return "terminating", "it is already being deleted, which no patch can undo"
    if len(flawed) > 1:
        return "several-owners", f"it has {len(flawed)} such owners, and gcd's labels name only one"
    if others and all(each.state == "gone" for each in others):
        why = "so the built-in collector would delete it at once"
        return (
            "other-owners-gone",
            f"it would be left with only owners that are gone ({names}), {why}",
        )
    if others:
        why = "each collector would then delete it without asking the other's owner"
        return "other-owners", f"it has other owners ({names}), and {why}"
    if owner.reference.uid == meta.uid:
        return "owns-itself", "it names itself as its owner"
    if linked := other_link(meta, owner.ref, owner.reference.uid) if owner.meta else "":
        return "linked-elsewhere", f"it is already linked to {linked}"
    if owner.reference.kind_id in ROLLED_OUT_KINDS and not pod_owners:
        return "rolled-out-owner", (
            f"its owner {owner.ref} is replaced by every rollout, and gcd would then delete it "
            "while it is still needed. For a webhook configuration use the flyte or webhooks "
            "preset, which follow its Service; --include-pod-owners migrates it anyway"
        )
    if owner.meta is None:
        why = "no object has its UID" if owner.state == "gone" else "it could not be read"
        return "owner-not-found", f"its owner {owner.ref} can't be found: {why}"
    if owner.meta.deletion_timestamp and "orphan" in (owner.meta.finalizers or ()):
        why = "with --cascade=orphan, and a link would have gcd collect what was meant to stay"
        return "owner-orphaning", f"its owner {owner.ref} is being deleted {why}"
    return None


def plan_migrations(owners: Owners, *, pod_owners: bool = False) -> list[Migration]:
    planned = (plan_migration(*each, pod_owners=pod_owners) for each in owners.dependents())
    return sorted(filter(None, planned), key=lambda migration: migration.subject)


async def owners_of_one(reader: Reader, catalog: Catalog, kind: Kind, meta: Meta) -> Owners:
    return await Owners.find(reader, Scan(catalog, objects={kind.id: [meta]}))
