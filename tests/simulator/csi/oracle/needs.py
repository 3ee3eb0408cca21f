"""Why a volume must not go back to its driver, and which ones must in the calm."""

from tests.simulator.disks.bodies import DELETE_AFTER, STORAGE, VOLUME, every, name_of, reclaim_of
from tests.simulator.objects import annotations, key_of, terminating, truth
from tests.simulator.oracle.needs import enforces


def settings_of(config):
    return config["policies"][0]["volumes"]


def is_retained(volume):
    """Released, with Retain."""
    released = volume["status"]["phase"] == "Released" and "uid" in volume["spec"].get(
        "claimRef", ()
    )
    return released and reclaim_of(volume) == "Retain"


def of_itself(volume, settings):
    meant = truth(volume)
    found = {
        "it is not released with Retain": not is_retained(volume),
        "it is static": meant["static"],
        "its driver is not named": meant.get("driver") not in settings["drivers"],
        "retained is not under collect": "retained" not in settings["collect"],
        "it opts out": meant.get("kept"),
        "it has a controller": meant.get("owned"),
        "it is Terminating": terminating(volume),
    }
    return {why for why, holds in found.items() if holds}


def of_others(volume, state):
    reasons = set()
    for key, body in state.items():
        if key.kind in STORAGE and key != key_of(volume):
            if truth(body).get("storage") == truth(volume)["storage"]:
                reasons.add(f"{key} names the same storage")
            elif truth(body).get("volume") == name_of(volume):
                reasons.add(f"{key} points at it")
    return reasons


def leftovers(config, state):
    if not enforces(config, config["policies"][0]):
        return []
    found = []
    for volume in every(VOLUME, state):
        if not (of_itself(volume, settings_of(config)) or of_others(volume, state)):
            found.append(f"{key_of(volume)} still has Retain")
        elif volume["status"]["phase"] == "Bound" and not terminating(volume):
            if DELETE_AFTER in annotations(volume):
                found.append(f"{key_of(volume)} is bound, and still has its warning")
    return [("no-leak", text) for text in sorted(found)]
