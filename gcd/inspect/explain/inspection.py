"""Everything that `explain` knows: the survey's verdicts, the doctor's scan, and live reads."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from gcd.core.facts import Answer, Inquiry
from gcd.core.guards.use import UseCheck
from gcd.core.index import cascade
from gcd.core.model import kinds
from gcd.core.model.candidate import Ruling
from gcd.core.model.catalog import Kind
from gcd.core.model.entry import Entry
from gcd.core.model.objects import Meta, Object
from gcd.core.model.queries import Query
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Finding, Verdict
from gcd.core.reading.projection import Projector
from gcd.core.results import verdict_on
from gcd.engine.concurrency import for_each
from gcd.engine.sources.revisions import Woken
from gcd.engine.survey import Survey
from gcd.inspect.doctor import findings
from gcd.inspect.doctor.cascade import add_storage, index_of
from gcd.inspect.doctor.checks.terminating import find_removers
from gcd.inspect.doctor.examination import Examination, Options, read_minor_version
from gcd.inspect.doctor.owners import Owners
from gcd.inspect.doctor.reader import CONCURRENCY, Reader
from gcd.inspect.doctor.scan import Scan
from gcd.inspect.doctor.services import Services
from gcd.inspect.doctor.volume_users import VolumeUsers
from gcd.inspect.off_board import UNCOVERED, ruled_alone
from gcd.ports.cluster import ClusterError

T = TypeVar("T")
Check = Callable[[Examination], Awaitable[None]]

# The finalizers that stay for as long as something uses their object.
USE_FINALIZERS = frozenset(
    {
        f"{kinds.KUEUE_GROUP}/resource-in-use",
        "kubernetes.io/pvc-protection",
        "kubernetes.io/pv-protection",
    }
)


@dataclass(frozen=True)
class Scanned:
    kind: Kind
    meta: Meta

    @property
    def ref(self) -> Ref:
        return Ref(self.kind.id, self.meta.namespace, self.meta.name)


class Inspection:
    def __init__(
        self, survey: Survey, reader: Reader, options: Options, scan: Scan, owners: Owners
    ) -> None:
        self.survey = survey
        self.world = survey.world
        self.now = survey.engine.runtime.now()
        self.shell = options.shell
        self.scan = scan
        self.owners = owners
        self.objects: dict[Ref, Scanned] = {}
        self.children: dict[str, list[Scanned]] = defaultdict(list)  # by their owner's UID
        for each in (Scanned(kind, meta) for kind, meta in scan):
            self.objects[each.ref] = each
            for reference in each.meta.owner_references or ():
                self.children[reference.uid].append(each)
        self.index = index_of(scan, owners)
        self._reader = reader
        self._volume_users = VolumeUsers(reader, scan)
        self._options = replace(options, config=survey.world.rules.config)
        self._findings: dict[Check, list[findings.Finding]] = {}

    @classmethod
    async def begin(
        cls, survey: Survey, reader: Reader, options: Options, subject: Scanned, scan: Scan
    ) -> Self:
        # The subject counts even where its kind can't be listed, or is one that no scan reads.
        others = [meta for meta in scan.of(subject.kind.id) if meta.uid != subject.meta.uid]
        scan.objects[subject.kind.id] = [*others, subject.meta]
        return cls(survey, reader, options, scan, await Owners.find(reader, scan))

    def contents(self, holder: Scanned) -> list[Scanned]:
        """A Namespace's objects, or a CRD's instances."""
        entry = self.index.objects[holder.kind.id][holder.ref]
        return [self.objects[x.ref] for x in cascade.contents(entry, self.index, self.scan.catalog)]

    def followers(self, owner: Scanned) -> list[Scanned]:
        """The children whose ownerReferences to it have an effect."""
        entry = self.index.objects[owner.kind.id][owner.ref]
        return [self.objects[each.ref] for each in cascade.children(entry, self.index)]

    async def read_storage(self) -> list[str]:
        """Learn which volumes go with their claims. Return what could not be read."""
        if not (self.scan.of(kinds.CLAIM) and self.scan.of(kinds.VOLUME)):
            return []
        exam = await self._examination()
        for kind_id in (kinds.CLAIM, kinds.VOLUME):
            projector = Projector(self.world.rules, self.scan.catalog.kinds[kind_id])
            rows = self.world.rules.table.rows_of(kind_id)
            for _, found in await exam.bodies(kind_id):
                entry = projector.entry(found, 0.0)
                # A projector reads references only where some policy has dependents.
                entry.needs = tuple(row.read(found.body or {}, entry.ref) for row in rows)
                add_storage(self.index, entry)
        return [each.reason for each in exam.results.skipped]

    def entry_of(self, kind: Kind, found: Object) -> Entry:
        return Projector(self.world.rules, kind).entry(found, self.now)

    def judged(self, entry: Entry) -> Entry | None:
        """The object as the survey listed it, unless that was another of its name."""
        found = self.world.index.get(entry.ref)
        return found if found is not None and found.uid == entry.uid else None

    async def verdict_of(self, kind: Kind, entry: Entry) -> Verdict:
        """The survey's. Its board leaves out what no policy covers, and what is plainly wanted."""
        index, linkage = self.world.index, entry.linkage
        verdict = self.world.board.get(entry.ref)
        if verdict is not None and verdict.uid == entry.uid:
            return verdict
        judged, state = self.judged(entry), index.kinds.get(kind.id)
        if judged is not None and judged.terms:
            return await self.ask(lambda inquiry: ruled_alone(judged, inquiry))
        if linkage is None and not entry.terms:
            finding = UNCOVERED
        elif state is not None and state.status == "failing":
            finding = Finding(Reason.KIND_FAILING, f"{kind.id} can't be watched: {state.error}")
        elif judged is None or judged.linkage is None or linkage is None:
            finding = Finding(Reason.SYNCING, "it changed while the cluster was being read")
        else:
            present = [f"owner {owner} is present" for owner in linkage.owners if index.find(owner)]
            faults = [reading.fault.message for reading in linkage.readings if reading.fault]
            finding = Finding(Reason.OWNER_PRESENT, [*present, *faults, "no owner is missing"][0])
        return verdict_on(entry, Ruling(finding), self.world)

    async def ask(self, question: Callable[[Inquiry], T]) -> T:
        """Put a question as a decision would: read what it lacks, and ask again."""
        runtime, reader = self.survey.engine.runtime, self.survey.engine.reader
        facts: dict[Query, Answer] = {}

        async def read(query: Query) -> None:
            facts[query], _ = await reader.answer(query, Woken(0.0))

        while True:
            inquiry = Inquiry(self.world, facts, runtime.now())
            result = question(inquiry)
            if not inquiry.notes.needs:
                return result
            await for_each(list(inquiry.notes.needs), read, CONCURRENCY)

    async def uses(self, refs: Iterable[Ref]) -> dict[Ref, Finding]:
        """For each object that is or may be in use, by what."""
        wanted = list(refs)

        def question(inquiry: Inquiry) -> dict[Ref, Finding]:
            check = UseCheck(inquiry.on_server)
            return {ref: use for ref in wanted if (use := check.of(ref))}

        return await self.ask(question)

    async def removers(self, subject: Scanned) -> dict[str, str]:
        return await find_removers(await self._examination(), [(subject.kind, subject.meta)])

    async def diagnoses(self, check: Check) -> list[findings.Finding]:
        """Run one of the doctor's checks, once."""
        if check not in self._findings:
            exam = await self._examination()
            try:
                await check(exam)
            except ClusterError as error:
                exam.skip(str(error))
            self._findings[check] = exam.results.findings
        return self._findings[check]

    async def diagnosis(self, check: Check, subject: Scanned) -> findings.Finding | None:
        wanted = (subject.kind.api_version, subject.kind.name, subject.meta.namespace)
        for each in await self.diagnoses(check):
            if (each.api_version, each.kind, each.namespace) == wanted:
                if each.name == subject.meta.name:
                    return each
        return None

    async def _examination(self) -> Examination:
        reader, scan = self._reader, self.scan
        return Examination(
            "explain",
            reader,
            scan,
            self.owners,
            Services(reader, scan),
            self._volume_users,
            self._options,
            findings.Report(),
            await read_minor_version(reader),
        )
