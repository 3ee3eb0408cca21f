"""Each policy that covers an object: what it makes of it, and the values that it goes by."""

from collections.abc import Iterator

from gcd.core.decide import rule_on
from gcd.core.facts import Inquiry
from gcd.core.model import keys
from gcd.core.model.candidate import Ruling
from gcd.core.model.entry import Entry, Term
from gcd.core.model.objects import Meta, format_time
from gcd.core.model.verdict import Verdict
from gcd.inspect.explain.inspection import Inspection
from gcd.inspect.explain.model import Cover, Fact
from gcd.inspect.timeline import Timeline
from gcd.inspect.ttl_marks import carried, spell_mark
from gcd.policy.duration import NEVER, format_duration
from gcd.policy.expiry import places
from gcd.policy.links import Source
from gcd.policy.schema import Policy
from gcd.policy.summary import cause_of, may_free_claims, origin, spell_window, summarize
from gcd.policy.windows import current_or_next


async def covers_of(
    inspection: Inspection, entry: Entry, meta: Meta, verdict: Verdict
) -> list[Cover]:
    """The one that gives the verdict comes first. Its owner policies are judged as one."""
    judged, config = inspection.judged(entry), inspection.world.rules.config
    if judged is None or judged.data_hold:
        return []
    views = [judged] * (judged.linkage is not None) + [judged.under(t) for t in judged.terms]

    def question(inquiry: Inquiry) -> list[Ruling]:
        return [rule_on(view, inquiry) for view in views]

    covers: dict[str, Cover] = {}
    for view, ruling in zip(views, await inspection.ask(question), strict=True):
        found = verdict if verdict.policy in view.policies else ruling.finding
        for rule in view.rules:
            covers[rule.policy.name] = Cover(
                rule.policy.name,
                cause_of(rule.policy),
                rule.enforces,
                summarize(rule.policy, config)["when"],
                found.outcome,
                found.reason,
                found.message,
                list(_expiry(view.term, view, meta)) if view.term else [],
            )
    return sorted(covers.values(), key=lambda cover: cover.policy != verdict.policy)


def facts_of(
    inspection: Inspection, entry: Entry, meta: Meta, verdict: Verdict, timeline: Timeline
) -> list[Fact]:
    """What the verdict's own policy has done, and has still to do, before the object goes."""
    rules, now = inspection.world.rules, inspection.now
    policy = rules.policies.get(verdict.policy)
    facts = [*_keep_until(entry, meta, now), *_kept_data(entry, timeline), *_retained(timeline)]
    if timeline.unused_since:
        recorded = entry.traits.stamps.unused is not None
        note = f"from {keys.UNUSED_SINCE}" if recorded else "no enforcing gcd has recorded more"
        facts.append(Fact("unused since", note, timeline.unused_since))
    if timeline.delete_after:
        facts.append(Fact("warned of", f"from {keys.DELETE_AFTER}", timeline.delete_after))
    if policy is not None and verdict.outcome != "keep":
        facts += _precautions(policy, inspection, entry, timeline)
    if timeline.goes_at:
        facts.append(Fact("goes", "at the earliest", timeline.goes_at))
    return facts


def _expiry(term: Term, entry: Entry, meta: Meta) -> Iterator[Fact]:
    expire, kind = term.policy.expire, entry.ref.kind
    if expire is None or term.fault:
        return
    deadline, began = term.deadline(entry.created), term.began(entry.created)
    if deadline < NEVER:
        by_length = began + term.after <= term.at
        read = _values(expire.after, kind, meta) if by_length or term.at == NEVER else ""
        read = read or ("" if by_length else _values(expire.at, kind, meta))
        # Kyverno's one label may hold a time.
        read = read or _values(expire.after, kind, meta)
        length = f"{format_duration(term.after)}, " if by_length else ""
        yield Fact("expires", f"{length}from {read or 'the policy'}", deadline)
        if by_length:
            yield Fact("counted from", _start(term, kind, meta), began)


def _start(term: Term, kind: str, meta: Meta) -> str:
    start = term.policy.expire.start if term.policy.expire else "created"
    if isinstance(start, Source) and term.start is not None:
        return _values(start, kind, meta) or f"the default for {origin(start)}"
    return "when it finished" if start == "finished" else "its creation"


def _values(value: object, kind: str, meta: Meta) -> str:
    """The places that the object has. A field's value is left out, as no body is kept."""
    found = [f"field {source.field}" for source in places(value) if source.field]
    for source in places(value):
        for carrier, text in carried(meta, origin(source)):
            if getattr(source, carrier):
                found.append(spell_mark(kind, carrier, origin(source), text))
    return " and ".join(found)


def _keep_until(entry: Entry, meta: Meta, now: float) -> Iterator[Fact]:
    until = keys.kept_until(meta.labels or {}, meta.annotations or {})
    if until == NEVER:
        values = (
            spell_mark(entry.ref.kind, c, keys.KEEP_UNTIL, v)
            for c, v in carried(meta, keys.KEEP_UNTIL)
        )
        yield Fact("kept until", f"for good, as {' or '.join(values)} can't be read")
    elif until:
        yield Fact(
            "kept until" if now < until else "was kept until", f"from {keys.KEEP_UNTIL}", until
        )


def _kept_data(entry: Entry, timeline: Timeline) -> Iterator[Fact]:
    if (hold := entry.data_hold) is None:
        return
    length = format_duration(hold.seconds)
    along = f", which went with {hold.root}" * (hold.root != timeline.claim)
    yield Fact("data of", f"{timeline.claim}{along}")
    ending = f"its reclaim policy then goes back to {hold.previous}"
    if timeline.due_at:
        yield Fact("data kept until", ending, timeline.due_at)
    else:
        yield Fact("data kept for", f"{length} from when the claim is gone; {ending}")


def _retained(timeline: Timeline) -> Iterator[Fact]:
    if not timeline.driver:
        return
    size = "" if timeline.gib is None else f", {timeline.gib:,} GiB"
    yield Fact("data of", f"{timeline.claim}{size}, on {timeline.driver}")
    if timeline.released_at:
        yield Fact(
            "retained since", "its release, or a later change to Retain", timeline.released_at
        )


def _precautions(
    policy: Policy, inspection: Inspection, entry: Entry, timeline: Timeline
) -> Iterator[Fact]:
    config, now = inspection.world.rules.config, inspection.now
    if policy.warn and not timeline.delete_after and not entry.data_hold:
        yield Fact(
            "warning", f"none yet; it gets one {format_duration(policy.warn)} before it goes"
        )
    if windows := config.windows_of(policy):
        span = current_or_next(windows, max(now, timeline.goes_at or 0))
        spelled = " or ".join(map(spell_window, windows))
        if span.opens <= now:
            yield Fact("window", f"{spelled}, open until {format_time(span.closes)}")
        else:
            yield Fact("window", spelled, span.opens)
    if policy.keeps_data_for and may_free_claims(entry.ref.kind) and not entry.data_hold:
        length = format_duration(policy.keeps_data_for)
        yield Fact("its data", f"that of each claim that goes is kept for {length}")
