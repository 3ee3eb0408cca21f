"""Deleting an object."""

from gcd.core.facts import Inquiry
from gcd.core.index import cascade
from gcd.core.model.entry import Entry
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Action, Operation
from gcd.core.steps.keep_data import retaining

_PLAIN = Action(Operation.DELETE)


def action(entry: Entry, inquiry: Inquiry) -> Action:
    along = taken_along(entry, inquiry)
    return retaining(entry, Action(Operation.DELETE, along=along) if along else _PLAIN, inquiry)


def taken_along(root: Entry, inquiry: Inquiry) -> tuple[tuple[Ref, str], ...]:
    """What Kubernetes then deletes, and the journal must have too, with the UID of each."""
    index = inquiry.index
    if not cascade.may_have_fallout(root, index):
        return ()
    taken = cascade.fallout(root, index, inquiry.catalog).values()
    return tuple((each.ref, each.uid) for each in taken if not cascade.is_remade(each, index))
