"""Choosing part of a held wave, by `--owner` or by namespace."""

from collections.abc import Sequence

from gcd.cli.errors import BAD_USAGE, CommandError
from gcd.core.model.catalog import Catalog
from gcd.core.model.refs import Owner
from gcd.core.model.text import some
from gcd.inspect.shell import spelled
from gcd.inspect.verdict_items import Listing
from gcd.repair.approve import head_of

_MOST_NAMED = 5


def named_heads(
    texts: Sequence[str], held: Listing, catalog: Catalog, namespace: str
) -> set[Owner]:
    """Each text must name exactly one owner of the wave: a guess could release another's."""
    heads = set(map(head_of, held.verdicts))
    chosen = set()
    for text in texts:
        spelling, slash, _ = text.partition("[")[0].partition("/")
        if not slash and "[" not in text:
            raise CommandError(f"--owner {text} is not KIND/NAME or KIND/NAMESPACE/NAME", BAD_USAGE)
        rest = text.removeprefix(spelling).removeprefix("/")
        kinds = {spelling.lower(), *(kind.id.lower() for kind in catalog.candidates(spelling))}
        found = [h for h in heads if h.parts[0].lower() in kinds and _is_named(h, rest, namespace)]
        if len(found) > 1:
            raise CommandError(f"--owner {text} may mean {_some(found)}", BAD_USAGE)
        if not found:
            others = f"it holds those of {_some(list(heads))}" if heads else "it holds nothing"
            raise CommandError(
                f"nothing was approved: the policy holds no objects of {text}; {others}"
            )
        chosen.add(found[0])
    return chosen


def heads_within(namespace: str, held: Listing) -> set[Owner]:
    """The owners whose held objects are all a namespace's. No approval splits an owner's."""
    inside = _wholly_in(namespace, held)
    chosen = {head for head, wholly in inside.items() if wholly}
    if inside and not chosen:
        raise CommandError(
            f"nothing was approved: no owner has all of its held objects in the namespace "
            f"{namespace}; leave out -n, or give --owner for some of {_some(list(inside))}"
        )
    return chosen


def refuse_strays(heads: set[Owner], namespace: str, held: Listing) -> None:
    """Beside `--owner`, -n is the owner's own namespace, or else that of all its objects."""
    inside = _wholly_in(namespace, held)
    if wider := [head for head in heads if head.parts[1] != namespace and not inside[head]]:
        raise CommandError(
            f"nothing was approved: objects of {_some(wider)} are held outside the namespace "
            f"{namespace}, and no approval splits an owner's; leave out -n"
        )


def _wholly_in(namespace: str, held: Listing) -> dict[Owner, bool]:
    inside: dict[Owner, bool] = {}
    for verdict in held.verdicts:
        head = head_of(verdict)
        is_it = head.parts[:3] == ("Namespace", "", namespace)
        here = is_it or namespace in held.namespaces_of(verdict)
        inside[head] = inside.get(head, True) and here
    return inside


def _is_named(head: Owner, text: str, namespace: str) -> bool:
    _, own, name, selector = head.parts
    last = name or f"[{selector}]"
    whole = f"{own}{'/' * bool(own and name)}{last}"
    return text == whole or (text == last and namespace in ("", own))


def _some(heads: list[Owner]) -> str:
    return some(sorted(map(spelled, heads)), _MOST_NAMED)
