"""Turning judgements into verdicts on the board, and into the jobs that are due."""

from dataclasses import dataclass
from typing import Any

from gcd.core import breaker
from gcd.core.board import OWNER_PRESENT
from gcd.core.disks.case import Judgement
from gcd.core.disks.decide import DELETING
from gcd.core.disks.model import API_VERSION, DISK, SNAPSHOT, Snapshot
from gcd.core.disks.snapshots import PENDING, expired_since
from gcd.core.entry import Finding
from gcd.core.grace import LONGEST_UNMARKED
from gcd.core.judge import GRACE
from gcd.core.objects import Ref
from gcd.core.restraints import IN_PROGRESS, WRITE_FAILED
from gcd.core.verdict import DISRUPTIVE, Action, Operation, Verdict
from gcd.engine.disks.ledger import Ledger
from gcd.engine.disks.setbacks import Setbacks
from gcd.engine.disks.writer import Job

_IN_USE = Finding("keep", OWNER_PRESENT, "a PersistentVolume or an instance uses it")


@dataclass
class Listing:
    verdicts: list[Verdict]
    jobs: list[Job]
    retry_at: float | None = None
    under_way: bool = False  # a write is made or due, and its end is near


class Agenda:
    def __init__(self, ledger: Ledger, setbacks: Setbacks) -> None:
        self.shown: set[str] = set()  # the disks that have something on the board
        self._ledger = ledger
        self._engine = ledger.engine
        self._setbacks = setbacks
        self._traced: set[str] = set()

    def key(self, disk: str) -> Ref:
        return Ref(DISK, "", disk, f"policy={self._ledger.policy.name}")

    def draw_up(
        self, disk: str, judged: Judgement, spent: list[tuple[Snapshot, Finding]]
    ) -> Listing:
        listing = Listing([], [])
        acting = self._ledger.enforces
        if judged.finding or (judged.step and acting):
            verdict = self._disk_verdict(disk, judged)
            listing.verdicts.append(verdict)
            if acting:
                self._restrain(verdict, judged)
                listing.under_way = verdict.reason in (PENDING, DELETING)
                self._add(listing, Job(disk, judged.step or Operation.TAG, verdict, judged))
        for snapshot, finding in spent:
            verdict = self._verdict(Ref(SNAPSHOT, "", snapshot.id), finding)
            verdict.details = {"disk": disk}
            listing.verdicts.append(verdict)
            if acting:
                verdict.action = Action(Operation.DELETE_SNAPSHOT)
                self._restrain_snapshot(
                    verdict, expired_since(snapshot, finding, self._ledger.site)
                )
                self._add(listing, Job(disk, Operation.DELETE_SNAPSHOT, verdict, judged, snapshot))
        return listing

    def publish(self, disk: str, verdicts: list[Verdict]) -> list[Verdict]:
        """Return those that are new."""
        board, key = self._engine.world.board, self.key(disk)
        rival = board.get(Ref(DISK, "", disk))
        if rival is not None and rival.policy != self._ledger.policy.name:
            if self._ledger.inventory.disk(disk) is None:
                verdicts = []  # another region's policy speaks for it
        changed, _ = board.record(key, verdicts)
        if key in board.cascades:
            self.shown.add(disk)
        else:
            self.shown.discard(disk)
        if disk in self._traced and all(verdict.outcome == "keep" for verdict in verdicts):
            self._traced.remove(disk)
            self._engine.runtime.observer.cascade_ended(Ref(DISK, "", disk))
        return changed

    def trace(self, disk: str) -> Ref:
        self._traced.add(disk)
        return Ref(DISK, "", disk)

    def clear(self) -> None:
        for disk in self.shown | self._traced:
            self.publish(disk, [])

    def _verdict(self, subject: Ref, finding: Finding) -> Verdict:
        return Verdict(
            subject,
            subject.name,
            API_VERSION,
            self._ledger.policy.name,
            None,
            finding.outcome,
            finding.reason,
            finding.message,
            not_before=finding.not_before,
            blockers=finding.blockers,
        )

    def _disk_verdict(self, disk: str, judged: Judgement) -> Verdict:
        verdict = self._verdict(Ref(DISK, "", disk), judged.finding or _IN_USE)
        verdict.pending, verdict.orphaned_since = judged.pending, judged.since or None
        if verdict.reason == GRACE and verdict.not_before:
            verdict.imminent = verdict.not_before - judged.since <= LONGEST_UNMARKED
        if judged.disk_class:
            verdict.details = self._details(disk, judged)
        elif earlier := self._engine.world.board.get(verdict.subject):
            verdict.details = earlier.details
        return verdict

    def _details(self, name: str, judged: Judgement) -> dict[str, Any]:
        ledger = self._ledger
        disk = ledger.inventory.disk(name)
        return {
            "class": judged.disk_class,
            "lastClaim": judged.claim or None,
            "persistentVolume": judged.volume_name or None,
            "ageSeconds": disk and max(0, int(self._engine.runtime.now() - disk.created)),
            "gib": disk and disk.gib,
            "monthlyCost": disk and ledger.cloud.monthly_cost(disk, ledger.settings),
            "currency": ledger.settings.currency,
            "type": disk and disk.type,
            "zone": disk and disk.zone,
            "snapshot": judged.snapshot and judged.snapshot.id,
        }

    def _restrain(self, verdict: Verdict, judged: Judgement) -> None:
        controls, now = self._engine.world.controls, self._engine.runtime.now()
        verdict.approved = judged.pending and breaker.is_approved(
            controls, verdict, judged.began, now
        )
        verdict.action = Action(judged.step) if judged.step else None
        if judged.step is Operation.DELETE:
            self._restrain_sequel(verdict)
            return
        breaker.restrain(verdict, controls)
        if judged.step is Operation.ANNOTATE and verdict.outcome != "collect":
            verdict.action = None

    def _restrain_snapshot(self, verdict: Verdict, expired_at: float | None) -> None:
        if expired_at is None:
            self._restrain_sequel(verdict)
            return
        controls, now = self._engine.world.controls, self._engine.runtime.now()
        verdict.pending = True
        verdict.approved = breaker.is_approved(controls, verdict, expired_at, now)
        breaker.restrain(verdict, controls)

    def _restrain_sequel(self, verdict: Verdict) -> None:
        """A trip stops what follows a disk, but that is no part of the wave to approve."""
        controls = self._engine.world.controls
        if controls.of(verdict.policy).trip:
            verdict.outcome, verdict.reason, verdict.action = "wait", "behind-breaker", None
            verdict.message += "; it waits for the tripped breaker"
        breaker.restrain(verdict, controls)

    def _add(self, listing: Listing, job: Job) -> None:
        verdict = job.verdict
        if verdict.action is None:
            return
        setback = self._setbacks.of(job)
        if setback is None:
            listing.jobs.append(job)
            return
        verdict.action = None
        listing.retry_at = min(setback.retry_at, listing.retry_at or setback.retry_at)
        listing.under_way |= not setback.error
        if verdict.outcome != "collect":
            return
        verdict.outcome = "wait"
        if setback.error:
            verdict.reason, verdict.not_before = WRITE_FAILED, setback.retry_at
            verdict.message = f"{job.operation} failed, and will be retried: {setback.error}"
            verdict.pending &= job.operation not in DISRUPTIVE
        else:
            verdict.reason = IN_PROGRESS
