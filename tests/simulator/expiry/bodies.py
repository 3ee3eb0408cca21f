"""The names that people, the controllers and the oracle share."""

from tests.simulator.objects import Key, uid

CLAIM, VOLUME = "PersistentVolumeClaim", "PersistentVolume"
TTL, EXPIRES, TIDY = "example.com/ttl", "example.com/expires", "tidy"
UNUSED_SINCE, DELETE_AFTER, HOLD = "gcd/unused-since", "gcd/delete-after", "gcd/data-hold"
CLAIM_IN_USE = "kubernetes.io/pvc-protection"


def reclaim_of(volume):
    return volume["spec"]["persistentVolumeReclaimPolicy"]


def claim_uid(volume):
    return volume["spec"].get("claimRef", {}).get("uid")


def claim_of(volume, state):
    """The very claim that a volume names, if it is there."""
    reference = volume["spec"].get("claimRef")
    found = reference and state.get(Key(CLAIM, reference["namespace"], reference["name"]))
    return found if found and uid(found) == claim_uid(volume) else None


def volume_of(claim, state):
    """The volume that a claim names, if that names it too."""
    volume = state.get(Key(VOLUME, "", claim["spec"]["volumeName"]))
    return volume if volume and claim_uid(volume) == uid(claim) else None


def twins_of(volume, state):
    """The keys of the other volumes that name its disk."""
    volumes = ((key, body) for key, body in state.items() if key.kind == VOLUME)
    return {
        k for k, b in volumes if b["spec"]["csi"] == volume["spec"]["csi"] and uid(b) != uid(volume)
    }
