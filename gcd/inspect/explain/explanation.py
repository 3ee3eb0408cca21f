"""Putting one explanation together."""

from gcd.core.disks.model import DISK
from gcd.core.model import keys, kinds
from gcd.core.model.catalog import Kind
from gcd.core.model.objects import Object
from gcd.core.model.reasons import Reason
from gcd.core.model.verdict import Verdict
from gcd.engine.survey import Survey
from gcd.inspect.doctor.checks import (
    data_hold,
    impossible_owner,
    queue_cascade,
    released_volume,
    ttl_mark,
)
from gcd.inspect.doctor.examination import Options
from gcd.inspect.doctor.owners import flaw
from gcd.inspect.doctor.reader import Reader
from gcd.inspect.doctor.scan import Progress, Scan
from gcd.inspect.explain.advice import advice_for, advice_from, is_enforced
from gcd.inspect.explain.aftermath import Rehearsal
from gcd.inspect.explain.chain import Chain, root_advice
from gcd.inspect.explain.clouds import balancers_of
from gcd.inspect.explain.inspection import Inspection, Scanned
from gcd.inspect.explain.model import Advice, Explanation
from gcd.inspect.explain.policies import covers_of, facts_of
from gcd.inspect.explain.relatives import dependents_of, owners_of
from gcd.inspect.shell import Shell
from gcd.inspect.timeline import Timelines
from gcd.inspect.ttl_marks import is_marked


async def explain_object(
    survey: Survey,
    reader: Reader,
    kind: Kind,
    found: Object,
    *,
    scan: Scan,
    options: Options,
    if_deleted: bool,
    progress: Progress,
) -> Explanation:
    subject = Scanned(kind, found.metadata)
    inspection = await Inspection.begin(survey, reader, options, subject, scan)
    entry = inspection.entry_of(kind, found)
    verdict = await inspection.verdict_of(kind, entry)
    timeline = Timelines(survey.world).of(verdict)
    progress("Following its blockers")
    chain = Chain(inspection)
    blockers = await chain.blockers_of(entry.ref)
    use = (await inspection.uses([entry.ref])).get(entry.ref)
    disk = _disk_of(survey, subject)
    advice = (
        root_advice(blockers)
        or (chain.advice_for(disk) if disk and verdict.reason is Reason.NO_POLICY else None)
        or await _kubernetes_advice(inspection, subject, verdict)
        or chain.advice_for(verdict)
    )
    explanation = Explanation(
        verdict,
        advice,
        enforced=is_enforced(verdict, survey),
        terminating_since=subject.meta.deletion_timestamp,
        owners=await owners_of(inspection, subject, entry),
        dependents=[
            *dependents_of(inspection, subject, entry),
            *balancers_of(entry.ref, survey.world),
        ],
        users=use.uses if use else (),
        blockers=blockers,
        disk=disk,
        unseen=[reason for reason, _ in inspection.scan.gaps()],
        timeline=timeline,
        covers=await covers_of(inspection, entry, subject.meta, verdict),
        facts=facts_of(inspection, entry, subject.meta, verdict, timeline),
    )
    if if_deleted:
        progress("Working out what would follow")
        explanation.unseen += await inspection.read_storage()
        explanation.aftermath = await Rehearsal(inspection).without(subject)
    return explanation


def explain_in_cloud(survey: Survey, verdict: Verdict, shell: Shell) -> Explanation:
    """A disk, a load balancer, or a part that one has left."""
    advice, enforced = advice_for(verdict, survey, shell), is_enforced(verdict, survey)
    timeline = Timelines(survey.world).of(verdict)
    disk = verdict if verdict.subject.kind == DISK else None
    return Explanation(verdict, advice, enforced, users=verdict.uses, disk=disk, timeline=timeline)


def _disk_of(survey: Survey, subject: Scanned) -> Verdict | None:
    for verdict in survey.world.board if subject.kind.id == kinds.VOLUME else ():
        volume = (verdict.details or {}).get("persistentVolume")
        if verdict.subject.kind == DISK and volume == subject.meta.name:
            return verdict
    return None


async def _kubernetes_advice(
    inspection: Inspection, subject: Scanned, verdict: Verdict
) -> Advice | None:
    """gcd has no work here, but its ownerReferences, its phase or its marks may still need some."""
    if verdict.reason not in (Reason.NO_POLICY, Reason.OWNER_PRESENT):
        return None
    owners = inspection.owners.of(subject.meta)
    flaws = {flaw(subject.kind, subject.meta, owner) for owner in owners} - {None}
    checks = [data_hold.run, released_volume.run] if subject.kind.id == kinds.VOLUME else []
    checks += [ttl_mark.run] if is_marked(subject.meta) else []
    if verdict.reason is Reason.NO_POLICY and flaws:
        checks += [impossible_owner.run, queue_cascade.run]
    for check in checks:
        if finding := await inspection.diagnosis(check, subject):
            return advice_from(finding)
    if verdict.reason is Reason.NO_POLICY and subject.kind.id == kinds.VOLUME:
        if keys.DATA_HOLD in (subject.meta.annotations or ()):
            return Advice("Give the config of the gcd that keeps its data, with -c.")
    if verdict.reason is Reason.NO_POLICY and any(owner.state == "present" for owner in owners):
        return Advice("Nothing to do: the built-in collector deletes it once its owners are gone.")
    return None
