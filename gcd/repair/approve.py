"""All that one approval releases: what is held now, and what then loses its owner."""

from gcd.core.breaker import held_wave
from gcd.core.facts import World
from gcd.core.index import cascade
from gcd.core.model.candidate import Ruling
from gcd.core.model.entry import Entry
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Finding, Verdict
from gcd.core.results import verdict_on


def whole_wave(world: World, policy: str) -> list[Verdict]:
    """The later levels may be under other policies, whose breakers they would trip in turn."""
    index, catalog = world.index, world.rules.catalog
    wave = {verdict.subject: verdict for verdict in held_wave(world.board, policy)}
    going: set[Ref] = set()
    stack = list(filter(None, map(index.get, wave)))
    while stack:
        first = stack.pop()
        taken = [first, *cascade.fallout(first, index, catalog).values()]
        going.update(entry.ref for entry in taken)
        for owner in (ref for entry in taken for ref in entry.names):
            node = index.node(owner)
            for member in node.members.values() if node else ():
                if member.ref not in wave and _follows(member, going, world):
                    finding = Finding(Reason.FOLLOWS_WAVE, f"its owner {owner} goes with this wave")
                    wave[member.ref] = verdict_on(member, Ruling(finding), world)
                    stack.append(member)
    return list(wave.values())


def _follows(member: Entry, going: set[Ref], world: World) -> bool:
    linkage = member.linkage
    if linkage is None or member.traits.keep or not member.enforced:
        return False
    owners = (entry for owner in linkage.owners for entry in world.index.find(owner))
    return not any(reading.fault for reading in linkage.readings) and all(
        e.ref in going for e in owners
    )
