"""What gcd must still do in the calm. Where the manual leaves a doubt, nothing is demanded."""

from tests.simulator.disks.bodies import (
    ATTACHMENT,
    CLAIM,
    CLUSTER_TAG,
    DELETE_AFTER,
    DISK,
    KEEP,
    NOTE,
    SNAPSHOT,
    VOLUME,
    about,
    address_of,
    disk_key,
    every,
    name_of,
    of_namesakes,
    reclaim_of,
    record_of,
)
from tests.simulator.disks.oracle import needs
from tests.simulator.objects import annotations, merged, terminating, truth, uid
from tests.simulator.oracle.needs import enforces, seconds

LONGEST_AWAITED = 600.0  # the calm does not last for a longer keepSnapshots


def leftovers(config, store, deleted, warned):
    """`deleted` and `warned` have the disks that gcd did that to."""
    if not enforces(config, config["policies"][0]):
        return []
    settings, state, found = needs.settings_of(config), store.objects, []
    for disk in every(DISK, state):
        if any(of_namesakes(disk, kind, state) for kind in (VOLUME, ATTACHMENT)):
            continue
        if _is_garbage(disk, settings, state):
            found.append(f"disk {name_of(disk)} is still there")
        elif _lacks_tags(disk, state):
            found.append(f"the tags of {name_of(disk)} don't match its volume")
        elif name_of(disk) in warned and _has_a_false_warning(disk, state):
            found.append(f"disk {name_of(disk)} is wanted, and still has its warning")
    for volume in every(VOLUME, state):
        disk = truth(volume)["disk"]
        if disk in deleted and _follows(volume, settings, store) and _is_alone(disk, store):
            found.append(f"volume {name_of(volume)} has outlived its disk")
    if seconds(settings["keepSnapshots"]) <= LONGEST_AWAITED:
        spent = (each for each in every(SNAPSHOT, state) if _is_spent(each, state))
        spent = (each for each in spent if _is_alone(truth(each)["disk"], store))
        found += [f"snapshot {name_of(each)} is still there" for each in spent]
    return sorted(found)


def _is_alone(name, store):
    """Whether nothing else has the name of a disk that is gone."""
    disk, state = store.by_key[disk_key(name)][0].after, store.objects
    taken = any(address_of(other) == address_of(disk) for other in every(DISK, state))
    return not (taken or any(of_namesakes(disk, kind, state) for kind in (VOLUME, ATTACHMENT)))


def _is_wanted(disk, state):
    volumes = about(disk, VOLUME, state)
    users = about(disk, CLAIM, state) + about(disk, ATTACHMENT, state)
    return users or len(volumes) > 1 or any(map(needs.of_volume, volumes))


def _is_garbage(disk, settings, state):
    name, tags = name_of(disk), disk["tags"]
    volume = next(iter(about(name, VOLUME, state)), None)
    if volume and tags.get(KEEP) == f"pv:{uid(volume)}":
        disk = merged(disk, {"tags": {KEEP: None}})
    if needs.in_the_cloud(disk) or _is_wanted(name, state):
        return False
    reclaim = reclaim_of(volume) if volume else record_of(disk).get("reclaim", "")
    if "clusterName" in settings:
        proven = reclaim or CLUSTER_TAG in tags
    else:
        made_here = "gcd/made-here" in tags or (
            volume and name_of(volume) == truth(disk).get("volume")
        )
        proven = reclaim and (made_here or not tags.keys() & {CLUSTER_TAG, "KubernetesCluster"})
    return proven and needs.CLASSES[reclaim] in settings["collect"]


def _has_a_false_warning(disk, state):
    wanted = needs.is_kept(disk) or disk["state"] == "in-use"
    wanted = wanted or any(map(needs.of_volume, about(name_of(disk), VOLUME, state)))
    return wanted and disk["tags"].get(DELETE_AFTER) and not truth(disk).get("foreign")


def _lacks_tags(disk, state):
    volumes = about(name_of(disk), VOLUME, state)
    if len(volumes) != 1 or truth(volumes[0])["stranger"] or truth(disk).get("foreign"):
        return False
    volume, record = volumes[0], record_of(disk)
    unkept = truth(volume).get("kept") and not needs.is_kept(disk)
    return unkept or (record.get("pv"), record.get("reclaim")) != (uid(volume), reclaim_of(volume))


def _follows(volume, settings, store):
    disk, state, note = truth(volume)["disk"], store.objects, annotations(volume).get(NOTE)
    if not note or terminating(volume) or _is_wanted(disk, state):
        return False
    noted = next(c.after for c in store.life_of(volume) if annotations(c.after).get(NOTE) == note)
    if "account=" in note:
        proven = not settings["snapshot"]
    else:
        proven = any(truth(each).get("by_gcd") for each in about(disk, SNAPSHOT, state))
    same_release = noted["spec"]["claimRef"] == volume["spec"]["claimRef"]
    return proven and same_release and needs.CLASSES[reclaim_of(volume)] in settings["collect"]


def _is_spent(snapshot, state):
    disk = truth(snapshot)["disk"]
    finished = disk_key(disk) not in state and all(map(terminating, about(disk, VOLUME, state)))
    return truth(snapshot).get("by_gcd") and finished and not needs.is_kept(snapshot)
