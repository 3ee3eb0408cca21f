"""What gcd can't watch, and what follows from that."""

from collections.abc import Container

from gcd.core.facts import World
from gcd.core.index.owners import Index
from gcd.core.model.catalog import Kind
from gcd.core.model.kinds import crd_of
from gcd.core.model.rbac import missing_rule

RIGHTS = "rights"
NOT_CHECKED = "not checked"
_MOST_NAMED = 10


def gaps(world: World, unwatchable: Container[str] = ()) -> dict[str, str]:
    """A line for each source of trouble. What `"*"` alone takes in may be `unwatchable`."""
    rules, found = world.rules, {}
    needed = rules.needed_kinds()
    forbidden, unchecked = [], []
    for name, state in world.index.kinds.items():
        if state.status != "failing" or name not in rules.catalog.kinds:
            continue
        if _was_removed(rules.catalog.kinds[name], world.index):
            continue  # discovery will soon say so too
        if name in unwatchable and not rules.is_named(name):
            continue
        if state.forbidden and name in needed:
            forbidden.append(rules.catalog.kinds[name])
        if name not in needed:
            unchecked.append(name)
        elif not state.forbidden or rules.is_named(name):
            found[name] = f"can't be watched: {state.error}"
    if forbidden:
        found[RIGHTS] = f"gcd can't do all of its work: {missing_rule(forbidden, whole=True)}"
    if unchecked := sorted(set(unchecked) - rules.ignored):
        more = f" and {len(unchecked) - _MOST_NAMED} more" if len(unchecked) > _MOST_NAMED else ""
        denied = any(world.index.kinds[name].forbidden for name in unchecked)
        found[NOT_CHECKED] = (
            f"{', '.join(unchecked[:_MOST_NAMED])}{more} can't be watched, so what those objects "
            "need or own is not known" + ("; `gcd rbac --any-kind` grants all" if denied else "")
        )
    return found


def _was_removed(kind: Kind, index: Index) -> bool:
    gone = kind.resource in index.undefined_at and index.get(crd_of(kind)) is None
    return gone and not index.kinds[kind.id].forbidden
