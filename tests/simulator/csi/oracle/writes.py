"""Judging each write to a volume, as it takes effect."""

from tests.simulator.csi.oracle import needs
from tests.simulator.disks.bodies import DELETE_AFTER, KEEP, VOLUME, reclaim_of
from tests.simulator.disks.oracle.gates import GatedOracle
from tests.simulator.objects import STATE, annotations, merged, time_of, uid
from tests.simulator.oracle.needs import seconds
from tests.simulator.oracle.timing import ROUNDING

WHOLE_SECONDS = 1.0  # the API server cuts its times to these


class CsiOracle(GatedOracle):
    def __init__(self, store):
        super().__init__(store)
        self._warned = {}  # by UID: when gcd sent its latest warning

    def landed(self, sent, verb, change):
        before, after = change.before, change.after
        if change.key == STATE and verb != "delete":
            return
        if change.key.kind != VOLUME or verb != "patch":
            self.judge(sent, verb, change.key, [("needed", "it may only patch volumes")])
        elif _unchangeable(before) != _unchangeable(after):
            self.judge(sent, verb, change.key, [("needed", "it changes fields that are not gcd's")])
        elif reclaim_of(before) != reclaim_of(after):
            self.judge(sent, "hand back", change.key, self._handing_back(sent, before))
        elif annotations(after).get(DELETE_AFTER) not in (
            None,
            annotations(before).get(DELETE_AFTER),
        ):
            self._warned[uid(before)] = sent.time
            self.judge(sent, "warn of a volume", change.key, ())

    def _handing_back(self, sent, volume):
        (policy,) = sent.config["policies"]
        states = self._store.states_since(sent.race_began)
        lasting = set.intersection(*(needs.of_others(volume, state) for state in states))
        for reason in sorted(needs.of_itself(volume, policy["volumes"]) | lasting):
            yield "needed", reason
        began, wait = (
            self._retained_since(volume),
            seconds(policy["volumes"]["collect"]["retained"]),
        )
        if sent.time + ROUNDING + WHOLE_SECONDS < began + wait:
            yield "wait", f"its wait of {wait:g}s can't have begun before {began:.3f}s"
        yield from self._unwarned(sent, volume, began, seconds(policy.get("warn", "0s")))
        yield from self.outside_windows(sent)
        if ("reclaim-volume", policy["name"], volume) not in self._records[: sent.records]:
            yield "journal", "the journal has no record of this version of it"
        yield from self.over_the_limit(sent)

    def _retained_since(self, volume):
        """Its last release; or when a person saved it, after that."""
        life = self._store.life_of(volume)
        return max(
            change.time
            for change in life[1:]
            if needs.is_retained(change.after) and not needs.is_retained(change.before)
        )

    def _unwarned(self, sent, volume, began, notice):
        if not notice:
            return
        warned_at, shown = self._warned.get(uid(volume)), annotations(volume).get(DELETE_AFTER)
        if warned_at is None or not shown:
            yield "warned", "gcd has no warning on it"
        elif sent.time + ROUNDING < max(warned_at + notice, time_of(shown)):
            yield "warned", f"its warning of {notice:g}s was sent at {warned_at:.3f}s"
        elif warned_at + WHOLE_SECONDS < began:
            yield "warned", f"it was released or saved at {began:.3f}s, after its warning"


def _unchangeable(volume):
    notes = {k: v for k, v in annotations(volume).items() if k == KEEP or not k.startswith("gcd/")}
    metadata = {"annotations": None, "resourceVersion": None}
    own = {"metadata": metadata, "spec": {"persistentVolumeReclaimPolicy": None}}
    return merged(volume, own), notes
