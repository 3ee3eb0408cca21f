"""Why a disk must stay, in one state of the cloud or of the cluster."""

from tests.simulator.disks.bodies import (
    ATTACHMENT,
    CLAIM,
    KEEP,
    VOLUME,
    about,
    is_released,
    name_of,
    of_namesakes,
)
from tests.simulator.objects import terminating, truth

CLASSES = {"Delete": "released", "Retain": "retained", "": "stray"}


def settings_of(config):
    return config["policies"][0]["volumes"]


def is_kept(body):
    return body["tags"].get(KEEP, "false") != "false"


def in_the_cloud(disk):
    reasons = {f"it is {why}" for why in [truth(disk).get("foreign")] if why}
    reasons |= {"it has the tag gcd/keep"} if is_kept(disk) else set()
    return reasons | ({"it is attached"} if disk["state"] == "in-use" else set())


def of_volume(volume):
    meaning = truth(volume)
    found = {
        "is not released": not is_released(volume),
        "opts out": meaning.get("kept"),
        "has a controller": meaning.get("owned") and not terminating(volume),
        "is another driver's": meaning["stranger"],
    }
    return {f"{name_of(volume)} {why}" for why, holds in found.items() if holds}


def in_the_cluster(disk, state):
    """A user counts only if it names the disk, a volume of it, or what it was made for."""
    name, made_for = name_of(disk), truth(disk)
    volumes = about(name, VOLUME, state)
    reasons = {why for volume in volumes for why in of_volume(volume)}
    reasons |= {"it has several volumes"} if len(volumes) > 1 else set()
    names = {*map(name_of, volumes), made_for.get("volume", "")}
    for claim in about(name, CLAIM, state):
        waits = claim["status"]["phase"] != "Bound" and name_of(claim) == made_for.get("claim")
        if waits or claim["spec"].get("volumeName") in names:
            reasons.add(f"claim {name_of(claim)} points at it")
    for attachment in about(name, ATTACHMENT, state):
        source = attachment["spec"]["source"]
        if "inlineVolumeSpec" in source or source["persistentVolumeName"] in names:
            reasons.add(f"attachment {name_of(attachment)} points at it")
    others = (x for kind in (VOLUME, ATTACHMENT) for x in of_namesakes(disk, kind, state))
    return reasons | {f"{name_of(other)} names it, or a namesake" for other in others}
