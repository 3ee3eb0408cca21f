"""The latest verdict on everything but the objects that are plainly wanted."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from gcd.core.model.reasons import ORDINARY, Outcome, Reason
from gcd.core.model.refs import Owner, Ref
from gcd.core.model.verdict import Verdict


class Board:
    def __init__(self) -> None:
        self.cascades: dict[Owner, dict[Ref, Verdict]] = {}
        self.counts: Counter[tuple[str, Outcome, Reason]] = Counter()  # the first is a policy
        self.pending: Counter[str] = Counter()  # unapproved coming deletions, by policy
        self.missing: dict[str, Counter[Owner]] = defaultdict(Counter)  # and their owners
        self.listed: dict[str, Counter[Owner]] = defaultdict(Counter)  # every verdict's owner
        self.revision = 0
        self._home: dict[Ref, Owner] = {}

    def __iter__(self) -> Iterator[Verdict]:
        for verdicts in self.cascades.values():
            yield from verdicts.values()

    def __len__(self) -> int:
        return len(self._home)

    def get(self, subject: Ref) -> Verdict | None:
        home = self._home.get(subject)
        return None if home is None else self.cascades[home][subject]

    def record(
        self, cascade: Owner, verdicts: Iterable[Verdict]
    ) -> tuple[list[Verdict], list[Ref]]:
        """Replace a cascade's verdicts. Return those that are new, and the subjects dropped."""
        fresh = {v.subject: v for v in verdicts if v.reason not in ORDINARY}
        dropped = [subject for subject in self.cascades.get(cascade, ()) if subject not in fresh]
        for subject in dropped:
            self.drop(subject)
        changed = []
        for subject, verdict in fresh.items():
            old = self.drop(subject)
            if old is None or _gist(old) != _gist(verdict):
                changed.append(verdict)
            self._home[subject] = cascade
            self._count(verdict, 1)
        if fresh:
            self.cascades[cascade] = fresh
            self.revision += 1
        return changed, dropped

    def put_back(self, cascade: Owner, verdict: Verdict) -> None:
        """Set one verdict, and leave the rest of its cascade as it is."""
        self.drop(verdict.subject)
        self._home[verdict.subject] = cascade
        self.cascades.setdefault(cascade, {})[verdict.subject] = verdict
        self._count(verdict, 1)

    def amend(self, verdict: Verdict) -> None:
        """Replace the verdict that its subject has."""
        self.put_back(self._home[verdict.subject], verdict)

    def drop(self, subject: Ref) -> Verdict | None:
        home = self._home.pop(subject, None)
        if home is None:
            return None
        verdict = self.cascades[home].pop(subject)
        if not self.cascades[home]:
            del self.cascades[home]
        self._count(verdict, -1)
        self.revision += 1
        return verdict

    def discharge(self, subject: Ref) -> None:
        """Its deletion now counts as made, so it must not also count as coming."""
        if verdict := self.get(subject):
            self._count_pending(verdict, -1)
            self.cascades[self._home[subject]][subject] = replace(verdict, pending=False)

    def _count(self, verdict: Verdict, change: int) -> None:
        self.counts[verdict.policy, verdict.outcome, verdict.reason] += change
        _tally(self.listed[verdict.policy], verdict.owner, change)
        self._count_pending(verdict, change)

    def _count_pending(self, verdict: Verdict, change: int) -> None:
        if verdict.pending and not verdict.approved:
            self.pending[verdict.policy] += change
            _tally(self.missing[verdict.policy], verdict.owner, change)


def _tally(owners: Counter[Owner], owner: Owner | None, change: int) -> None:
    if owner is not None:
        owners[owner] = count = owners.get(owner, 0) + change
        if not count:
            owners.pop(owner)


def _gist(verdict: Verdict) -> tuple[object, ...]:
    return verdict.uid, verdict.outcome, verdict.reason, verdict.stage, verdict.blockers[:1]
