"""Which of a survey's verdicts are waste, whose it is, and what it costs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from gcd.core.disks.storage import DiskReader
from gcd.core.model import kinds
from gcd.core.model.reasons import BEHIND_A_CHILD, UNSURE, Reason
from gcd.core.model.verdict import Verdict
from gcd.inspect.report.model import Money, State, Waste
from gcd.inspect.report.volumes import Volume, Volumes
from gcd.inspect.verdict_items import Listing
from gcd.telemetry.items import balancer_namespace

_STATES: dict[str, State] = {"collect": "due", "wait": "waiting", "hold": "held"}
# These have leaked, though their policy does not delete them.
_ONLY_REPORTED = (Reason.ONLY_REPORTED, Reason.CLASS_NOT_COLLECTED)
# Under these, it may well be wanted, or be another cluster's, or not exist.
_DOUBTFUL = UNSURE | {
    *(Reason.OWNER_REPLACED, Reason.OWNER_ELSEWHERE, Reason.COPIED_MARKS, Reason.WHERE_FAILED),
    *(Reason.MALFORMED_LINK, Reason.INCOMPLETE_LINK, Reason.MALFORMED_EXPIRY, Reason.DATA_ADRIFT),
    *(Reason.DISK_UNKNOWN, Reason.DISK_NOT_FOUND, Reason.DISK_REPLACED, Reason.SEVERAL_VOLUMES),
    *(Reason.DISK_ATTACHED, Reason.CLUSTER_UNNAMED, Reason.BALANCER_SERVING),
    *(Reason.IN_USE, Reason.MENTIONED),
}
_CURRENCY = re.compile("[A-Z]{3}")


class WasteFinder:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._found: list[tuple[Verdict, Waste]] = []
        self.doubtful: list[Waste] = []
        early = listing.early()
        for verdict in listing.verdicts:
            reported = verdict.reason in _ONLY_REPORTED
            state = "reported" if reported else _STATES.get(verdict.outcome)
            # A released volume is paid for while its time runs, and nothing can be using it.
            leaked = listing.timelines[verdict.subject].cause == "csi"
            if state is None or (verdict.subject in early and not leaked):
                continue
            if verdict.reason in _DOUBTFUL:
                self.doubtful.append(self._waste(verdict, state))
            else:
                self._found.append((verdict, self._waste(verdict, state)))

    @property
    def needs_volumes(self) -> bool:
        wanted = (kinds.CLAIM, kinds.VOLUME, kinds.NAMESPACE)
        return any(verdict.subject.kind in wanted for verdict, _ in self._found)

    def waste(self, volumes: Volumes, unread: Mapping[str, DiskReader]) -> list[Waste]:
        """`unread` has the disk policies whose cloud is not wholly known, with their readers."""
        verdicts = self._listing.verdicts
        counted = {str((v.details or {}).get("persistentVolume")) for v in verdicts}

        def with_disk(waste: Waste, volume: Volume | None) -> Waste:
            if volume is None or volume.ref.name in counted:
                return waste
            counted.add(volume.ref.name)
            namespace = volume.claim.namespace if volume.claim else waste.namespace
            return replace(
                waste, namespace=namespace, gib=volume.gib, monthly_cost=volume.monthly_cost
            )

        found = [with_disk(waste, _volume_of(waste, volumes)) for _, waste in self._found]
        judged = {verdict.subject for verdict in verdicts}
        others = [*self._claims_in_namespaces(volumes), *_released(volumes, unread)]
        for waste, volume in others:
            if waste.subject not in judged and volume.ref.name not in counted:
                found.append(with_disk(waste, volume))
        return found

    def _claims_in_namespaces(self, volumes: Volumes) -> Iterator[tuple[Waste, Volume]]:
        """The cost of a Namespace that goes with its contents is that of its claims."""
        emptying = {
            policy.name
            for policy in self._listing.config.policies
            if any(each.contents == "delete" for each in policy.dependents)
        }
        for verdict, waste in self._found:
            goes_whole = verdict.policy in emptying and verdict.reason not in BEHIND_A_CHILD
            if verdict.subject.kind == kinds.NAMESPACE and goes_whole:
                for volume in volumes.bound_in[verdict.subject.name]:
                    if volume.claim and not volume.kept:
                        yield replace(waste, subject=volume.claim, uid=volume.claim_uid), volume

    def _waste(self, verdict: Verdict, state: State) -> Waste:
        details, timeline = verdict.details or {}, self._listing.timelines[verdict.subject]
        subject, claim = verdict.subject, timeline.claim
        namespace = (
            (subject.name if subject.kind == kinds.NAMESPACE else subject.namespace)
            or (claim.namespace if claim else "")
            or str(details.get("lastClaim") or "").rpartition("/")[0]
            or balancer_namespace(verdict)
            or (verdict.owner.namespace if verdict.owner else "")
        )
        gib = _amount(details.get("gib", timeline.gib)) or 0.0
        cost, currency = _amount(details.get("monthlyCost")), str(details.get("currency"))
        money = None
        if cost is not None and _CURRENCY.fullmatch(currency):
            money = Money(round(cost * 100), currency)
        return Waste(subject, verdict.uid, namespace, verdict.policy, state, gib, money)


def _volume_of(waste: Waste, volumes: Volumes) -> Volume | None:
    if waste.subject.kind == kinds.VOLUME:
        return volumes.by_name.get(waste.subject.name)
    return volumes.by_claim_uid.get(waste.uid) if waste.subject.kind == kinds.CLAIM else None


def _released(volumes: Volumes, unread: Mapping[str, DiskReader]) -> Iterator[tuple[Waste, Volume]]:
    """With no word from its cloud, a Released volume is still the sign of a leaked disk."""
    for policy, read_disk in unread.items():
        for volume in volumes.by_name.values():
            released = volume.phase in ("Released", "Failed") and volume.claim
            if released and not volume.kept and read_disk(volume.spec, {})[0]:
                yield Waste(volume.ref, volume.uid, "", policy, "reported"), volume


def _amount(value: object) -> float | None:
    """The value if it is a plausible amount. It comes from a ConfigMap, and may be anything."""
    return value if isinstance(value, int | float) and 0 <= value < 1e15 else None
