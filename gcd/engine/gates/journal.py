"""The gate that records each deletion before it is made."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from gcd.core.facts import World
from gcd.core.model import keys
from gcd.core.model.catalog import Kind
from gcd.core.model.kinds import default_stage
from gcd.core.model.objects import Object
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import DESTRUCTIVE, Operation
from gcd.engine.bodies import BodyReader, unrecordable
from gcd.engine.executor import Gate
from gcd.engine.runtime import Runtime
from gcd.ports.cluster import ClusterError
from gcd.ports.journal import Journal, JournalError, Record, StoredOwner, UnencodableError
from gcd.ports.writes import Write

SECOND_HAND = "second-hand"


class JournalGate(Gate):
    """No record, no delete. That goes for what Kubernetes takes along, too."""

    def __init__(
        self, runtime: Runtime, world: World, journal: Callable[[], Journal | None]
    ) -> None:
        self.error = ""
        self._runtime = runtime
        self._world = world
        self._journal = journal
        self._bodies = BodyReader(runtime, world.index)
        self._records: dict[Write, list[tuple[Journal, Record]]] = defaultdict(list)

    async def admit(self, writes: Sequence[Write]) -> None:
        going = [write for write in writes if write.action.operation in DESTRUCTIVE]
        if not going:
            return
        try:
            with self._runtime.observer.step("journal", {"gcd.records": len(going)}):
                await self._record_second_hand(going)
                await self._store([(w, self._record(w)) for w in going if w.result == "pending"])
        except JournalError as error:
            self.error = f"deletions are stopped, as they can't be recorded: {error}"
            self._runtime.observer.problem("journal", self.error)
            for write in going:
                write.refuse(self.error)
        else:
            if self.error:
                self.error = ""
                self._runtime.observer.problem("journal", None)
        await self.settle([write for write in going if write.result != "pending"])

    async def settle(self, writes: Sequence[Write]) -> None:
        for write in writes:
            for journal, record in self._records.pop(write, ()):
                record.result = "refused" if write.denied else write.result
                record.detail = write.detail
                journal.finish(record)

    async def _record_second_hand(self, writes: list[Write]) -> None:
        wanted: dict[str, dict[Ref, list[Write]]] = defaultdict(lambda: defaultdict(list))
        for write in writes:
            for ref, _ in write.action.along:
                wanted[ref.kind][ref].append(write)
        for name, causes in wanted.items():
            kind = self._world.rules.catalog.kinds.get(name)
            try:
                if kind is not None:
                    async for page in self._bodies.at_second_hand(kind, list(causes)):
                        await self._store(list(self._taken_along(kind, page, causes)))
            except ClusterError as error:
                for write in (write for group in causes.values() for write in group):
                    write.result = "failed"
                    write.detail = f"what goes with it can't be read for the journal: {error}"

    def _taken_along(
        self, kind: Kind, page: list[Object], causes: dict[Ref, list[Write]]
    ) -> Iterator[tuple[Write, Record]]:
        for found in page:
            ref = Ref(kind.id, found.metadata.namespace, found.metadata.name)
            for write in causes[ref]:
                if why := unrecordable(found) or self._newly_kept(ref, found):
                    write.result, write.detail = "failed", f"{ref} would go with it, and {why}"
                    continue
                record = self._record(write)
                record.operation, record.reason = Operation.DELETE.value, SECOND_HAND
                record.message, record.went_with = f"it went with {record.subject}", record.uid
                record.subject, record.uid, record.body = ref, found.metadata.uid, found.body
                record.api_version, record.stage = kind.api_version, default_stage(kind)
                yield write, record

    def _newly_kept(self, ref: Ref, found: Object) -> str:
        """A body is newer than the watch, and may show an opt-out that the decision lacked."""
        meta, known = found.metadata, self._world.index.get(ref)
        key = keys.opt_out_at(self._runtime.now(), meta.labels or {}, meta.annotations or {})
        return f"it opts out with {key}" if key and not (known and known.traits.keep) else ""

    async def _store(self, records: list[tuple[Write, Record]]) -> None:
        journal = self._journal()
        if journal is None:
            raise JournalError("no journal is open")
        try:
            if records:
                await journal.record([record for _, record in records])
        except UnencodableError as error:
            for write, record in records:
                if record.id in error.causes:
                    write.result, write.detail = "failed", error.causes[record.id]
            await self._store([each for each in records if each[0].result == "pending"])
            return
        for write, record in records:
            record.body = None  # a Namespace's contents must not pile up in memory
            self._records[write].append((journal, record))

    def _record(self, write: Write) -> Record:
        verdict = write.verdict
        assert write.body is not None
        return Record(
            id=f"{self._runtime.random.getrandbits(96):024x}",
            time=self._runtime.now(),
            operation=write.action.operation.value,
            policy=verdict.policy,
            subject=verdict.subject,
            api_version=verdict.api_version,
            uid=verdict.uid,
            owner=StoredOwner(*verdict.owner.parts) if verdict.owner else None,
            stage=verdict.stage,
            reason=verdict.reason.value,
            message=verdict.message,
            trace_id=write.trace_id,
            body=write.body,
        )
