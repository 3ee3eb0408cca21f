"""Judging each write to a disk, a snapshot or a volume, as it arrives."""

from collections import Counter

from tests.simulator.disks.bodies import (
    CLUSTER_TAG,
    DELETE_AFTER,
    KEEP,
    NOTE,
    SNAPSHOT,
    VOLUME,
    about,
    address_of,
    disk_key,
    is_released,
    name_of,
    of_namesakes,
    reclaim_of,
    record_of,
)
from tests.simulator.disks.oracle import needs
from tests.simulator.disks.oracle.gates import paused
from tests.simulator.disks.oracle.needs import CLASSES, settings_of
from tests.simulator.objects import STATE, Key, annotations, key_of, merged, time_of, truth, uid
from tests.simulator.oracle.needs import seconds
from tests.simulator.oracle.timing import LONGEST_PASS, ROUNDING
from tests.simulator.oracle.windows import outside_windows
from tests.simulator.oracle.witness import RACE
from tests.simulator.oracle.writes import Sent, ViolationError, check_permission

NOTES_REST_ON = 10.0  # a tag or an annotation may be written on a read that is this old
WHOLE_SECONDS = 1.0  # a wait is named by the second in which it began


class Oracle:
    check_permission = staticmethod(check_permission)

    def __init__(self, store, lag):
        self.tally = Counter()
        self.seen_going = set()  # the UIDs of volumes
        self.deleted = set()  # disks
        self.warned = {}  # by disk: when gcd sent its latest warning
        self._store = store
        self._lag = lag  # of the cloud's reads, at most
        self._records = []
        self._counted = []
        self._approved = 0
        self._noted = set()  # the releases of volumes that gcd annotated while their disk was there

    def recorded(self, operation, policy, body, went_with):
        self._records.append((operation, body))

    def approved(self, count):
        """Approving a trip starts the window's count again."""
        self._approved += count
        self._counted.clear()

    def sent(self, witness):
        return Sent(witness.as_of_now(), self._store.now(), witness.config, len(self._records))

    def arriving(self, sent, action, name, tags=None):
        """A write to the cloud, which may yet refuse it."""
        key = Key(SNAPSHOT, "", name) if action == "delete-snapshot" else disk_key(name)
        body = self._store.objects.get(key)
        if body is None or body["state"] == "deleting":
            return
        if action == "tag":
            objections = self._tagging(sent, body, tags)
        elif action == "snapshot":
            objections = self._needed(sent, body)
        elif action == "delete-disk":
            objections = self._deleting_disk(sent, body)
        else:
            objections = self._deleting_snapshot(sent, body)
        if action != "tag":
            (policy,) = sent.config["policies"]
            objections = [*objections, *outside_windows(sent.config, policy, sent.time)]
        self._judge(sent, action, key, objections)

    def landed(self, sent, verb, change):
        """A write to the cluster."""
        if change.key == STATE and verb != "delete":
            return
        if change.key.kind != VOLUME:
            self._judge(sent, verb, change.key, [("needed", "no policy covers it")])
        elif verb == "delete":
            self._judge(sent, "delete-volume", change.key, self._deleting_volume(sent, change))
        else:
            self._judge(sent, "annotate-volume", change.key, self._annotating(sent, change))

    def _judge(self, sent, operation, key, objections):
        self.tally[operation] += 1
        for promise, why in (*paused(sent, self._store), *objections):
            when = f"at {self._store.now():.3f}s"
            raise ViolationError(promise, f"{operation} of {key} {when}, but {why}")

    def _cloud_states(self, sent, older=0.0):
        """Each state that a read in the race may have shown."""
        return self._store.states_since(sent.race_began - self._lag - older)

    def _versions(self, sent, body, older=0.0):
        key = key_of(body)
        return [state[key] for state in self._cloud_states(sent, older) if key in state]

    def _life_of_volumes(self, disk):
        changes = self._store.by_kind[VOLUME]
        return [c for c in changes if truth(c.before or c.after)["disk"] == name_of(disk)]

    def _tagging(self, sent, disk, tags):
        if not all(key.startswith("gcd/") for key in tags):
            yield "needed", "it writes tags that are not gcd's"
        if tags.get(DELETE_AFTER) and tags[DELETE_AFTER] != disk["tags"].get(DELETE_AFTER):
            self.tally["warn of a disk"] += 1
            self.warned[name_of(disk)] = sent.time
        versions = self._versions(sent, disk, NOTES_REST_ON)
        if tags.get(KEEP, "true") != "true" and all(
            each["tags"].get(KEEP) == "true" for each in versions
        ):
            yield "needed", "it replaces a person's gcd/keep"
        own = {uid(change.before or change.after) for change in self._life_of_volumes(disk)}
        if record_of(disk | {"tags": tags}).get("pv") not in {None, "", *own}:
            yield "needed", "its record names the volume of another disk"
        if not own and not self._is_named_by_another(disk):
            if why := truth(versions[0]).get("foreign"):
                if not record_of(disk):
                    yield "needed", f"it is {why}"
            elif CLUSTER_TAG not in disk["tags"]:
                yield "needed", "nothing ties it to this cluster"

    def _is_named_by_another(self, disk):
        """Then a namesake's volume may pass on its opt-out."""
        changes = self._store.by_kind[VOLUME]
        return any(of_namesakes(disk, VOLUME, {c.key: c.before or c.after}) for c in changes)

    def _needed(self, sent, disk):
        """The reasons that held during the whole of the race, so that no race excuses them."""
        states = self._store.states_since(sent.race_began)
        lasting = set.intersection(*map(needs.in_the_cloud, self._versions(sent, disk)))
        lasting |= set.intersection(*(needs.in_the_cluster(disk, state) for state in states))
        for volume in sent.witness.ends.get(name_of(disk), {}).values():
            lifted = any(c.before and c.before["tags"].get(KEEP) == "true" for c in self._of(disk))
            if truth(volume).get("kept") and not lifted:
                lasting.add(f"gcd saw {name_of(volume)} go with an opt-out")
        if not self._waits(sent, disk):
            lasting.add("its class is not collected")
        for reason in sorted(lasting):
            yield "needed", reason

    def _of(self, body):
        return self._store.by_key[key_of(body)]

    def _waits(self, sent, disk):
        """The wait of each collected class that gcd may take the disk for."""
        name, settings = name_of(disk), settings_of(sent.config)
        reclaims = set()
        for state in self._store.states_since(sent.race_began):
            present = about(name, VOLUME, state)
            reclaims |= set(map(reclaim_of, present)) or self._last_words(sent, disk)
        if "clusterName" not in settings or CLUSTER_TAG not in disk["tags"]:
            reclaims.discard("")
        classes = {CLASSES[reclaim] for reclaim in reclaims}
        return [seconds(wait) for each, wait in settings["collect"].items() if each in classes]

    def _last_words(self, sent, disk):
        """The reclaim policies that gcd may hold for a volume that is gone."""
        name, witness = name_of(disk), sent.witness
        life = [
            c for c in self._life_of_volumes(disk) if not truth(c.before or c.after)["stranger"]
        ]
        last = life[-1].before if life else None
        if last and uid(last) in witness.ends.get(name, ()):
            several = len({uid(c.before or c.after) for c in self._life_of_volumes(disk)}) > 1
            return {reclaim_of(last), *["Retain"] * several}
        tagged = {record_of(each).get("reclaim", "") for each in self._versions(sent, disk)}
        return tagged | set(map(reclaim_of, witness.volumes.get(name, ())))

    def _known_volumes(self, sent, disk):
        """The UIDs of those that gcd can't be ignorant of: present, seen going, or in its tag."""
        name = name_of(disk)
        first = self._store.states_since(sent.race_began)[0]
        ends = sent.witness.ends.get(name, {}).values()
        known = {uid(v) for v in (*about(name, VOLUME, first), *ends) if not truth(v)["stranger"]}
        tagged = {record_of(each).get("pv", "") for each in self._versions(sent, disk)}
        return known | (tagged - {""} if len(tagged) == 1 else set())

    def _last_needed(self, sent, disk):
        """No wait can have begun before this."""
        known = self._known_volumes(sent, disk)
        bound = [
            change.time
            for change in self._life_of_volumes(disk)
            if change.before and uid(change.before) in known and not is_released(change.before)
            if change.time < sent.race_began
        ]
        used_at = min(each.get("used_at", 0) for each in self._versions(sent, disk))
        found_needed = sent.witness.found_needed.get(address_of(disk), 0)
        return max(disk["began"], used_at, found_needed, *bound)

    def _deleting_disk(self, sent, disk):
        name = name_of(disk)
        if objections := list(self._needed(sent, disk)):
            yield from objections
            return
        began, wait = self._last_needed(sent, disk), min(self._waits(sent, disk))
        if sent.time + ROUNDING + WHOLE_SECONDS < began + wait:
            yield "wait", f"its wait of {wait:g}s can't have begun before {began:.3f}s"
        yield from self._unwarned(sent, disk, began)
        records = [body for op, body in self._records[: sent.records] if op == "delete-disk"]
        records = [body for body in records if name in (body["disk"]["id"], body["disk"]["uid"])]
        if not records:
            yield "journal", "the journal has no record of it"
        elif settings_of(sent.config)["snapshot"] or self._went_unseen(sent, disk):
            self.tally["deletion after a snapshot"] += 1
            good = {
                name_of(each)
                for each in about(name, SNAPSHOT, self._store.objects)
                if truth(each).get("by_gcd") and each["state"] == "completed"
                if each["began"] + WHOLE_SECONDS >= began
            }
            if not good:
                yield "snapshot", f"it has no completed snapshot from after {began:.3f}s"
            elif (records[-1]["snapshot"] or {}).get("id") not in good:
                yield "journal", "its record names no snapshot to restore it from"
        if disk["state"] == "available":
            self.deleted.add(name)
            yield from self._over_the_limit(sent)

    def _unwarned(self, sent, disk, needed_at):
        notice = seconds(sent.config["policies"][0].get("warn", "0s"))
        if not notice:
            return
        warned_at = self.warned.get(name_of(disk))
        shown = [text for b in self._versions(sent, disk) if (text := b["tags"].get(DELETE_AFTER))]
        if warned_at is None or not shown:
            yield "warned", "gcd has no warning on it"
        elif sent.time + ROUNDING < max(warned_at + notice, min(map(time_of, shown))):
            yield "warned", f"its warning of {notice:g}s was sent at {warned_at:.3f}s"
        elif warned_at + RACE + ROUNDING < needed_at:
            yield "warned", f"it was needed at {needed_at:.3f}s, after its warning"

    def _went_unseen(self, sent, disk):
        name, states = name_of(disk), self._store.states_since(sent.race_began)
        known = self._known_volumes(sent, disk)
        ever = {uid(change.before or change.after) for change in self._life_of_volumes(disk)}
        present = any(about(name, VOLUME, state) for state in states)
        return bool(known) and not present and not ever & self.seen_going

    def _deleting_snapshot(self, sent, snapshot):
        if not truth(snapshot).get("by_gcd"):
            yield "needed", "gcd did not take it"
        if all(map(needs.is_kept, self._versions(sent, snapshot))):
            yield "needed", "it has the tag gcd/keep"
        records = [body for op, body in self._records[: sent.records] if op == "delete-snapshot"]
        if not any(body["snapshot"]["id"] == name_of(snapshot) for body in records):
            yield "journal", "the journal has no record of it"
        repeats = any(
            other is not snapshot and other["state"] == "completed"
            for other in about(truth(snapshot)["disk"], SNAPSHOT, self._store.objects)
            if other["tags"]["gcd/snapshot"] == snapshot["tags"]["gcd/snapshot"]
        )
        self.tally["repeated snapshot"] += repeats
        if not repeats:
            keep_for = seconds(settings_of(sent.config)["keepSnapshots"])
            if sent.time + ROUNDING < snapshot["began"] + keep_for:
                yield "snapshot", f"it was taken at {snapshot['began']:.3f}s, to last {keep_for:g}s"
            yield from self._over_the_limit(sent)

    def _annotating(self, sent, change):
        ignored = {"metadata": {"annotations": {NOTE: None}, "resourceVersion": None}}
        if merged(change.before, ignored) != merged(change.after, ignored):
            yield "needed", "it changes fields that are not gcd's"
        for reason in sorted(needs.of_volume(change.before)):
            yield "needed", reason
        disk = disk_key(truth(change.before)["disk"])
        if any(disk in state for state in self._cloud_states(sent, NOTES_REST_ON)):
            self._noted.add(_release(change.before))

    def _deleting_volume(self, sent, change):
        volume = change.before
        for reason in sorted(needs.of_volume(volume)):
            yield "needed", reason
        if disk_key(truth(volume)["disk"]) in self._store.objects:
            yield "volume", "its disk is still there"
        if _release(volume) not in self._noted or NOTE not in annotations(volume):
            yield "volume", "gcd never set out to delete its disk"
        if CLASSES[reclaim_of(volume)] not in settings_of(sent.config)["collect"]:
            yield "needed", "its class is not collected"
        if ("delete", volume) not in self._records[: sent.records]:
            yield "journal", "the journal has no record of this version of it"

    def _over_the_limit(self, sent):
        self._counted.append(sent.time)
        if breaker := sent.config["breaker"]:
            start = sent.time - seconds(breaker["window"]) + LONGEST_PASS
            made = sum(time > start for time in self._counted)
            if made > breaker["maxDeletes"] + self._approved:
                yield "breaker", f"that makes {made}, with {self._approved} approved"


def _release(volume):
    return uid(volume), volume["spec"].get("claimRef", {}).get("uid")
