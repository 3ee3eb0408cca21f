"""gcd's annotations for an object that it may not annotate, as the state ConfigMap keeps them.

Kubernetes refuses any change to a role or a binding that grants more than its writer has.
"""

from collections.abc import Mapping

import msgspec

from gcd.core.model import keys
from gcd.core.model.refs import Ref

# With these, the notes take about 250 kB of the state ConfigMap at most.
MOST_SIDE_NOTES = 500


class SideNote(msgspec.Struct, frozen=True):
    kind: str
    namespace: str
    name: str
    version: str  # of the object, when the note last changed
    annotations: dict[str, str | None]  # None for one that was taken off

    @property
    def subject(self) -> Ref:
        return Ref(self.kind, self.namespace, self.name)

    @property
    def present(self) -> dict[str, str]:
        return {key: value for key, value in self.annotations.items() if value is not None}


def with_changes(
    notes: Mapping[str, SideNote],
    ref: Ref,
    uid: str,
    version: str,
    changes: Mapping[str, str | None],
) -> dict[str, SideNote]:
    """The notes, by UID. Where there is no room, they come back without this object's."""
    earlier = notes[uid].annotations if uid in notes else {}
    if uid in notes and notes[uid].version != version:
        # A keep was taken off that version alone: a person may have put it on again since.
        earlier = {key: value for key, value in earlier.items() if value or key != keys.KEEP}
    kept = dict(notes)
    # An empty note stays too: it hides the stale marks that the object itself may have.
    if uid not in kept and len(kept) >= MOST_SIDE_NOTES:
        return kept
    kept[uid] = SideNote(ref.kind, ref.namespace, ref.name, version, {**earlier, **changes})
    return kept
