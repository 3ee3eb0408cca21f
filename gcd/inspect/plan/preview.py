"""All that `gcd plan` says, as data: today's verdicts, what follows from them, and each policy."""

from collections import Counter, deque
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import Any, Self

from gcd.core import breaker
from gcd.core.facts import World
from gcd.core.model.reasons import APPROVABLE, Reason
from gcd.core.model.refs import Ref, is_polled
from gcd.core.model.verdict import Verdict
from gcd.engine.survey import Survey
from gcd.inspect.installed.figures import figures_of, outcomes
from gcd.inspect.plan.outlook import Casualty, Outlook
from gcd.inspect.timeline import Timeline
from gcd.inspect.verdict_items import Listing, in_order, ref_item
from gcd.policy.schema import Policy
from gcd.policy.sentence import sentence

# A reader takes an object that waits for one of these to be on its way out.
_ON_ITS_WAY = (
    *(Reason.GRACE, Reason.EARLIER_STAGE),
    *(Reason.WARNING_DUE, Reason.WARNED, Reason.OUTSIDE_WINDOW),
)


@dataclass
class PolicyRow:
    """One policy over the whole cluster. Its counts are those of `gcd status`."""

    name: str
    enforces: bool
    sentence: str
    matched: int
    counts: dict[str, int]  # by outcome
    to_approve: int  # of those held
    in_a_cloud: bool  # then only what has leaked counts as matched
    would_delete: int = 0
    would_trip: str = ""  # why its breaker would stop that
    hint: str = ""  # why it may match nothing

    def document(self) -> dict[str, Any]:
        names = {"collect": "due", "wait": "waiting", "hold": "held", "keep": "kept"}
        return {
            "policy": self.name,
            "mode": "enforce" if self.enforces else "report",
            "sentence": self.sentence,
            "matched": self.matched,
            **{name: self.counts[outcome] for outcome, name in names.items()},
            "wouldDelete": self.would_delete,
            "wouldTrip": self.would_trip or None,
            "hint": self.hint or None,
        }


@dataclass
class Preview:
    listing: Listing
    policies: list[PolicyRow]
    going: set[Ref] = field(default_factory=set)  # by gcd's hand or by Kubernetes'
    # gcd deletes these once it has deleted their owners, which are there today.
    following: list[Verdict] = field(default_factory=list)
    casualties: list[Casualty] = field(default_factory=list)
    # The last verdicts of those that seem to be on their way out, and would not go.
    staying: list[Verdict] = field(default_factory=list)

    @classmethod
    async def of(cls, survey: Survey, *, after_grace: bool = False) -> Self:
        """With `after_grace` it spends the survey, whose clock then runs on."""
        world, now = survey.world, survey.engine.runtime.now()
        preview = cls(Listing.of(world.board, world, now), _rows(world))
        listing, early = preview.listing, preview.listing.early()
        owners = {name: len(named) for name, named in world.index.named_owners.items()}
        if after_grace:
            outlook = Outlook(world, now)
            deleted = [verdict for wave in await survey.forecast() for verdict in wave]
            listing.revise([*world.board, *deleted], world)
            outlook.suppose(deleted)
        elif any(v.outcome in ("collect", "wait") and v.subject not in early for v in world.board):
            outlook = Outlook(world, now)
            deque(outlook.works(), maxlen=0)
            deleted = [*outlook.deleted.values(), *_leaving_clouds(world)]
            preview._note_what_follows(outlook, early)
        else:
            return preview
        preview.casualties = list(outlook.second_hand.values())
        preview.going = {*(verdict.subject for verdict in deleted), *outlook.second_hand}
        for row in preview.policies:
            own = [verdict for verdict in deleted if verdict.policy == row.name]
            row.would_delete = len(own)
            policy = world.rules.policies[row.name]
            row.would_trip = _overload(policy, own, owners.get(row.name, 0), world, now)
        return preview

    def narrow(self, wanted: Callable[[Verdict], bool]) -> None:
        """What Kubernetes deletes stays or goes with the object that takes it along."""
        self.listing.verdicts = list(filter(wanted, self.listing.verdicts))
        self.following = list(filter(wanted, self.following))
        shown = {verdict.subject for verdict in self.verdicts}
        self.staying = [verdict for verdict in self.staying if verdict.subject in shown]
        self.casualties = [each for each in self.casualties if each.root.subject in shown]

    @property
    def verdicts(self) -> list[Verdict]:
        return [*self.listing.verdicts, *self.following]

    def deletions(self) -> tuple[set[Ref], set[Ref]]:
        """Of what is shown: those that gcd would delete, and those that Kubernetes would."""
        second_hand = {each.ref for each in self.casualties}
        return {v.subject for v in self.verdicts} & self.going - second_hand, second_hand

    def document(self) -> dict[str, Any]:
        listing = self.listing
        goes = ({"wouldGo": verdict.subject in self.going} for verdict in listing.verdicts)
        following = Listing(self.following, listing.timelines, listing.config, listing.now)
        return {
            "items": [item | more for item, more in zip(listing.items(), goes, strict=True)],
            "following": following.items(),
            "secondHand": [
                ref_item(each.ref) | {"uid": each.uid, "goesWith": ref_item(each.root.subject)}
                for each in self.casualties
            ],
            "policies": [row.document() for row in self.policies],
        }

    def _note_what_follows(self, outlook: Outlook, early: Container[Ref]) -> None:
        listing = self.listing
        today = {verdict.subject: verdict for verdict in listing.verdicts}
        self.following = in_order(
            verdict
            for ref, verdict in outlook.deleted.items()
            if ref not in today or today[ref].outcome == "keep" or ref in early
        )
        for verdict in self.following:
            listing.timelines.setdefault(verdict.subject, Timeline("owner"))
        self.staying = [
            last
            for ref, verdict in today.items()
            if verdict.reason in _ON_ITS_WAY and ref not in early and not outlook.goes(ref)
            if (last := outlook.last_verdict(ref)) and last.reason is not verdict.reason
        ]


def _rows(world: World) -> list[PolicyRow]:
    config = world.rules.config
    held: Counter[str] = Counter()
    for (name, outcome, reason), count in world.board.counts.items():
        held[name] += count * (outcome == "hold" and reason in APPROVABLE)
    return [
        PolicyRow(
            policy.name,
            config.enforces(policy),
            sentence(policy, config),
            figures.matched,
            outcomes(figures),
            held[policy.name],
            policy.cloud is not None,
        )
        for policy, figures in zip(config.policies, figures_of(world), strict=True)
    ]


def _leaving_clouds(world: World) -> list[Verdict]:
    return [
        verdict
        for home, verdicts in world.board.cascades.items()
        if is_polled(home)
        for verdict in verdicts.values()
        if verdict.outcome == "collect" or (verdict.outcome == "wait" and verdict.pending)
    ]


def _overload(policy: Policy, wave: list[Verdict], owners: int, world: World, now: float) -> str:
    settings, state = world.rules.config.breaker_of(policy), world.controls.of(policy.name)
    wave = [verdict for verdict in wave if not verdict.approved]
    if settings is None or state.trip or not wave:
        return ""
    return breaker.overload(
        settings,
        deleted=breaker.deleted_in_window(state, settings, now),
        pending=len(wave),
        missing=len({verdict.owner for verdict in wave} - {None}),
        named=owners,
    )
