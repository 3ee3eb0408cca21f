"""Reading a side note as if its annotations were on the object."""

from msgspec.structs import replace

from gcd.core.model import keys
from gcd.core.model.entry import PLAIN, Entry, Traits
from gcd.core.model.marks import read_mark
from gcd.core.model.side_notes import SideNote
from gcd.core.model.stamps import NO_STAMPS, read_stamps


def noted_traits(entry: Entry, note: SideNote, instance: str) -> Traits:
    """The entry's traits, with the marks and stamps of its side note.

    Its own no longer count, as gcd can't take stale ones off. Its own opt-outs do count.
    """
    traits, annotations = entry.traits, note.present
    field = "keep_after" if traits.keep_until else "keep"
    keep = getattr(traits, field)
    if keys.KEEP in annotations:
        keep = keep or keys.UNTIL_OWNER
    elif keys.KEEP in note.annotations and (keep, entry.version) == (
        keys.UNTIL_OWNER,
        note.version,
    ):
        keep = ""  # in a later version, a person may have put it on again
    mark, stamps = read_mark(annotations, instance), read_stamps(annotations, instance, entry.uid)
    needs_care = bool(mark or keep == keys.UNTIL_OWNER or stamps is not NO_STAMPS)
    traits = replace(traits, mark=mark, stamps=stamps, needs_care=needs_care, **{field: keep})
    return PLAIN if traits == PLAIN else traits
