"""Holding back what would start on an empty claim, or make one in the place of a lost one."""

from collections.abc import Sequence

from gcd.core.model import kinds
from gcd.core.model.objects import Body, dig
from gcd.core.model.refs import Ref
from gcd.ports.cluster import ClusterError
from gcd.ports.journal import Record
from gcd.repair.restore.claim_data import claim_of, hold_on
from gcd.repair.restore.names import claim_stems, controller_of, is_scratch, named_by, stem_of
from gcd.repair.restore.order import Deleted
from gcd.repair.restore.restoration import Restoration
from gcd.repair.restore.surroundings import everything, is_gone


class ClaimUsers:
    def __init__(self, run: Restoration, objects: Sequence[Deleted]) -> None:
        self._run = run
        self._bodies = {dig(each.body, "metadata", "uid"): each.body for each in objects}
        self._users: dict[Ref, list[str]] = {}  # UIDs, by a claim or by its stem
        for uid, body in self._bodies.items():
            claims = [ref for ref in named_by(body) if ref.kind == kinds.CLAIM]
            for ref in (*claims, *claim_stems(body)):
                self._users.setdefault(ref, []).append(uid)
        self._held: dict[str, str] = {}  # why, by UID
        self._kept: list[Ref] | None = None

    def lack(self, claim: Ref, original: Deleted) -> None:
        """Hold back a claim's users and its owner, and the controllers that would make those."""
        if is_scratch(original.body):
            return
        users = [uid for ref in (claim, stem_of(claim)) if ref for uid in self._users.get(ref, ())]
        for uid in (*users, dig(original.precedes, "uid")):
            while uid in self._bodies and uid not in self._held:
                self._held[uid] = f"left out, as it would start without the data of {claim}"
                uid = dig(controller_of(self._bodies[uid]), "uid")

    async def objection(self, record: Record, original: Deleted) -> str:
        """Why an object that is missing must not be created. Raises ClusterError."""
        why = self._held.get(record.uid) or await self._leaves_data_behind(original.body)
        # Without its owner it would lose the reference, and a second run could not mend that.
        for reference in dig(original.body, "metadata", "ownerReferences") or ():
            if (
                not why
                and reference.get("uid") in self._held
                and record.subject.kind != kinds.CLAIM
            ):
                why = f"left out with its owner {reference.get('kind')}/{reference.get('name')}"
        kind = self._run.catalog.kinds.get(record.subject.kind)
        if not why or (kind and await self._run.read(kind, record.subject, full=False)):
            self._held.pop(record.uid, None)
            return ""
        self._held[record.uid] = why
        return why

    async def _leaves_data_behind(self, body: Body) -> str:
        """A StatefulSet makes a missing claim anew, even one that gcd deleted apart from it."""
        stems = claim_stems(body)
        for claim in await self._claims_with_kept_data() if stems else ():
            if stem_of(claim) in stems and await is_gone(self._run, claim):
                remedy = f"first: {self._run.command_for(claim)}"
                return f"left out, as it would make an empty claim while gcd has the data; {remedy}"
        return ""

    async def _claims_with_kept_data(self) -> list[Ref]:
        if self._kept is None and not self._run.empty_claims:
            kind = self._run.catalog.kinds[kinds.VOLUME]
            try:
                held = [claim_of(x) async for x in everything(self._run, kind) if hold_on(x)]
            except ClusterError as error:
                if error.transient:
                    raise
                held = []
            self._kept = sorted(filter(None, held))
        return self._kept or []
