"""The chain of what holds an object, down to the root causes."""

from collections.abc import Sequence
from dataclasses import replace

from gcd.core.guards.use import MOST_BLOCKERS
from gcd.core.model import kinds
from gcd.core.model.reasons import APPROVABLE, USED, Reason
from gcd.core.model.refs import Ref
from gcd.core.model.text import plural
from gcd.core.model.verdict import Verdict
from gcd.core.references.needs import Usage
from gcd.inspect.doctor.checks import conversion, impossible_owner, orphan, terminating
from gcd.inspect.doctor.examination import age
from gcd.inspect.doctor.findings import Finding
from gcd.inspect.explain.advice import advice_for, advice_from
from gcd.inspect.explain.inspection import USE_FINALIZERS, Inspection, Scanned
from gcd.inspect.explain.model import Advice, Blocker
from gcd.inspect.explain.relatives import owner_ref
from gcd.inspect.shell import spelled
from gcd.policy.duration import format_duration

MOST_OBJECTS = 60

_EMPTIED_BY = "customresourcecleanup.apiextensions.k8s.io"
Path = tuple[Ref, ...]


class Chain:
    def __init__(self, inspection: Inspection) -> None:
        self._inspection = inspection
        self._board = inspection.world.board
        self._shell = inspection.shell
        self._shown: set[Ref] = set()

    async def blockers_of(self, ref: Ref, above: Path = ()) -> list[Blocker]:
        path = (*above, ref)
        verdict, subject = self._board.get(ref), self._inspection.objects.get(ref)
        found: list[Blocker] = []
        if subject and subject.meta.deletion_timestamp:
            found += await self._finalizers(subject, path)
        elif ref.kind in kinds.QUEUES and not (verdict and verdict.blockers):
            found += await self._users(ref, path)
        elif subject and not verdict:
            found += await self._collector(subject)
        if verdict:
            listed = {below.ref for blocker in found for below in blocker.blockers}
            unlisted = [each for each in verdict.blockers if each not in listed]
            found += await self._objects(unlisted, path, verdict.uses)
            found += self._controls(verdict)
        return found

    def advice_for(self, verdict: Verdict) -> Advice:
        return advice_for(verdict, self._inspection.survey, self._shell)

    def _controls(self, verdict: Verdict) -> list[Blocker]:
        advice = self.advice_for(verdict)
        if verdict.reason is Reason.TRIPPED:
            message = f"the breaker of policy {verdict.policy} has tripped"
            return [Blocker("approval", message, advice=advice)]
        if verdict.reason in APPROVABLE:
            return [Blocker("approval", f"policy {verdict.policy} needs approval", advice=advice)]
        if verdict.reason is Reason.PAUSED:
            return [Blocker("pause", "gcd is paused", advice=advice)]
        return []

    async def _finalizers(self, subject: Scanned, path: Path) -> list[Blocker]:
        inspection, found = self._inspection, []
        advice = _fix(await inspection.diagnosis(terminating.run, subject))
        removers = await inspection.removers(subject)
        if subject.kind.id == kinds.NAMESPACE and inspection.contents(subject):
            removers["kubernetes"] = "kube-controller-manager, once the Namespace is empty"
        for name, remover in removers.items():
            blocker = Blocker("finalizer", f"to be removed by {remover}", finalizer=name)
            if name in USE_FINALIZERS:
                blocker.blockers = await self._users(subject.ref, path)
            elif name == "foregroundDeletion":
                blocker.blockers = await self._remains(inspection.followers(subject), path)
            elif name in ("kubernetes", _EMPTIED_BY):
                blocker.blockers = await self._remains(inspection.contents(subject), path)
            if name in USE_FINALIZERS and not blocker.blockers:
                message = f"Nothing uses {subject.ref}, so check that this is running: {remover}."
                blocker.advice = Advice(message)
            else:
                blocker.advice = advice
            found.append(blocker)
        unconfirmed = Blocker("finalizer", "no finalizer is left, but it has not gone")
        unconfirmed.advice = advice
        return found or [unconfirmed]

    async def _collector(self, subject: Scanned) -> list[Blocker]:
        """Why the built-in collector has left an object whose owners are all gone."""
        inspection = self._inspection
        owners = inspection.owners.of(subject.meta)
        if not owners or any(owner.state in ("present", "unknown") for owner in owners):
            return []
        if finding := await inspection.diagnosis(impossible_owner.run, subject):
            message = "the built-in collector can't follow its ownerReference"
            return [Blocker("collector", message, advice=_fix(finding))]
        if finding := await inspection.diagnosis(orphan.run, subject):
            causes = [
                Blocker("object", "its conversion webhook fails", Ref(kinds.CRD, "", each.name))
                for each in await inspection.diagnoses(conversion.run)
                if each.reason == "conversion-fails"
            ]
            for cause in causes:
                cause.advice = Advice(f"Repair {cause.ref}.", self._shell.gcd("doctor"))
            message = "the built-in collector should have deleted it"
            return [Blocker("collector", message, blockers=causes, advice=_fix(finding))]
        return []

    async def _users(self, ref: Ref, path: Path) -> list[Blocker]:
        use = (await self._inspection.uses([ref])).get(ref)
        if use is None:
            return []
        if use.reason not in USED:
            advice = Advice("Find out why its users can't be read.", self._shell.gcd("doctor"))
            return [Blocker("more", use.message, advice=advice)]
        if not use.uses:
            return [Blocker("more", use.message)]
        found = await self._objects(use.blockers, path, use.uses)
        return [*found, *_more(use.more_users)]

    async def _remains(self, remains: Sequence[Scanned], path: Path) -> list[Blocker]:
        """Those that are stuck themselves say the most."""
        ranked = sorted(remains, key=lambda each: (not each.meta.finalizers, each.ref))
        found = await self._objects([each.ref for each in ranked[:MOST_BLOCKERS]], path)
        return [*found, *_more(len(ranked) - MOST_BLOCKERS)]

    async def _objects(
        self, refs: Sequence[Ref], path: Path, uses: Sequence[Usage] = ()
    ) -> list[Blocker]:
        fields = {use.user: use.field for use in uses}
        return [replace(await self._object(ref, path), via=fields.get(ref, "")) for ref in refs]

    async def _object(self, ref: Ref, path: Path) -> Blocker:
        if ref in path:
            members = path[path.index(ref) :]
            names = ", ".join(map(str, members))
            advice = Advice(f"These wait for each other: {names}. Delete or change one by hand.")
            return Blocker(
                "cycle", f"a cycle of {plural(len(members), 'wait')}", ref, advice=advice
            )
        verdict = self._board.get(ref)
        blocker = Blocker("object", verdict.message if verdict else self._state(ref), ref)
        blocker.verdict = verdict
        if ref in self._shown:
            blocker.message = "as above"
        elif len(self._shown) >= MOST_OBJECTS:
            command = self._shell.gcd("explain", spelled(ref))
            blocker.advice = Advice(f"The chain goes on from {ref}.", command)
        else:
            self._shown.add(ref)
            blocker.blockers = await self.blockers_of(ref, path)
            blocker.advice = self._about(ref, verdict, path[-1])
        return blocker

    def _state(self, ref: Ref) -> str:
        subject = self._inspection.objects.get(ref)
        if subject is None:
            return ""
        if subject.meta.deletion_timestamp:
            waited = max(age(subject.meta.deletion_timestamp, self._inspection.now) or 0, 0)
            return f"Terminating for {format_duration(waited)}"
        if ref.kind == kinds.WORKLOAD:
            return "has not finished"
        owners = self._inspection.owners.of(subject.meta)
        return f"live, owned by {owner_ref(subject, owners[0])}" if owners else "live"

    def _about(self, ref: Ref, verdict: Verdict | None, blocked: Ref) -> Advice:
        if verdict and verdict.outcome != "keep":
            advice = self.advice_for(verdict)
            return Advice(f"{ref} comes first. {advice.message}", advice.command)
        if ref.kind == kinds.WORKLOAD:
            message = (
                f"Let the Workloads finish: {blocked} is busy until they do. "
                "stopPolicy: HoldAndDrain on their queue would evict them."
            )
            listing = ("get", f"workloads.{kinds.KUEUE_GROUP}", f"--namespace={ref.namespace}")
            return Advice(message, self._shell.kubectl(*listing))
        message = (
            f"{blocked} stays for as long as {ref} holds it. See whether that is still wanted."
        )
        return Advice(message, self._shell.gcd("explain", spelled(ref)))


def root_advice(blockers: Sequence[Blocker]) -> Advice | None:
    """That of the first root cause that needs a person, else of the first."""
    roots = [root for blocker in blockers for root in blocker.roots() if root.advice]
    roots.sort(key=lambda root: root.type == "object" and not _is_held(root))
    return roots[0].advice if roots else None


def _more(count: int) -> list[Blocker]:
    return [Blocker("more", f"and {count:,} more")] if count > 0 else []


def _is_held(blocker: Blocker) -> bool:
    return blocker.verdict is not None and blocker.verdict.outcome == "hold"


def _fix(finding: Finding | None) -> Advice | None:
    return advice_from(finding, f"{finding.subject}: ") if finding else None
