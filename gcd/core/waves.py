"""All that one approval releases: what is held now, and what then loses its owner."""

from gcd.core.breaker import FOLLOWS, held_wave
from gcd.core.entry import Entry, Finding
from gcd.core.facts import World
from gcd.core.index import cascade
from gcd.core.judge import verdict_on
from gcd.core.objects import Ref
from gcd.core.verdict import Verdict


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
        for owner in (ref for entry in taken for ref in (entry.ref, *entry.traits.matches)):
            node = index.node(owner)
            for member in node.members.values() if node else ():
                if member.ref not in wave and _follows(member, going, world):
                    finding = Finding("wait", FOLLOWS, f"its owner {owner} goes with this wave")
                    wave[member.ref] = verdict_on(member, finding, world)
                    stack.append(member)
    return list(wave.values())


def _follows(member: Entry, going: set[Ref], world: World) -> bool:
    ties = member.ties
    if ties is None or member.traits.keep or not ties.each[0].rule.enforces:
        return False
    owners = (entry for owner in ties.owners for entry in world.index.find(owner))
    return not any(tie.fault for tie in ties.each) and all(e.ref in going for e in owners)
