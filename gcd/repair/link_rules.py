"""What `gcd link` and `gcd.adopt` write, and what they refuse."""

from collections.abc import Iterator

from gcd.core.model import kinds
from gcd.core.model.keys import OWNER_UID
from gcd.core.model.objects import Meta
from gcd.core.model.refs import Ref
from gcd.inspect.link_labels import Changes, link_changes, link_values, other_link


class LinkedElsewhereError(ValueError):
    """The dependent already names another owner."""


def changes_for(
    dependent: Meta, owner: Ref, owner_uid: str, *, pin: bool, overwrite: bool
) -> Changes:
    """A UID that was pinned stays so, unless the link is overwritten."""
    if not overwrite and (linked := other_link(dependent, owner, owner_uid)):
        raise LinkedElsewhereError(f"is already linked to {linked}")
    pinned = pin or (not overwrite and link_values(dependent, OWNER_UID))
    return link_changes(dependent, owner, owner_uid if pinned else "")


def cautions(subject: str, owner: Ref, owner_meta: Meta) -> Iterator[str]:
    """Why this owner may not last."""
    if owner_meta.deletion_timestamp:
        yield f"{owner} is being deleted, so {subject} is about to be an orphan"
    if owner.kind in (kinds.POD, kinds.REPLICA_SET):
        yield f"a rollout replaces {owner}, and gcd will then collect {subject}"
