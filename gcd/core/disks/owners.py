"""Whether something other than its claim owns a PersistentVolume, and so its disk."""

from collections.abc import Iterable

from gcd.core import kinds
from gcd.core.disks.storage import Volume
from gcd.core.entry import Finding
from gcd.core.facts import Unknown, World

OWNED = "volume-owned"


def owned(volumes: Iterable[Volume], world: World) -> Finding | Unknown | None:
    """Whoever collects the volume decides when its owner is gone, and the disk follows that."""
    living = [volume for volume in volumes if volume.deleted_at is None]
    for volume in living:
        entry = world.index.get(volume.ref)
        if entry is not None and entry.ties is not None:
            message = f"policy {entry.ties.policies[0]} links {volume.ref} to an owner"
            return Finding("keep", OWNED, message)
        for controller in volume.controllers:
            kind = world.rules.catalog.kinds.get(controller.kind)
            # A namespaced owner of a cluster-scoped object is void.
            if kind is None or not kind.namespaced:
                return Finding("keep", OWNED, f"{controller} controls {volume.ref}", (controller,))
    if living and (why := _why_links_are_unknown(world)):
        return Unknown(f"another policy may link {living[0].ref} to an owner, but {why}")
    return None


def _why_links_are_unknown(world: World) -> str:
    """Why the index may lack a volume that a policy covers, or nothing."""
    rules = world.rules
    if kinds.VOLUME not in rules.catalog.kinds:
        covers_objects = any(policy.dependents for policy in rules.config.policies)
        return "discovery doesn't list PersistentVolumes" if covers_objects else ""
    interest, state = rules.interests.get(kinds.VOLUME), world.index.kinds.get(kinds.VOLUME)
    if interest is None or not interest.rules or (state and state.status == "ready"):
        return ""
    if state and state.status == "failing":
        return f"PersistentVolumes can't be watched: {state.error}"
    return "PersistentVolumes are still being listed"
